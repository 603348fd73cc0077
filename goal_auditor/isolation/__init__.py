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
    "build_image",
    "choose_sandbox",
    "diagnose",
]


async def choose_sandbox(options: SandboxOptions, root: Path, emit: Emit) -> Sandbox:
    """A backend that has been seen to work. Raises SandboxError with the cause and the fix."""
    from goal_auditor.isolation import choice

    return await choice.choose(options, root, emit)


def diagnose(options: SandboxOptions) -> list[Diagnosis]:
    """Try each backend. The first line, `sandbox`, says whether an audit could run at all."""
    from goal_auditor.isolation import choice

    return choice.diagnose(options)


def build_image(emit: Emit, *, base: str | None = None, network: str | None = None) -> str:
    """Build goal-auditor's own image on the Debian image `base`, and return its tag."""
    from goal_auditor.isolation.containers import engine, image

    return image.build(engine.connect(), emit, base=base, network=network)
