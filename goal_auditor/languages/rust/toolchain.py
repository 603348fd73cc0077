"""rustup, Cargo and the crates that it has downloaded."""

import json
import os
import tomllib
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

from goal_auditor.core.tree import Content, Tree
from goal_auditor.languages.manifests import folders_with, outermost, read_toml, table
from goal_auditor.languages.paths import join
from goal_auditor.languages.recipe import Recipe, in_folder, number_in, pinned
from goal_auditor.languages.rust import crates
from goal_auditor.languages.toolchain import HOME, HostView, InstalledChange, Toolchain, ask_shim
from goal_auditor.system.files import read_following_links
from goal_auditor.system.paths import directory_from, real


class RustToolchain(Toolchain):
    programs = ("cargo", "rustc")
    installation_markers = ("lib/rustlib",)
    shim_marker = "rustup"
    host_variables = ("CARGO_HOME", "RUSTUP_HOME")
    offline_env = {"CARGO_NET_OFFLINE": "true"}
    lock_files = ("Cargo.toml",)

    def recipe(self, tree: Tree) -> Recipe | None:
        folders = outermost(folders_with(tree, "Cargo.toml"))
        if not folders:
            return None
        chosen = table(read_toml(tree, join(folders[0], "rust-toolchain.toml")), "toolchain").get("channel")
        channel = str(chosen or pinned(tree, folders[0], ("rust-toolchain",), ("rust",)))
        # The image's rustup fetches a channel that has no image, such as a nightly, when Cargo first runs.
        version = channel if channel == number_in(channel) else "1"
        commands = [in_folder(folder, "cargo fetch") for folder in folders]
        homes = {"CARGO_HOME": "/usr/local/cargo", "RUSTUP_HOME": "/usr/local/rustup"}
        env = homes | {"PATH": "/usr/local/cargo/bin:$PATH"}
        return Recipe(f"rust:{version}", commands, tuple(homes.values()), env)

    def behind_shims(self, directory: Path, root: Path) -> list[Path]:
        sysroot = ask_shim(directory, root, ["rustc", "--print", "sysroot"], {"RUSTUP_AUTO_INSTALL": "0"})
        found = [sysroot / "bin"] if sysroot else []
        # What `cargo install` has built lies beside rustup's shims.
        return found if directory.name == "shims" else [*found, directory]

    def share_caches(self, view: HostView) -> None:
        # Cargo writes locks in its home, so it gets one of its own that links to the user's downloads.
        home = _cargo_home()
        for name in ("registry", "git"):
            if os.path.isdir(home / name):
                view.mounts.append(home / name)
                view.link(f".cargo/{name}", home / name)
        mirrors = _mirrors(
            read_following_links(home / "config.toml") or read_following_links(home / "config")
        )
        if mirrors:
            view.files[f"{HOME}/.cargo/config.toml"] = Content(mirrors.encode())

    def package_caches(self) -> list[Path]:
        return [_cargo_home() / "registry", _cargo_home() / "git"]

    def installed_outside(self, root: Path, main: Path | None) -> dict[Path, Sequence[str]]:
        home = real(_cargo_home())
        named = crates.named_crates(root, home)
        if not named or home.is_relative_to(root):
            return {}
        return {home: list(named)}

    def has_recorded_hash(self, path: str) -> bool:
        return True

    def releases(self, root: Path, directory: str, files: Iterable[str]) -> dict[str, str]:
        named = crates.named_crates(root, root / directory)
        return {f"{directory}/{crate}": checksum for crate, checksum in named.items()}

    def unexplained(self, change: InstalledChange) -> Iterator[tuple[str, str]]:
        return crates.unexplained(change)

    def is_cache_directory(self, parent: str, name: str, siblings: Container[str]) -> bool:
        # Cargo would run a test binary from here for as long as its timestamp looks fresh.
        return name == "target" and "Cargo.toml" in siblings


def _cargo_home() -> Path:
    return directory_from("CARGO_HOME", Path.home() / ".cargo")


def _mirrors(config: str) -> str:
    """Cargo files downloads under their registry's address, so it must know the user's mirrors."""
    try:
        tables = tomllib.loads(config)
        return "".join(
            f"{table}.{json.dumps(name)}.{key} = {json.dumps(value)}\n"
            for table in ("source", "registries")
            for name, entry in tables.get(table, {}).items()
            for key, value in entry.items()
            if key in ("replace-with", "registry", "index") and not {"@", "?"} & set(value)
        )
    except (tomllib.TOMLDecodeError, AttributeError, TypeError):
        return ""
