"""The two limits on a conversation: its whole time, and the model's silence."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from goal_auditor.core.brief import Budget
from goal_auditor.core.errors import AuditFault
from goal_auditor.core.reason import Reason

NEARLY_SPENT = 0.8


class OutOfTime(AuditFault):
    reason = Reason.TIMEOUT


class Silence(AuditFault):
    reason = Reason.IDLE_TIMEOUT


class Timers:
    """Runs from when it is made."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._now = asyncio.get_running_loop().time
        self._started = self._now()
        self._heard = False
        self._idle: asyncio.Timeout | None = None
        self._total: asyncio.Timeout | None = None
        self._spent_when_asked = 0.0

    @property
    def nearly_spent(self) -> bool:
        total = self.budget.total_s
        return bool(total and self._now() - self._started > total * NEARLY_SPENT)

    @property
    def left_s(self) -> float | None:
        if not self.budget.total_s:
            return None
        return self._started + self.budget.total_s - self._now()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        total = self._total = asyncio.timeout(self.budget.total_s or None)
        try:
            async with total:
                yield
        except TimeoutError:
            if not total.expired():
                raise
            raise OutOfTime(
                f"The model gave no verdict within {self.budget.total_s:g} s. "
                "Raise `timeoutMs`, or use a faster model or a lower `thinkingLevel`."
            ) from None

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """Silence counts only in here, so it rests while a command runs."""
        idle = asyncio.timeout(None)
        self._spent_when_asked = self._now() - self._started
        try:
            async with idle:
                self._idle = idle
                self.rest(0)
                yield
        except TimeoutError:
            if not idle.expired():
                raise
            raise Silence(
                f"The model was silent for {self.budget.idle_s:g} s. "
                "Try again, or raise `idleTimeoutMs` if it is only slow."
            ) from None
        finally:
            self._idle = None

    def output(self) -> None:
        self._heard = True
        self.rest(0)

    def wait(self, seconds: float) -> None:
        """A request has failed, and is repeated in `seconds`. Under a goal, neither costs any of the time."""
        self.rest(seconds)
        if self.budget.outages and self.budget.total_s and self._total and not self._total.expired():
            self._started = self._now() + seconds - self._spent_when_asked
            self._total.reschedule(self._started + self.budget.total_s)

    def rest(self, seconds: float) -> None:
        """Start counting silence afresh, after `seconds`."""
        if self._heard and self.budget.idle_s and self._idle and not self._idle.expired():
            self._idle.reschedule(self._now() + seconds + self.budget.idle_s)
