"""Gathers the evidence about one tree, and tells whether the tree held still meanwhile.

The sandbox mounts the live project, so a result is only known to be about a snapshot if the project looks
the same afterwards. Until then new results are held back; only `written_files` lets a later audit of the
same run reuse them.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from goal_auditor.core.events import step
from goal_auditor.core.evidence import Evidence, numbered
from goal_auditor.core.tree import Change
from goal_auditor.evidence import CheckRunner, EvidenceOptions, fresh_checkout, gather
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.workspace import Snapshot


class PendingResults:
    """Check results for one state of the ignored files and installed packages. `keep` shares the new ones."""

    def __init__(self, kept: dict[str, str], scope: str) -> None:
        self._kept = kept
        self._scope = scope
        self._pending: dict[str, str] = {}

    def get(self, key: str) -> str | None:
        key = f"{self._scope} {key}"
        return self._pending.get(key, self._kept.get(key))

    def put(self, key: str, value: str) -> None:
        self._pending[f"{self._scope} {key}"] = value

    def keep(self) -> None:
        self._kept.update(self._pending)
        self.drop()

    def drop(self) -> None:
        self._pending.clear()


@dataclass(frozen=True)
class Examination:
    context: AuditContext
    snapshot: Snapshot
    runner: CheckRunner
    results: PendingResults

    async def evidence(self) -> Evidence:
        context = self.context
        evidence = await gather(
            self.runner, context.emit, context.last_failures, will_trace=context.options.use_model
        )
        workspace, baseline = context.workspace, context.baseline
        findings = await context.in_thread(
            "Checking the installed packages", workspace.dependency_findings, baseline, self.snapshot
        )
        notices: list[str] = []
        groups = await context.in_thread(
            "Looking at ignored files", workspace.left_out, baseline, self.snapshot, self.runner.change
        )
        if groups and not evidence.blocked:
            with step(context.emit, "Without the files that a fresh checkout lacks") as shown:
                needed, notices = await fresh_checkout(self.runner, groups)
                shown.ok = not needed
            findings += needed
        return evidence.model_copy(
            update={
                "findings": numbered([*evidence.findings, *findings]),
                "notices": (*evidence.notices, *notices),
            }
        )

    async def written_files(self) -> list[str] | None:
        """As `files_written`. If nothing moved, in the tree or around it, the new results are kept."""
        after = await self.context.snapshot()
        written = files_written(self.snapshot, after)
        if written is None and scope_of(after) == scope_of(self.snapshot):
            self.results.keep()
        return written


def files_written(before: Snapshot, after: Snapshot) -> list[str] | None:
    """None if the tree held still. The list is empty if a file was written and then put back."""
    if (after.tree.fingerprint, after.stamp) == (before.tree.fingerprint, before.stamp):
        return None
    return list(Change(before.tree, after.tree).paths)


def scope_of(snapshot: Snapshot) -> str:
    return snapshot.surroundings.stamp if snapshot.surroundings else ""


@asynccontextmanager
async def examining(
    context: AuditContext, snapshot: Snapshot, options: EvidenceOptions
) -> AsyncIterator[Examination]:
    open_box = await context.boxes(snapshot)
    change = Change(context.baseline.tree, snapshot.tree)
    # Where the surroundings are not watched, no result can be trusted a second time.
    results = PendingResults(context.memo if snapshot.surroundings else {}, scope_of(snapshot))
    wait = None
    if context.rehearsal.scope == scope_of(snapshot):
        wait = context.rehearsal.wait
    async with CheckRunner(change, context.root, open_box, options, results, wait) as runner:
        yield Examination(context, snapshot, runner, results)
