"""A pass as JSON, for `audit_loop_status` and `review --json`."""

from goal_auditor.core.report import Record, Text
from goal_auditor.core.review import NEXT_STEP, ReviewLoop


class ReviewStatus(ReviewLoop):
    findings: tuple[Text, ...]
    """The basis of each review that had a finding."""
    bases: tuple[Text, ...]
    next: Text
    stale: bool
    """The pass was complete, but the project has changed since."""


class NoReview(Record):
    phase: str = "idle"
    outcome: None = None
    next: str = "There is no pass in this project. Call audit_loop_start."


def status_of(loop: ReviewLoop, *, stale: bool = False) -> ReviewStatus:
    step = NEXT_STEP[loop.phase]
    if loop.independent:
        step = (
            "This pass is over." if loop.outcome else "`goal-auditor review` runs this pass. Leave it alone."
        )
    return ReviewStatus(
        **dict(loop),
        findings=tuple(review.basis for review in loop.reviews if review.verdict == "finding"),
        bases=tuple(review.basis for review in loop.reviews),
        next=step,
        stale=stale,
    )
