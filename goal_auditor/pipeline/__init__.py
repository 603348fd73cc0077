"""The one audit that every command, tool and hook goes through."""

from goal_auditor.pipeline.audit import Submission, audit
from goal_auditor.pipeline.project import audit_against, audit_project
from goal_auditor.pipeline.rig import Rig

__all__ = ["Rig", "Submission", "audit", "audit_against", "audit_project"]
