"""The one audit that every command, tool and hook goes through.

The package is not named `audit`, because importing it would then hide the public function of that name.
"""

from goal_auditor.pipeline.audit import audit
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.contracts import GoalContract, open_contract
from goal_auditor.pipeline.examination import examining
from goal_auditor.pipeline.progress import Submission, fault_of
from goal_auditor.pipeline.project import audit_against, audit_project

__all__ = [
    "AuditContext",
    "GoalContract",
    "Submission",
    "audit",
    "audit_against",
    "audit_project",
    "examining",
    "fault_of",
    "open_contract",
]
