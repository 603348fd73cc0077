"""What an agent said and did in one turn, for the user to read afterwards. It decides nothing."""

from typing import Literal

from goal_auditor.core.report import ChangedFile, Record, Text


class Step(Record):
    kind: Literal["said", "tool", "gap"]
    """A `gap` stands for steps that were left out."""
    text: Text
    tool: Text = ""


class TurnLog(Record):
    """The output of `show RUN --turn N --json`."""

    index: int
    steps: tuple[Step, ...] = ()
    changes: tuple[ChangedFile, ...] = ()
    diff: Text | None = None
    """What this turn changed. Null if that is not known."""
    pause: Text | None = None
    """Why the goal paused during the turn, as when the agent said that it was blocked."""
    files: str | None = None
    """The id under which the project's files were saved as the turn ended."""
    saved_bytes: int = 0
    """How much the goal's turns have saved so far."""
