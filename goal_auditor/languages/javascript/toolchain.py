"""Node, its package managers and `node_modules`."""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from goal_auditor.languages.javascript import node_modules
from goal_auditor.languages.toolchain import HostView, InstalledChange, Toolchain, ask_shim
from goal_auditor.system.paths import directory_from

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

    def behind_shims(self, directory: Path, root: Path) -> list[Path]:
        node = ask_shim(directory, root, ["node", "-p", "process.execPath"], {"NODE_OPTIONS": ""})
        return [node.parent] if node else []

    def share_caches(self, view: HostView) -> None:
        cache_home = directory_from("XDG_CACHE_HOME", Path.home() / ".cache")
        view.share("COREPACK_HOME", cache_home / "node/corepack")

    def is_cache_directory(self, parent: str, name: str, siblings: Container[str]) -> bool:
        if name in _CACHES_IN_NODE_MODULES:
            return parent.endswith("node_modules/")
        return name in self.cache_directories

    def releases(self, root: Path, directory: str, files: Iterable[str]) -> dict[str, str]:
        return node_modules.releases(root, directory, files)

    def unexplained(self, change: InstalledChange) -> Iterator[tuple[str, str]]:
        return node_modules.unexplained(change)
