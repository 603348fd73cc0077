"""Gathers the evidence about one change, paying only for the runs that could show something."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from goal_auditor.core.events import Emit
from goal_auditor.core.evidence import Evidence, numbered
from goal_auditor.core.tree import Change
from goal_auditor.evidence.failures import weigh
from goal_auditor.evidence.lab import Lab, Memo
from goal_auditor.evidence.plan import plan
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
    lab = Lab(change, root, open_box, options.timeout_s, memo)
    runs = await lab.run_all(planned.checks, {}, emit=emit)
    standings = [
        await weigh(
            lab,
            check,
            run,
            had_it=change.before is not None and check not in planned.added,
            known=options.known_failures,
        )
        for check, run in zip(planned.checks, runs, strict=True)
    ]
    unrunnable = [standing.check for standing in standings if standing.unrunnable]
    return Evidence(
        checks=tuple(standing.run.result for standing in standings),
        findings=numbered(finding for standing in standings for finding in standing.findings),
        unrunnable_required=tuple(check.name for check in unrunnable if check.required),
        unrunnable_tests=tuple(c.name for c in unrunnable if c.kind == "test" and not c.required),
        excused=tuple(standing.check.name for standing in standings if standing.excused),
    )
