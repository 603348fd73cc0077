"""Finding and reading a project's manifests. A broken one reads as empty, and `syntax_error` says why."""

import json
import re
import tomllib
from collections.abc import Sequence
from typing import Any, NamedTuple

from goal_auditor.core.tree import Tree
from goal_auditor.languages.paths import folder_of, in_test_folder, looks_like_test_data, within

MAX_DEPTH = 3
_NOT_THE_PRODUCT = re.compile(
    r"(?:^|/)(?:\.[^/]*|_*(?:node_modules|vendor|third_party|examples?|samples|demos?|docs?"
    r"|fixtures|templates?|benchmarks?|bench|fuzz|website))/"
)


class UndeclaredImport(NamedTuple):
    file: str
    line: int
    package: str
    manifest: str
    look_up: str | None = None
    """A command for the sandbox, which exits with 0 if a declared package provides it under another name."""


def is_own(path: str) -> bool:
    """Whether a file belongs to the product, and not to an example, a fixture or a vendored copy."""
    return not _NOT_THE_PRODUCT.search(path)


def folders_with(tree: Tree, *names: str) -> list[str]:
    """The folders of the project's own manifests of these names, outermost first."""
    found = set()
    for path in tree.named(*names):
        folder = folder_of(path)
        serves_tests = in_test_folder(path) or looks_like_test_data(f"{folder}/")
        if path.count("/") <= MAX_DEPTH and is_own(path) and not serves_tests:
            found.add(folder)
    return sorted(found, key=lambda folder: (folder != ".", folder))


def outermost(folders: Sequence[str]) -> list[str]:
    """Of folders that are listed outermost first, those that lie in no other."""
    found: list[str] = []
    for folder in folders:
        if not any(within(folder, outer) for outer in found):
            found.append(folder)
    return found


def read_json(tree: Tree, path: str) -> dict[str, Any]:
    try:
        return table(json.loads(tree.text(path) or "{}"))
    except (ValueError, RecursionError):
        return {}


def read_toml(tree: Tree, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(tree.text(path) or "")
    except (ValueError, RecursionError):
        return {}


def syntax_error(tree: Tree, path: str) -> str | None:
    """What keeps a JSON or TOML file from being parsed."""
    text = tree.text(path)
    if text is None:
        return None
    parse = json.loads if path.endswith(".json") else tomllib.loads
    try:
        parse(text)
    except (ValueError, RecursionError) as error:
        return str(error)
    return None


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under these keys; empty if anything on the way is something else."""
    for key in keys:
        value = table(value).get(key)
    if isinstance(value, dict):
        return value
    return {}
