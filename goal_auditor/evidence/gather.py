"""Gathers the evidence about one change, paying only for the runs that could show something."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from goal_auditor.core.events import Emit, step
from goal_auditor.core.evidence import Evidence, numbered
from goal_auditor.core.text import count, one_line
from goal_auditor.core.tree import Change
from goal_auditor.evidence.checks.failures import Standing, weigh_all
from goal_auditor.evidence.checks.plan import Plan, plan_for
from goal_auditor.evidence.checks.runner import Lab, Memo
from goal_auditor.evidence.examination import cross_examine
from goal_auditor.evidence.novelty import on_old_code
from goal_auditor.evidence.scans import scan
from goal_auditor.isolation.protocol import OpenBox


@dataclass(frozen=True)
class EvidenceOptions:
    checks: Sequence[str] = ()
    """The user's own commands, which replace detection and must pass."""
    known_failures: Sequence[str] = ()
    timeout_s: float | None = None
    """For one run of one check."""


async def gather(
    change: Change,
    root: Path,
    open_box: OpenBox,
    options: EvidenceOptions,
    emit: Emit,
    memo: Memo | None = None,
) -> Evidence:
    plan, known = plan_for(change, root, options.checks), options.known_failures
    scanning = asyncio.ensure_future(asyncio.to_thread(scan, change))
    try:
        async with Lab(change, root, open_box, options.timeout_s, memo) as lab:
            runs = await lab.run_all(plan.checks, {}, emit=emit)
            with step(emit, "Weighing the evidence") as shown:
                standings = await weigh_all(lab, plan, runs, known)
                findings = [finding for standing in standings for finding in standing.findings]
                if not any(finding.level == "blocking" for finding in findings):
                    finished = {s.check: s.run for s in standings if s.run.finished}
                    findings += await cross_examine(lab, plan, finished, known)
                findings = list(dict.fromkeys(findings + await scanning))
                grave = sum(finding.level != "note" for finding in findings)
                shown.ok, shown.detail = not grave, count(grave, "finding") if grave else "nothing suspect"
    finally:
        scanning.cancel()
    unrunnable = [standing.check for standing in standings if standing.unrunnable]
    return Evidence(
        checks=tuple(standing.run.result for standing in standings),
        findings=numbered(findings),
        notices=tuple(_notices(plan, standings)),
        unrunnable_required=tuple(check.name for check in unrunnable if check.required),
        unrunnable_tests=tuple(c.name for c in unrunnable if c.kind == "test" and not c.required),
        excused=tuple(standing.check.name for standing in standings if standing.excused),
    )


def _notices(plan: Plan, standings: Sequence[Standing]) -> Iterator[str]:
    if not standings:
        yield "No check was detected, so nothing was run. Name one with --check CMD."
    for standing in standings:
        check, result = standing.check, standing.run.result
        command = one_line(result.command)
        if standing.unrunnable:
            cause = one_line(result.errors[0].message).rstrip(".")
            either = ", at the baseline either" if check in plan.old else ""
            if result.status == "timeout":
                yield f"`{command}` did not finish in time{either}: {cause}."
            elif check.required or check.kind == "test":
                yield f"`{command}` could not run{either}: {cause}."
            else:
                yield f"{one_line(check.name)} was left out: {cause}."
        elif check.kind == "test" and result.passed and not standing.run.cases:
            yield f"`{command}` reports no individual test, so only the code was searched for lost ones."
    for check in plan.retired:
        yield f"The change removes or replaces the check `{one_line(check.shown())}`."


async def new_tests_fail_before(
    change: Change, root: Path, open_box: OpenBox, options: EvidenceOptions, memo: Memo | None = None
) -> bool | None:
    """Whether a test that the change adds or edits fails on the old code; None if that cannot be told."""
    if change.before is None:
        return None
    checks = plan_for(change, root, options.checks).checks
    async with Lab(change, root, open_box, options.timeout_s, memo) as lab:
        answers = [
            (await on_old_code(lab, check, run, warm=False)).some_fail if run.finished else None
            for check, run in zip(checks, await lab.run_all(checks, {}), strict=True)
            if check.kind == "test" or run.runners
        ]
    return True if True in answers else None if None in answers or not answers else False
