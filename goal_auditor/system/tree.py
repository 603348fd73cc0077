"""Start a program so that its whole process tree ends when we are done with it."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from goal_auditor.core.errors import GoalAuditorError

MAX_LINE_BYTES = 32 * 1024 * 1024
END_TIMEOUT_S = 10.0

KEEPER = Path(__file__).with_name("keeper.py")
CONFINED_MARKER = Path("/run/goal-auditor-confined")
"""Exists only for a confined agent, which sees neither its keeper nor any other process of the host's."""


class ProgramFailed(GoalAuditorError):
    """The program did not start, ended early, or refused a request."""


@asynccontextmanager
async def spawned(
    command: Sequence[str], cwd: Path, env: Mapping[str, str]
) -> AsyncIterator[asyncio.subprocess.Process]:
    """The command with its three streams piped. On exit it and all its descendants are gone."""
    import psutil

    theirs, ours = os.pipe()
    keeper = [sys.executable, "-I", "-S", str(KEEPER), str(theirs), str(Path(psutil.__file__).parents[1])]
    with open(ours, "wb") as lifeline:
        try:
            process = await asyncio.create_subprocess_exec(
                *keeper,
                *command,
                cwd=cwd,
                env=env,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                pass_fds=[theirs],
                start_new_session=True,
                limit=MAX_LINE_BYTES,
            )
        except (OSError, ValueError) as error:
            raise ProgramFailed(f"{command[0]} could not be started: {error}.") from error
        finally:
            os.close(theirs)
        try:
            yield process
        finally:
            lifeline.close()
            ending = asyncio.create_task(_ended(process))
            try:
                await asyncio.shield(ending)
            except asyncio.CancelledError:
                # A pause can come just as the program finishes. Its tree must still be gone when we return.
                await ending
                raise


async def _ended(process: asyncio.subprocess.Process) -> None:
    async def discard(stream: asyncio.StreamReader | None) -> None:
        with suppress(RuntimeError):  # Someone else is already reading it.
            while stream and await stream.read(65536):
                pass

    if process.stdin:
        process.stdin.close()
    with suppress(TimeoutError):
        async with asyncio.timeout(END_TIMEOUT_S):
            await asyncio.gather(discard(process.stdout), discard(process.stderr), process.wait())
