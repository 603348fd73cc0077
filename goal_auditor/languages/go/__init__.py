"""Go: build, vet and test, for each module."""

import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.go.runner import GO_TEST
from goal_auditor.languages.go.syntax import GO
from goal_auditor.languages.go.toolchain import GoToolchain
from goal_auditor.languages.manifests import folders_with
from goal_auditor.languages.paths import within
from goal_auditor.languages.protocol import Language

SUFFIXES = (".go",)
MANIFESTS = ("go.mod", "go.work")

_MISSING = re.compile(
    r"module lookup disabled|missing go\.sum entry|go: download go\S+ .*toolchain|go\.mod requires go >="
    r"|\.go:\d+:\d+: \S+@\S+: (?:Get|mkdir|open) |go: \S+@\S+: (?:Get|mkdir|open) "
)


def detect(tree: Tree, root: Path) -> Iterator[Check]:
    modules = folders_with(tree, "go.mod")
    for folder in modules:
        uses = tuple(other for other in modules if other != folder)
        files = [path for path in tree.entries if path.endswith(".go") and within(path, folder)]
        if files:
            yield Check("lint", "go", "go vet ./...", folder, suffixes=SUFFIXES, uses=uses)
            yield Check("build", "go", "go build -o /dev/null ./...", folder, suffixes=SUFFIXES, uses=uses)
        if any(path.endswith("_test.go") for path in files):
            yield Check("test", "go", "go test ./...", folder, suffixes=SUFFIXES, uses=uses)


def lacks_something(output: str, tree: Tree) -> bool:
    return bool(_MISSING.search(output))


class Go(Language):
    suffixes = SUFFIXES
    manifests = MANIFESTS
    runners = (GO_TEST,)
    syntax = GO
    toolchain = GoToolchain()
    scan_module = "goal_auditor.languages.go.scan_syntax"

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        return detect(tree, root)

    def lacks_something(self, output: str, tree: Tree) -> bool:
        return lacks_something(output, tree)
