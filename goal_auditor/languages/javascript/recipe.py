"""Node under `--setup auto`: npm, pnpm or yarn, as each lock file says."""

import re

from goal_auditor.core.tree import Tree
from goal_auditor.languages.manifests import folders_with, outermost, read_json, table
from goal_auditor.languages.paths import join
from goal_auditor.languages.recipe import Recipe, first_allowed, in_folder, number_in, pinned

SERIES = ("24", "22", "20", "18", "16", "26")

_LOCK_FILES = ("pnpm-lock.yaml", "yarn.lock", "package-lock.json", "npm-shrinkwrap.json")
_PNPM_BY_LOCK_FORMAT = {"5": "7", "6": "8"}
_GLOBALLY = "npm install --global --force"


def recipe(tree: Tree) -> Recipe | None:
    manifests = folders_with(tree, "package.json")
    if not manifests:
        return None
    folders = list(dict.fromkeys([*folders_with(tree, *_LOCK_FILES), *outermost(manifests)]))
    commands = [in_folder(folder, _install(tree, folder)) for folder in folders]
    parts = ("/usr/local/bin", "/usr/local/include", "/usr/local/lib/node_modules")
    return Recipe(f"node:{_version(tree, folders[0])}", commands, parts)


def _version(tree: Tree, folder: str) -> str:
    written = pinned(tree, folder, (".nvmrc", ".node-version"), ("node", "nodejs")).lower()
    named_release = re.fullmatch(r"lts/([a-z]+)", written)
    if named_release:
        return named_release[1]
    manifest = read_json(tree, join(folder, "package.json"))
    exact = number_in(written) or number_in(table(manifest, "volta").get("node"))
    return exact or first_allowed(SERIES, table(manifest, "engines").get("node"))


def _install(tree: Tree, folder: str) -> str:
    manager = str(read_json(tree, join(folder, "package.json")).get("packageManager") or "")
    version = number_in(manager)
    if join(folder, "pnpm-lock.yaml") in tree:
        lock_format = number_in(tree.text(join(folder, "pnpm-lock.yaml"))) or ""
        if not (version and manager.startswith("pnpm@")):
            version = _PNPM_BY_LOCK_FORMAT.get(lock_format.partition(".")[0], "10")
        # The store is left behind, since each box gets a copy of all that is kept.
        return f"{_GLOBALLY} pnpm@{version} && pnpm install --frozen-lockfile --store-dir /tmp/.cache/pnpm"
    if join(folder, "yarn.lock") in tree:
        if "\n__metadata:" not in (tree.text(join(folder, "yarn.lock")) or ""):
            return f"{_GLOBALLY} yarn@1 && yarn install --frozen-lockfile --cache-folder /tmp/.cache/yarn"
        return f"{_GLOBALLY} @yarnpkg/cli-dist@{version or 4} && yarn install --immutable"
    if any(join(folder, name) in tree for name in _LOCK_FILES):
        return "npm ci"
    return "npm install --no-package-lock"
