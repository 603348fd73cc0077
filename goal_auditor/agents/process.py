"""Run an agent's program so that its whole process tree ends with the turn."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from goal_auditor.core.text import printable
from goal_auditor.goals.agent import TurnFailed

MAX_LINE_BYTES = 32 * 1024 * 1024
STDERR_TAIL_CHARS = 1500
END_TIMEOUT_S = 10.0

_KEEPER = Path(__file__).with_name("keeper.py")


class Exit(NamedTuple):
    code: int
    stderr_tail: str

    def describe(self, name: str) -> str:
        return f"{name} exited with status {self.code}. {self.stderr_tail}".strip()


@asynccontextmanager
async def spawned(
    command: Sequence[str], cwd: Path, env: Mapping[str, str]
) -> AsyncIterator[asyncio.subprocess.Process]:
    """The command with its three streams piped. On exit it and all its descendants are gone."""
    theirs, ours = os.pipe()
    keeper = [sys.executable, "-I", "-S", str(_KEEPER), str(theirs), str(Path(psutil.__file__).parents[1])]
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
            raise TurnFailed(f"{command[0]} could not be started: {error}.") from error
        finally:
            os.close(theirs)
        try:
            yield process
        finally:
            lifeline.close()
            await _ended(process)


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


async def run_to_end(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    prompt: str,
    on_stdout: Callable[[str], None],
    on_stderr: Callable[[str], None] | None = None,
) -> Exit:
    """Send `prompt` on standard input and close it; hand each line of output on as it comes."""
    tail = ""

    def note_stderr(line: str) -> None:
        nonlocal tail
        tail = f"{tail}\n{line}"[-STDERR_TAIL_CHARS:]
        if on_stderr:
            on_stderr(line)

    async with spawned(command, cwd, env) as process:
        assert process.stdin and process.stdout and process.stderr
        process.stdin.write(prompt.encode("utf-8", "replace"))
        process.stdin.close()
        async with asyncio.TaskGroup() as group:
            group.create_task(read_lines(process.stdout, on_stdout))
            group.create_task(read_lines(process.stderr, note_stderr))
        return Exit(await process.wait(), printable(tail).strip())


async def read_lines(stream: asyncio.StreamReader, on_line: Callable[[str], None]) -> None:
    while True:
        try:
            line = await stream.readline()
        except ValueError:
            on_line("[… a line of over 32 MiB was cut …]")
            continue
        if not line:
            return
        on_line(line.decode("utf-8", "replace").rstrip("\r\n"))


def json_object(line: str) -> dict[str, Any]:
    """One event of an agent's stream; empty for a line that is not one."""
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return event if isinstance(event, dict) else {}
