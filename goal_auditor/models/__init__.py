"""Which model audits, and how it is reached. No SDK is imported until one is needed."""

from goal_auditor.models.pi_files import pi_defaults
from goal_auditor.models.protocol import Model, ModelChoice
from goal_auditor.models.resolve import has_any_model, resolve_model

__all__ = ["Model", "ModelChoice", "has_any_model", "pi_defaults", "resolve_model"]
