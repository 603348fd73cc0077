"""Boxes that show the baseline and nothing of the work, for the writer of a contract.

Other boxes lie over the live project, so they would show whatever the agent writes meanwhile. These lie over
a frozen copy of the baseline, at the project's own path.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from goal_auditor.isolation import OpenBox, Project
from goal_auditor.pipeline.context import AuditContext


@asynccontextmanager
async def blind_boxes(context: AuditContext) -> AsyncIterator[OpenBox]:
    """The copy is made on entry, and removed on exit."""
    baseline = context.baseline
    assert baseline.tree is not None
    sandbox = await context.sandbox()
    copy = context.workspace.empty_copy()
    try:
        await asyncio.to_thread(context.workspace.freeze, baseline, copy)
        project = Project(
            context.root,
            copy=copy.directory,
            copy_of=baseline.tree.fingerprint,
            lender=context.workspace.main_checkout(),
        )
        yield partial(sandbox.open, project)
    finally:
        await asyncio.to_thread(copy.remove)
