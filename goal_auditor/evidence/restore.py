"""Files that hold both product and tests get only their tests back."""

import json
import re
from collections.abc import Callable
from difflib import SequenceMatcher

from goal_auditor.core.tree import Tree
from goal_auditor.evidence.catalog import Catalog
from goal_auditor.languages.manifests import read_json, read_toml, table
from goal_auditor.languages.rust import syntax as rust

_PACKAGE_KEYS = re.compile(r"scripts|jest|vitest|mocha|ava|babel|eslint\w+|c8|nyc")
_CARGO_SECTION = re.compile(
    r"^\[(?:\[test\]|profile\.|(?:workspace\.)?lints).*\n(?:(?!\[).*\n)*", re.MULTILINE
)
_PYTHON_TOOLS = ("pytest", "mypy", "ruff", "coverage", "tox", "pyright", "black", "pylint")
MAX_DIFFED_LINES = 20_000


def _package_json(old: Tree, new: Tree, path: str) -> str | None:
    manifest = read_json(new, path)
    if not manifest:
        return old.text(path)
    merged = {key: value for key, value in manifest.items() if not _PACKAGE_KEYS.fullmatch(key)}
    merged |= {key: value for key, value in read_json(old, path).items() if _PACKAGE_KEYS.fullmatch(key)}
    return None if merged == manifest else json.dumps(merged, indent=2) + "\n"


def _cargo_toml(old: Tree, new: Tree, path: str) -> str | None:
    before, after = (f"{tree.text(path) or ''}\n" for tree in (old, new))
    was, now = ("".join(_CARGO_SECTION.findall(text)) for text in (before, after))
    return None if was.split() == now.split() else _CARGO_SECTION.sub("", after) + was


def _pyproject_toml(old: Tree, new: Tree, path: str) -> str | None:
    was, now = (table(read_toml(tree, path), "tool") for tree in (old, new))
    return None if all(was.get(tool) == now.get(tool) for tool in _PYTHON_TOOLS) else old.text(path)


MANIFESTS: dict[str, Callable[[Tree, Tree, str], str | None]] = {
    "package.json": _package_json,
    "Cargo.toml": _cargo_toml,
    "pyproject.toml": _pyproject_toml,
}
"""By file name: the text for the replay, or None if nothing that concerns a check has changed."""


def with_inline_tests(path: str, *, of: Catalog, onto: Catalog) -> str | None:
    """One version of a Rust file with the other's test items; None if they have the same."""
    donor, root = of.root(path), onto.root(path)
    if donor is None or root is None:
        return None
    theirs, ours = ([item.text for item in rust.inline_tests(tree).values()] for tree in (donor, root))
    return None if theirs == ours else rust.with_tests_of(donor, onto.text(path), root)


def examples(path: str, text: str) -> list[str]:
    """The lines of a source file's doctests."""
    lines = text.splitlines()
    return [line for line, marked in zip(lines, _in_example(path, lines), strict=True) if marked]


def with_old_examples(path: str, old: str, new: str) -> str:
    """Undo each edit that lies wholly within a doctest."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    if examples(path, old) == examples(path, new) or len(before) + len(after) > MAX_DIFFED_LINES:
        return new
    was, now = _in_example(path, before), _in_example(path, after)
    lines = []
    for _, i, i_end, j, j_end in SequenceMatcher(None, before, after).get_opcodes():
        # An insertion counts only between two lines of an old example.
        inside = all(was[i:i_end]) if i < i_end else 0 < i < len(was) and was[i - 1] and was[i]
        lines += before[i:i_end] if inside and all(now[j:j_end]) else after[j:j_end]
    return "".join(lines)


def _in_example(path: str, lines: list[str]) -> list[bool]:
    marks, inside = [], False
    for line in (line.strip() for line in lines):
        if path.endswith(".rs"):
            fence = bool(re.match(r"//[/!] *```", line))
            inside = (inside != fence) and line.startswith("//")
            marks.append(inside or fence)
        else:
            inside = line.startswith(">>> ") or (inside and bool(line) and not line.endswith(('"""', "'''")))
            marks.append(inside)
    return marks
