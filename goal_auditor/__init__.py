"""The completion gate that a coding agent cannot talk its way past.

The names in `__all__` are the whole Python interface. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from goal_auditor.api import audit, audit_async
    from goal_auditor.core.errors import GoalAuditorError, UsageError
    from goal_auditor.core.reason import Reason
    from goal_auditor.core.report import Report

__all__ = ["GoalAuditorError", "Reason", "Report", "UsageError", "audit", "audit_async"]

# Loaded on first use, because every command and hook imports this package.
_HOMES = {
    "audit": "api",
    "audit_async": "api",
    "GoalAuditorError": "core.errors",
    "UsageError": "core.errors",
    "Reason": "core.reason",
    "Report": "core.report",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
