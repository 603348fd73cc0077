"""A run that a limit cut short looks like lost or failing tests. It must not be taken for tampering."""

from collections.abc import Awaitable

from goal_auditor.core.findings import new_finding
from goal_auditor.core.report import Finding
from goal_auditor.core.text import one_line
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner


def limit_reached(run: Run, question: str) -> Finding:
    message = (
        f"It is not known {question}, because `{one_line(run.result.command)}` was stopped. {run.limit} "
        "Raise that limit, unless the code needs more than it should."
    )
    return new_finding("limit_reached", message)


async def within_limits(
    runner: CheckRunner, question: str, experiment: Awaitable[list[Finding]]
) -> list[Finding]:
    """The experiment's findings. If they may rest on a run that was cut short, the limit is named instead."""
    earlier = len(runner.limited)
    findings = await experiment
    if len(runner.limited) == earlier or all(finding.level == "note" for finding in findings):
        return findings
    return [limit_reached(runner.limited[-1], question)]
