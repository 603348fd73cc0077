"""Which model audits, and how it is reached. No SDK is imported until one is needed."""

from goal_auditor.models.protocol import Model, ModelChoice
from goal_auditor.models.resolve import resolve_model

__all__ = ["Model", "ModelChoice", "resolve_model"]
