"""What one run of a check showed, test by test."""

from collections import Counter
from collections.abc import Iterable, Iterator

from goal_auditor.core.report import CheckResult, Record, Text
from goal_auditor.languages.results import Case, Outcome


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
