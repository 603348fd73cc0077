"""JavaScript and TypeScript."""

from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.javascript import detection
from goal_auditor.languages.javascript.runners import JEST, MOCHA, NODE_TEST, VITEST
from goal_auditor.languages.javascript.syntax import JAVASCRIPT
from goal_auditor.languages.javascript.toolchain import NodeToolchain
from goal_auditor.languages.protocol import Language


class JavaScript(Language):
    suffixes = detection.SUFFIXES
    manifests = detection.MANIFESTS
    runners = (NODE_TEST, JEST, VITEST, MOCHA)
    syntax = JAVASCRIPT
    toolchain = NodeToolchain()
    scan_module = "goal_auditor.languages.javascript.scan_syntax"

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        return detection.detect(tree, root)

    def lacks_something(self, output: str, tree: Tree) -> bool:
        return detection.lacks_something(output, tree)
