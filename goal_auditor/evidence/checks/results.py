"""What one run of a check showed, test by test, and the wording that findings about runs share."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from goal_auditor.core.findings import new_finding
from goal_auditor.core.report import STATUS_WORDS, CheckResult, Finding, Record, Text
from goal_auditor.core.text import count, one_line
from goal_auditor.evidence.checks.lacks import Lack
from goal_auditor.languages.results import Case, Outcome

SHOWN = 5
"""How many tests or errors a finding names before it only counts them."""


class Run(Record):
    result: CheckResult
    cases: tuple[Case, ...] = ()
    runners: tuple[str, ...] = ()
    """The test runners that the command started, whether or not they reported a test."""
    output: Text = ""
    limit: Text = ""
    """If a limit on time, memory, processes or disk stopped it: a sentence that names the setting."""
    lacks: tuple[Lack, ...] = ()
    """What its failures say that the sandbox lacks."""

    @property
    def green(self) -> bool:
        """The command exited with 0."""
        return self.result.status == "passed"

    @property
    def clean(self) -> bool:
        """The command exited with 0, and no test failed."""
        return self.green and not self.having("failed")

    @property
    def finished(self) -> bool:
        return self.result.status in ("passed", "failed")

    @property
    def tested(self) -> list[Case]:
        return self.having("passed", "failed")

    @property
    def summary(self) -> str:
        passed = len(self.having("passed"))
        failed = len(self.having("failed"))
        skipped = len(self.having("skipped"))
        skips = f", {skipped} skipped" if skipped else ""
        if self.finished and failed:
            return f"{failed} of {count(passed + failed, 'test')} failed{skips}"
        if self.green and (passed or skipped):
            return f"{count(passed, 'test')} passed{skips}"
        if self.limit and self.result.status != "timeout":
            return self.limit[0].lower() + self.limit[1:].rstrip(".")
        return STATUS_WORDS[self.result.status]

    def having(self, *outcomes: Outcome) -> list[Case]:
        return [case for case in self.cases if case.outcome in outcomes]

    def ids(self, *outcomes: Outcome) -> set[str]:
        return ids_of(self.having(*outcomes))


def ids_of(cases: Iterable[Case]) -> set[str]:
    return {case.id for case in cases}


def among(cases: Iterable[Case], ids: set[str]) -> list[Case]:
    return [case for case in cases if case.id in ids]


def without(cases: Iterable[Case], ids: set[str]) -> list[Case]:
    return [case for case in cases if case.id not in ids]


def number_namesakes(cases: Iterable[Case]) -> tuple[Case, ...]:
    """Number the tests that share a name, so that each has an id of its own."""
    seen: Counter[str] = Counter()
    numbered = []
    for case in cases:
        seen[case.id] += 1
        if case.name and seen[case.id] > 1:
            numbered.append(case.model_copy(update={"name": f"{case.name} ~{seen[case.id]}"}))
        else:
            numbered.append(case)
    return tuple(numbered)


def listing(names: Iterable[object]) -> str:
    distinct = list(dict.fromkeys(one_line(str(name), 120) for name in names))
    text = ", ".join(distinct[:SHOWN])
    if len(distinct) > SHOWN:
        text += f" and {len(distinct) - SHOWN} more"
    return text


def listing_by_suite(cases: Sequence[Case]) -> str:
    """The tests file by file, the smallest group first, so that a stray one is not lost among many."""
    names = defaultdict(list)
    for case in cases:
        names[case.suite].append(case.name or "all")
    parts = []
    for suite in sorted(names, key=lambda suite: len(names[suite]))[: 2 * SHOWN]:
        part = listing(names[suite])
        if suite != ".":
            part += f" in {one_line(suite)}"
        parts.append(part)
    if len(names) > len(parts):
        parts.append(f"and more in {count(len(names) - len(parts), 'other file')}")
    return "; ".join(parts)


def listing_by_cause(cases: Sequence[Case]) -> str:
    """The tests, with those that fail in the same way named together."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.message].append(case)
    parts = []
    left_out = len(cases)
    for group in sorted(groups.values(), key=len, reverse=True)[:SHOWN]:
        part = listing(group)
        if group[0].message:
            part += f" ({one_line(group[0].message, 240)})"
        parts.append(part)
        left_out -= len(group)
    if left_out:
        parts.append(f"and {left_out} more")
    return "; ".join(parts)


def about_cases(kind: str, cases: Sequence[Case], message: str) -> Finding:
    """A finding about some tests, placed at the first that has a file."""
    for case in cases:
        if case.file:
            return new_finding(kind, message, case.file, case.line)
    return new_finding(kind, message, cases[0].file, cases[0].line)


def about_run(kind: str, run: Run, seen: str, advice: str) -> Finding:
    """A finding about a whole check, placed at its first error that has a file."""
    errors = run.result.errors
    shown = []
    for error in errors[:SHOWN]:
        text = error.message
        if error.file and error.line:
            text = f"{error.file}:{error.line}: {text}"
        shown.append(one_line(text, 300))
    message = f"`{one_line(run.result.command)}` {seen}"
    if shown:
        message += ": " + "; ".join(shown).rstrip(".")
    if len(errors) > SHOWN:
        message += f"; and {len(errors) - SHOWN} more"
    message += f". {advice}"
    for error in errors:
        if error.file:
            return new_finding(kind, message, error.file, error.line)
    return new_finding(kind, message)
