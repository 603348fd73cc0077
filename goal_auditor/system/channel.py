"""A running program, as lines in and lines out."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from goal_auditor.core.text import printable
from goal_auditor.system.tree import ProgramFailed, spawned

STDERR_TAIL_CHARS = 1500
_CUT_LINE = "[… a line of over 32 MiB was cut …]"

Message = dict[str, Any]


class Exit(NamedTuple):
    code: int
    stderr_tail: str

    def describe(self, name: str) -> str:
        return f"{name} exited with status {self.code}. {self.stderr_tail}".strip()


class Channel:
    def __init__(
        self,
        name: str,
        cwd: Path,
        process: asyncio.subprocess.Process,
        on_stderr: Callable[[str], None] | None,
    ) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.name = name
        self.cwd = cwd
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self._tail = ""
        self.stderr_reader = asyncio.create_task(self._read_stderr(process.stderr, on_stderr))

    def write(self, text: str) -> None:
        """Writing to a program that has gone is no error: reading from it says why it went."""
        if not self._stdin.is_closing():
            self._stdin.write(text.encode("utf-8", "replace"))

    def send(self, message: Mapping[str, object]) -> None:
        self.write(json.dumps(message, ensure_ascii=False) + "\n")

    def close_input(self) -> None:
        self._stdin.close()

    async def lines(self) -> AsyncIterator[str]:
        while (line := await _line(self._stdout)) is not None:
            yield line

    async def receive(self, *, skip_long: bool = True) -> Message:
        """The next JSON object. Raises `ProgramFailed` when the program has ended."""
        while (line := await _line(self._stdout)) is not None:
            if line == _CUT_LINE and not skip_long:
                raise ProgramFailed(f"{self.name} sent a reply of over 32 MiB, so it was not used.")
            if message := json_object(line):
                return message
        raise ProgramFailed((await self.exit()).describe(self.name))

    async def exit(self) -> Exit:
        await self.stderr_reader
        return Exit(await self._process.wait(), printable(self._tail).strip())

    async def _read_stderr(self, stream: asyncio.StreamReader, on_line: Callable[[str], None] | None) -> None:
        while (line := await _line(stream)) is not None:
            self._tail = f"{self._tail}\n{line}"[-STDERR_TAIL_CHARS:]
            if on_line:
                on_line(line)


@asynccontextmanager
async def talking_to(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    on_stderr: Callable[[str], None] | None = None,
    *,
    wrapper: Sequence[str] = (),
) -> AsyncIterator[Channel]:
    """On exit the program and all its descendants are gone. `wrapper` goes before the command."""
    async with spawned([*wrapper, *command], cwd, env) as process:
        channel = Channel(os.path.basename(command[0]), cwd, process, on_stderr)
        try:
            yield channel
        finally:
            channel.stderr_reader.cancel()
            await asyncio.wait([channel.stderr_reader])


def json_object(line: str) -> Message:
    """One event of a program's stream; empty for a line that is not one."""
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return event if isinstance(event, dict) else {}


async def _line(stream: asyncio.StreamReader) -> str | None:
    try:
        line = await stream.readline()
    except ValueError:
        return _CUT_LINE
    return line.decode("utf-8", "replace").rstrip("\r\n") if line else None
