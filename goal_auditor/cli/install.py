"""goal-auditor install, and uninstall"""

from enum import StrEnum
from typing import Annotated

import typer

from goal_auditor.core.text import printable


class Agent(StrEnum):
    pi = "pi"
    claude = "claude"
    codex = "codex"


Which = Annotated[Agent, typer.Argument(help="The agent whose user-level set-up is changed.")]


def register(app: typer.Typer) -> None:
    app.command()(install)
    app.command()(uninstall)


def install(agent: Which) -> None:
    """Add goals and the tools to an agent, for interactive use.

    Its other settings stay as they are. Run it again after moving goal-auditor or changing PATH.
    """
    from goal_auditor.interactive.install import next_steps, set_up

    changed = set_up(agent.value, installed=True)
    print(printable("\n".join(f"Updated {path}" for path in changed)) or f"Already installed in {agent}.")
    print(next_steps(agent.value))


def uninstall(agent: Which) -> None:
    """Remove what `install` added, and nothing else."""
    from goal_auditor.interactive.install import set_up

    changed = set_up(agent.value, installed=False)
    print(printable("\n".join(f"Removed from {path}" for path in changed)) or f"Not installed in {agent}.")
