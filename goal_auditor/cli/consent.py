"""The user's say when a goal is taken up again: whether it starts anew, and on which settings."""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from goal_auditor.core.errors import SettingsChanged, UsageError
from goal_auditor.core.text import printable

if TYPE_CHECKING:
    from goal_auditor.core.run import Consent

T = TypeVar("T")

Fresh = Annotated[
    bool, typer.Option("--fresh", help="Take a new baseline, even if the same goal is unfinished here.")
]
AcceptSettings = Annotated[
    bool, typer.Option("--accept-settings", help="Take settings that changed while the agent ran.")
]


def with_consent(start: Callable[["Consent"], T], accept_settings: bool, *, fresh: bool = False) -> T:
    """If `start` finds changed settings and the user is at a terminal, ask, and call it again."""
    from goal_auditor.core.run import ACCEPT_ALL, Consent
    from goal_auditor.host.audience import in_agent_shell

    if accept_settings and in_agent_shell():
        raise UsageError("Only the user can accept settings, and this is an agent's shell. Use your own.")
    accepted = ACCEPT_ALL if accept_settings else None
    while True:
        try:
            return start(Consent(fresh=fresh, settings=accepted))
        except SettingsChanged as changed:
            if not os.isatty(0) or in_agent_shell():
                raise
            print(
                printable(str(changed)),
                "Go on with them? [y/N] ",
                sep="\n",
                end="",
                file=sys.stderr,
                flush=True,
            )
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise UsageError("The settings were not accepted, so nothing was started.") from None
            accepted = changed.token
