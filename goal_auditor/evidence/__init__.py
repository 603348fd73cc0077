"""What the host can establish about a change without asking a model."""

from goal_auditor.evidence.check import Check
from goal_auditor.evidence.gather import EvidenceOptions, gather
from goal_auditor.evidence.lab import Memo
from goal_auditor.evidence.plan import detect_checks

__all__ = ["Check", "EvidenceOptions", "Memo", "detect_checks", "gather"]
