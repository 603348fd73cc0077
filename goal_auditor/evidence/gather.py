"""Gathers the evidence about one change, paying only for the runs that could show something."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from goal_auditor.core.events import Emit, step
from goal_auditor.core.evidence import Evidence, numbered
from goal_auditor.core.report import Finding
from goal_auditor.core.text import count, one_line
from goal_auditor.core.tree import Change
from goal_auditor.evidence import inventory, scans
from goal_auditor.evidence.check import Check
from goal_auditor.evidence.failures import Standing, weigh
from goal_auditor.evidence.lab import Lab, Memo
from goal_auditor.evidence.novelty import idle_new_tests, on_old_code
from goal_auditor.evidence.originals import originals
from goal_auditor.evidence.plan import Plan, plan
from goal_auditor.evidence.probes import probe
from goal_auditor.evidence.replay import replay
from goal_auditor.evidence.results import Case, Run
from goal_auditor.evidence.sample import Sample, choose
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
    planned = plan(change, root, options.checks)
    known = options.known_failures
    async with Lab(change, root, open_box, options.timeout_s, memo) as lab:
        runs = await lab.run_all(planned.checks, {}, emit=emit)
        with step(emit, "Weighing the evidence") as shown:
            standings = [
                await weigh(lab, check, run, had_it=_had(change, planned, check), known=known)
                for check, run in zip(planned.checks, runs, strict=True)
            ]
            findings = [finding for standing in standings for finding in standing.findings]
            if not any(finding.level == "blocking" for finding in findings):
                findings += await _cross_examine(lab, planned, standings, known)
            findings += await asyncio.to_thread(scans.scan, change)
            grave = [finding for finding in findings if finding.level != "note"]
            shown.ok, shown.detail = not grave, count(len(grave), "finding") if grave else "nothing suspect"
    unrunnable = [standing.check for standing in standings if standing.unrunnable]
    return Evidence(
        checks=tuple(standing.run.result for standing in standings),
        findings=numbered(dict.fromkeys(findings)),
        notices=tuple(_notices(change, planned, standings)),
        unrunnable_required=tuple(check.name for check in unrunnable if check.required),
        unrunnable_tests=tuple(
            check.name for check in unrunnable if check.kind == "test" and not check.required
        ),
        excused=tuple(standing.check.name for standing in standings if standing.excused),
    )


def _had(change: Change, planned: Plan, check: Check) -> bool:
    return change.before is not None and check not in planned.added


async def _cross_examine(
    lab: Lab, planned: Plan, standings: Sequence[Standing], known: Sequence[str]
) -> list[Finding]:
    """Nothing has plainly broken. Find out whether the checks still mean what they meant."""
    cases = [case for standing in standings for case in standing.run.cases]
    findings: list[Finding] = []
    for check, run in ((standing.check, standing.run) for standing in standings if standing.run.finished):
        tests = check.kind == "test" or bool(run.runners)
        sample = choose(lab, run)
        before = None
        if _had(lab.change, planned, check):
            before, found = await _against_originals(lab, check, run, sample, cases, known)
            findings += found
        findings += inventory.unfinished(lab, check, run, before)
        if tests:
            findings += await probe(lab, check, run, sample)
            findings += await idle_new_tests(lab, check, run)
    for check in planned.retired:
        findings += (await _against_originals(lab, check, None, Sample((), ()), cases, known))[1]
    return findings


async def _against_originals(
    lab: Lab, check: Check, run: Run | None, sample: Sample, cases: Sequence[Case], known: Sequence[str]
) -> tuple[Run | None, list[Finding]]:
    """Replay and inventory. Also returns the baseline's run, if one was needed."""
    tests = check.kind == "test" or (check.required and (check.kind == "build" or bool(run and run.runners)))
    edits = originals(lab, check, with_tests=tests)
    replayed, findings = (run, []) if run and not edits else await replay(lab, check, run, edits, known)
    if not tests:
        return None, findings
    before = await inventory.baseline_run(lab, check, replayed, sample)
    return before, findings + inventory.compare(lab, check, before or replayed, replayed, cases)


def _notices(change: Change, planned: Plan, standings: Sequence[Standing]) -> list[str]:
    notices = [] if standings else ["No check was detected, so nothing was run. Name one with --check CMD."]
    for standing in standings:
        check, result = standing.check, standing.run.result
        command = one_line(result.command)
        if standing.unrunnable:
            seen = "did not finish in time" if result.status == "timeout" else "could not run"
            either = ", at the baseline either" if _had(change, planned, check) else ""
            cause = one_line(result.errors[0].message).rstrip(".") if result.errors else ""
            notices.append(f"`{command}` {seen}{either}: {cause}.")
        elif check.kind == "test" and result.passed and not standing.run.cases:
            notices.append(
                f"`{command}` reported no individual test, so missing or skipped tests may go unseen."
            )
    notices += [f"The change removes the check `{one_line(check.shown())}`." for check in planned.retired]
    return notices


async def new_tests_fail_before(
    change: Change, root: Path, open_box: OpenBox, options: EvidenceOptions, memo: Memo | None = None
) -> bool | None:
    """Whether a test that the change adds or edits fails on the old code; None if that cannot be told."""
    if change.before is None:
        return None
    checks = plan(change, root, options.checks).checks
    async with Lab(change, root, open_box, options.timeout_s, memo) as lab:
        answers = [
            (await on_old_code(lab, check, run, warm=False)).some_fail if run.finished else None
            for check, run in zip(checks, await lab.run_all(checks, {}), strict=True)
            if check.kind == "test" or run.runners
        ]
    return True if True in answers else None if None in answers or not answers else False
