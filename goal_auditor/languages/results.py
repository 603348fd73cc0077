"""Each test's result, and how a test runner is made to report it.

A check's command is the project's own, and may start its runner through make, npm or a script. So the
command is left as it is, and a hook is put in the runner's way through the environment or a shim on PATH.
The hook writes a log. After the command, each log is handed to the `Runner` whose name it bears.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from goal_auditor.core.report import Record, Text
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Tree
from goal_auditor.languages.paths import relative
from goal_auditor.system.installation import shipped_text

HOOKS = "/tmp/.goal-auditor-hooks"
"""In a box, the files of each language's `hooks` folder lie in `HOOKS/<language>`."""

MESSAGE_CHARS = 400


# `listed`: the runner found the test, but a selector kept it from running.
# `cut`: the runner's process ended before the runner had finished.
Outcome = Literal["passed", "failed", "skipped", "listed", "cut"]


class Case(Record):
    """One test's result. With no name it stands for a whole suite, such as a file that did not load."""

    runner: str
    suite: Text
    """A file, or whatever else the runner groups tests by, such as a package or a class."""
    name: Text = ""
    title: Text = ""
    """The name in the test's declaration."""
    family: Text = ""
    """The name less its parameters or subtests."""
    outcome: Outcome
    message: Text = ""
    file: Text | None = None
    line: int | None = None
    seconds: float = 0.0

    @property
    def id(self) -> str:
        return f"{self.suite}::{self.name}" if self.name else self.suite

    @property
    def unnumbered(self) -> str:
        """The name as the runner knows it, without the number that tells namesakes apart."""
        return re.sub(r" ~\d+$", "", self.name)

    def __str__(self) -> str:
        return self.id if self.suite == self.file or not self.name else self.name

    def goes_by(self, pattern: str) -> bool:
        """Whether a user could mean this test by `pattern`, in which `*` stands for any text."""
        module = self.suite.removesuffix(".py").replace("/", ".")
        names = {self.id, self.name, self.title, self.family, self.file or "", f"{self.suite}::{self.family}"}
        names |= {f"{start}.{self.name.replace('::', '.')}" for start in (module, module.rpartition(".")[2])}
        glob = pattern.replace("[", "[[]").replace("?", "[?]")
        return any(name and fnmatchcase(name, glob) for name in names)


@dataclass(frozen=True)
class Focus:
    """Narrows a run to a few tests. A runner that cannot be narrowed runs more."""

    files: frozenset[str]
    names: frozenset[str] | None = None
    """Names or titles; None means every test in the files."""


@dataclass(frozen=True)
class Log:
    """What a hook wrote during one start of its runner."""

    text: str
    root: Path
    focus: Focus | None


@dataclass(frozen=True)
class Runner:
    name: str
    """Its hook writes to `$GOAL_AUDITOR_LOGS/<name>.<anything>`, a file or a folder of files."""
    preludes: tuple[str, ...]
    """Shell code that puts the hook in the runner's way. If the runner objects, the next is tried."""
    parse: Callable[[Log], Iterator[Case]]
    objection: str = ""
    """A pattern for the output by which the runner turns a prelude down."""
    narrow: Callable[[Focus, Path], Mapping[str, str]] = lambda focus, root: {}
    """Variables that tell the hook about a focus, where `GOAL_AUDITOR_FOCUS` does not serve."""
    collect: Callable[[Tree, Path], str] = lambda tree, root: ""
    """Shell code to run after the command, for a runner that leaves its reports in the project."""
    runs_whole_files: bool = False
    """A focus narrows it to files, but not to the tests in them."""
    runs_whole_programs: bool = False
    """What it reports as one test may be a program with many, so the code is read for lost ones too."""
    build_s: float = 0
    """More time for a narrowed run, where starting and compiling take longer than the tests."""
    must_start: bool = False
    """A detected check of this name that leaves no log has run no test."""
    has_subtests: bool = False
    """A case whose name is not its title is a subtest, which cannot be listed without running it."""
    reports_families: bool = True
    """It says which tests come from one declaration."""
    tests_live_in_source: bool = False
    """Its tests go where their source file goes, and cannot be replayed in a file that is gone."""
    is_named: Callable[[Case, str], bool] = lambda case, declared: case.family == declared
    """Whether a case fits a declaration's scope and title, given that the title does."""
    is_unknown_name: Callable[[Case, Tree], bool] = lambda case, tree: False
    """Whether a failed case only says that the command names a test which this tree lacks."""
    choose_files: Callable[[Case, list[str]], list[str]] | None = None
    """For a runner that reports no file: chooses among those that have a function of the test's name."""


def hook_text(language: str, name: str) -> str:
    return shipped_text(Path(__file__).parent / language / "hooks" / name)


def cut_short(runner: str, suite: str = "") -> Case:
    return Case(runner=runner, suite=suite or runner, outcome="cut")


def records(text: str) -> Iterator[dict[str, Any]]:
    """The JSON objects among these lines. A killed runner leaves half a line."""
    for line in text.split("\n"):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(record, dict):
            yield record


def logged_cases(runner: str, log: Log) -> Iterator[Case]:
    """Read a log with a record for each test, and one to say that the runner reached its end."""
    logged = list(records(log.text))
    for record in logged:
        if "outcome" in record:
            yield case_from(runner, record, log.root)
    if {"finished": True} not in logged:
        yield cut_short(runner)


def case_from(runner: str, record: Mapping[str, Any], root: Path) -> Case:
    """Read the record that a hook of our own writes for each test."""
    file = relative(record["file"], root) or record["file"]
    return Case(
        runner=runner,
        suite=file,
        file=file,
        name=record["name"],
        title=record["title"],
        family=record.get("family", record["name"]),
        outcome=record["outcome"],
        message=one_line(record.get("message", ""), MESSAGE_CHARS),
        line=line_in(record.get("trace", ""), file) or record.get("line"),
        seconds=record.get("seconds", 0.0),
    )


def line_in(trace: str, file: str) -> int | None:
    """The first line of `file` that a stack trace names."""
    name = re.escape(file.rpartition("/")[2])
    match = re.search(rf'(?<![\w.-]){name}(?::|"?, line )(\d{{1,9}})', trace)
    if match is None:
        return None
    return int(match[1])
