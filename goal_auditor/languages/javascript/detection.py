"""Which checks a package or a workspace of packages has, and what it depends on."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check, Kind
from goal_auditor.languages.manifests import folders_with, read_json, table
from goal_auditor.languages.paths import folder_of, join, named_paths, within
from goal_auditor.system.paths import real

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
_RUNS_ALL_PACKAGES = re.compile(r"\b(?:lerna|nx|turbo|rush)\b")
_NO_PACKAGE = re.compile(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)")


def detect(tree: Tree) -> Iterator[Check]:
    for top in _tops(tree):
        manager = _manager(tree, top)
        members = {folder: read_json(tree, join(folder, "package.json")) for folder in _members(tree, top)}
        checks = list(_scripts(tree, top, manager, tuple(members)))
        # A script at the top is taken to cover the workspace.
        covered = {check.kind for check in checks}
        for folder in members:
            for check in _scripts(tree, folder, manager, _used(folder, members)):
                if check.kind not in covered:
                    checks.append(check)
        typed = {check.cwd for check in checks if check.kind == "typecheck"}
        for folder in members or [top]:
            if top not in typed and folder not in typed and join(folder, "tsconfig.json") in tree:
                command = posixpath.relpath(join(top, "node_modules/.bin/tsc"), folder) + " --noEmit"
                uses = _used(folder, members)
                checks.append(Check("typecheck", "tsc", command, folder, fallback="tsc --noEmit", uses=uses))
        is_built = bool(members) and any(check.kind == "build" for check in checks)
        for check in checks:
            yield replace(check, after_builds=is_built and check.kind == "typecheck")


def _tops(tree: Tree) -> list[str]:
    """The packages that no package around them takes care of."""
    tops: list[str] = []
    members: set[str] = set()
    for folder in folders_with(tree, "package.json"):
        if any(within(folder, member) for member in members):
            continue
        if not any(within(folder, top) and _stands_for(tree, top, folder) for top in tops):
            tops.append(folder)
            members.update(_members(tree, folder))
    return tops


def _stands_for(tree: Tree, top: str, folder: str) -> bool:
    """Whether `top` is the original of a package that is no member, leaves it out, or runs its tests."""
    outer, inner = read_json(tree, join(top, "package.json")), read_json(tree, join(folder, "package.json"))
    if "name" in outer and outer["name"] == inner.get("name"):
        return True
    if _is_excluded(tree, top, folder):
        return True
    script = str(table(outer, "scripts").get("test", ""))
    return bool(_RUNS_ALL_PACKAGES.search(script)) or folder in named_paths(script, top)


def lacks_a_package(output: str, tree: Tree) -> bool:
    """A declared dependency is not installed. A module that is yet to be written is not one."""
    missing = set(_NO_PACKAGE.findall(output))
    if missing:
        for folder in folders_with(tree, "package.json"):
            if missing & dependencies(read_json(tree, join(folder, "package.json"))):
                return True
    return False


def linked_package(line: str, root: Path) -> Path | None:
    missing = _NO_PACKAGE.search(line)
    if missing is None:
        return None
    return real(root / "node_modules" / missing[1])


def _scripts(tree: Tree, folder: str, manager: str, uses: tuple[str, ...]) -> Iterator[Check]:
    scripts = table(read_json(tree, join(folder, "package.json")), "scripts")
    for kind, names in _SCRIPTS.items():
        name = next((name for name in names if name in scripts), None)
        if name is None or "no test specified" in str(scripts[name]):
            continue
        command = f"{manager} run {name}"
        if name == "test" and manager != "bun":  # `bun test` is a runner of its own
            command = f"{manager} test"
        fallback = None
        if manager != "npm":
            fallback = f"npm run {name}"
        yield Check(kind, f"script-{name}", command, folder, fallback=fallback, uses=uses)


def _manager(tree: Tree, top: str) -> str:
    named = str(read_json(tree, join(top, "package.json")).get("packageManager")).partition("@")[0]
    if named in ("npm", *_LOCKS.values()):
        return named
    for lock, manager in _LOCKS.items():
        if join(top, lock) in tree:
            return manager
    return "npm"


def _workspace_patterns(tree: Tree, top: str) -> list[object]:
    declared = read_json(tree, join(top, "package.json")).get("workspaces")
    patterns = table(declared).get("packages", declared)
    pnpm_workspace = tree.text(join(top, "pnpm-workspace.yaml"))
    if pnpm_workspace:
        patterns = _pnpm_packages(pnpm_workspace)
    if not isinstance(patterns, list):
        return []
    return patterns


def _is_excluded(tree: Tree, top: str, folder: str) -> bool:
    """Whether the workspace leaves this package out on purpose."""
    exclusions = [str(pattern)[1:] for pattern in _workspace_patterns(tree, top) if str(pattern)[:1] == "!"]
    return _listed(posixpath.relpath(folder, top), exclusions)


def _members(tree: Tree, top: str) -> list[str]:
    """The folders of the workspace's packages."""
    patterns = _workspace_patterns(tree, top)
    members = []
    for path in tree.named("package.json"):
        folder = folder_of(path)
        if folder != top and within(folder, top) and _listed(posixpath.relpath(folder, top), patterns):
            members.append(folder)
    return sorted(members)


def _pnpm_packages(text: str) -> object:
    import yaml

    try:
        return table(yaml.safe_load(text)).get("packages")
    except (yaml.YAMLError, ValueError, RecursionError):
        return None


def _listed(folder: str, patterns: Sequence[object]) -> bool:
    listed = False
    for pattern in patterns:
        if not isinstance(pattern, str):
            continue
        glob = posixpath.normpath(pattern.removeprefix("!"))
        if fnmatchcase(folder, glob) and ("**" in glob or glob.count("/") == folder.count("/")):
            listed = not pattern.startswith("!")
    return listed


def dependencies(manifest: Mapping[str, Any]) -> set[str]:
    names: set[str] = set()
    for key in manifest:
        if key.lower().endswith("dependencies"):
            names.update(table(manifest, key))
    return names


def _used(folder: str, members: Mapping[str, Mapping[str, Any]]) -> tuple[str, ...]:
    """The workspace members that this one depends on, directly or not."""
    if folder not in members:
        return ()
    used = [folder]
    for member in used:
        wanted = dependencies(members[member])
        for other, manifest in members.items():
            if str(manifest.get("name")) in wanted and other not in used:
                used.append(other)
    return tuple(used[1:])
