"""Go: vet, build and test, for each module."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Change, Edits, Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.go.runner import GO_TEST
from goal_auditor.languages.go.syntax import GO
from goal_auditor.languages.go.toolchain import GoToolchain
from goal_auditor.languages.go.tracing import GO_TRACER
from goal_auditor.languages.manifests import folders_with
from goal_auditor.languages.paths import within
from goal_auditor.languages.protocol import PRINTED_FILE, ErrorFormat, Language


class Go(Language):
    title = "Go"
    programs = ("go",)
    suffixes = (".go",)
    manifests = ("go.mod", "go.work")
    tool_names = (("lint", r"\bvet\b"),)
    test_commands = r"go test"
    test_files = r".*_test\.go"
    harness_files = r"go\.(?:mod|work)"
    test_code = r'(?:import )?"testing"'
    package_files = r".*\.go"
    runners = (GO_TEST,)
    syntax = GO
    tracer = GO_TRACER
    toolchain = GoToolchain()
    scan_module = "goal_auditor.languages.go.scan_syntax"
    cannot_run = (
        r"module lookup disabled|missing go\.sum entry|go: download go\S+ .*toolchain|go\.mod requires go >="
        r"|\.go:\d+:\d+: \S+@\S+: (?:Get|mkdir|open) |go: \S+@\S+: (?:Get|mkdir|open) "
    )
    absences = (
        (r"(\S+@v\S+): module lookup disabled", r"The Go module \1 is not downloaded: run `go mod download`"),
    )
    error_formats = (ErrorFormat(rf"\s*vet: {PRINTED_FILE}:(?P<line>\d+)(?::\d+)?: (?P<message>.+)"),)

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        modules = folders_with(tree, "go.mod")
        for folder in modules:
            others = tuple(other for other in modules if other != folder)
            files = [path for path in tree.entries if path.endswith(".go") and within(path, folder)]
            if files:
                yield Check("lint", "go", "go vet ./...", folder, uses=others)
                yield Check("build", "go", "go build -o /dev/null ./...", folder, uses=others, prepares=False)
            if any(path.endswith("_test.go") for path in files):
                yield Check("test", "go", "go test ./...", folder, uses=others)

    def harness_for_replay(self, change: Change, path: str) -> Edits | None:
        if posixpath.basename(path) in self.manifests:
            return {}  # they describe only the product
        return None
