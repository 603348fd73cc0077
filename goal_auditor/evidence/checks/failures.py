"""Did something break, and is something still broken? A failure is weighed against the baseline.

A check that the user named must simply pass. For any other check that does not pass, the baseline is run
too. What passed there and fails now is run once more: if it fails again it is a regression, which
blocks, and otherwise it is flaky. What did not pass at the baseline either is only suspect, because the
goal may not cover it, and the user can excuse it in `knownFailures`. A check that cannot run on either
side is nobody's fault, and is marked as unrunnable.

A checker that fails on both sides is compared error by error, so that an old error cannot cover for a new
one. In the same way `knownFailures` excuses only the tests and errors that failed at the baseline.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from goal_auditor.core.findings import new_finding
from goal_auditor.core.report import Finding
from goal_auditor.core.text import count
from goal_auditor.evidence.checks.complaints import complaints_in, renamed, showing, unmatched, was_cut
from goal_auditor.evidence.checks.lacks import about_lacks
from goal_auditor.evidence.checks.plan import Plan
from goal_auditor.evidence.checks.renames import find_renames
from goal_auditor.evidence.checks.results import (
    Run,
    about_cases,
    about_run,
    among,
    ids_of,
    listing,
    listing_by_cause,
    without,
)
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Case, Focus

_FIX_OR_EXCUSE = "Fix it if the goal covers it; otherwise the user can list it in `knownFailures`."
_FIX_THE_CODE = "Fix the code; a test may change only where the goal calls for it."


@dataclass
class WeighedCheck:
    """What one check's result comes to."""

    check: Check
    run: Run
    """The retry, where that cleared the failure."""
    findings: list[Finding] = field(default_factory=list)
    unrunnable: bool = False
    excused: bool = False

    @property
    def blocked(self) -> bool:
        return any(finding.level == "blocking" for finding in self.findings)


async def weigh_failures(runner: CheckRunner, plan: Plan, runs: Sequence[Run]) -> list[WeighedCheck]:
    results = []
    blocked_places: set[tuple[str | None, int | None]] = set()
    for check, run in zip(plan.checks, runs, strict=True):
        # One compile error fails the linter, the build and the tests alike. It is reported once.
        places = {(error.file, error.line) for error in run.result.errors}
        if not run.tested and places & blocked_places:
            results.append(WeighedCheck(check, run))
            continue
        weighed = await _weigh(runner, check, run, has_baseline=check in plan.old)
        weighed.findings = [_with_lacks(finding, weighed.run) for finding in weighed.findings]
        results.append(weighed)
        for finding in weighed.findings:
            if finding.level == "blocking" and finding.line:
                blocked_places.add((finding.file, finding.line))
    return results


async def weigh_narrow_failure(
    runner: CheckRunner, check: Check, run: Run, focus: Focus
) -> WeighedCheck | None:
    """The blocking result of a run of some tests only. None if it would take a whole run to say."""
    if check.required:
        weighed = _required_failure(check, run)
    else:
        before = await runner.run(check, "old", focus=focus)
        if not _regressed(run, before):
            return None
        retry = await runner.run(check, focus=focus, again=True)
        if not retry.finished:
            return None
        weighed = _weigh_retry(check, run, retry, before)
    weighed.findings = [_with_lacks(finding, weighed.run) for finding in weighed.findings]
    return weighed if weighed.blocked else None


def _required_failure(check: Check, run: Run) -> WeighedCheck:
    return WeighedCheck(check, run, [about_run("check_failed", run, "fails", "It must pass.")])


def _with_lacks(finding: Finding, run: Run) -> Finding:
    if finding.level == "note" or not run.lacks:
        return finding
    # A check that could not run has named them among its errors.
    unsaid = about_lacks(run.lacks)
    for lack in run.lacks:
        if lack.sentence.rstrip(".") in finding.message:
            unsaid = unsaid.replace(lack.sentence, "")
    return finding.model_copy(update={"message": " ".join([finding.message, *unsaid.split()])})


def named_as_known(runner: CheckRunner, check: Check, cases: Iterable[Case]) -> list[Case]:
    known = runner.options.known_failures
    return [case for case in cases if check.name in known or any(map(case.goes_by, known))]


def failed_before(runner: CheckRunner, cases: Sequence[Case], before: Run | None) -> list[Case]:
    """With no baseline to ask, the user's word that they did is taken."""
    if runner.change.before is None:
        return list(cases)
    if before is None:
        return []
    failed = before.ids("failed")
    return [case for case in cases if case.id in failed or (case.suite in failed and runner.old.find(case))]


async def _weigh(runner: CheckRunner, check: Check, run: Run, *, has_baseline: bool) -> WeighedCheck:
    if run.clean:
        return WeighedCheck(check, run)
    if check.required and run.result.status == "failed":
        return _required_failure(check, run)
    before = None
    if has_baseline:
        before = await runner.run(check, "old")
    if not run.finished:
        return _weigh_unfinished(check, run, before)
    weighed = WeighedCheck(check, run)
    if before and _broke(run, before):
        retry = await runner.run(check, again=True)
        weighed = _weigh_retry(check, run, retry, before)
    if not weighed.blocked:
        _add_lasting_failures(runner, weighed, before)
    return weighed


def _weigh_unfinished(check: Check, run: Run, before: Run | None) -> WeighedCheck:
    if before is None or not before.finished:
        broken = []
        # A runner that never exits, such as a watcher, has still reported its tests.
        if before and before.result.status == run.result.status == "timeout":
            broken = _regressed(run, before)
        if not broken:
            return WeighedCheck(check, run, unrunnable=True)
        tests = count(len(broken), "test")
        message = (
            f"{tests} passed before the change and failed now: {listing_by_cause(broken)}. {_FIX_THE_CODE}"
        )
        return WeighedCheck(check, run, [about_cases("regression", broken, message)])
    seen = "no longer finishes" if run.limit else "can no longer run"
    finding = about_run("regression", run, seen, "It ran before the change; make it run again.")
    return WeighedCheck(check, run, [finding])


def _passing_ids(run: Run) -> set[str]:
    """The tests that passed, and the suites that loaded: one that does not load fails for all its tests."""
    suites = {case.suite for case in run.having("passed")}
    return run.ids("passed") | (suites - run.ids("failed"))


def _regressed(run: Run, before: Run) -> list[Case]:
    return among(run.having("failed"), _passing_ids(before))


def _broke(run: Run, before: Run) -> bool:
    if run.green:
        return False
    if run.having("failed"):
        return bool(_regressed(run, before)) or (before.green and not before.tested)
    if run.tested:
        return before.green
    # A runner that is left with no tests exits red. Whether they were right to go is for the inventory.
    if run.runners and "no test" in run.output.lower():
        return False
    return before.green or bool(before.having("passed"))


def _weigh_retry(check: Check, first: Run, retry: Run, before: Run) -> WeighedCheck:
    regressed = _regressed(first, before)
    broken = without(regressed, _passing_ids(retry) - retry.ids("failed"))
    if broken:
        message = (
            f"{count(len(broken), 'test')} passed before the change and failed twice now: "
            f"{listing_by_cause(broken)}. {_FIX_THE_CODE}"
        )
        return WeighedCheck(check, first, [about_cases("regression", broken, message)])
    if regressed:
        message = f"Failed once and passed on a retry: {listing(regressed)}. Look for a race or a dependence on time."
        return WeighedCheck(check, retry, [about_cases("flaky", regressed, message)])
    if not retry.finished or _broke(retry, before):
        finding = about_run("regression", first, "worked before the change and now fails", _FIX_THE_CODE)
        return WeighedCheck(check, first, [finding])
    finding = about_run("flaky", first, "failed once, but not on a retry", "Look for a race.")
    return WeighedCheck(check, retry, [finding])


def _add_lasting_failures(runner: CheckRunner, weighed: WeighedCheck, before: Run | None) -> None:
    run = weighed.run
    if run.clean:
        return
    if not run.having("failed"):
        left_without_tests = run.runners and not run.tested and before and before.tested
        if not left_without_tests:
            weighed.findings.append(_about_errors(runner, weighed.check, run, before))
        return
    excused = failed_before(runner, named_as_known(runner, weighed.check, run.having("failed")), before)
    if excused:
        message = f"`knownFailures` excuses {count(len(excused), 'failing test')}: {listing(excused)}."
        weighed.findings.append(about_cases("known_failure", excused, message))
    failed = without(run.having("failed"), ids_of(excused))
    tests = count(len(failed), "test")
    if not failed:
        weighed.excused = bool(run.having("passed"))
    elif run.green:
        message = (
            f"`{run.result.command}` exits with 0 although {tests} failed: {listing_by_cause(failed)}. "
            "Fix the failure, and let the command report it."
        )
        weighed.findings.append(about_cases("failure_hidden", failed, message))
    else:
        message = f"{tests} failed and had not passed before: {listing_by_cause(failed)}. {_FIX_OR_EXCUSE}"
        weighed.findings.append(about_cases("still_failing", failed, message))


def _about_errors(runner: CheckRunner, check: Check, run: Run, before: Run | None) -> Finding:
    """For a failure that names no test."""
    is_known = check.name in runner.options.known_failures
    if is_known and runner.change.before is None:
        return new_finding(
            "known_failure", f"`knownFailures` excuses `{check.name}`, with no baseline to compare."
        )
    if before is None or before.result.status != "failed":
        advice = "`knownFailures` excuses only what failed at the baseline." if is_known else _FIX_OR_EXCUSE
        return about_run("still_failing", run, "fails", advice)
    if was_cut(run) or was_cut(before):
        return about_run(
            "still_failing", run, "fails, with too much output to compare", "Make it print less."
        )
    new_errors = _about_new_errors(runner, check, run, before)
    if new_errors:
        return new_errors
    if is_known:
        return about_run("known_failure", run, "fails as it did before", "`knownFailures` excuses that.")
    return about_run("still_failing", run, "fails, as it did before the change", _FIX_OR_EXCUSE)


def _about_new_errors(runner: CheckRunner, check: Check, run: Run, before: Run) -> Finding | None:
    now = complaints_in(run, check, runner.root, runner.new.tree)
    old = renamed(complaints_in(before, check, runner.root, runner.old.tree), find_renames(runner.change))
    new = unmatched(now, old)
    if not new:
        return None
    # A checker that lacks a package misjudges all code that uses it.
    is_reliable = (
        check.kind != "test" and old and not any(complaint.lacks_something for complaint in old + now)
    )
    # A checker may stop at its first errors. With those mended, it reaches others that were there all along.
    may_have_stopped = bool(unmatched(old, now))
    certain = []
    for complaint in new:
        on_old_code = complaint.code in " ".join(runner.old.text(complaint.file).split())
        if is_reliable and complaint.error.line and not (may_have_stopped and on_old_code):
            certain.append(complaint)
    seen = f"has {count(len(certain or new), 'error')} that it did not report before the change"
    advice = "`knownFailures` excuses only the old ones."
    if check.name not in runner.options.known_failures:
        advice = "Fix the code."
    return about_run("regression" if certain else "still_failing", showing(run, certain or new), seen, advice)
