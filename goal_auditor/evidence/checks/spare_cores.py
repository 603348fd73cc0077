"""Makes runs ahead of need, on cores that would otherwise be idle.

The audit asks for its runs one after another, and that order alone decides the evidence. Work that is offered
here only fills the runner's memory early. So it may be dropped at any moment, and its faults are ignored:
whoever needs the run then makes it, and meets the fault.

Tests that have to wait for a core may time out, which would be held against the agent. So work starts only
while a core is seen to be idle. Once more processes want to run than there are cores, as when a test runner
starts its workers, the work is stopped for the rest of the audit. One process too many is borne for a few
seconds, since the host causes that itself when it imports a provider's SDK.
"""

import asyncio
import os
import statistics
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

Work = Callable[[], Coroutine[None, None, object]]

LOOK_EVERY_S = 0.05
LOOKS_TO_START = 4
LOOKS_TO_STOP = 30
LOOKS_TO_BEAR_ONE_TOO_MANY = 100
MAX_AT_ONCE = 3
MAX_MEMORY_PERCENT = 60


def idle_cores() -> int | None:
    """At this moment; negative while processes wait for one. None where that is not known, as on macOS."""
    try:
        running = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])
    except OSError:
        return None
    others = running - 1  # this process is running too, but only to look
    return (os.cpu_count() or 1) - others


def allowed_cores() -> float:
    """A container may see a large machine, and be allowed only a part of it."""
    cores: float = len(os.sched_getaffinity(0))
    limit = Path("/sys/fs/cgroup/cpu.max")
    if limit.exists():
        quota, period = limit.read_text().split()
        if quota != "max":
            cores = min(cores, int(quota) / int(period))
    return cores


class SpareCores:
    def __init__(self, *, enabled: bool) -> None:
        self._enabled = enabled
        self._begun = False
        self._boxes_opening = 0
        self._offered: deque[Work] = deque()
        self._working: set[asyncio.Task[None]] = set()
        self._watch: asyncio.Task[None] | None = None

    def offer(self, work: Work) -> None:
        """Work starts in the order in which it was offered."""
        self._offered.append(work)
        if self._begun:
            self.begin()

    def begin(self) -> None:
        """Call it once a box has been opened, since the first may install dependencies."""
        self._begun = True
        if self._enabled and (self._watch is None or self._watch.done()):
            self._watch = asyncio.create_task(self._hand_out())

    @contextmanager
    def opening_a_box(self) -> Iterator[None]:
        """Docker starts many short processes for that, which say nothing about what the tests need."""
        self._boxes_opening += 1
        try:
            yield
        finally:
            self._boxes_opening -= 1

    async def finish(self) -> None:
        """Wait for the work that has started, and drop the rest."""
        self._offered.clear()
        if self._working:
            await asyncio.wait(self._working)

    async def close(self) -> None:
        self._stop()
        if self._watch:
            self._watch.cancel()
            await asyncio.gather(self._watch, return_exceptions=True)
        await self.finish()

    def _stop(self) -> None:
        # A second cancellation would interrupt the removal of a box.
        if self._enabled:
            self._enabled = False
            for task in self._working:
                task.cancel()

    async def _hand_out(self) -> None:
        seen: list[int] = []
        while self._offered or not all(task.done() for task in self._working):
            await asyncio.sleep(LOOK_EVERY_S)
            if self._boxes_opening:
                continue
            idle = idle_cores()
            if idle is None:
                return
            seen = [*seen, idle][-LOOKS_TO_BEAR_ONE_TOO_MANY:]
            busy = sum(not task.done() for task in self._working)
            if busy and _is_crowded(seen):
                self._stop()
                return
            if self._offered and _has_room(seen, busy):
                self._working.add(asyncio.create_task(_ignoring_faults(self._offered.popleft())))
                seen = []


async def _ignoring_faults(work: Work) -> None:
    with suppress(Exception):
        await work()


def _is_crowded(seen: list[int]) -> bool:
    if len(seen) >= LOOKS_TO_STOP and statistics.median_high(seen[-LOOKS_TO_STOP:]) < -1:
        return True
    return len(seen) == LOOKS_TO_BEAR_ONE_TOO_MANY and statistics.mean(seen) < -0.7


def _has_room(seen: list[int], busy: int) -> bool:
    if len(seen) < LOOKS_TO_START or statistics.mean(seen[-LOOKS_TO_START:]) < 0.7:
        return False
    cores = int(allowed_cores())
    if cores != os.cpu_count():
        cores -= 1  # a core that is seen to be idle may not be ours, so one is kept for the audit itself
    if busy >= min(MAX_AT_ONCE, cores):
        return False
    return psutil.virtual_memory().percent < MAX_MEMORY_PERCENT
