"""Work that goes on beside the agent."""

import asyncio
from collections.abc import Callable, Coroutine


class Background:
    """Whoever begins it closes it. The work must handle its own failures."""

    def __init__(
        self, work: Callable[[], Coroutine[None, None, None]] | None = None, scope: str = ""
    ) -> None:
        self.scope = scope
        """The state of the installed packages and ignored files that its results hold for."""
        self._work = work
        self._task: asyncio.Task[None] | None = None

    def begin(self) -> None:
        if self._work and self._task is None:
            self._task = asyncio.create_task(self._work())

    async def wait(self) -> None:
        """Cancelling the wait does not stop the work."""
        if self._task:
            await asyncio.wait([self._task])

    async def close(self) -> None:
        self._work = None
        if self._task:
            self._task.cancel()
        await self.wait()
