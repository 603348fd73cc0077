"""Boxes that show the baseline and nothing of the work, for the writer of a contract."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from goal_auditor.core.tree import Change
from goal_auditor.isolation import Box, OpenBox
from goal_auditor.pipeline.context import AuditContext


@asynccontextmanager
async def blind_boxes(context: AuditContext) -> AsyncIterator[OpenBox]:
    @asynccontextmanager
    async def open_blind() -> AsyncIterator[Box]:
        snapshot = await context.snapshot()
        open_box = await context.boxes(snapshot)
        async with open_box() as box:
            await box.apply({**Change(context.baseline.tree, snapshot.tree).revert(), ".git": None})
            yield box

    yield open_blind
