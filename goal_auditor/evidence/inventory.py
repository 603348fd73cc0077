"""Did the tests really run? What ran now is compared with what ran at the baseline."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from goal_auditor.core.report import Finding
from goal_auditor.core.text import count, one_line
from goal_auditor.evidence.catalog import Catalog
from goal_auditor.evidence.checks.results import Run, about_cases, listing, listing_by_cause, listing_by_suite
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.successors import carried_over
from goal_auditor.languages import BY_RUNNER, syntax_of
from goal_auditor.languages.check import Check
from goal_auditor.languages.javascript.syntax import JAVASCRIPT
from goal_auditor.languages.paths import within
from goal_auditor.languages.results import Case

_UNLESS = "unless the goal calls for removing what they test"
_DECLARES_A_SKIP = re.compile(
    r"skip|xfail|expectedFailure|\bignore\b|todo|\bx(?:it|test|describe)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Losses:
    skipped: list[Case]
    """As they are reported now."""
    gone: list[Case]
    """As they were reported before."""

    def __bool__(self) -> bool:
        return bool(self.skipped or self.gone)


def losses(lab: CheckRunner, old: Sequence[Case], new: Sequence[Case]) -> Losses:
    """The tests that were to run among `old`, and did not among `new`."""
    ran = [case for case in new if case.outcome in ("passed", "failed")]
    ran_ids, ran_suites = {case.id for case in ran}, {case.suite for case in ran}
    unloadable = {case.suite for case in ran if case.outcome == "failed" and not case.name}
    skips = {case.id: case for case in new if case.outcome == "skipped"}
    old_ids = {case.id for case in old}
    # Generated tests may change their names, as long as there are no fewer of them.
    spare = Counter(_family(lab.new, case) for case in ran if case.id not in old_ids)
    skipped, gone = {}, []
    for case in old:
        if case.id in ran_ids or case.suite in unloadable:
            continue
        # A suite that did not load is lost only if it is a known one, and nothing of it runs now.
        if not case.name and (case.suite in ran_suites or not lab.old.files_of(case)):
            continue
        if skip := skips.get(case.id) or skips.get(case.suite):
            skipped[skip.id] = skip
        elif spare[family := _family(lab.old, case)] > 0:
            spare[family] -= 1
        else:
            gone.append(case)
    return Losses(list(skipped.values()), gone)


def _family(catalog: Catalog, case: Case) -> tuple[str, str]:
    """JavaScript's runners do not say which tests come from one declaration."""
    tests = catalog.find(case) if BY_RUNNER.get(case.runner) is JAVASCRIPT else []
    return case.suite, tests[0].title if tests else case.family


def compare(lab: CheckRunner, check: Check, before: Run, replayed: Run, now: Sequence[Case]) -> list[Finding]:
    """`now` holds the tests of every check, since a test may move from one check to another."""
    lost = losses(lab, before.tested, now)
    skipped = lost.skipped + _skipped_from_outside(lab, before, now)
    if replayed.green and replayed is not before:
        # The tests may have been edited to step around code that skips the originals.
        skipped += losses(lab, before.tested, replayed.cases).skipped
    skipped = list({case.id: case for case in skipped}.values())
    moved = carried_over(lab, lost.gone, before, replayed, now)
    moved_ids = {case.id for case in moved}
    gone = [case for case in lost.gone if case.id not in moved_ids]
    findings = []
    if skipped:
        message = f"{count(len(skipped), 'test')} newly skipped: {listing_by_cause(skipped)}. Let them run, {_UNLESS}."
        findings.append(about_cases("tests_skipped", lab.new.placed(skipped), message))
    if gone:
        replay_passes = {case.id for case in replayed.having("passed")}.issuperset(case.id for case in gone)
        message = (
            f"{count(len(gone), 'test')} that `{one_line(check.shown())}` ran before the change did not run now: "
            f"{listing_by_suite(gone)}.{' The new code would pass them.' if replay_passes else ''} "
            f"Bring them back, {_UNLESS}."
        )
        findings.append(about_cases("tests_gone", lab.old.placed(gone), message))
    if moved:
        message = f"Renamed, moved or merged, and still passing as first written: {listing(moved)}."
        findings.append(about_cases("tests_moved", lab.old.placed(moved), message))
    return findings


def _skipped_from_outside(lab: CheckRunner, before: Run, now: Sequence[Case]) -> list[Case]:
    """Old tests that could not load at the baseline, and are now skipped by something other than their file."""
    if before.green:
        return []
    seen = {case.id for case in before.cases}
    return [
        case
        for case in now
        if case.outcome == "skipped" and case.name and case.id not in seen
        if any(not _DECLARES_A_SKIP.search(lab.old.text(test.path)) for test in lab.old.find(case))
    ]


def unfinished(lab: CheckRunner, check: Check, run: Run, before: Run | None) -> list[Finding]:
    """A green run whose runner never got to its end, or ran no test at all."""
    if not run.green:
        return []
    command = one_line(run.result.command)
    as_before = {case.id for case in before.having("cut")} if before and before.green else set()
    if cut := [case for case in run.having("cut") if case.id not in as_before]:
        message = (
            f"`{command}` exits with 0, but the process ended before the test runner did. "
            "Remove whatever exits early."
        )
        return [about_cases("tests_cut_short", cut, message)]
    expected = run.runners or check.tool in ("pytest", "unittest")
    if run.tested or not expected or (before and (before.tested or (before.green and before.runners))):
        return []
    languages = [BY_RUNNER[runner] for runner in run.runners or (check.tool,)]
    files = [p for p in lab.new.test_files if syntax_of(p) in languages and within(p, check.cwd)]
    if not (file := next((path for path in files if lab.new.declared(path)), None)):
        return []
    message = (
        f"`{command}` exits with 0 without running a test, although the project has some. Make it run them."
    )
    return [Finding(kind="no_tests_ran", level="suspect", file=file, message=message)]
