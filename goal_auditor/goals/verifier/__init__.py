"""Check what an agent said in a turn against the project."""

from goal_auditor.goals.verifier.feedback import account_for, correction_for
from goal_auditor.goals.verifier.transcript import Transcript
from goal_auditor.goals.verifier.verifier import Verifier

__all__ = ["Transcript", "Verifier", "account_for", "correction_for"]
