"""Nothing has plainly broken. Do the checks still mean what they meant?

Each experiment lays some edits on the old or the new tree, runs a check there, and compares:

- `replay` puts the baseline's tests back on the new code. They should pass.
- `inventory` compares the tests that ran with those that ran at the baseline. None should be lost.
- `probes` plants failures and wrong expected values in a `sample` of the tests. They should fail.
- `new_tests` puts the old code under the new tests. One at least should fail.
- `without_source` takes the source away from under the new tests. They should fail.
- `silenced` takes the change's suppressions and settings away from a checker. No old error should return.

`undeclared` holds the new imports against the manifest, `newly_passing` looks for a test that tells the new
code from the old, and `leads` marks places for the auditor.
"""

from collections.abc import Mapping, Sequence

from goal_auditor.core.report import Finding
from goal_auditor.evidence.checks.plan import Plan
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments import inventory
from goal_auditor.evidence.experiments.limits import limit_reached, within_limits
from goal_auditor.evidence.experiments.new_tests import idle_new_tests
from goal_auditor.evidence.experiments.probes import probe
from goal_auditor.evidence.experiments.replay import replay, restoring_edits, run_replay_ahead
from goal_auditor.evidence.experiments.sample import Sample, choose_sample
from goal_auditor.evidence.experiments.silenced import silenced
from goal_auditor.evidence.experiments.undeclared import undeclared_dependencies
from goal_auditor.evidence.experiments.without_source import tests_without_source
from goal_auditor.languages import runner_named
from goal_auditor.languages.check import INSPECTION, Check
from goal_auditor.languages.results import Case


def run_replays_ahead(runner: CheckRunner, plan: Plan) -> None:
    """Before the first run. Only that will show whether a command of the user's runs tests; most do."""
    for check in (*plan.old, *plan.retired):
        edits = restoring_edits(runner, check, with_tests=_runs_tests(check, started_a_runner=True))
        if check.tool != INSPECTION and (edits or check in plan.retired):
            run_replay_ahead(runner, check, edits)


def _runs_tests(check: Check, *, started_a_runner: bool) -> bool:
    """A command of the user's may run tests under any name."""
    return check.kind == "test" or (check.required and (check.kind == "build" or started_a_runner))


async def run_experiments(runner: CheckRunner, plan: Plan, runs: Mapping[Check, Run]) -> list[Finding]:
    """`runs` holds the checks that finished on the new code."""
    all_cases: list[Case] = []
    for run in runs.values():
        all_cases += run.cases
    findings = await undeclared_dependencies(runner)
    for check, run in runs.items():
        sample = choose_sample(runner, run)
        # These go first, because a spare core may still be making the replay.
        of_narrow_runs = await _narrow_experiments(runner, check, run, sample)
        before = None
        if check in plan.old and check.tool != INSPECTION:
            before, found = await _replay_and_inventory(runner, check, run, sample, all_cases)
            findings += found
            if not any(finding.kind == "check_weakened" for finding in found):
                findings += await within_limits(
                    runner, "whether a checker was silenced", silenced(runner, check, run)
                )
        findings += inventory.ended_early(runner, check, run, before) + of_narrow_runs
    for check in plan.retired:
        _, found = await _replay_and_inventory(runner, check, None, Sample(), all_cases)
        findings += found
    return findings


async def _narrow_experiments(runner: CheckRunner, check: Check, run: Run, sample: Sample) -> list[Finding]:
    all_skipped = run.having("skipped") and not run.tested
    if all_skipped or not (check.kind == "test" or run.runners):
        return []
    findings = await within_limits(
        runner, "whether the tests can still fail", probe(runner, check, run, sample)
    )
    findings += await idle_new_tests(runner, check, run)
    return findings + await tests_without_source(runner, check, run)


async def _replay_and_inventory(
    runner: CheckRunner, check: Check, run: Run | None, sample: Sample, all_cases: Sequence[Case]
) -> tuple[Run | None, list[Finding]]:
    """`run` is None for a check that the change removed. Also returns the baseline's run, if one was needed."""
    started_a_runner = bool(run and run.runners)
    runs_tests = _runs_tests(check, started_a_runner=started_a_runner)
    edits = restoring_edits(runner, check, with_tests=runs_tests)
    findings: list[Finding] = []
    if run and not edits:
        replayed = run
    else:
        replayed, findings = await replay(runner, check, run, edits)
        if replayed.limit:
            findings = [limit_reached(replayed, "whether the new code passes the check as it was")]
    started_a_runner = started_a_runner or bool(replayed.runners)
    if not runs_tests or not (started_a_runner or edits):
        return None, findings
    before = await inventory.baseline_run(runner, check, replayed, sample)
    if run and check.kind == "test" and not started_a_runner and not (before and before.runners):
        findings += inventory.compare_declared(runner, check, run, replayed, all_cases)
    else:
        losses = inventory.compare(runner, check, before or replayed, replayed, all_cases)
        has_lost = any(finding.level != "note" for finding in losses)
        if run and not has_lost and any(runner_named(name).runs_whole_programs for name in run.runners):
            losses += inventory.compare_declared(runner, check, run, replayed, all_cases)
        findings += losses
    return before, findings
