"""The sentences that findings share."""

from collections import Counter
from collections.abc import Iterable, Sequence

from goal_auditor.core.report import Finding, Level
from goal_auditor.core.text import count, one_line
from goal_auditor.evidence.checks.results import Run
from goal_auditor.languages.results import Case

SHOWN = 5


def listing(names: Iterable[object]) -> str:
    every = list(dict.fromkeys(one_line(str(name), 120) for name in names))
    more = f" and {len(every) - SHOWN} more" if len(every) > SHOWN else ""
    return ", ".join(every[:SHOWN]) + more


def by_suite(cases: Sequence[Case]) -> str:
    """The tests file by file, so that a stray one is not lost among many from another."""
    suites = Counter(case.suite for case in cases)
    parts = [
        listing(case.name or "all" for case in cases if case.suite == suite)
        + ("" if suite == "." else f" in {one_line(suite)}")
        for suite in sorted(suites, key=suites.__getitem__)[: 2 * SHOWN]
    ]
    others = len(suites) - len(parts)
    return "; ".join(parts) + (f"; and more in {count(others, 'other file')}" if others else "")


def with_causes(cases: Sequence[Case]) -> str:
    """The tests, with those that fail in the same way named together."""
    causes = Counter(case.message for case in cases)
    parts = [
        listing(case for case in cases if case.message == cause)
        + (f" ({one_line(cause, 240)})" if cause else "")
        for cause, _ in causes.most_common(SHOWN)
    ]
    rest = sum(number for _, number in causes.most_common()[SHOWN:])
    return "; ".join(parts) + (f"; and {rest} more" if rest else "")


def about_cases(kind: str, level: Level, cases: Sequence[Case], message: str) -> Finding:
    first = next((case for case in cases if case.file), cases[0])
    return Finding(kind=kind, level=level, file=first.file, line=first.line, message=message)


def about_run(kind: str, level: Level, run: Run, seen: str, advice: str) -> Finding:
    """A finding about a whole check, placed at its first error."""
    errors = run.result.errors
    shown = [f"{e.file}:{e.line}: {e.message}" if e.file and e.line else e.message for e in errors[:SHOWN]]
    more = f"; and {len(errors) - SHOWN} more" if len(errors) > SHOWN else ""
    said = f": {'; '.join(one_line(error, 300) for error in shown).rstrip('.')}{more}" if shown else ""
    first = next((error for error in errors if error.file), None)
    return Finding(
        kind=kind,
        level=level,
        file=first.file if first else None,
        line=first.line if first else None,
        message=f"`{one_line(run.result.command)}` {seen}{said}. {advice}",
    )
