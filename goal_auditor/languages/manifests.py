"""Finding and reading a project's manifests. A broken one reads as empty; its tool will say why."""

import json
import tomllib
from collections.abc import Iterable
from typing import Any

from goal_auditor.core.tree import Tree
from goal_auditor.languages.paths import folder_of, within
from goal_auditor.languages.roles import role_of

MAX_DEPTH = 3
_NOT_THE_PRODUCT = frozenset(
    {
        "node_modules",
        "vendor",
        "third_party",
        "example",
        "examples",
        "samples",
        "demo",
        "demos",
        "doc",
        "docs",
    }
    | {"fixtures", "templates", "template", "benchmark", "benchmarks", "bench", "fuzz", "website"}
)


def is_own(path: str) -> bool:
    """Whether a file belongs to the product, and not to an example, a fixture or a vendored copy."""
    return not any(name.lstrip("_") in _NOT_THE_PRODUCT or name[:1] == "." for name in path.split("/")[:-1])


def folders_with(tree: Tree, *names: str) -> list[str]:
    """The folders of the project's own manifests of these names, outermost first."""
    found = {
        folder_of(path)
        for path in tree.named(*names)
        if path.count("/") <= MAX_DEPTH
        if is_own(path) and role_of(f"{folder_of(path)}/_") != "test"
    }
    return sorted(found, key=lambda folder: (folder != ".", folder))


def outermost(folders: Iterable[str]) -> list[str]:
    every = list(folders)
    return [folder for folder in every if not any(o != folder and within(folder, o) for o in every)]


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


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under these keys; empty if anything on the way is something else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
