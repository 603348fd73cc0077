"""Rust: build and test, for each crate or workspace."""

import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.manifests import folders_with, outermost, read_toml
from goal_auditor.languages.paths import join
from goal_auditor.languages.protocol import Language
from goal_auditor.languages.rust.runner import CARGO_TEST
from goal_auditor.languages.rust.syntax import RUST
from goal_auditor.languages.rust.toolchain import RustToolchain

SUFFIXES = (".rs",)
MANIFESTS = ("Cargo.toml",)

_MISSING = re.compile(
    r"^error: (?:failed to (?:download|get `|load source)|no matching package named|linker `\S+` not found"
    r"|toolchain '.+' is not installed|rustup could not choose|could not download)",
    re.MULTILINE,
)


def detect(tree: Tree, root: Path) -> Iterator[Check]:
    crates = outermost(folders_with(tree, "Cargo.toml"))
    for folder in crates:
        scope = " --workspace" if "workspace" in read_toml(tree, join(folder, "Cargo.toml")) else ""
        uses = tuple(other for other in crates if other != folder)
        yield Check("build", "cargo", f"cargo build{scope}", folder, suffixes=SUFFIXES, uses=uses)
        yield Check("test", "cargo", f"cargo test{scope}", folder, suffixes=SUFFIXES, uses=uses)


def lacks_something(output: str, tree: Tree) -> bool:
    return bool(_MISSING.search(output))


class Rust(Language):
    suffixes = SUFFIXES
    manifests = MANIFESTS
    runners = (CARGO_TEST,)
    syntax = RUST
    toolchain = RustToolchain()
    scan_module = "goal_auditor.languages.rust.scan_syntax"

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        return detect(tree, root)

    def lacks_something(self, output: str, tree: Tree) -> bool:
        return lacks_something(output, tree)
