"""What the host can establish about a change without asking a model."""

from goal_auditor.evidence.checks.last_failures import LastFailures
from goal_auditor.evidence.checks.runner import CheckRunner, EvidenceOptions
from goal_auditor.evidence.checks.standalone import CheckList, CheckReport, list_checks, run_checks
from goal_auditor.evidence.experiments.fresh_checkout import fresh_checkout
from goal_auditor.evidence.experiments.proofs import ProofRunner, contract_findings, run_in
from goal_auditor.evidence.experiments.tested_lines import with_tested_lines
from goal_auditor.evidence.gather import gather

__all__ = [
    "CheckList",
    "CheckReport",
    "CheckRunner",
    "EvidenceOptions",
    "LastFailures",
    "ProofRunner",
    "contract_findings",
    "fresh_checkout",
    "gather",
    "list_checks",
    "run_checks",
    "run_in",
    "with_tested_lines",
]
