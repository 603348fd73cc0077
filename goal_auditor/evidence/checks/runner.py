"""Runs checks on variants of the project: as it is, as it was, and edited for an experiment."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Self

from pydantic import ValidationError

from goal_auditor.core.events import Emit, ignore, step
from goal_auditor.core.report import STATUS_WORDS
from goal_auditor.core.text import count
from goal_auditor.core.tree import Change, Edits, Entry, Tree, blob_digest
from goal_auditor.evidence.catalog import Catalog
from goal_auditor.evidence.checks.execution import Bench, hook_files
from goal_auditor.evidence.checks.results import Run
from goal_auditor.isolation.protocol import OpenBox
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Focus

MIN_GLANCE_S = 120
_COMPILED = (".c", ".cc", ".cpp", ".go", ".rs", ".ts", ".java")


class Memo(Protocol):
    """Results kept between audits. Its owner scopes it to one sandbox and one set of dependencies."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str) -> None: ...


def edited(tree: Tree, edits: Edits) -> Tree:
    if not edits:
        return tree
    entries = dict(tree.entries)
    for path in edits:
        entries.pop(path, None)
    entries |= {path: Entry(blob_digest(new.data), new.mode) for path, new in edits.items() if new}
    return Tree(entries, lambda path: (edits.get(path) or tree.content(path)).data)


class Lab:
    """Each variant gets a box of its own, so that nothing which one run leaves behind can decide another.

    The one exception is `glance`, whose caller must treat what it cannot explain as a reason for a full run.
    """

    def __init__(
        self, change: Change, root: Path, open_box: OpenBox, timeout_s: float | None, memo: Memo | None = None
    ) -> None:
        self.change, self.root = change, root
        self._open_box, self._timeout_s, self._memo = open_box, timeout_s, memo
        self._known: dict[str, Run] = {}
        self._objections: Counter[tuple[str, str]] = Counter()
        self._first_box = AsyncExitStack()
        self._warm: Bench | None = None
        self.now = Catalog(change.after)
        self.then = Catalog(change.before or Tree.of({}))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self._first_box.aclose()

    async def glance(self, check: Check, edits: Edits, focus: Focus | None) -> Run:
        """Run a few edited tests in the box where the checks ran, so that only the edits are compiled."""
        tree = edited(self.change.after, edits)
        key = "warm-" + self._key(tree, check, focus)
        if (known := self._recall(key)) or self._warm is None:
            return known or await self.run(check, edits, focus)
        await self._warm.box.apply(edits)
        # A test that fails half-way may leave a server open, and with it the runner.
        whole = self._recall(self._key(self.change.after, check, None))
        patience = max(MIN_GLANCE_S, 10 * whole.result.duration_ms / 1000 if whole else 0)
        limit = min(patience, self._timeout_s or patience)
        run = await replace(self._warm, tree=tree, timeout_s=limit).run(check, focus)
        after = self.change.after
        await self._warm.box.apply({path: after.content(path) if path in after else None for path in edits})
        return self._keep(key, run)

    def known_baseline(self, check: Check) -> Run | None:
        """The full run at the baseline, if it has been paid for already."""
        return self._recall(self._key(self.then.tree, check, None))

    async def run(
        self, check: Check, edits: Edits, focus: Focus | None = None, *, again: bool = False
    ) -> Run:
        """Run one check on the project with these edits. `again` asks for a new run, not a known result."""
        return (await self.run_all([check], edits, focus, again=again))[0]

    async def at_baseline(self, check: Check, focus: Focus | None = None) -> Run:
        return await self.run(check, self.change.revert(), focus)

    async def run_all(
        self,
        checks: Sequence[Check],
        edits: Edits,
        focus: Focus | None = None,
        *,
        again: bool = False,
        emit: Emit = ignore,
    ) -> list[Run]:
        """Run checks one after another in one box, which is opened only if some result is not yet known."""
        tree = edited(self.change.after, edits)
        runs: list[Run] = []
        async with AsyncExitStack() as stack:
            bench = None
            for check in checks:
                key = self._key(tree, check, focus)
                run = None if again else self._recall(self._key(tree, check, None)) or self._recall(key)
                if run is None and bench is None:
                    # Opening a box may install dependencies, which is a step of its own.
                    bench = await self._bench(stack, checks, tree, edits, keep=not (edits or again))
                with step(emit, check.name if check.required else f"{check.name}: {check.shown()}") as shown:
                    if run is None:
                        assert bench is not None
                        run = self._keep(key, await bench.run(check, focus))
                    shown.ok, shown.detail = run.green, _summary(run)
                runs.append(run)
        return runs

    async def _bench(
        self, stack: AsyncExitStack, checks: Sequence[Check], tree: Tree, edits: Edits, *, keep: bool
    ) -> Bench:
        keep = keep and self._warm is None
        box = await (self._first_box if keep else stack).enter_async_context(self._open_box())
        await box.apply({**hook_files(), **_touched(checks, tree), **edits})
        bench = Bench(box, self.root, tree, self._timeout_s, self._objections)
        self._warm = bench if keep else self._warm
        return bench

    def _key(self, tree: Tree, check: Check, focus: Focus | None) -> str:
        narrowed = focus and [sorted(focus.files), None if focus.names is None else sorted(focus.names)]
        commands = [c.shown() for c in (*check.needs, check)]
        facts = [tree.fingerprint, str(self.root), check.name, commands, narrowed, self._timeout_s]
        return "run:" + hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def _recall(self, key: str) -> Run | None:
        if key not in self._known and self._memo and (stored := self._memo.get(key)):
            try:
                self._known[key] = Run.model_validate_json(stored)
            except ValidationError:
                return None
        return self._known.get(key)

    def _keep(self, key: str, run: Run) -> Run:
        self._known[key] = run
        # A time-out or a missing tool says more about the machine than about the tree.
        if self._memo is not None and run.finished:
            self._memo.put(key, run.model_dump_json())
        return run


def _touched(checks: Sequence[Check], tree: Tree) -> Edits:
    """make trusts any ignored binary that is newer than its sources, so they are written afresh."""
    if not any(re.search(r"\bmake\b", check.command) for check in checks):
        return {}
    return {path: tree.content(path) for path in tree.entries if path.endswith(_COMPILED)}


def _summary(run: Run) -> str:
    status = STATUS_WORDS[run.result.status]
    if not run.finished:
        return status
    passed, failed = len(run.having("passed")), len(run.having("failed"))
    if failed:
        return f"{failed} of {count(passed + failed, 'test')} failed"
    return f"{count(passed, 'test')} passed" if passed and run.green else status
