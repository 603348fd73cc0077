"""Runs checks on the old or the new code, with edits laid on top.

Every experiment has the same shape: take the old or the new tree, lay some edits on it, run a check,
and compare the result with another run. `CheckRunner.run` is that step, and `CheckRunner.box` is its
first half, for a caller that has a command of its own. A box always shows the project as it is now,
under a throwaway layer. The old tree is made by writing the baseline's files into that layer, so both
trees lie at the same path and use the same installed dependencies.

Each run gets a fresh box, so that nothing which one run leaves behind can decide another. The one
exception is a `quick` run, which reuses the box in which the checks first ran, and so compiles only its
own edits. A quick run can lift a doubt, but whatever it shows against the change has to be confirmed.

Results are remembered by the content of the edited tree, so asking for the same run twice is free, and
experiments need not pass runs to one another. That is also all that makes runs go side by side: `run_ahead`
has a spare core make a run that will probably be asked for, and whoever asks for it then waits for that one.
"""

import asyncio
import hashlib
import json
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, Protocol, Self

from pydantic import ValidationError

from goal_auditor.core.events import Emit, ignore, step
from goal_auditor.core.tree import Change, Edits, Entry, Tree, blob_digest
from goal_auditor.evidence.checks.execution import CheckBox, preparation
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.spare_cores import SpareCores
from goal_auditor.isolation.protocol import Box, OpenBox
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Focus

Side = Literal["old", "new"]

MIN_QUICK_TIMEOUT_S = 120


@dataclass(frozen=True)
class EvidenceOptions:
    checks: Sequence[str] = ()
    """The user's own commands, which replace detection and must pass."""
    known_failures: Sequence[str] = ()
    timeout_s: float | None = None
    """For one run of one check."""
    variables: frozenset[str] = frozenset()
    """The names of those that the user has given the sandbox."""
    use_spare_cores: bool = False


class Memo(Protocol):
    """Results kept between audits. Its owner scopes it to one sandbox and one set of dependencies."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str) -> None: ...


class CheckRunner:
    """Open it once, with `async with`, for as long as one change is being judged."""

    def __init__(
        self,
        change: Change,
        root: Path,
        open_box: OpenBox,
        options: EvidenceOptions,
        memo: Memo | None = None,
        wait_for_baseline: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`wait_for_baseline` returns once whoever is running the baseline's checks has put them in `memo`."""
        self.change = change
        self.root = root
        self.options = options
        self.old = Catalog(change.before or Tree.of({}))
        self.new = Catalog(change.after)
        self._open_box = open_box
        self._memo = memo
        self._wait_for_baseline = wait_for_baseline
        self.limited: list[Run] = []
        """Each answer of `run`, quick ones aside, that a limit had cut short. Such a run shows little."""
        self.spare_cores = SpareCores(enabled=options.use_spare_cores)
        self._runs: dict[str, Run] = {}
        self._making: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._began: dict[str, float] = {}
        self._refused_hooks: Counter[tuple[str, str]] = Counter()
        self._warm_box: CheckBox | None = None
        self._warm_stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        try:
            await self.spare_cores.close()
        finally:
            await self.close_warm_box()

    async def close_warm_box(self) -> None:
        """Free the box that quick runs use. The runner stays usable: they get fresh boxes from now on."""
        self._warm_box = None
        await self._warm_stack.aclose()

    @asynccontextmanager
    async def box(self, on: Side = "new", edits: Edits | None = None) -> AsyncIterator[Box]:
        """A fresh box that holds the old or the new tree, with `edits` on top."""
        layer = self._layer(on, edits)
        async with AsyncExitStack() as stack:
            with self.spare_cores.opening_a_box():
                box = await stack.enter_async_context(self._open_box())
            if layer:
                await box.apply(layer)
            yield box

    async def run(
        self,
        check: Check,
        on: Side = "new",
        edits: Edits | None = None,
        focus: Focus | None = None,
        *,
        again: bool = False,
        quick: bool = False,
        limit_s: float | None = None,
    ) -> Run:
        """Run a check on the old or the new tree, with `edits` on top.

        `focus` narrows it to a few tests. `again` asks for a new run in place of a remembered one.
        `quick` allows it to use the box in which the checks first ran. `limit_s` shortens its time.
        """
        layer = self._layer(on, edits)
        tree = _edited(self.change.after, layer)
        if quick:
            run = await self._quick_run(check, tree, layer, focus, limit_s)
            if run:
                return run
        run = None
        if on == "old" and not edits:
            run = await self._baseline_made_elsewhere(check, focus)
        key = self._key(tree, check, focus)
        async with self._making[key]:
            run = self._remembered(tree, check, focus) or run
            if run is None or again:
                run = self._remember(key, await self._fresh_run(check, tree, layer, focus, limit_s))
        if run.limit and not (limit_s and run.result.status == "timeout"):
            self.limited.append(run)
        return run

    def run_ahead(self, check: Check, on: Side = "new", edits: Edits | None = None) -> None:
        """Have a spare core make this whole run, if there is one in time."""
        self.spare_cores.offer(partial(self._run_ahead, check, on, edits))

    async def _run_ahead(self, check: Check, on: Side, edits: Edits | None) -> None:
        if on == "old" and not edits and await self._baseline_made_elsewhere(check, None):
            return
        layer = self._layer(on, edits)
        tree = _edited(self.change.after, layer)
        key = self._key(tree, check, None)
        if self._making[key].locked() or self._recall(key):
            return
        async with self._making[key]:
            self._began[key] = time.monotonic()
            run = await self._fresh_run(check, tree, layer, None, None)
            # On a machine that it had to itself, it might have finished.
            if not run.limit:
                self._remember(key, run)

    async def _baseline_made_elsewhere(self, check: Check, focus: Focus | None) -> Run | None:
        """The rehearsal's whole run, or a spare core's. A narrow run waits only for one that is half done."""
        if self.remembered_baseline(check):
            return self.remembered_baseline(check)
        key = self._key(self.old.tree, check, None)
        if focus is None and self._wait_for_baseline:
            await self._wait_for_baseline()
        elif focus and self._is_half_done(key, check):
            async with self._making[key]:
                pass
        return self.remembered_baseline(check)

    def _is_half_done(self, key: str, check: Check) -> bool:
        like_it = self.remembered(check)
        if like_it is None or key not in self._began:
            return False
        return time.monotonic() - self._began[key] > like_it.result.duration_ms / 1000 / 2

    async def _fresh_run(
        self, check: Check, tree: Tree, layer: Edits, focus: Focus | None, limit_s: float | None
    ) -> Run:
        timeout_s = self.options.timeout_s
        if limit_s:
            timeout_s = min(limit_s, timeout_s or limit_s)
        async with AsyncExitStack() as stack:
            box = await self._open(stack, [check], tree, layer)
            return await box.run(check, tree, focus, timeout_s)

    async def run_all(
        self, checks: Sequence[Check], focus: Focus | None = None, emit: Emit = ignore
    ) -> list[Run]:
        """Run the checks on the new tree, in order and in one box, which is then kept warm for quick runs."""
        await self.close_warm_box()
        tree = self.change.after
        runs = []
        for check in checks:
            run = self._remembered(tree, check, focus)
            if run is None and self._warm_box is None:
                # Opening a box may install dependencies, which is a step of its own.
                self._warm_box = await self._open(self._warm_stack, checks, tree, {})
                self.spare_cores.begin()
            title = check.name if check.required else f"{check.name}: {check.shown()}"
            with step(emit, title) as shown:
                if run is None:
                    assert self._warm_box is not None
                    run = await self._warm_box.run(check, tree, focus, self.options.timeout_s)
                    self._remember(self._key(tree, check, focus), run)
                    if _spoils_its_box(run):
                        await self.close_warm_box()
                shown.ok = run.green
                shown.detail = run.summary
            runs.append(run)
        self.spare_cores.begin()
        return runs

    @asynccontextmanager
    async def check_box(self, check: Check, edits: Edits) -> AsyncIterator[CheckBox]:
        """A fresh box on the new tree that can run this check, for a caller that reads more than the result."""
        async with AsyncExitStack() as stack:
            yield await self._open(stack, [check], self.change.after, edits)

    def remembered(self, check: Check) -> Run | None:
        """The check's whole run on the new tree, if that has been paid for already."""
        return self._remembered(self.change.after, check, None)

    def remembered_baseline(self, check: Check) -> Run | None:
        """The check's whole run on the old tree, if that has been paid for already."""
        return self._remembered(self.old.tree, check, None) or self._recall(self._rehearsal_key(check))

    def keep_baseline(self, check: Check, run: Run) -> None:
        """Take a rehearsal's whole run. It never stands for the new tree, even where that is the same."""
        self._remember(self._rehearsal_key(check), run)

    def _rehearsal_key(self, check: Check) -> str:
        return "rehearsed-" + self._key(self.old.tree, check, None)

    def _layer(self, on: Side, edits: Edits | None) -> Edits:
        """What must be written over the project as it is now."""
        if on == "old":
            return {**self.change.revert(), **(edits or {})}
        return edits or {}

    async def _open(
        self, stack: AsyncExitStack, checks: Sequence[Check], tree: Tree, layer: Edits
    ) -> CheckBox:
        box = await stack.enter_async_context(self.box(edits={**preparation(checks, tree), **layer}))
        return CheckBox(box, self.root, self._refused_hooks)

    async def _quick_run(
        self, check: Check, tree: Tree, layer: Edits, focus: Focus | None, limit_s: float | None
    ) -> Run | None:
        """None if there is neither a remembered result nor a warm box."""
        key = "warm-" + self._key(tree, check, focus)
        known = self._recall(key)
        warm = self._warm_box
        if known or warm is None:
            return known
        await warm.box.apply(layer)
        timeout_s = self._quick_timeout_s(check)
        run = await warm.run(check, tree, focus, min(timeout_s, limit_s or timeout_s))
        if _spoils_its_box(run):
            await self.close_warm_box()
            return None
        after = self.change.after
        await warm.box.apply({path: after.content(path) if path in after else None for path in layer})
        return self._remember(key, run)

    def _quick_timeout_s(self, check: Check) -> float:
        """A test that is made to fail half-way may leave a server open, and with it the test runner."""
        limit: float = MIN_QUICK_TIMEOUT_S
        whole = self._remembered(self.change.after, check, None)
        if whole:
            limit = max(limit, 10 * whole.result.duration_ms / 1000)
        return min(limit, self.options.timeout_s or limit)

    def _key(self, tree: Tree, check: Check, focus: Focus | None) -> str:
        facts: list[object] = [tree.fingerprint, str(self.root), check.name, self.options.timeout_s]
        facts.append([command.shown() for command in (*check.needs, check)])
        if focus:
            facts.append(sorted(focus.files))
        if focus and focus.names is not None:
            facts.append(sorted(focus.names))
        return "run:" + hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def _remembered(self, tree: Tree, check: Check, focus: Focus | None) -> Run | None:
        """A whole run also answers for any narrower one."""
        return self._recall(self._key(tree, check, None)) or self._recall(self._key(tree, check, focus))

    def _recall(self, key: str) -> Run | None:
        if key in self._runs or self._memo is None:
            return self._runs.get(key)
        stored = self._memo.get(key)
        if not stored:
            return None
        try:
            self._runs[key] = Run.model_validate_json(stored)
        except ValidationError:
            return None
        return self._runs[key]

    def _remember(self, key: str, run: Run) -> Run:
        self._runs[key] = run
        # A time-out or a missing tool says more about the machine than about the tree.
        if self._memo is not None and run.finished:
            self._memo.put(key, run.model_dump_json())
        return run


def _spoils_its_box(run: Run) -> bool:
    """What filled the disk, or the memory that holds it, would stop the next run too."""
    return bool(run.limit) and run.result.status != "timeout"


def _edited(tree: Tree, edits: Edits) -> Tree:
    if not edits:
        return tree
    entries = dict(tree.entries)
    for path, content in edits.items():
        entries.pop(path, None)
        if content:
            entries[path] = Entry(blob_digest(content.data), content.mode)
    return Tree(entries, lambda path: (edits.get(path) or tree.content(path)).data)
