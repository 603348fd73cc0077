"""Node, its package managers and `node_modules`."""

import contextlib
import os
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

from goal_auditor.core.tree import Content, Tree
from goal_auditor.languages.javascript import node_modules
from goal_auditor.languages.javascript.recipe import recipe
from goal_auditor.languages.recipe import Recipe
from goal_auditor.languages.toolchain import HostView, InstalledChange, Toolchain, ask_shim
from goal_auditor.system.paths import directory_from, real

_CACHES_IN_NODE_MODULES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest")


class NodeToolchain(Toolchain):
    programs = ("node", "npm", "npx", "pnpm", "yarn", "bun", "tsc")
    installation_markers = ("lib/node_modules",)
    version_files = {"nodenv": ".node-version"}
    shim_marker = "volta-shim"
    offline_env = {
        "COREPACK_ENABLE_NETWORK": "0",
        "YARN_ENABLE_NETWORK": "0",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
    }
    setup_env = {"npm_config_cache": "/tmp/.cache"}
    lock_files = (
        "*.lockb",
        "npm-shrinkwrap.json",
        "package.json",
        "pnpm-workspace.yaml",
        ".npmrc",
        ".yarnrc*",
    )
    cache_directories = (".nyc_output", ".parcel-cache", ".turbo")
    cache_files = (".eslintcache", ".stylelintcache")
    cache_suffixes = (".tsbuildinfo",)
    packages_directory = "node_modules"
    packages_manifest = "package.json"
    packages_bin = "node_modules/.bin"

    def recipe(self, tree: Tree) -> Recipe | None:
        return recipe(tree)

    def behind_shims(self, directory: Path, root: Path) -> list[Path]:
        node = ask_shim(directory, root, ["node", "-p", "process.execPath"], {"NODE_OPTIONS": ""})
        return [node.parent] if node else []

    def share_caches(self, view: HostView) -> None:
        cache_home = directory_from("XDG_CACHE_HOME", Path.home() / ".cache")
        view.share("COREPACK_HOME", cache_home / "node/corepack")

    def package_caches(self) -> list[Path]:
        home = Path.home()
        cache = directory_from("XDG_CACHE_HOME", home / ".cache")
        data = directory_from("XDG_DATA_HOME", home / ".local/share")
        others = [
            cache / "yarn",
            home / ".yarn/berry",
            cache / "pnpm",
            data / "pnpm/store",
            home / ".bun/install/cache",
        ]
        return [directory_from("npm_config_cache", home / ".npm"), *filter(os.path.isdir, others)]

    def borrowed(self, root: Path, main: Path) -> list[str]:
        # Node looks in the directories above a project, so the top one serves even a worktree with its own.
        found = ["node_modules"]
        for manifest in (*root.glob("*/package.json"), *root.glob("*/*/package.json")):
            folder = manifest.parent.relative_to(root)
            if "node_modules" not in folder.parts and not _packages(root / folder / "node_modules"):
                found.append(f"{folder}/node_modules")
        return [path for path in found if _packages(main / path)]

    def lend(self, view: HostView, root: Path, main: Path) -> None:
        """A workspace's members are installed as links to their source, which must be the worktree's."""
        for path in self.borrowed(root, main):
            if _packages(root / path):
                continue
            links, members = {}, {}
            for name in _packages(main / path):
                links[name] = main / path / name
                target = real(links[name])
                if target.is_relative_to(main) and "node_modules" not in target.relative_to(main).parts:
                    members[name] = root / target.relative_to(main)
            if not members:
                view.files[path] = Content(os.fsencode(real(main / path)), "symlink")
                continue
            if path == "node_modules":
                links = {}
            for name, target in {".bin": main / path / ".bin", **links, **members}.items():
                view.files[f"{path}/{name}"] = Content(os.fsencode(target), "symlink")

    def installed_outside(self, root: Path, main: Path | None) -> dict[Path, Sequence[str]]:
        candidates = [root / "node_modules"]
        if main:
            candidates += [main / path for path in self.borrowed(root, main)]
        outside = [place for place in map(real, candidates) if not place.is_relative_to(root)]
        return {place: ["."] for place in outside if place.name == "node_modules"}

    def is_cache_directory(self, parent: str, name: str, siblings: Container[str]) -> bool:
        if name in _CACHES_IN_NODE_MODULES:
            return parent.endswith("node_modules/")
        return name in self.cache_directories

    def releases(self, root: Path, directory: str, files: Iterable[str]) -> dict[str, str]:
        return node_modules.releases(root, directory, files)

    def unexplained(self, change: InstalledChange) -> Iterator[tuple[str, str]]:
        return node_modules.unexplained(change)


def _packages(directory: Path) -> list[str]:
    """The names under which a `node_modules` holds packages."""
    names = []
    with contextlib.suppress(OSError):
        for name in os.listdir(directory):
            if name.startswith("@") and os.path.isdir(directory / name):
                names += [f"{name}/{inner}" for inner in os.listdir(directory / name)]
            elif not name.startswith("."):
                names.append(name)
    return names
