"""A pass of the review loop, for a terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from goal_auditor.core.review import Review, ReviewLoop, Verification
from goal_auditor.core.text import one_line
from goal_auditor.reports.text import plain, spending

_HEADS = {"complete": ("✓ REVIEW COMPLETE", "bold green"), "stopped": ("‖ STOPPED", "bold yellow")}


def review_text(loop: ReviewLoop) -> RenderableType:
    head = Text(*_HEADS.get(loop.outcome or "", (f"✗ NOT COMPLETE ({loop.outcome})", "bold red")))
    footer = Text(" · ".join(filter(None, [f"pass {loop.id}", spending(loop.usage)])), "dim")
    body = Group(plain(loop.message), *_sections(loop), Text(), footer)
    return Group(head, Padding(body, (0, 0, 0, 2), expand=False))


def _sections(loop: ReviewLoop) -> Iterator[Text]:
    for review in loop.reviews[:1]:
        yield from _review("First review", review)
    if loop.change:
        yield Text(f"\nChange: {loop.change.kind}", "bold")
        yield from (Text(f"{file.status} {one_line(file.file)}") for file in loop.change.files)
    if loop.verification:
        yield from _verification(loop.verification)
    for review in loop.reviews[1:]:
        yield from _review("Final review", review)


def _review(title: str, review: Review) -> Iterator[Text]:
    yield Text.assemble((f"\n{title}: {review.verdict}", "bold"), (f" · {one_line(review.reviewer)}", "dim"))
    yield plain(review.basis)


def _verification(verification: Verification) -> Iterator[Text]:
    yield Text(f"\nVerification: {verification.status}", "bold")
    for check in verification.checks:
        yield Text(f"{one_line(check.command)}: {check.status}")
    for finding in verification.findings:
        yield plain(
            " ".join(filter(None, [finding.id, f"({finding.level})", finding.place, finding.message]))
        )
    yield from (plain(f"Note: {note}", "yellow") for note in verification.notes)
