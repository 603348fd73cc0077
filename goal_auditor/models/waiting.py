"""How long to wait before a provider is asked again, and when to give up.

The wait is the one that the provider asks for, or else doubles from one second. A single audit gives up
after about two minutes, since somebody is waiting for it. A goal has an `OutageLimit` of hours instead.
Either way, a reset that is announced for after the limit is not waited for at all.
"""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import TypeVar

from goal_auditor.core.errors import ModelError
from goal_auditor.core.events import Emit, Event
from goal_auditor.core.outage import Outage, OutageLimit
from goal_auditor.core.text import time_span

FIRST_WAIT_S = 1.0
LONGEST_BACK_OFF_S = 300.0
PLAIN_RETRIES_S = 120.0
CUT_RETRIES = 3
TRUSTED_WAITS = 5
"""After this many, a provider that goes on asking for very short waits is backed off from too."""

_T = TypeVar("_T")


class GaveUp(ModelError):
    """An outage will not be waited for any longer."""


class Waits:
    """The waits of one outage, which began when this was made."""

    def __init__(self, limit: OutageLimit | None) -> None:
        self._limit = limit
        self._now = asyncio.get_running_loop().time
        self._since = self._now()
        self._tries = 0
        self._cuts = 0

    @property
    def left_s(self) -> float:
        patience = self._limit.seconds if self._limit else PLAIN_RETRIES_S
        return self._since + patience - self._now()

    def next(self, outage: Outage, timeout_s: float = math.inf) -> float:
        """The seconds until the next try, or `GaveUp`. `timeout_s` is what is left of `timeoutMs`."""
        self._tries += 1
        if outage.kind == "cut":
            self._cuts += 1
        if self._cuts > CUT_RETRIES:
            raise GaveUp(self._tried(outage))
        if outage.reset_s is None:
            wait = min(back_off(self._tries), self.left_s)
        else:
            wait = max(outage.reset_s, back_off(self._tries - TRUSTED_WAITS))

        if self._limit:
            self.check(outage, outage.reset_s or 0)
            return min(wait, self.left_s)
        if outage.reset_s is not None and wait >= timeout_s:
            raise GaveUp(
                f"{outage.why} It asks for a wait of {wait:.0f} s, beyond timeoutMs; try again then."
            )
        if self.left_s <= 0 or wait >= timeout_s or (outage.kind == "quota" and outage.reset_s is None):
            raise GaveUp(self._tried(outage))
        return wait

    def check(self, outage: Outage, wait: float) -> None:
        """Raise `GaveUp` if this wait would pass the limit."""
        assert self._limit is not None
        if wait < self.left_s:
            return
        self._limit.reached = True
        limit = f"outageTimeoutMs ({time_span(self._limit.seconds)})"
        if self.left_s > 0:
            raise GaveUp(f"{outage.why} It asks for a wait of {time_span(wait)}, which would pass {limit}.")
        raise GaveUp(f"{outage.why} The outage has lasted for {limit}.")

    def _tried(self, outage: Outage) -> str:
        if self._tries == 1:
            return outage.why
        return f"{outage.why} Tried {self._tries} times."


def waiting_event(outage: Outage, seconds: float) -> Event:
    when = time_span(seconds)
    if seconds >= 60:
        when += f", at {datetime.now() + timedelta(seconds=seconds):%H:%M}"
    return Event("waiting", f"{outage.why} Trying again in {when}.", outage.why, seconds=seconds)


async def persist(
    attempt: Callable[[], Awaitable[_T]],
    limit: OutageLimit | None,
    emit: Emit,
    timeout_s: float | None = None,
    on_wait: Callable[[float], None] | None = None,
) -> _T:
    """Make the attempt until it ends in something other than an outage. `timeout_s` counts from now."""
    now = asyncio.get_running_loop().time
    deadline = now() + (math.inf if timeout_s is None else timeout_s)
    waits = None
    while True:
        try:
            return await attempt()
        except ModelError as fault:
            if fault.outage is None:
                raise
            outage = fault.outage
        waits = waits or Waits(limit)
        seconds = waits.next(outage, deadline - now())
        emit(waiting_event(outage, seconds))
        if on_wait:
            on_wait(seconds)
        await asyncio.sleep(seconds)


def back_off(tries: int) -> float:
    seconds = FIRST_WAIT_S * 2.0 ** min(tries - 1, 30)
    return min(seconds, LONGEST_BACK_OFF_S) * random.uniform(0.9, 1.0)
