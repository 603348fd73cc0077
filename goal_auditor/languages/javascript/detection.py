"""Node: the scripts of package.json under npm, pnpm, yarn or bun, and `tsc --noEmit`."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check, Kind
from goal_auditor.languages.manifests import folders_with, outermost, read_json, table
from goal_auditor.languages.paths import folder_of, join, within

SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
MANIFESTS = ("package.json", "tsconfig.json")

_SCRIPTS: dict[Kind, tuple[str, ...]] = {
    "typecheck": ("typecheck", "type-check", "check-types", "check:types", "tsc"),
    "lint": ("lint",),
    "build": ("build",),
    "test": ("test", "test:unit"),
}
_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_MISSING = re.compile(
    r"Missing script|Command \"\S+\" not found|Couldn't find a script|Script not found|[Cc]orepack"
)
_NO_PACKAGE = re.compile(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)")


def detect(tree: Tree, root: Path) -> Iterator[Check]:
    for top in outermost(folders_with(tree, "package.json")):
        manager = _manager(tree, top)
        members = {folder: read_json(tree, join(folder, "package.json")) for folder in _members(tree, top)}
        own = list(_scripts(tree, top, manager, ()))
        # A script at the top is taken to cover the workspace.
        inner = [
            check
            for folder in members
            for check in _scripts(tree, folder, manager, _used(folder, members))
            if all(check.kind != other.kind for other in own)
        ]
        yield from own + inner
        typed = {check.cwd for check in own + inner if check.kind == "typecheck"}
        untyped = [] if top in typed else [folder for folder in members or [top] if folder not in typed]
        for folder in untyped:
            if join(folder, "tsconfig.json") in tree:
                tsc = posixpath.relpath(join(top, "node_modules/.bin/tsc"), folder)
                command, uses = f"{tsc} --noEmit", _used(folder, members)
                yield Check(
                    "typecheck", "tsc", command, folder, fallback="tsc --noEmit", suffixes=SUFFIXES, uses=uses
                )


def lacks_something(output: str, tree: Tree) -> bool:
    missing = set(_NO_PACKAGE.findall(output))
    manifests = (read_json(tree, join(f, "package.json")) for f in folders_with(tree, "package.json"))
    return bool(_MISSING.search(output) or (missing and any(missing & _dependencies(m) for m in manifests)))


def _scripts(tree: Tree, folder: str, manager: str, uses: tuple[str, ...]) -> Iterator[Check]:
    scripts = table(read_json(tree, join(folder, "package.json")), "scripts")
    for kind, names in _SCRIPTS.items():
        name = next((name for name in names if name in scripts), None)
        if name and "no test specified" not in str(scripts[name]):
            command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
            fallback = None if manager == "npm" else f"npm run {name}"
            yield Check(
                kind, f"script-{name}", command, folder, fallback=fallback, suffixes=SUFFIXES, uses=uses
            )


def _manager(tree: Tree, top: str) -> str:
    named = str(read_json(tree, join(top, "package.json")).get("packageManager")).partition("@")[0]
    if named in ("npm", *_LOCKS.values()):
        return named
    return next((manager for lock, manager in _LOCKS.items() if join(top, lock) in tree), "npm")


def _members(tree: Tree, top: str) -> list[str]:
    declared = read_json(tree, join(top, "package.json")).get("workspaces")
    globs = table(declared).get("packages", declared)
    if text := tree.text(join(top, "pnpm-workspace.yaml")):
        globs = _pnpm_packages(text)
    patterns = [glob for glob in globs if isinstance(glob, str)] if isinstance(globs, list) else []
    packages = {folder_of(path) for path in tree.entries if path.endswith("/package.json")}
    return sorted(
        f for f in packages - {top} if within(f, top) and _listed(posixpath.relpath(f, top), patterns)
    )


def _pnpm_packages(text: str) -> object:
    import yaml

    try:
        return table(yaml.safe_load(text)).get("packages")
    except (yaml.YAMLError, ValueError, RecursionError):
        return None


def _listed(folder: str, patterns: Sequence[str]) -> bool:
    listed = False
    for pattern in patterns:
        glob = posixpath.normpath(pattern.removeprefix("!"))
        if fnmatchcase(folder, glob) and ("**" in glob or glob.count("/") == folder.count("/")):
            listed = not pattern.startswith("!")
    return listed


def _dependencies(manifest: Mapping[str, Any]) -> set[str]:
    return {name for key in manifest if key.lower().endswith("dependencies") for name in table(manifest, key)}


def _used(folder: str, members: Mapping[str, Mapping[str, Any]]) -> tuple[str, ...]:
    """The workspace members that this one depends on, directly or not."""
    used = [folder] if folder in members else []
    for member in used:
        wanted = _dependencies(members[member])
        used.extend(
            f for f, manifest in members.items() if str(manifest.get("name")) in wanted and f not in used
        )
    return tuple(used[1:])
