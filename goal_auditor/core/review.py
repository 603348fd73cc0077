"""One pass of the review loop, as a pure function from a state and a step to the next state.

    review ── finding ──> change ──> verify ──> final_review ──> done
       └───── clean ───────────────> verify ───────────────────> done

Each step carries the fingerprint of the tree that it saw. From the change on, all must have seen the same
tree, so `complete` always means that the code which was reviewed is the code whose checks passed. Any open
pass can be stopped.
"""

from dataclasses import dataclass
from typing import Literal, assert_never

from goal_auditor.core.errors import UsageError
from goal_auditor.core.reason import EXIT_APPROVED, EXIT_COULD_NOT_AUDIT, EXIT_NOT_DONE, EXIT_PAUSED
from goal_auditor.core.report import SCHEMA_VERSION, ChangedFile, CheckResult, Finding, Record, Text, Usage

Phase = Literal["review", "change", "verify", "final_review", "done"]
Route = Literal["fix", "simplify"]
ReviewOutcome = Literal["complete", "open_findings", "checks_failed", "unverified", "stopped"]

EXIT_CODES: dict[ReviewOutcome, int] = {
    "complete": EXIT_APPROVED,
    "open_findings": EXIT_NOT_DONE,
    "checks_failed": EXIT_NOT_DONE,
    "unverified": EXIT_COULD_NOT_AUDIT,
    "stopped": EXIT_PAUSED,
}
NEXT_STEP: dict[Phase, str] = {
    "review": "Review the scope without editing it, then call audit_review.",
    "change": "Make the one change that the finding calls for, then call audit_change.",
    "verify": "Change nothing, and call audit_verify.",
    "final_review": "Review the change without editing it, then call audit_review.",
    "done": "This pass is over. audit_loop_start begins another.",
}


class Review(Record):
    verdict: Literal["clean", "finding"]
    route: Route | None = None
    basis: Text
    """What was examined, and what it showed."""
    reviewer: str = "agent"
    """`agent`, or the model that reviewed independently of it."""


class RecordedChange(Record):
    kind: Route
    files: tuple[ChangedFile, ...]
    """As the host found them, against the tree at the start."""


class Verification(Record):
    status: Literal["passed", "failed", "no_check"]
    checks: tuple[CheckResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    notes: tuple[Text, ...] = ()


class ReviewLoop(Record):
    schema_version: int = SCHEMA_VERSION
    id: str
    root: Text
    scope: Text
    test_command: Text | None = None
    independent: bool = False
    """The auditor reviews, and the agent only fixes."""
    baseline: str | None
    fingerprint: str
    """The tree that all later steps must find: the one at the start, or the one that the change left."""
    phase: Phase = "review"
    reviews: tuple[Review, ...] = ()
    change: RecordedChange | None = None
    verification: Verification | None = None
    outcome: ReviewOutcome | None = None
    message: Text = ""
    """Why it ended as it did."""
    usage: Usage = Usage()


@dataclass(frozen=True)
class Reviewed:
    review: Review
    tree: str


@dataclass(frozen=True)
class Changed:
    change: RecordedChange
    tree: str


@dataclass(frozen=True)
class Verified:
    verification: Verification
    tree: str
    """The tree as the checks began."""
    held_still: bool
    """No file was written while they ran."""


@dataclass(frozen=True)
class PassStopped:
    why: str


ReviewStep = Reviewed | Changed | Verified | PassStopped

_ALLOWED: dict[type[ReviewStep], tuple[Phase, ...]] = {
    Reviewed: ("review", "final_review"),
    Changed: ("change",),
    Verified: ("verify",),
    PassStopped: ("review", "change", "verify", "final_review"),
}


def admit(loop: ReviewLoop, kind: type[ReviewStep]) -> None:
    """Refuse a step that is out of order, and name the one that is due."""
    if loop.phase not in _ALLOWED[kind]:
        raise UsageError(
            f"That is out of order: the phase is {loop.outcome or loop.phase}. {NEXT_STEP[loop.phase]}"
        )


def advance(loop: ReviewLoop, step: ReviewStep) -> ReviewLoop:
    """Raises `UsageError` for a step that is refused."""
    admit(loop, type(step))
    match step:
        case Reviewed():
            return _reviewed(loop, step)
        case Changed():
            return _changed(loop, step)
        case Verified():
            return _verified(loop, step)
        case PassStopped(why):
            return _end(loop, "stopped", why)
        case _:
            assert_never(step)


def _reviewed(loop: ReviewLoop, step: Reviewed) -> ReviewLoop:
    review = step.review
    if not review.basis.strip():
        raise UsageError("A review needs a basis: say what you examined and what it showed.")
    if review.verdict == "clean" and review.route:
        raise UsageError('A clean review has no route. Leave it out, or give the verdict "finding".')
    loop = _with(loop, reviews=(*loop.reviews, review))
    if loop.phase == "review":
        if review.verdict == "clean":
            return _with(loop, phase="verify")
        return _with(loop, phase="change")
    if step.tree != loop.fingerprint:
        return _moved(loop, "after")
    if review.verdict == "finding":
        return _end(loop, "open_findings", "The final review has a finding. A new pass can take it up.")
    return _reviewed_clean(loop)


def _changed(loop: ReviewLoop, step: Changed) -> ReviewLoop:
    route = loop.reviews[-1].route
    if route not in (None, step.change.kind):
        raise UsageError(f'The review asked for "{route}". Do that, and call audit_change with that kind.')
    loop = _with(loop, change=step.change, fingerprint=step.tree)
    if not step.change.files:
        return _end(loop, "open_findings", "No file was changed, so the finding remains.")
    return _with(loop, phase="verify")


def _verified(loop: ReviewLoop, step: Verified) -> ReviewLoop:
    loop = _with(loop, verification=step.verification)
    if step.tree != loop.fingerprint:
        return _moved(loop, "before")
    if not step.held_still:
        return _moved(loop, "during")
    if step.verification.status == "failed":
        return _end(loop, "checks_failed", "The checks do not pass.")
    if loop.change:
        return _with(loop, phase="final_review")
    return _reviewed_clean(loop)


def _reviewed_clean(loop: ReviewLoop) -> ReviewLoop:
    if loop.verification and loop.verification.status == "passed":
        return _end(
            loop, "complete", "The review is clean, and the checks pass on the tree that was reviewed."
        )
    return _end(
        loop, "unverified", "The review is clean, but no check could be run. Name one, and start again."
    )


def _moved(loop: ReviewLoop, when: str) -> ReviewLoop:
    why = f"The project changed {when} its verification, which therefore proves nothing. Start a new pass."
    return _end(loop, "checks_failed", why)


def _end(loop: ReviewLoop, outcome: ReviewOutcome, why: str) -> ReviewLoop:
    return _with(loop, phase="done", outcome=outcome, message=why)


def _with(loop: ReviewLoop, **fields: object) -> ReviewLoop:
    return loop.model_copy(update=fields)
