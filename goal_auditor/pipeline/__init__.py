"""The one audit that every command, tool and hook goes through."""

from goal_auditor.pipeline.audit import Submission, audit
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.project import audit_against, audit_project

__all__ = ["AuditContext", "Submission", "audit", "audit_against", "audit_project"]
