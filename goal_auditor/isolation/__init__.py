"""Sandboxes: a read-only project under a throwaway layer, with no network and no keys."""

from pathlib import Path

from goal_auditor.core.events import Emit
from goal_auditor.isolation.protocol import (
    DEFAULT_OUTPUT_BYTES,
    Box,
    CommandResult,
    Diagnosis,
    OpenBox,
    Project,
    Sandbox,
    SandboxOptions,
)

__all__ = [
    "DEFAULT_OUTPUT_BYTES",
    "Box",
    "CommandResult",
    "Diagnosis",
    "OpenBox",
    "Project",
    "Sandbox",
    "SandboxOptions",
    "choose_sandbox",
]


async def choose_sandbox(options: SandboxOptions, root: Path, emit: Emit) -> Sandbox:
    """A backend that has been seen to work. Raises SandboxError with the cause and the fix."""
    from goal_auditor.isolation.bubblewrap import Bubblewrap, find_programs
    from goal_auditor.isolation.toolchains import user_toolchains

    return Bubblewrap(options, find_programs(root), user_toolchains(root))
