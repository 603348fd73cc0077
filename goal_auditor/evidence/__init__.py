"""What the host can establish about a change without asking a model."""

from goal_auditor.evidence.checks.plan import detect_checks
from goal_auditor.evidence.checks.runner import CheckRunner, EvidenceOptions, Memo
from goal_auditor.evidence.checks.standalone import CheckList, CheckReport, list_checks, run_checks
from goal_auditor.evidence.experiments.new_tests import new_tests_fail_before
from goal_auditor.evidence.gather import gather
from goal_auditor.languages.check import Check

__all__ = [
    "Check",
    "CheckList",
    "CheckReport",
    "CheckRunner",
    "EvidenceOptions",
    "Memo",
    "detect_checks",
    "gather",
    "list_checks",
    "new_tests_fail_before",
    "run_checks",
]
