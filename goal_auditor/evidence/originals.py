"""The edits that put the baseline's tests and test configuration back onto the new code."""

import json
import posixpath
import re
from collections.abc import Iterator

from goal_auditor.core.tree import Change, Content, Tree
from goal_auditor.evidence.affected import concerns
from goal_auditor.evidence.catalog import Catalog
from goal_auditor.evidence.check import Check
from goal_auditor.evidence.lab import Lab
from goal_auditor.evidence.languages import rust
from goal_auditor.evidence.paths import folder_of, join, named_paths
from goal_auditor.evidence.roles import is_checker, role_of
from goal_auditor.evidence.stacks.make import MAKEFILES
from goal_auditor.evidence.stacks.manifests import read_json, read_toml, table

# A manifest also describes the product, which must stay new: only these parts of it go back.
_PACKAGE_KEYS = (
    "scripts",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "babel",
    "eslintConfig",
    "eslintIgnore",
    "c8",
    "nyc",
)
_CARGO_SECTION = re.compile(
    r"^\[(?:\[test\]|profile\.|(?:workspace\.)?lints).*\n(?:(?!\[).*\n)*", re.MULTILINE
)
_PYTHON_TOOLS = ("pytest", "mypy", "ruff", "coverage", "tox", "pyright", "black", "pylint")
_PRODUCT_ONLY = (
    "go.mod",
    "go.work",
    "setup.py",
    "pnpm-workspace.yaml",
    "rust-toolchain",
    "rust-toolchain.toml",
)
_TESTS_ONLY = re.compile(r"conftest\.py|\.?pytest\.\w+|(?:jest|vitest)[.-].*")
_PRELOADS = re.compile(r"(?:setupFiles\w*|globalSetup|testEnvironment|testRunner)\W+?([^\]\n]*)")
_PROGRAM = re.compile(
    r"(?:^|[;&|(\"@]|\b(?:sh|bash|node|python[\d.]*|PYTHON\)|source))\s*([\w./-]+\.\w+)", re.MULTILINE
)


def originals(lab: Lab, check: Check, *, with_tests: bool) -> dict[str, Content | None]:
    """Empty when the change left the check's judges alone, so that a replay would show nothing."""
    change, edits = lab.change, dict[str, Content | None]()
    scripts = set(_scripts(lab.then.tree, check))
    named = named_paths(check.command, check.cwd)
    for path, status in change.paths.items():
        role = "harness" if path in scripts else role_of(path)
        if not concerns(check, path) or (status == "added" and path in named):
            continue
        if role == "harness" and (with_tests or not _TESTS_ONLY.fullmatch(posixpath.basename(path))):
            edits |= _harness(lab, path)
        elif role == "test" and with_tests:
            edits |= change.revert([path])
        elif path.endswith(".rs") and status == "modified" and with_tests:
            edits |= with_rust_tests(path, of=lab.then, onto=lab.now)
    return edits


def with_rust_tests(path: str, *, of: Catalog, onto: Catalog) -> dict[str, Content | None]:
    donor, root = of.root(path), onto.root(path)
    if donor is None or root is None:
        return {}
    if [item.text for item in rust.inline_tests(donor).values()] == [
        i.text for i in rust.inline_tests(root).values()
    ]:
        return {}
    return {path: Content(rust.with_tests_of(donor, onto.text(path), root).encode())}


def _harness(lab: Lab, path: str) -> dict[str, Content | None]:
    old, new, name = lab.then.tree, lab.now.tree, posixpath.basename(path)
    if name in _PRODUCT_ONLY or _only_follows_sources(lab.change, old.text(path), new.text(path)):
        return {}
    if name == "package.json" and (manifest := read_json(new, path)):
        kept = {key: value for key, value in read_json(old, path).items() if key in _PACKAGE_KEYS}
        merged = {key: value for key, value in manifest.items() if key not in _PACKAGE_KEYS} | kept
        return (
            {}
            if merged == manifest or path not in old
            else {path: Content(json.dumps(merged, indent=2).encode() + b"\n")}
        )
    if name == "Cargo.toml":
        before, after = (f"{tree.text(path) or ''}\n" for tree in (old, new))
        sections = _CARGO_SECTION.findall(before)
        if (
            path not in old
            or path not in new
            or "".join(sections).split() == "".join(_CARGO_SECTION.findall(after)).split()
        ):
            return {}
        return {path: Content("".join([_CARGO_SECTION.sub("", after), *sections]).encode())}
    if name == "pyproject.toml":
        tools = [table(read_toml(tree, path), "tool") for tree in (old, new)]
        if all(tools[0].get(tool) == tools[1].get(tool) for tool in _PYTHON_TOOLS):
            return {}
    return lab.change.revert([path])


def _only_follows_sources(change: Change, old: str | None, new: str | None) -> bool:
    """Whether all that differs is names of source files that came or went, as in a Makefile's list of objects."""
    if old is None or new is None:
        return False
    stems = {
        posixpath.splitext(name)[0]
        for path, status in change.paths.items()
        if status != "modified"
        and role_of(path) == "source"
        and not path.endswith((".sh", ".py", "js", "ts"))
        for name in (path, posixpath.basename(path))
    }
    rest = [
        [word for word in text.split() if posixpath.splitext(word)[0] not in stems] for text in (old, new)
    ]
    return bool(stems) and rest[0] == rest[1]


def _scripts(tree: Tree, check: Check) -> Iterator[str]:
    """Files with an ordinary name that the baseline's command, or its configuration, runs to do the checking."""
    texts = [check.command]
    if re.search(r"\bmake\b", check.command):
        texts += [tree.text(join(check.cwd, name)) or "" for name in MAKEFILES]
    if re.search(r"\b(?:npm|pnpm|yarn|bun|npx|jest|vitest)\b", check.command):
        manifest = join(check.cwd, "package.json")
        texts += map(str, table(read_json(tree, manifest), "scripts").values())
        for path in tree.entries:
            if folder_of(path) == check.cwd and (
                path == manifest or _TESTS_ONLY.fullmatch(posixpath.basename(path))
            ):
                yield from named_paths(" ".join(_PRELOADS.findall(tree.text(path) or "")), check.cwd)
    seen: set[str] = set()
    for text in texts:
        for path in {join(check.cwd, word) for word in _PROGRAM.findall(text)} - seen:
            if path in tree and is_checker(path):
                seen.add(path)
                texts += [tree.text(path) or ""] if path.endswith("sh") else []
                yield path
