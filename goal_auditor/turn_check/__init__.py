"""Check what an agent said in a turn against the project."""

from goal_auditor.turn_check.feedback import account_for, correction_for
from goal_auditor.turn_check.transcript import Transcript
from goal_auditor.turn_check.verifier import Verifier

__all__ = ["Transcript", "Verifier", "account_for", "correction_for"]
