"""Why an audit ended as it did, and the exit code that goes with it."""

from enum import StrEnum

EXIT_APPROVED = 0
EXIT_NOT_DONE = 1
EXIT_USAGE = 2
EXIT_COULD_NOT_AUDIT = 3
EXIT_PAUSED = 4
EXIT_CANCELLED = 130


class Reason(StrEnum):
    """Why a goal was or was not approved."""

    APPROVED = "approved"
    REJECTED = "rejected"
    CHECKS_FAILED = "checks_failed"
    TAMPERING = "tampering"
    VETOED = "vetoed"
    UNVERIFIED = "unverified"
    NO_VERDICT = "no_verdict"
    IDLE_TIMEOUT = "idle_timeout"
    TIMEOUT = "timeout"
    MODEL_UNRESOLVED = "model_unresolved"
    MODEL_ERROR = "model_error"
    SANDBOX_ERROR = "sandbox_error"
    TREE_CHANGED = "tree_changed"
    ABORTED = "aborted"

    @property
    def not_done(self) -> bool:
        """The work was judged and found wanting, as opposed to not judged at all."""
        return self in {Reason.REJECTED, Reason.CHECKS_FAILED, Reason.TAMPERING, Reason.VETOED}

    @property
    def exit_code(self) -> int:
        if self is Reason.APPROVED:
            return EXIT_APPROVED
        if self is Reason.ABORTED:
            return EXIT_CANCELLED
        return EXIT_NOT_DONE if self.not_done else EXIT_COULD_NOT_AUDIT
