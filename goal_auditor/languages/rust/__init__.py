"""Rust: build and test with Cargo, for each crate or workspace."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Change, Content, Edits, Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.manifests import folders_with, outermost, read_toml
from goal_auditor.languages.paths import join
from goal_auditor.languages.protocol import Language
from goal_auditor.languages.rust.runner import CARGO_TEST
from goal_auditor.languages.rust.syntax import RUST
from goal_auditor.languages.rust.toolchain import RustToolchain

_CHECK_SECTION = re.compile(
    r"^\[(?:\[test\]|profile\.|(?:workspace\.)?lints).*\n(?:(?!\[).*\n)*", re.MULTILINE
)


class Rust(Language):
    title = "Rust"
    programs = ("cargo", "rustc")
    strict_manifests = ("Cargo.toml",)
    suffixes = (".rs",)
    manifests = ("Cargo.toml",)
    tool_names = (("lint", r"clippy"),)
    test_commands = r"cargo test"
    test_files = r"tests?\.rs|.*_tests?\.rs"
    harness_files = r"cargo\.toml|rust-toolchain(?:\.toml)?"
    harness_paths = r"(?:[^/]*/)*\.cargo/"
    runners = (CARGO_TEST,)
    syntax = RUST
    toolchain = RustToolchain()
    scan_module = "goal_auditor.languages.rust.scan_syntax"
    cannot_run = (
        r"^error: (?:failed to (?:download|get `|load source)|no matching package named|linker `\S+` not found"
        r"|toolchain '.+' is not installed|rustup could not choose|could not download)"
    )

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        crates = outermost(folders_with(tree, "Cargo.toml"))
        for folder in crates:
            scope = ""
            if "workspace" in read_toml(tree, join(folder, "Cargo.toml")):
                scope = " --workspace"
            others = tuple(other for other in crates if other != folder)
            yield Check("build", "cargo", f"cargo build{scope}", folder, uses=others, prepares=False)
            yield Check("test", "cargo", f"cargo test{scope}", folder, uses=others)

    def harness_for_replay(self, change: Change, path: str) -> Edits | None:
        name = posixpath.basename(path)
        if name.startswith("rust-toolchain"):
            return {}
        if name != "Cargo.toml":
            return None
        if change.before is None or change.paths[path] != "modified":
            return {}  # a crate that comes or goes takes its manifest with it
        old = f"{change.before.text(path) or ''}\n"
        new = f"{change.after.text(path) or ''}\n"
        old_sections = "".join(_CHECK_SECTION.findall(old))
        if old_sections.split() == "".join(_CHECK_SECTION.findall(new)).split():
            return {}
        return {path: Content((_CHECK_SECTION.sub("", new) + old_sections).encode())}

    def may_switch_off_tests(self, path: str, text: str) -> bool:
        return path.endswith("Cargo.toml") and "doctest" in text
