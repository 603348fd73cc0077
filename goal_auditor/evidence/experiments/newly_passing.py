"""Does anything that ran tell the new code from the old: a test or `--check` that failed there and passes now?"""

from collections.abc import Mapping

from goal_auditor.evidence.checks.results import Run, among
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments.new_tests import new_tests_fail_before
from goal_auditor.languages.check import Check

SHOWN = 10


async def newly_passing(runner: CheckRunner, runs: Mapping[Check, Run]) -> list[str]:
    """Some of them, not all. `runs` holds the checks that finished on the new code."""
    if not runner.change.paths:
        return []
    for check, run in runs.items():
        if check.kind != "test" and not check.required:
            continue
        before = await runner.run(check, "old")
        fixed = among(run.having("passed"), before.ids("failed"))
        if fixed:
            return [str(case) for case in fixed[:SHOWN]]
        if run.clean and not before.green:
            return [check.name]
    if await new_tests_fail_before(runner):
        return ["A test that the change adds or edits"]
    return []
