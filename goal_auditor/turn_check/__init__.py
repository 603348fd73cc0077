"""Check what an agent said in a turn against the project. Users know this check as the verifier."""

from goal_auditor.turn_check.checker import TurnChecker, correction_for, escalation_message
from goal_auditor.turn_check.transcript import Transcript, TranscriptEntry

__all__ = ["Transcript", "TranscriptEntry", "TurnChecker", "correction_for", "escalation_message"]
