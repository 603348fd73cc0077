"""Does anything that ran tell the new code from the old: a test or `--check` that fails there and passes now?

One such test is enough, so the search goes from the cheapest run to the dearest and stops at the first that
tells: a run of the baseline that was paid for already, the tests that the change adds or edits, the test
files nearest to the change, and last the whole check. A spare core may have begun that last run already.

An approval can rest on the answer, so a failure must be the old code's own. A check that could not run, met
a limit or had no test to run shows nothing. A test that fails in a narrow run must pass in the same narrow run
on the new code, or it may only be missing the tests that usually run before it.
"""

from collections.abc import Mapping, Sequence

from goal_auditor.evidence.checks.affected import concerns
from goal_auditor.evidence.checks.plan import Plan
from goal_auditor.evidence.checks.results import Run, among
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments.new_tests import focus_on, new_cases, old_code
from goal_auditor.evidence.experiments.sample import nearest_files
from goal_auditor.languages.check import INSPECTION, Check
from goal_auditor.languages.commands import check_scripts, starts
from goal_auditor.languages.results import Case
from goal_auditor.languages.roles import role_of

MAX_NAMED = 10
MIN_MS_TO_NARROW = 3000
"""A shorter check costs less when it is run whole than when it is tried in part first."""


def run_baseline_ahead(runner: CheckRunner, plan: Plan) -> None:
    """Not for a change that brings tests, which usually tell."""
    if "test" in map(role_of, runner.change.paths):
        return
    for check in plan.old:
        if _may_tell(runner, check):
            runner.run_ahead(check, "old")


async def newly_passing(runner: CheckRunner, runs: Mapping[Check, Run]) -> list[str]:
    """Some of them, not all. `runs` holds the checks that finished on the new code."""
    candidates = []
    for check, run in runs.items():
        if _may_tell(runner, check) and (run.green or run.having("passed")):
            candidates.append((check, run))
    candidates.sort(key=lambda candidate: candidate[1].result.duration_ms)
    for search in (_in_known_baseline, _in_new_tests, _in_nearest_files, _in_baseline, _in_edited_check):
        for check, run in candidates:
            names = await search(runner, check, run)
            if names:
                return names[:MAX_NAMED]
    return []


def _may_tell(runner: CheckRunner, check: Check) -> bool:
    if check.kind != "test" and not check.required:
        return False
    return any(concerns(check, path) for path in runner.change.paths)


async def _in_known_baseline(runner: CheckRunner, check: Check, run: Run) -> list[str]:
    if runner.remembered_baseline(check) is None:
        return []
    return await _in_baseline(runner, check, run)


async def _in_new_tests(runner: CheckRunner, check: Check, run: Run) -> list[str]:
    cases, edits = new_cases(runner, run), old_code(runner)
    if not cases or not edits:
        return []
    before = await runner.run(check, "new", edits, focus_on(runner, cases), quick=True)
    return await _confirmed_narrowly(runner, check, cases, before)


async def _in_nearest_files(runner: CheckRunner, check: Check, run: Run) -> list[str]:
    if run.result.duration_ms < MIN_MS_TO_NARROW or runner.remembered_baseline(check):
        return []
    by_file: dict[str, list[Case]] = {}
    for case in run.having("passed"):
        for path in runner.old.files_of(case):
            by_file.setdefault(path, []).append(case)
    cases = []
    for path in nearest_files(runner, by_file):
        cases += by_file[path]
    if not cases or 2 * len(cases) > len(run.tested):
        return []
    before = await runner.run(check, "old", focus=focus_on(runner, cases))
    if runner.remembered_baseline(check):  # a spare core has just ended the whole run, which needs no control
        return await _in_baseline(runner, check, run)
    return await _confirmed_narrowly(runner, check, cases, before)


async def _confirmed_narrowly(
    runner: CheckRunner, check: Check, cases: Sequence[Case], before: Run
) -> list[str]:
    failed = _failed_in(before, cases)
    if not failed:
        return []
    control = await runner.run(check, focus=focus_on(runner, cases), quick=True)
    return [str(case) for case in among(failed, control.ids("passed"))]


async def _in_baseline(runner: CheckRunner, check: Check, run: Run) -> list[str]:
    before = await runner.run(check, "old")
    failed_ids = before.ids("failed")
    names = []
    for case in _failed_in(before, run.having("passed")):
        # A test that the change adds to a broken file was not there to fail.
        if case.id in failed_ids or runner.old.find(case):
            names.append(str(case))
    if names:
        return names
    had_no_test_to_run = run.tested and not any(map(runner.old.files_of, before.tested))
    if had_no_test_to_run or _is_new(runner, check):
        return []
    return _whole_check(check, run, before)


async def _in_edited_check(runner: CheckRunner, check: Check, run: Run) -> list[str]:
    """The tests changed, but no one test did: it is a table, a data file, or a script that names no test."""
    edited = _is_new(runner, check) or "test" in map(role_of, runner.change.paths)
    if not edited or check.tool == INSPECTION or new_cases(runner, run):
        return []
    scripts = check_scripts(runner.new.tree, check)
    edits = {}
    for path, content in old_code(runner).items():
        if path not in scripts and not starts(check, path):
            edits[path] = content
    if not edits:
        return []
    before = await runner.run(check, "new", edits)
    failed = _failed_in(before, run.having("passed"))
    return [str(case) for case in failed] or _whole_check(check, run, before)


def _is_new(runner: CheckRunner, check: Check) -> bool:
    """Whether the change brings the check's own script, settings or tests, without which any code may fail it."""
    if check.tool == INSPECTION:
        return False
    scripts = check_scripts(runner.new.tree, check)
    for path, status in runner.change.paths.items():
        is_part = path in scripts or starts(check, path) or role_of(path) == "harness"
        if is_part and (status == "added" or not check.required):
            return True
    return check.kind == "test" and bool(runner.new.test_files) and not runner.old.test_files


def _whole_check(check: Check, run: Run, before: Run) -> list[str]:
    """A detected check that names its tests tells only through them: deleting the failing one fixes nothing."""
    really_failed = before.result.status == "failed" and not before.limit
    if run.clean and really_failed and (check.required or not run.tested):
        return [check.name]
    return []


def _failed_in(before: Run, cases: Sequence[Case]) -> list[Case]:
    """Those of `cases` that failed in that run, or whose file did not load or compile."""
    if not before.finished or before.limit:
        return []
    failed_ids = before.ids("failed")
    if not before.green and not before.tested and not failed_ids:
        did_not_compile = any(error.file and error.line for error in before.result.errors)
        return list(cases) if did_not_compile else []
    reported = before.ids("passed", "skipped")
    failed = []
    for case in cases:
        if case.id in failed_ids or (case.id not in reported and case.suite in failed_ids):
            failed.append(case)
    return failed
