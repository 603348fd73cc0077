"""What an auditor is given."""

from dataclasses import dataclass

from goal_auditor.core.evidence import Evidence
from goal_auditor.core.outage import OutageLimit
from goal_auditor.core.report import ChangedFile


@dataclass(frozen=True)
class Brief:
    goal: str
    root: str
    evidence: Evidence
    claim: str | None = None
    diff: str | None = None
    """None when there is no baseline."""
    changes: tuple[ChangedFile, ...] = ()
    objections: tuple[str, ...] = ()
    """What the previous audit of this goal objected to."""
    baseline: str | None = None
    """Which code the old code is, in words. None when there is no baseline."""


@dataclass(frozen=True)
class Budget:
    """Time limits in seconds. None turns one off."""

    total_s: float | None = 900.0
    idle_s: float | None = 120.0
    command_s: float | None = 300.0
    outages: OutageLimit | None = None
    """With this, an outage is waited out while the other limits rest."""
