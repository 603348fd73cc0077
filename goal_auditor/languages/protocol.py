"""What the auditor asks of a language.

A language must say which checks a project has. Everything else has a default, and each member that a
language fills in lets the audit see more: first each test's result, then the tests in the code.
`tests/languages/test_conformance.py` states what must then hold, and runs on every language.

Members that are plain strings are regular expressions. The default, `NEVER`, matches nothing.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from goal_auditor.core.tree import Change, Edits, Tree
from goal_auditor.languages.check import Check, Kind
from goal_auditor.languages.junit import JUNIT
from goal_auditor.languages.manifests import UndeclaredImport
from goal_auditor.languages.results import Runner
from goal_auditor.languages.syntax import Syntax
from goal_auditor.languages.toolchain import Toolchain
from goal_auditor.languages.tracing import Tracer

if TYPE_CHECKING:
    from ast_grep_py import SgNode

NEVER = r"(?!)"

PRINTED_FILE = r"(?P<file>[^\s:()\"'][^:()\"']*\.\w+|[^\s:]*[Mm]akefile)"
"""A file's path, as tools print it in front of an error."""


class ErrorFormat(NamedTuple):
    """A line of a tool's output that names a place in the code."""

    pattern: str
    """Matches the whole line, with the groups `file`, `line` and `message`. An error that lacks
    `file` or `message` takes it from the heading above."""
    kind: Literal["error", "frame above exception", "frame below exception"] = "error"
    """A frame of a stack trace takes its message from the exception."""


class Language(ABC):
    # Checks

    @abstractmethod
    def detect(self, tree: Tree, root: Path) -> Iterable[Check]:
        """The checks that the project's files call for. `root` is where the project lies on the host."""

    is_fallback = False
    """Its checks are used only where no other language declares a way to test."""
    tool_names: tuple[tuple[Kind, str], ...] = ()
    """How to tell the kind of a command that the user gives, from the tools that it names."""
    test_commands = NEVER
    """Commands that are certain to be meant to run the project's tests."""

    # Files

    title = "source"
    """Its name in messages, as in "the Python tests"."""
    programs: tuple[str, ...] = ()
    """What runs its code or its tests."""
    suffixes: tuple[str, ...] = ()
    """The endings of its source files."""
    manifests: tuple[str, ...] = ()
    """The names of the files that describe a project."""
    strict_manifests: tuple[str, ...] = ()
    """Those that must be plain JSON or TOML."""
    test_files = NEVER
    """The names of tests, wherever they lie. Files in the usual test folders are tests anyway."""
    harness_files = NEVER
    """The names of the files that say how checks run and what they accept, in any letter case."""
    harness_paths = NEVER
    """The same, where the start of the path tells and the name does not."""
    test_settings = NEVER
    """The names of those harness files that concern nothing but tests."""
    test_code = NEVER
    """The starts of lines, besides `assert`, by which a file with an ordinary name shows that it judges."""
    package_files = NEVER
    """The names of the source files that their whole folder uses without naming them."""
    test_mark = ""
    """Finds a test in a file that is named or placed like one, where `syntax` knows only some frameworks."""
    mixes_with_others = False
    """Its checks may read files of other languages, and theirs its own, as extensions or as test data."""

    # Running tests

    runners: tuple[Runner, ...] = (JUNIT,)
    """How each test's result is read. By default, from the JUnit XML in `$GOAL_AUDITOR_JUNIT`."""
    syntax: Syntax | None = None
    """How to find its tests in the code, and make them fail."""
    tracer: Tracer | None = None
    """How to see which changed lines a command runs. It needs a `syntax`."""
    toolchain: Toolchain = Toolchain()
    """What it keeps on the user's machine: programs, caches and installed packages."""
    scan_module: str | None = None
    """The module that holds its `RULES` for the scans, which import it. The scans take no new language."""

    def prepare_command(self, command: str) -> str:
        """Any check's command, changed as far as this language's hooks need."""
        return command

    def files_to_refresh(self, check: Check, tree: Tree) -> Iterable[str]:
        """The files that must look newer than anything built from them before the check runs."""
        return ()

    # Reading a check's output

    cannot_run = NEVER
    """How its tools say that a program or a dependency is not installed. `^` is the start of a line."""
    did_nothing = NEVER
    """How its tools say that they found nothing to do, although they exit with 0."""
    absences: tuple[tuple[str, str], ...] = ()
    """Patterns of such output, each with a sentence that says what is absent and may use its groups."""
    error_formats: tuple[ErrorFormat, ...] = ()
    """Besides `file:line: message`, which is always understood."""
    dependency_paths = NEVER
    """The paths of installed packages, whose errors are not the project's."""
    needless_suppression = NEVER
    """How its linters complain of a comment that silences nothing."""
    short_of_coverage = NEVER
    """How its tools say that the tests cover too little, in any letter case."""

    def lacks_something(self, output: str, tree: Tree) -> bool:
        """Whether a failure's output blames a tool or a dependency that is not installed."""
        return bool(re.search(self.cannot_run, output, re.MULTILINE))

    def linked_package(self, line: str, root: Path) -> Path | None:
        """If the line misses a package that is installed as a link to its source: where that lies."""
        return None

    def how_to_install(self, check: Check, tree: Tree) -> str | None:
        """The command that installs what one of its checks needs, where users would not think of it."""
        return None

    def readable(self, output: str) -> str:
        """Any check's output, without what this language's hooks and options added to it."""
        return output

    # Dependencies

    def undeclared_imports(
        self, change: Change, roots: Mapping[str, "SgNode"], root: Path
    ) -> Iterable[UndeclaredImport]:
        """What the changed source files, given with their syntax trees, newly import and no manifest declares.

        A language whose compiler insists on a declaration has nothing to add.
        """
        return ()

    # Replaying the baseline's tests on the new code

    def harness_for_replay(self, change: Change, path: str) -> Edits | None:
        """The edits that undo a harness file's change as far as it concerns the checks.

        None leaves the file to other languages. If none claims it, the whole file goes back.
        """
        return None

    def scripts_run_by(self, check: Check, tree: Tree) -> Iterable[str]:
        """The shell code in the project's files that this check's command hands its work to."""
        return ()

    def files_loaded_by(self, check: Check, tree: Tree) -> Iterable[str]:
        """The files with ordinary names that the check's configuration loads before the tests."""
        return ()

    def may_switch_off_tests(self, path: str, text: str) -> bool:
        """Whether this file could keep tests from running that `syntax` does not find in the code."""
        return False
