"""What the auditor asks of a language."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Runner
from goal_auditor.languages.syntax import Syntax
from goal_auditor.languages.toolchain import Toolchain


class Language(ABC):
    """A language says which checks a project has. Every other member has a default."""

    suffixes: tuple[str, ...] = ()
    """The endings of its source files."""
    manifests: tuple[str, ...] = ()
    """The names of the files that describe a project."""
    runners: tuple[Runner, ...] = ()
    """The test runners whose results are read test by test."""
    syntax: Syntax | None = None
    """How to find its tests in the code, and make them fail."""
    toolchain: Toolchain = Toolchain()
    """What it keeps on the user's machine: programs, caches and installed packages."""
    scan_module: str | None = None
    """The module that holds its `RULES` for the scans, which import it. The scans take no new language."""

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @abstractmethod
    def detect(self, tree: Tree, root: Path) -> Iterable[Check]:
        """The checks that the project's files call for. `root` is where the project lies on the host."""

    def lacks_something(self, output: str, tree: Tree) -> bool:
        """Whether a failure's output blames a tool or dependency that is not installed."""
        return False
