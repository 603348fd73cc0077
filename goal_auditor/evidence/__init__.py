"""What the host can establish about a change without asking a model."""

from goal_auditor.evidence.checks.plan import detect_checks
from goal_auditor.evidence.checks.runner import Memo
from goal_auditor.evidence.checks.standalone import CheckList, CheckReport, list_checks, run_checks
from goal_auditor.evidence.gather import EvidenceOptions, gather, new_tests_fail_before
from goal_auditor.languages.check import Check

__all__ = [
    "Check",
    "CheckList",
    "CheckReport",
    "EvidenceOptions",
    "Memo",
    "detect_checks",
    "gather",
    "list_checks",
    "new_tests_fail_before",
    "run_checks",
]
