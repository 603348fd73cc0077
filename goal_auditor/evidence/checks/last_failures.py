"""Runs first the tests that blocked the last claim, since an agent's next claim often fails in the same way.

This can only refuse sooner. It does so if a test fails again with the very same message, on the terms of a
whole audit: a `--check` must simply pass, and a regression has to pass on the old code and fail twice on the
new. In every other case the whole audit follows.

A test may fail only for want of the tests that usually run before it. So whole files are run, and a claim
that was refused in this way is always followed by a whole audit.
"""

from collections.abc import Sequence

from goal_auditor.core.events import Emit, step
from goal_auditor.evidence.checks.failures import WeighedCheck, weigh_narrow_failure
from goal_auditor.evidence.checks.plan import Plan
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Focus

MIN_CHECK_S = 5
"""A shorter check is not worth trying in part."""
MAX_SHARE_OF_CHECK = 0.25


class LastFailures:
    """One goal's audits share one."""

    def __init__(self) -> None:
        self._blocked: list[WeighedCheck] = []

    def keep(self, results: Sequence[WeighedCheck]) -> None:
        self._blocked = [weighed for weighed in results if weighed.blocked]

    async def fail_again(self, runner: CheckRunner, plan: Plan, emit: Emit) -> WeighedCheck | None:
        blocked, self._blocked = self._blocked, []
        for earlier in blocked:
            check = earlier.check
            focus = _failing_files(runner, earlier.run)
            if focus is None or check not in plan.old or runner.remembered(check):
                continue
            with step(emit, f"What failed last time ({check.name})") as shown:
                weighed = await _try(runner, check, focus, earlier.run)
                shown.ok = weighed is None
                shown.detail = weighed.run.summary if weighed else "does not fail as it did"
            if weighed:
                return weighed
        return None


def _failing_files(runner: CheckRunner, earlier: Run) -> Focus | None:
    """None if running them would not save much."""
    files: set[str] = set()
    for case in earlier.having("failed"):
        files.update(runner.new.files_of(case))
    whole_s = earlier.result.duration_ms / 1000
    if not files or whole_s < MIN_CHECK_S:
        return None
    their_s = sum(case.seconds for case in earlier.cases if files.intersection(runner.new.files_of(case)))
    others_s = sum(case.seconds for case in earlier.cases) - their_s
    # What no other test accounts for, such as a build, is spent on a narrow run too.
    if whole_s - others_s > MAX_SHARE_OF_CHECK * whole_s:
        return None
    return Focus(frozenset(files))


async def _try(runner: CheckRunner, check: Check, focus: Focus, earlier: Run) -> WeighedCheck | None:
    run = await runner.run(check, focus=focus)
    if run.result.status != "failed" or not _failures(run) & _failures(earlier):
        return None
    return await weigh_narrow_failure(runner, check, run, focus)


def _failures(run: Run) -> set[tuple[str, str]]:
    return {(case.id, case.message) for case in run.having("failed")}
