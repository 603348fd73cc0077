"""Real sandboxes for tests."""

from contextlib import asynccontextmanager
from pathlib import Path

from goal_auditor.core.events import ignore
from goal_auditor.isolation import Project, SandboxOptions, choose_sandbox

BACKENDS = ["bubblewrap", "docker"]


async def sandbox_for(root, backend="bubblewrap", **options):
    return await choose_sandbox(SandboxOptions(backend=backend, **options), Path(root), ignore)


async def box_opener(root, backend="bubblewrap", masks=None, **options):
    """An `OpenBox` on the project at `root`."""
    sandbox = await sandbox_for(root, backend, **options)
    return lambda: sandbox.open(Project(Path(root), masks or {}))


@asynccontextmanager
async def open_box(root, backend="bubblewrap", masks=None, **options):
    async with (await box_opener(root, backend, masks, **options))() as box:
        yield box
