"""What one run of a check showed, test by test."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from goal_auditor.core.report import CheckResult, Record, Text

# `listed`: the runner found the test, but a selector kept it from running.
# `cut`: the runner's process ended before the runner had finished.
Outcome = Literal["passed", "failed", "skipped", "listed", "cut"]


class Case(Record):
    """One test's result. With no name it stands for a whole suite, such as a file that did not load."""

    runner: str
    suite: Text
    """A file; for Go a package's folder, for Cargo a target."""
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


def distinct(cases: Iterable[Case]) -> Iterator[Case]:
    """Number the tests that share a name."""
    seen: Counter[str] = Counter()
    for case in cases:
        seen[case.id] += 1
        repeated = case.name and seen[case.id] > 1
        yield case.model_copy(update={"name": f"{case.name} ~{seen[case.id]}"}) if repeated else case


class Run(Record):
    result: CheckResult
    cases: tuple[Case, ...] = ()
    runners: tuple[str, ...] = ()
    """The test runners that the command started, whether or not they reported a test."""
    output: Text = ""

    @property
    def green(self) -> bool:
        return self.result.status == "passed"

    @property
    def finished(self) -> bool:
        return self.result.status in ("passed", "failed")

    @property
    def tested(self) -> list[Case]:
        return self.having("passed", "failed")

    @property
    def clean(self) -> bool:
        return self.green and not self.having("failed")

    def having(self, *outcomes: Outcome) -> list[Case]:
        return [case for case in self.cases if case.outcome in outcomes]


@dataclass(frozen=True)
class Focus:
    """Narrows a run to a few tests. A runner that cannot be narrowed runs more."""

    files: frozenset[str]
    names: frozenset[str] | None = None
    """Names or titles; None means every test in the files."""
