"""Gathers the evidence about one change, paying only for the runs that could show something.

The checks run first, while the scans read the change in a thread. Failures are then weighed against the
baseline. The experiments come last, and only if nothing blocks already, since they could not alter the
verdict then. Meanwhile, spare cores make the whole runs that these steps are likely to ask for.
"""

import asyncio
from collections.abc import Sequence

from goal_auditor.core.events import Emit, step
from goal_auditor.core.evidence import Evidence, UntestedCode, numbered
from goal_auditor.core.report import Finding
from goal_auditor.core.text import count, one_line
from goal_auditor.evidence.checks.failures import WeighedCheck, weigh_failures
from goal_auditor.evidence.checks.last_failures import LastFailures
from goal_auditor.evidence.checks.manifests import weigh_manifests
from goal_auditor.evidence.checks.plan import Plan, plan_for
from goal_auditor.evidence.checks.results import listing_by_cause
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.checks.untested import UntestedSearch, why_unrunnable
from goal_auditor.evidence.experiments import run_experiments, run_replays_ahead
from goal_auditor.evidence.experiments.leads import find_leads
from goal_auditor.evidence.experiments.newly_passing import newly_passing, run_baseline_ahead
from goal_auditor.evidence.experiments.tested_lines import trace_ahead
from goal_auditor.evidence.scans import scan

ONLY_LAST_FAILURES = (
    "Only the tests that failed at the last claim were run, since they fail as they did then."
)


async def gather(
    runner: CheckRunner, emit: Emit, last: LastFailures | None = None, *, will_trace: bool = False
) -> Evidence:
    """`will_trace` says that `with_tested_lines` will follow, unless something blocks."""
    last = last or LastFailures()
    plan = plan_for(runner.change, runner.root, runner.options.checks)
    scanning = asyncio.ensure_future(asyncio.to_thread(scan, runner.change))
    try:
        again = await last.fail_again(runner, plan, emit)
        if again:
            return _evidence(
                Plan([again.check]), [again], again.findings + await scanning, [], [ONLY_LAST_FAILURES]
            )
        run_replays_ahead(runner, plan)
        run_baseline_ahead(runner, plan)
        runs = await runner.run_all(plan.checks, emit=emit)
        with step(emit, "Weighing the evidence") as shown:
            if not all(run.clean or check.required for check, run in zip(plan.checks, runs, strict=True)):
                await runner.spare_cores.finish()  # a retry has the machine to itself
            results = await weigh_failures(runner, plan, runs)
            last.keep(results)
            if will_trace and not any(weighed.blocked for weighed in results):
                trace_ahead(runner, plan)
            findings, fixed = await _experiment(runner, plan, results)
            broken_manifests, notices = weigh_manifests(runner.change)
            findings = list(dict.fromkeys(findings + broken_manifests + await scanning))
            untested: list[UntestedCode] = []
            if not any(weighed.blocked for weighed in results):
                untested, unchecked = await UntestedSearch(runner, results).run()
                notices += unchecked
            grave = sum(finding.level != "note" for finding in findings)
            shown.ok = not (grave or untested)
            shown.detail = count(grave, "finding") if grave else "nothing suspect"
            if untested and not grave:
                shown.detail = "tests of the changed code did not run"
    finally:
        scanning.cancel()
    # The auditor may take minutes, and nothing after this point makes a quick run.
    await runner.close_warm_box()
    leads = find_leads(runner.change, runner.old, runner.new)
    evidence = _evidence(plan, results, findings, untested, notices)
    return evidence.model_copy(update={"newly_passing": tuple(fixed), "leads": tuple(leads)})


async def _experiment(
    runner: CheckRunner, plan: Plan, results: Sequence[WeighedCheck]
) -> tuple[list[Finding], list[str]]:
    """The findings, and what went from failing to passing."""
    findings = []
    finished = {}
    for weighed in results:
        findings += weighed.findings
        if weighed.run.finished:
            finished[weighed.check] = weighed.run
    if any(weighed.blocked for weighed in results):
        return findings, []
    findings += await run_experiments(runner, plan, finished)
    return findings, await newly_passing(runner, finished)


def _evidence(
    plan: Plan,
    results: Sequence[WeighedCheck],
    findings: Sequence[Finding],
    untested: Sequence[UntestedCode],
    more_notices: Sequence[str],
) -> Evidence:
    checks, notices, unrunnable_required, causes, excused = [], [], [], [], []
    if not results:
        notices.append("No check was detected, so nothing was run. Name one with --check CMD.")
    for weighed in results:
        check, run = weighed.check, weighed.run
        checks.append(run.result)
        if weighed.excused:
            excused.append(check.name)
        if weighed.unrunnable:
            notices.append(_why_unrunnable(weighed, has_baseline=check in plan.old))
            if check.required:
                unrunnable_required.append(check.name)
                causes.append(why_unrunnable(run))
        elif check.kind == "test" and run.green and not run.cases:
            command = one_line(run.result.command)
            notices.append(
                f"`{command}` reports no individual test, so only the code was searched for lost ones."
            )
        skipped = run.having("skipped")
        if skipped:
            tests = count(len(skipped), "test")
            notices.append(f"`{one_line(run.result.command)}` skipped {tests}: {listing_by_cause(skipped)}.")
    for check in plan.retired:
        notices.append(f"The change removes or replaces the check `{one_line(check.shown())}`.")
    return Evidence(
        checks=tuple(checks),
        findings=numbered(findings),
        notices=(*notices, *more_notices),
        unrunnable_required=tuple(unrunnable_required),
        why_unrunnable=" ".join(causes),
        untested=tuple(untested),
        excused=tuple(excused),
        required_passed=any(weighed.check.required and weighed.run.green for weighed in results),
    )


def _why_unrunnable(weighed: WeighedCheck, *, has_baseline: bool) -> str:
    check, result = weighed.check, weighed.run.result
    command = one_line(result.command)
    cause = one_line(result.errors[0].message).rstrip(".")
    either = ", at the baseline either" if has_baseline else ""
    if weighed.run.limit:
        too = ", at the baseline too" if has_baseline else ""
        return f"`{command}` was stopped{too}. {weighed.run.limit}"
    if check.required or check.kind == "test":
        return f"`{command}` could not run{either}: {cause}."
    return f"{one_line(check.name)} was left out: {cause}."
