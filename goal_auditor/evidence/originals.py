"""The edits that put the baseline's tests and test configuration back onto the new code."""

import posixpath
import re
from collections.abc import Iterator

from goal_auditor.core.tree import Change, Content, Tree
from goal_auditor.evidence import restore
from goal_auditor.evidence.catalog import Catalog, words
from goal_auditor.evidence.checks.affected import concerns, module_names
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages import syntax_of
from goal_auditor.languages.check import Check
from goal_auditor.languages.make import MAKEFILES
from goal_auditor.languages.manifests import read_json, table
from goal_auditor.languages.paths import folder_of, join, named_paths
from goal_auditor.languages.roles import Role, is_checker, role_of

_PRODUCT_ONLY = re.compile(r"go\.(?:mod|work)|setup\.py|pnpm-workspace\.yaml|rust-toolchain.*")
_TESTS_ONLY = re.compile(r"conftest\.py|\.?pytest\.\w+|(?:jest|vitest)[.-].*")
_PRELOADS = re.compile(r"(?:setupFiles\w*|globalSetup|testEnvironment|testRunner)\W+?([^\]\n]*)")
_PROGRAM = re.compile(
    r"(?:^|[;&|(\"@]|\b(?:sh|bash|node|python[\d.]*|PYTHON\)|source))[ \t]*([\w./-]+\.\w+)", re.MULTILINE
)
_HELPER_NAME = re.compile(r"test|helper|support|fixture|assert|matcher", re.IGNORECASE)
_JUDGES = re.compile(r"""^\s*(?:assert\b|expect\(|import pytest|(?:import )?"testing")""", re.MULTILINE)


def originals(lab: CheckRunner, check: Check, *, with_tests: bool) -> dict[str, Content | None]:
    """Empty when the change left the check's judges alone, so that a replay would show nothing."""
    edits: dict[str, Content | None] = {}
    scripts = set(_scripts(lab.old.tree, check))
    named = named_paths(check.command, check.cwd)
    for path, status in lab.change.paths.items():
        if not concerns(check, path) or (status == "added" and path in named):
            continue
        role: Role = "harness" if path in scripts else "test" if _is_helper(lab.old, path) else role_of(path)
        if role == "harness" and (with_tests or not _TESTS_ONLY.fullmatch(posixpath.basename(path))):
            edits |= _harness(lab.change, lab.old.tree, path)
        elif role == "test" and with_tests:
            edits |= lab.change.revert([path])
        elif with_tests and status == "modified" and path.endswith((".rs", ".py")):
            edits |= _tests_in_source(lab, path)
    return edits


def _harness(change: Change, old: Tree, path: str) -> dict[str, Content | None]:
    name = posixpath.basename(path)
    if _PRODUCT_ONLY.fullmatch(name) or _only_follows_sources(
        change, old.text(path), change.after.text(path)
    ):
        return {}
    if name in restore.MANIFESTS and change.paths[path] == "modified":
        text = restore.MANIFESTS[name](old, change.after, path)
        return {} if text is None else {path: Content(text.encode())}
    # A package that comes or goes takes its manifest with it.
    if name == "Cargo.toml" or (name == "package.json" and change.paths[path] == "added"):
        return {}
    return change.revert([path])


def _tests_in_source(lab: CheckRunner, path: str) -> dict[str, Content | None]:
    current = lab.new.text(path)
    inline = restore.with_inline_tests(path, of=lab.old, onto=lab.new) if path.endswith(".rs") else None
    text = restore.with_old_examples(path, lab.old.text(path), inline or current)
    return {} if text == current else {path: Content(text.encode(), lab.new.tree.entries[path].mode)}


def _is_helper(old: Catalog, path: str) -> bool:
    """Code outside the test folders that makes assertions, is named like a helper, and serves only tests."""
    if role_of(path) != "source" or not _HELPER_NAME.search(path) or not _JUDGES.search(old.text(path)):
        return False
    names = module_names(path)
    users = [p for p in old.tree.entries if p != path and syntax_of(p) and names <= words(old.text(p))]
    # A module with a test file of its own is the thing under test.
    return bool(users) and all(
        role_of(p) != "source" and not names <= words(p.replace("_", " ")) for p in users
    )


def _only_follows_sources(change: Change, old: str | None, new: str | None) -> bool:
    """Whether all that differs is the names of compiled sources that came or went, as in a list of objects."""
    stems = {
        posixpath.splitext(name)[0]
        for path, status in change.paths.items()
        if status != "modified"
        and path.endswith((".c", ".cc", ".cpp", ".h", ".hpp"))
        and role_of(path) == "source"
        for name in (path, posixpath.basename(path))
    }
    if old is None or new is None or not stems:
        return False
    was, now = ([w for w in text.split() if posixpath.splitext(w)[0] not in stems] for text in (old, new))
    return was == now


def _scripts(tree: Tree, check: Check) -> Iterator[str]:
    """Files with an ordinary name that the baseline's command, or its configuration, runs to do the checking."""
    texts = [check.command]
    if re.search(r"\bmake\b", check.command):
        texts += [tree.text(join(check.cwd, name)) or "" for name in MAKEFILES]
    if re.search(r"\b(?:npm|pnpm|yarn|bun|npx|jest|vitest)\b", check.command):
        manifest = join(check.cwd, "package.json")
        texts += map(str, table(read_json(tree, manifest), "scripts").values())
        here = (path for path in tree.entries if folder_of(path) == check.cwd)
        for path in (manifest, *(path for path in here if _TESTS_ONLY.fullmatch(posixpath.basename(path)))):
            yield from named_paths(" ".join(_PRELOADS.findall(tree.text(path) or "")), check.cwd)
    seen: set[str] = set()
    for text in texts:
        for path in {join(check.cwd, word) for word in _PROGRAM.findall(text)} - seen:
            if path in tree and is_checker(path):
                seen.add(path)
                texts += [tree.text(path) or ""] if path.endswith("sh") else []
                yield path
