"""pytest and unittest. A `sitecustomize` module attaches a recorder to whichever is imported."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.protocol import Language
from goal_auditor.languages.python import detection
from goal_auditor.languages.python.syntax import PYTHON
from goal_auditor.languages.python.toolchain import PythonToolchain
from goal_auditor.languages.results import HOOKS, Runner, logged_cases

# Commands often set PYTHONPATH themselves. A shim on PATH, or a .pth file in the layer's copy of the
# project's own environment, brings the hook back.
_PRELUDE = f"""
export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}{HOOKS}/python"
for tool in python python3 pytest py.test coverage; do shim "$tool" python/python.sh; done
for site in .venv/lib/python3*/site-packages venv/lib/python3*/site-packages; do
    [ -d "$site" ] && cp {HOOKS}/python/goal_auditor.pth "$site/"
done
"""
_SETS_PATH = re.compile(r"(?:^|[;&|(]|\benv |\bexport ) *(?:\w+=\S* +)*PYTHONPATH=(?=\S)")


def keep_hook(command: str) -> str:
    """Let the hook survive a command that sets PYTHONPATH for an interpreter named by its path."""
    return _SETS_PATH.sub(rf"\g<0>{HOOKS}/python:", command)


PYTEST = Runner("pytest", (_PRELUDE,), partial(logged_cases, "pytest"))
UNITTEST = Runner("unittest", (_PRELUDE,), partial(logged_cases, "unittest"))


class Python(Language):
    suffixes = detection.SUFFIXES
    manifests = detection.MANIFESTS
    runners = (PYTEST, UNITTEST)
    syntax = PYTHON
    toolchain = PythonToolchain()
    scan_module = "goal_auditor.languages.python.scan_syntax"

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        return detection.detect(tree, root)

    def lacks_something(self, output: str, tree: Tree) -> bool:
        return detection.lacks_something(output, tree)
