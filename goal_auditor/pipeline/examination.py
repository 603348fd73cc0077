"""Gathers the evidence about one tree, and tells whether the tree held still meanwhile.

The sandbox mounts the live project, so a result is only known to be about a snapshot if the project looks
the same afterwards. Until then new results are held back; only `written_files` lets a later audit of the
same run reuse them.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from goal_auditor.core.evidence import Evidence, numbered
from goal_auditor.core.tree import Change
from goal_auditor.evidence import CheckRunner, EvidenceOptions, gather
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.workspace import Snapshot


class PendingResults:
    """Check results for one set of installed dependencies. New ones are shared only after `keep`."""

    def __init__(self, kept: dict[str, str], dependencies: str) -> None:
        self._kept = kept
        self._scope = dependencies
        self._pending: dict[str, str] = {}

    def get(self, key: str) -> str | None:
        key = f"{self._scope} {key}"
        return self._pending.get(key, self._kept.get(key))

    def put(self, key: str, value: str) -> None:
        self._pending[f"{self._scope} {key}"] = value

    def keep(self) -> None:
        self._kept.update(self._pending)


@dataclass(frozen=True)
class Examination:
    context: AuditContext
    snapshot: Snapshot
    runner: CheckRunner
    results: PendingResults

    async def evidence(self) -> Evidence:
        context = self.context
        evidence = await gather(self.runner, context.emit)
        edited = await asyncio.to_thread(context.workspace.dependency_findings, context.baseline)
        return evidence.model_copy(update={"findings": numbered([*evidence.findings, *edited])})

    async def written_files(self) -> list[str] | None:
        """As `files_written_since`. If the tree held still, the new results are kept."""
        written = await files_written_since(self.context, self.snapshot)
        if written is None:
            self.results.keep()
        return written


async def files_written_since(context: AuditContext, before: Snapshot) -> list[str] | None:
    """None if the tree held still. The list is empty if a file was written and then put back."""
    after = await context.snapshot()
    if (after.tree.fingerprint, after.stamp) == (before.tree.fingerprint, before.stamp):
        return None
    return list(Change(before.tree, after.tree).paths)


@asynccontextmanager
async def examining(
    context: AuditContext, snapshot: Snapshot, options: EvidenceOptions
) -> AsyncIterator[Examination]:
    open_box = await context.boxes(snapshot)
    dependencies = await asyncio.to_thread(context.workspace.dependency_stamp, snapshot)
    change = Change(context.baseline.tree, snapshot.tree)
    results = PendingResults(context.memo, dependencies)
    async with CheckRunner(change, context.root, open_box, options, results) as runner:
        yield Examination(context, snapshot, runner, results)
