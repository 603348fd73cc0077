"""A project's review loop, kept in the store so that any process can take the next step.

The methods that are named after a step look at the tree and say what that step is. The caller applies it
with `core.review.advance`, which decides, and saves the result under the lock.
"""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from goal_auditor.core.errors import AuditFault, UsageError
from goal_auditor.core.identity import new_id
from goal_auditor.core.report import ChangedFile, Record, Text
from goal_auditor.core.review import (
    NEXT_STEP,
    Changed,
    RecordedChange,
    Review,
    Reviewed,
    ReviewLoop,
    ReviewStep,
    Route,
    Verified,
    admit,
)
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Change
from goal_auditor.pipeline import AuditContext
from goal_auditor.review.verification import verify
from goal_auditor.workspace import Snapshot

KIND = "review"
MAX_SCOPE_CHARS = 20_000
PATIENCE_S = 3.0


# What `audit_loop_status` and `review --json` print.
class ReviewStatus(ReviewLoop):
    findings: tuple[Text, ...]
    """The basis of each review that had a finding."""
    bases: tuple[Text, ...]
    next: Text
    stale: bool
    """The pass was complete, but the project has changed since."""


class NoReview(Record):
    phase: str = "idle"
    outcome: None = None
    next: str = "There is no pass in this project. Call audit_loop_start."


class ProjectReview:
    def __init__(self, context: AuditContext) -> None:
        self.context = context

    def load(self) -> ReviewLoop | None:
        loop = self.context.store.get(KIND, str(self.context.root), ReviewLoop)
        return loop and self.context.hidden.hide_in(loop)

    def save(self, loop: ReviewLoop) -> ReviewLoop:
        self.context.store.put(KIND, str(self.context.root), loop)
        return self.context.hidden.hide_in(loop)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Keep other processes from moving the loop."""
        name = f"{KIND}-{hashlib.sha256(bytes(self.context.root)).hexdigest()[:32]}"
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            with self.context.store.owning(name) as ours:
                if ours:
                    yield
                    return
            await asyncio.sleep(0.05)
        raise UsageError("Another process is running this project's review loop. Wait for it, or end it.")

    async def begin(self, scope: str, test_command: str | None, *, independent: bool) -> ReviewLoop:
        """Saves the tree as it is, so that a file that was dirty already counts only if it changes again."""
        context = self.context
        await context.save_baseline()
        assert context.baseline.tree is not None
        return ReviewLoop(
            id=new_id(),
            root=str(context.root),
            scope=scope,
            test_command=test_command,
            independent=independent,
            baseline=context.baseline.id,
            fingerprint=context.baseline.tree.fingerprint,
        )

    async def reviewed(self, loop: ReviewLoop, review: Review) -> ReviewStep:
        admit(loop, Reviewed)
        return Reviewed(review, (await self.snapshot(loop)).tree.fingerprint)

    async def changed(self, loop: ReviewLoop, kind: Route) -> ReviewStep:
        admit(loop, Changed)
        tree = (await self.snapshot(loop)).tree
        paths = Change(self.context.baseline.tree, tree).paths
        files = tuple(ChangedFile(file=path, status=status) for path, status in paths.items())
        return Changed(RecordedChange(kind=kind, files=files), tree.fingerprint)

    async def verified(self, loop: ReviewLoop) -> ReviewStep:
        admit(loop, Verified)
        return await verify(self.context, loop, await self.snapshot(loop))

    async def has_moved(self, loop: ReviewLoop) -> bool:
        try:
            return (await self.snapshot(loop)).tree.fingerprint != loop.fingerprint
        except AuditFault:  # An old pass's baseline may have been pruned.
            return True

    async def snapshot(self, loop: ReviewLoop) -> Snapshot:
        context = self.context
        if context.baseline.id != loop.baseline:
            context.baseline = await asyncio.to_thread(context.workspace.load_baseline, loop.baseline)
        return await context.snapshot()


def status_of(loop: ReviewLoop, *, stale: bool = False) -> ReviewStatus:
    if not loop.independent:
        step = NEXT_STEP[loop.phase]
    elif loop.outcome:
        step = "This pass is over."
    else:
        step = "`goal-auditor review` runs this pass. Leave it alone."
    bases = tuple(review.basis for review in loop.reviews)
    findings = tuple(review.basis for review in loop.reviews if review.verdict == "finding")
    return ReviewStatus(**dict(loop), findings=findings, bases=bases, next=step, stale=stale)


def checked_scope(scope: str) -> str:
    if not scope.strip() or "\0" in scope:
        raise UsageError('The scope is empty, or not text. Name what to review, such as "src/parser.py".')
    if len(scope) > MAX_SCOPE_CHARS:
        raise UsageError(
            f"The scope is over the limit of {MAX_SCOPE_CHARS:,} characters. Name files instead."
        )
    return scope.strip()


def still_open(loop: ReviewLoop) -> str:
    return f'A pass over "{one_line(loop.scope, 80)}" is still open, in the phase {loop.phase}.'
