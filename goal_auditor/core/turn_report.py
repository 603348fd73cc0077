"""The report on what an agent said in one turn, and the rule that grades it."""

from collections.abc import Sequence
from typing import Literal

from pydantic import computed_field

from goal_auditor.core.report import Claim, ModelRef, Record, Text, Usage

TurnStatus = Literal["verified", "failed", "unsure"]
Confidence = Literal["VERIFIED", "PARTIAL", "FEEDBACK", "FAILED"]


class TurnClaim(Claim):
    """One thing that the agent stated as fact."""

    settled_by: Literal["host", "model"]


class Correction(Record):
    """What the agent is told about its false claims."""

    message: Text
    deliver_as: Literal["followUp", "steer"] = "followUp"


class TurnReport(Record):
    turn_index: int
    status: TurnStatus
    confidence: Confidence
    claims: tuple[TurnClaim, ...] = ()
    feedback: Correction | None = None
    corrections: int = 0
    """How many have been sent in a row, this one included."""
    max_loops: int
    needs: Text = ""
    """What the verifier would need next time."""
    notices: tuple[Text, ...] = ()
    """What was not checked or not done as asked, and why."""
    verifier: ModelRef | None = None
    fingerprint: str | None = None
    usage: Usage = Usage()
    duration_ms: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def atomic_claims_total(self) -> int:
        return len(self.claims)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def atomic_claims_verified(self) -> int:
        return len(self.having("passed"))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def atomic_claims_failed(self) -> int:
        return len(self.having("failed"))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def atomic_claims_unverified(self) -> int:
        return len(self.having("unverified"))

    @property
    def escalated(self) -> bool:
        return self.confidence == "FAILED"

    def having(self, status: str) -> list[TurnClaim]:
        return with_status(self.claims, status)


def with_status(claims: Sequence[TurnClaim], *statuses: str) -> list[TurnClaim]:
    return [claim for claim in claims if claim.status in statuses]


def grade(
    claims: Sequence[TurnClaim], *, whole: bool, corrections_left: bool
) -> tuple[TurnStatus, Confidence]:
    """`whole` says that all of the turn was examined, without a fault, on a tree that held still."""
    if with_status(claims, "failed"):
        if corrections_left:
            return "failed", "FEEDBACK"
        return "failed", "FAILED"
    if whole and len(with_status(claims, "passed")) == len(claims):
        return "verified", "VERIFIED"
    return "unsure", "PARTIAL"
