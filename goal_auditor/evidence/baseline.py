"""Finds out which tests the baseline ran, as cheaply as the change allows."""

import re
from collections.abc import Iterator

from goal_auditor.evidence.catalog import words
from goal_auditor.evidence.checks.affected import touched_names
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.inventory import losses
from goal_auditor.evidence.restore import examples
from goal_auditor.evidence.sample import Sample
from goal_auditor.languages import BY_RUNNER, syntax_of
from goal_auditor.languages.check import Check
from goal_auditor.languages.paths import within
from goal_auditor.languages.results import Focus
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import Declared

_SETS_FLAGS = re.compile(r"\bos\.Args\b|\bflag\.")
_RANGE = re.compile(r"\brange ([\w.]+)")


async def baseline_run(lab: CheckRunner, check: Check, replayed: Run, sample: Sample) -> Run | None:
    """The baseline's own run; None if `replayed`, the same tests on the new code, can stand in for it."""
    if known := lab.remembered_baseline(check):
        return known
    if replayed.having("cut") or not replayed.green or _may_hide_undeclared_tests(lab):
        return await lab.run(check, "old")
    focus = _doubtful(lab, check, replayed, sample)
    if focus is None:
        return None
    # A narrow run can lift the doubt. Only the whole command can confirm it.
    glance = await lab.run(check, "old", focus=focus)
    selected_out = {case.id for case in replayed.having("listed", "skipped")}
    listed = [c for c in glance.having("listed") if c.id not in selected_out and c.suite in focus.files]
    loaded = (glance.green or glance.runners) and all(case.name for case in glance.having("failed"))
    if loaded and not losses(lab, glance.tested + listed, replayed.cases):
        return None
    return await lab.run(check, "old")


def _may_hide_undeclared_tests(lab: CheckRunner) -> bool:
    """Doctests live in the source, and a Cargo manifest can switch them off."""
    for path in lab.change.paths:
        if path.endswith("Cargo.toml") and "doctest" in lab.new.text(path):
            return True
        if path.endswith((".py", ".rs")):
            old, new = (set(examples(path, catalog.text(path))) for catalog in (lab.old, lab.new))
            if old - new:
                return True
    return False


def _doubtful(lab: CheckRunner, check: Check, replayed: Run, sample: Sample) -> Focus | None:
    """The baseline's tests that the new code did not run, and nearby ones whose number the code may decide."""
    tests = [*_unreported(lab, check, replayed), *_with_subtests_in_doubt(lab, replayed, sample)]
    files, names = {test.path for test in tests}, {test.title for test in tests}
    for case in replayed.having("skipped"):
        files.update(lab.old.files_of(case))
        names.add(case.unnumbered)
    for case in sample.cases:
        generated = case.family != case.name or any(test.pieces for test in lab.old.find(case))
        if generated and case.suite in lab.old.tree:
            files.add(case.suite)
    return Focus(frozenset(files), frozenset(names - {""})) if files else None


def _unreported(lab: CheckRunner, check: Check, replayed: Run) -> Iterator[Declared]:
    reported = {(test.path, test.title) for case in replayed.cases for test in lab.old.find(case)}
    # An inherited test is reported under its heir's name.
    reported |= {(case.suite, case.title) for case in replayed.cases}
    languages = [BY_RUNNER[runner] for runner in replayed.runners]
    for path in lab.old.test_files:
        if syntax_of(path) in languages and within(path, check.cwd):
            yield from (test for test in lab.old.declared(path) if (path, test.title) not in reported)


def _with_subtests_in_doubt(lab: CheckRunner, replayed: Run, sample: Sample) -> list[Declared]:
    """Go cannot list subtests without compiling and running them, so that is done only with a reason."""
    parents = {case.title for case in replayed.cases if case.runner == "go" and case.name != case.title}
    tests = [test for case in sample.cases if case.title in parents for test in lab.old.find(case)]
    if not tests:
        return []
    sources = (path for path in lab.change.paths if role_of(path) == "source")
    selects = any(_SETS_FLAGS.search(lab.new.text(path)) for path in sources)
    touched = touched_names(lab.change)
    return [test for test in tests if selects or touched & words(" ".join(_RANGE.findall(test.body.text())))]
