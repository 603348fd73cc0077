"""A turn's report as text, for pi's transcript and for a terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from goal_auditor.core.text import count, one_line, printable
from goal_auditor.core.turn_report import TurnClaim, TurnReport

if TYPE_CHECKING:
    from rich.text import Text

_SECTIONS = (("failed", "False", "✗"), ("passed", "Verified", "✓"), ("unverified", "Not verified", "?"))
_QUOTE = "  │ "
_COLOURS = {"verified": "green", "failed": "red", "unsure": "yellow"}


def turn_status(report: TurnReport) -> str:
    """For a status bar."""
    if report.escalated:
        return f"FAILED, escalated after {count(report.corrections, 'correction')}"
    if report.feedback:
        return f"failed, correction {report.corrections} of {report.max_loops} sent"
    if not report.claims:
        return "nothing was claimed" if report.status == "verified" else "unsure"
    return f"{report.status}, {report.atomic_claims_verified} of {count(report.atomic_claims_total, 'claim')}"


def turn_plain(report: TurnReport) -> str:
    """Without the correction, which pi shows as a message of its own."""
    return "\n".join(line for line, _ in _lines(report) if not line.startswith(_QUOTE))


def turn_text(report: TurnReport) -> "Text":
    from rich.text import Text

    return Text("\n").join(Text(line, style) for line, style in _lines(report))


def _lines(report: TurnReport) -> Iterator[tuple[str, str]]:
    head = f"Turn {report.turn_index} · STATUS: {report.status} · CONFIDENCE: {report.confidence}"
    yield head, f"bold {_COLOURS[report.status]}"
    for status, title, mark in _SECTIONS:
        if claims := report.having(status):
            yield f"  {title}", "bold"
            for claim in claims:
                yield from _claim(mark, claim)
    for notice in report.notices:
        yield f"  · {one_line(notice, 600)}", "yellow"
    if report.needs:
        yield f"  Needed next time: {one_line(report.needs, 600)}", ""
    if feedback := report.feedback:
        yield f"  Correction {report.corrections} of {report.max_loops}, as {feedback.deliver_as}", "bold"
        for line in printable(feedback.message).splitlines():
            yield _QUOTE + line, "dim"
    if report.escalated:
        yield f"  Escalated to you: still false after {count(report.corrections, 'correction')}.", "bold red"
    tally = (
        f"{count(report.atomic_claims_total, 'claim')}: {report.atomic_claims_verified} verified, "
        f"{report.atomic_claims_failed} failed, {report.atomic_claims_unverified} unverified"
    )
    yield f"  {tally} · {one_line(str(report.verifier or 'no model asked'))}", "dim"


def _claim(mark: str, claim: TurnClaim) -> Iterator[tuple[str, str]]:
    yield f"  {mark} {one_line(claim.text, 400)}", ""
    if claim.evidence:
        yield f"    {one_line(claim.evidence, 600)}", "dim"
