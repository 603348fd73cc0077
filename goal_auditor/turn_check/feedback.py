"""What the agent and the user are told about false claims."""

from collections.abc import Sequence

from goal_auditor.core.goal import Halted
from goal_auditor.core.report import Claim
from goal_auditor.core.text import count, cut, one_line, printable
from goal_auditor.core.turn_report import Correction, TurnReport
from goal_auditor.goals.gate import Gate

MAX_LISTED_CHARS = 12_000

_CORRECTION = """\
The verifier checked what you said against the project, and found this to be false:
<false_claims>
{listed}
</false_claims>
Make each claim true, or say plainly that it was wrong. Then report only what you have checked."""


def correction_for(false: Sequence[Claim], advice: Correction | None = None) -> Correction:
    lines = [
        f"- {one_line(claim.text, 600)}: {one_line(claim.evidence, 1200)}".rstrip(": ") for claim in false
    ]
    if advice and all(claim.evidence != advice.message for claim in false):
        lines.append(printable(advice.message))
    # The text quotes the project and a model, so it must not be able to close its own block.
    listed = cut("\n".join(lines), MAX_LISTED_CHARS).replace("</false_claims", "<\\/false_claims")
    return Correction(
        message=_CORRECTION.format(listed=listed), deliver_as=advice.deliver_as if advice else "followUp"
    )


def account_for(report: TurnReport, gate: Gate) -> None:
    """Keep the report with the goal, and pause the goal if the corrections have run out."""
    gate.amend(turn_reports=(*gate.goal.turn_reports, report))
    if report.escalated:
        gate.note(Halted("escalated", _escalation(report)))
    gate.spend(report.usage)


def _escalation(report: TurnReport) -> str:
    false = "; ".join(
        one_line(f"{claim.text} ({claim.evidence})", 300) for claim in report.having("failed")[:5]
    )
    return f"After {count(report.corrections, 'correction')}, what the agent says is still false: {false}"
