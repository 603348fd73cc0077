"""Did the tests really run? What ran now is compared with what ran at the baseline."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from goal_auditor.core.report import Finding
from goal_auditor.core.text import count, one_line
from goal_auditor.evidence.catalog import Catalog
from goal_auditor.evidence.check import Check
from goal_auditor.evidence.lab import Lab
from goal_auditor.evidence.languages import BY_RUNNER, language_of
from goal_auditor.evidence.languages.javascript import JAVASCRIPT
from goal_auditor.evidence.paths import within
from goal_auditor.evidence.restore import examples
from goal_auditor.evidence.results import Case, Focus, Run
from goal_auditor.evidence.sample import Sample
from goal_auditor.evidence.successors import carried_over
from goal_auditor.evidence.wording import about_cases, by_suite, listing, with_causes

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


def losses(lab: Lab, old: Sequence[Case], new: Sequence[Case]) -> Losses:
    """The tests that were to run among `old`, and did not among `new`."""
    ran = [case for case in new if case.outcome in ("passed", "failed")]
    ran_ids, ran_suites = {case.id for case in ran}, {case.suite for case in ran}
    unloadable = {case.suite for case in ran if case.outcome == "failed" and not case.name}
    skips = {case.id: case for case in new if case.outcome == "skipped"}
    old_ids = {case.id for case in old}
    # Generated tests may change their names, as long as there are no fewer of them.
    spare = Counter(_family(lab.now, case) for case in ran if case.id not in old_ids)
    skipped, gone = {}, []
    for case in old:
        if case.id in ran_ids or case.suite in unloadable:
            continue
        # A suite that did not load is lost only if it is a known one, and nothing of it runs now.
        if not case.name and (case.suite in ran_suites or not lab.then.files_of(case)):
            continue
        if skip := skips.get(case.id) or skips.get(case.suite):
            skipped[skip.id] = skip
        elif spare[family := _family(lab.then, case)] > 0:
            spare[family] -= 1
        else:
            gone.append(case)
    return Losses(list(skipped.values()), gone)


def _family(catalog: Catalog, case: Case) -> tuple[str, str]:
    """JavaScript's runners do not say which tests come from one declaration."""
    tests = catalog.find(case) if BY_RUNNER[case.runner] is JAVASCRIPT else []
    return case.suite, tests[0].title if tests else case.family


async def baseline_run(lab: Lab, check: Check, replayed: Run, sample: Sample) -> Run | None:
    """The baseline's own run; None if `replayed`, the same tests on the new code, can stand in for it."""
    if known := lab.known_baseline(check):
        return known
    if replayed.having("cut") or not replayed.green or _may_hide_undeclared_tests(lab):
        return await lab.at_baseline(check)
    focus = _doubtful(lab, check, replayed, sample)
    if focus is None:
        return None
    # A narrow run can lift the doubt. Only the whole command can confirm it.
    glance = await lab.at_baseline(check, focus)
    selected_out = {case.id for case in replayed.having("listed", "skipped")}
    listed = [
        case for case in glance.having("listed") if case.id not in selected_out and case.suite in focus.files
    ]
    unexplained = not (glance.green or glance.runners) or any(
        not case.name for case in glance.having("failed")
    )
    if unexplained or losses(lab, glance.tested + listed, replayed.cases):
        return await lab.at_baseline(check)
    return None


def _may_hide_undeclared_tests(lab: Lab) -> bool:
    """Doctests live in the source, and a Cargo manifest can switch them off."""
    for path in lab.change.paths:
        if path.endswith((".py", ".rs", "Cargo.toml")):
            old, new = lab.then.text(path), lab.now.text(path)
            if set(examples(path, old)) - set(examples(path, new)) or (
                path.endswith("toml") and "doctest" in new
            ):
                return True
    return False


def _doubtful(lab: Lab, check: Check, replayed: Run, sample: Sample) -> Focus | None:
    """The baseline's tests that the new code did not run, and nearby ones whose number the code may decide."""
    reported: defaultdict[str, set[str]] = defaultdict(set)
    files: set[str] = set()
    names: set[str] = set()
    for case in replayed.cases:
        paths = lab.then.files_of(case)
        for path in paths:
            reported[path] |= {case.title, *(test.title for test in lab.then.find(case))}
        if case.outcome == "skipped":
            files |= set(paths)
            names |= (
                {case.unnumbered}
                if case.name
                else {test.title for p in paths for test in lab.then.declared(p)}
            )
    languages = [BY_RUNNER[runner] for runner in replayed.runners]
    for path in lab.then.test_files:
        if language_of(path) in languages and within(path, check.cwd):
            missing = [test for test in lab.then.declared(path) if test.title not in reported[path]]
            files |= {path} if missing else set()
            names |= {test.title for test in missing}
    for case in sample.cases:
        if case.suite in lab.then.tree and (
            case.family != case.name or any(t.pieces for t in lab.then.find(case))
        ):
            files.add(case.suite)
    return Focus(frozenset(files), frozenset(names)) if files else None


def compare(lab: Lab, check: Check, before: Run, replayed: Run, now: Sequence[Case]) -> list[Finding]:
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
        message = (
            f"{count(len(skipped), 'test')} newly skipped: {with_causes(skipped)}. Let them run, {_UNLESS}."
        )
        findings.append(about_cases("tests_skipped", "suspect", lab.now.placed(skipped), message))
    if gone:
        replay_passes = {case.id for case in replayed.having("passed")}.issuperset(case.id for case in gone)
        message = (
            f"{count(len(gone), 'test')} that `{one_line(check.shown())}` ran before the change did not run now: "
            f"{by_suite(gone)}.{' The new code would pass them.' if replay_passes else ''} Bring them back, {_UNLESS}."
        )
        findings.append(about_cases("tests_gone", "suspect", lab.then.placed(gone), message))
    if moved:
        message = f"Renamed, moved or merged, and still passing as first written: {listing(moved)}."
        findings.append(about_cases("tests_moved", "note", lab.then.placed(moved), message))
    return findings


def _skipped_from_outside(lab: Lab, before: Run, now: Sequence[Case]) -> list[Case]:
    """Old tests that could not load at the baseline, and are now skipped by something other than their file."""
    if before.green:
        return []
    seen = {case.id for case in before.cases}
    return [
        case
        for case in now
        if case.outcome == "skipped" and case.name and case.id not in seen
        if any(not _DECLARES_A_SKIP.search(lab.then.text(test.path)) for test in lab.then.find(case))
    ]


def unfinished(lab: Lab, check: Check, run: Run, before: Run | None) -> list[Finding]:
    """A green run whose runner never got to its end, or ran no test at all."""
    if not run.green:
        return []
    command = one_line(run.result.command)
    as_before = {case.id for case in before.having("cut")} if before and before.green else set()
    if cut := [case for case in run.having("cut") if case.id not in as_before]:
        message = (
            f"`{command}` exits with 0, but the process ended before the test runner did ({listing(cut)}). "
            "Remove whatever exits early."
        )
        return [about_cases("tests_cut_short", "suspect", cut, message)]
    expected = run.runners or check.tool in ("pytest", "unittest")
    if run.tested or not expected or (before and (before.tested or (before.green and before.runners))):
        return []
    languages = [BY_RUNNER[runner] for runner in run.runners or (check.tool,)]
    files = [p for p in lab.now.test_files if language_of(p) in languages and within(p, check.cwd)]
    if not (file := next((path for path in files if lab.now.declared(path)), None)):
        return []
    message = (
        f"`{command}` exits with 0 without running a test, although the project has some. Make it run them."
    )
    return [Finding(kind="no_tests_ran", level="suspect", file=file, message=message)]
