"""make: the usual targets of the Makefile at the project's top."""

import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check, Kind
from goal_auditor.languages.protocol import Language

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

_TARGETS: dict[Kind, tuple[str, ...]] = {
    "typecheck": ("typecheck", "type-check"),
    "lint": ("lint",),
    "build": ("build",),
    "test": ("test", "tests", "check"),
}
_RULE = re.compile(r"^(\w[\w ./-]*)::?(?![:=])", re.MULTILINE)
_MISSING = re.compile(
    r"^make\S*: \*\*\* (?:.* Error 12[67]$|No rule to make target '[\w-]+'\. )", re.MULTILINE
)


def detect(tree: Tree, root: Path) -> Iterator[Check]:
    text = next((tree.text(name) for name in MAKEFILES if name in tree), None) or ""
    targets = {target for rule in _RULE.findall(text) for target in rule.split()}
    for kind, names in _TARGETS.items():
        if name := next((name for name in names if name in targets), None):
            yield Check(kind, f"make-{name}", f"make {name}")


def lacks_something(output: str, tree: Tree) -> bool:
    return bool(_MISSING.search(output))


class Make(Language):
    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        return detect(tree, root)

    def lacks_something(self, output: str, tree: Tree) -> bool:
        return lacks_something(output, tree)
