"""Nothing has plainly broken. Do the checks still mean what they meant?"""

from collections.abc import Mapping, Sequence

from goal_auditor.core.report import Finding
from goal_auditor.evidence import inventory, unreported
from goal_auditor.evidence.baseline import baseline_run
from goal_auditor.evidence.checks.plan import Plan
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.novelty import idle_new_tests
from goal_auditor.evidence.originals import originals
from goal_auditor.evidence.probes import probe
from goal_auditor.evidence.replay import replay
from goal_auditor.evidence.sample import Sample, choose
from goal_auditor.languages.check import INSPECTION, Check
from goal_auditor.languages.results import Case


async def run_experiments(lab: CheckRunner, plan: Plan, runs: Mapping[Check, Run]) -> list[Finding]:
    known = lab.options.known_failures
    cases = [case for run in runs.values() for case in run.cases]
    findings: list[Finding] = []
    for check, run in runs.items():
        sample, before = choose(lab, run), None
        if check in plan.old and check.tool != INSPECTION:
            before, found = await _against_originals(lab, check, run, sample, cases, known)
            findings += found
        findings += inventory.unfinished(lab, check, run, before)
        if check.kind == "test" or run.runners:
            findings += await probe(lab, check, run, sample)
            findings += await idle_new_tests(lab, check, run)
    for check in plan.retired:
        findings += (await _against_originals(lab, check, None, Sample((), ()), cases, known))[1]
    return findings


async def _against_originals(
    lab: CheckRunner,
    check: Check,
    run: Run | None,
    sample: Sample,
    cases: Sequence[Case],
    known: Sequence[str],
) -> tuple[Run | None, list[Finding]]:
    """The replay and the inventory. Also returns the baseline's run, if one was needed."""
    # A command of the user's may run tests under any name.
    tests = check.kind == "test" or (check.required and (check.kind == "build" or bool(run and run.runners)))
    edits = originals(lab, check, with_tests=tests)
    replayed, findings = (run, []) if run and not edits else await replay(lab, check, run, edits, known)
    if not tests or not (replayed.runners or (run and run.runners) or edits):
        return None, findings
    before = await baseline_run(lab, check, replayed, sample)
    if run and check.kind == "test" and not (run.runners or replayed.runners or (before and before.runners)):
        return before, findings + unreported.compare(lab, check, run, replayed, cases)
    return before, findings + inventory.compare(lab, check, before or replayed, replayed, cases)
