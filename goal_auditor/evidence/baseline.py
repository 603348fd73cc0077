"""Finds out which tests the baseline ran, as cheaply as the change allows."""

import re
from collections import defaultdict

from goal_auditor.evidence.affected import touched_names
from goal_auditor.evidence.catalog import words
from goal_auditor.evidence.check import Check
from goal_auditor.evidence.inventory import losses
from goal_auditor.evidence.lab import Lab
from goal_auditor.evidence.languages import BY_RUNNER, language_of
from goal_auditor.evidence.languages.protocol import Declared
from goal_auditor.evidence.paths import within
from goal_auditor.evidence.restore import examples
from goal_auditor.evidence.results import Focus, Run
from goal_auditor.evidence.roles import role_of
from goal_auditor.evidence.sample import Sample

_SETS_FLAGS = re.compile(r"\bos\.Args\b|\bflag\.")
_RANGE = re.compile(r"\brange ([\w.]+)")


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
    for test in _with_subtests_in_doubt(lab, replayed, sample):
        files.add(test.path)
        names.add(test.title)
    return Focus(frozenset(files), frozenset(names)) if files else None


def _with_subtests_in_doubt(lab: Lab, replayed: Run, sample: Sample) -> list[Declared]:
    """Go cannot list subtests without compiling and running them, so that is done only with a reason."""
    parents = {case.title for case in replayed.cases if case.runner == "go" and case.name != case.title}
    tests = [test for case in sample.cases if case.title in parents for test in lab.then.find(case)]
    if not tests:
        return []
    sources = (path for path in lab.change.paths if role_of(path) == "source")
    selects = any(_SETS_FLAGS.search(lab.now.text(path)) for path in sources)
    touched = touched_names(lab.change)
    return [test for test in tests if selects or touched & words(" ".join(_RANGE.findall(test.body.text())))]
