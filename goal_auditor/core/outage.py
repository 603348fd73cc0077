"""A provider's trouble that may pass by itself, and how long it may be waited for."""

from dataclasses import dataclass
from typing import Literal

OutageKind = Literal[
    "busy",  # a rate limit, an overload or a server's error
    "quota",  # an allowance is used up, which takes hours to mend
    "unreachable",  # there was no answer
    "cut",  # the reply stopped short
]


@dataclass(frozen=True)
class Outage:
    why: str
    kind: OutageKind = "busy"
    reset_s: float | None = None
    """How long the provider asks us to wait, if it says."""


@dataclass
class OutageLimit:
    """`outageTimeoutMs`, for a goal that nobody may be watching."""

    seconds: float
    reached: bool = False
    """Set when an outage is given up on, so that the goal can pause."""
