"""A few words on how something came out, and the colour that each format gives them."""

from typing import Literal, NamedTuple

from goal_auditor.core.report import Finding

Tone = Literal["good", "bad", "warn", "quiet"]

_LEVELS: dict[str, Tone] = {"blocking": "bad", "suspect": "warn", "note": "quiet"}


class Label(NamedTuple):
    tone: Tone
    text: str
    detail: str = ""


def finding_label(finding: Finding) -> Label:
    if finding.waiver:
        return Label("warn", "waived")
    if not finding.cleared:
        return Label(_LEVELS[finding.level], finding.level)
    if finding.proof is not None:
        return Label("warn", "dismissed")
    return Label("good", "cleared")
