"""Each stack says which checks a project has, and how its tools say that they cannot run."""

from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.evidence.check import Check
from goal_auditor.evidence.stacks import go, make, node, python, rust

LANGUAGES = (node, python, go, rust)


def detect(tree: Tree, root: Path) -> list[Check]:
    """The checks of each language; make fills in for a project that declares no other way to test."""
    checks: list[Check] = [check for stack in LANGUAGES for check in stack.detect(tree, root)]
    targets = list(make.detect(tree, root))
    if any(target.kind == "test" for target in targets) and not any(
        name in tree for name in python.MANIFESTS
    ):
        checks = [
            check for check in checks if not (check.tool in ("pytest", "unittest") and check.cwd == ".")
        ]
    kinds = {check.kind for check in checks}
    return checks if "test" in kinds else checks + [target for target in targets if target.kind not in kinds]


def lacks_something(output: str, tree: Tree) -> bool:
    """Whether a failure's output blames a tool or dependency that is not installed."""
    return any(stack.lacks_something(output, tree) for stack in (*LANGUAGES, make))
