"""goal-auditor install, and uninstall"""

import json
import sys
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

import typer

from goal_auditor.agents.registry import installer, named_with_installer
from goal_auditor.cli import options as opt
from goal_auditor.core.text import printable

Installable = StrEnum("Installable", named_with_installer())  # type: ignore[misc]
Which = Annotated[Installable, typer.Argument(help="The agent whose user-level set-up is changed.")]


def install(agent: Which, as_json: opt.AsJson = False) -> None:
    """Add goals and the tools to an agent, for interactive use.

    Its other settings stay as they are. Run it again after moving goal-auditor or changing PATH.
    """
    changed = installer(agent).set_up(installed=True)
    _tell(agent, changed, "Updated", "Already installed", as_json)
    print(installer(agent).next_steps, file=sys.stderr if as_json else sys.stdout)


def uninstall(agent: Which, as_json: opt.AsJson = False) -> None:
    """Remove what `install` added, and nothing else."""
    changed = installer(agent).set_up(installed=False)
    _tell(agent, changed, "Removed from", "Not installed", as_json)


def _tell(agent: Installable, changed: Iterable[object], did: str, otherwise: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"agent": agent, "changed": [str(path) for path in changed]}, indent=2))
    else:
        print(printable("\n".join(f"{did} {path}" for path in changed)) or f"{otherwise} in {agent}.")
