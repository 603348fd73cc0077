"""What `goal-auditor goal` does."""

import os

from goal_auditor.agents.base.commands import SOCKET_VARIABLE
from goal_auditor.agents.registry import SHELL_VARIABLES
from goal_auditor.core.errors import UsageError

# A project's configuration can change their values, but cannot take them away.
AGENT_SHELL_VARIABLES = (SOCKET_VARIABLE, *SHELL_VARIABLES)


def agent_shell() -> str | None:
    """The variable which shows that an agent is running this command."""
    return next((name for name in AGENT_SHELL_VARIABLES if name in os.environ), None)


def require_user(doing: str, *, terminal: bool) -> None:
    advice = "An agent that cannot go on runs `goal-auditor update-goal blocked`."
    if variable := agent_shell():
        raise UsageError(
            f"Only the user can {doing}, and this is an agent's shell ({variable} is set). "
            f"Use a terminal of your own. {advice}"
        )
    if terminal and not (os.isatty(0) or os.isatty(2)):
        raise UsageError(f"Only the user can {doing}, at a terminal, and this is not one. {advice}")
