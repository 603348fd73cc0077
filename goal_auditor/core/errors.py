"""Every failure that goal-auditor expects. A message names the cause and then the fix."""

from typing import ClassVar

from goal_auditor.core.outage import Outage
from goal_auditor.core.reason import Reason


class GoalAuditorError(Exception):
    """The root of all expected failures."""


class UsageError(GoalAuditorError):
    """The request itself is wrong: no such directory, an empty goal, an unknown revision."""


class SettingsChanged(UsageError):
    """Settings may have been weakened by the agent. `token` accepts exactly those that the message names."""

    def __init__(self, message: str, token: str) -> None:
        super().__init__(message)
        self.token = token


class AuditFault(GoalAuditorError):
    """The audit could not be carried out. That is neither an approval nor a refutation."""

    reason: ClassVar[Reason] = Reason.UNVERIFIED


class SandboxError(AuditFault):
    """The sandbox failed, as opposed to a command failing inside it."""

    reason = Reason.SANDBOX_ERROR


class SetupFailed(SandboxError):
    """The command that installs the project's dependencies failed."""


class ModelUnresolved(AuditFault):
    """The settings name no usable model, or more than one."""

    reason = Reason.MODEL_UNRESOLVED


class ModelError(AuditFault):
    """The provider refused, the stream was cut, or the reply hit the token limit."""

    reason = Reason.MODEL_ERROR

    def __init__(self, message: str, outage: Outage | None = None) -> None:
        """`outage` says that the same request may succeed later."""
        super().__init__(message)
        self.outage = outage


class TreeChanged(AuditFault):
    """A file changed while it was being audited."""

    reason = Reason.TREE_CHANGED


class StoreError(AuditFault):
    """The user's state directory cannot be read or written."""
