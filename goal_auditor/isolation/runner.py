"""The host's end of `sandbox/runner.sh`. Both backends hand it a pair of streams.

Starting a command through Docker costs some twenty times as much as writing a line to a shell that
is already running, so each box keeps one shell, and takes one request at a time. A request is a line
with a random token, and its reply is the output up to the line `TOKEN STATUS`. A command never
learns the token, so it cannot forge its result.
"""

import asyncio
import os
import re
import secrets
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.text import one_line, well_formed
from goal_auditor.core.tree import Content, Edits
from goal_auditor.isolation.assets import script
from goal_auditor.isolation.edits import quote, scripts
from goal_auditor.isolation.limits import NO_SPACE, LimitWatch
from goal_auditor.isolation.protocol import DEFAULT_OUTPUT_BYTES, Box, CommandResult, Project


class ShellReply:
    """Output up to the line `TOKEN STATUS`. Of a long output, the start and the end are kept."""

    def __init__(self, limit: int) -> None:
        self.token = secrets.token_hex(16)
        self.status: int | None = None
        self.dropped = 0
        self._head_limit, self._tail_limit = limit // 2, limit - limit // 2
        self._head, self._tail = bytearray(), bytearray()
        self._undecided = b""

    def feed(self, chunk: bytes) -> None:
        if self.status is not None:
            return
        output, token, rest = (self._undecided + chunk).partition(self.token.encode())
        if token:
            self._keep(output)
            self._undecided = token + rest[:8]
            status, newline, _ = rest[:8].partition(b"\n")
            if newline and status.strip().isdigit():
                self.status, self._undecided = int(status), b""
        else:
            # The token may be split between two chunks.
            self._keep(output[: -len(self.token)])
            self._undecided = output[-len(self.token) :]

    def take(self) -> bytes:
        """The output so far, which is then forgotten."""
        data = bytes(self._head + self._tail)
        self._head.clear()
        self._tail.clear()
        return data

    def text(self) -> str:
        self._keep(self._undecided.partition(self.token.encode())[0])
        self._undecided = b""
        mark = f"\n[… {self.dropped} bytes of output cut …]\n".encode() if self.dropped else b""
        return (self._head + mark + self._tail).decode("utf-8", "replace")

    def _keep(self, data: bytes) -> None:
        room = self._head_limit - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - self._tail_limit) > 0:
            del self._tail[:excess]
            self.dropped += excess


TIMED_OUT = 124
_CHUNK_BYTES = 256 * 1024
_MESSAGE_BYTES = 2048
# Linux refuses a single argument of more than 128 KiB.
_ARGUMENT_BYTES = 100_000
_POLL_S = 0.1
_PATIENCE_S = 300
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class LayerError(SandboxError):
    """The project could not be shown this way. A copy may still work."""


class BoxStopped(SandboxError):
    """The box is gone."""

    def __init__(self, last_words: str) -> None:
        self.last_words = last_words
        super().__init__(
            f"The sandbox stopped unexpectedly{f': {last_words}' if last_words else ''}. "
            "If it ran out of memory, raise `memoryMb`; otherwise run `goal-auditor doctor`."
        )


class ShellBox:
    """A `Box` that is driven through the shell that runs in it."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, env: Mapping[str, str]
    ) -> None:
        self._reader, self._writer, self._env = reader, writer, env
        self._turn = asyncio.Lock()
        self._usable = True
        self.limits: LimitWatch | None = None

    async def start(self, directory: str) -> None:
        self._send(b"eval", quote(script("runner.sh")))
        await self.enter(directory)

    async def enter(self, directory: str) -> None:
        """Make `directory` the base of relative paths."""
        reply = await self._ask(b"enter", quote(directory))
        if reply.status:
            raise SandboxError(f"The sandbox cannot enter {directory}: {one_line(reply.text())}")

    async def keep_processes(self) -> None:
        """Let what a command leaves in the background live on. No result of such a box is evidence."""
        await self._ask(b"keep")

    async def unpack(self, archive: bytes, directory: str) -> None:
        """Fill a new directory from a tar archive, which is far quicker than `apply` but needs `tar`."""
        reply = await self._ask(b"unpack", b"%d" % len(archive), _word(directory), payload=archive)
        if reply.status:
            raise SandboxError(
                f"Could not write in the sandbox: {one_line(reply.text())}. "
                "If it is full, raise the disk limit, `diskMb`."
            )

    async def prove_it_holds(self, directory: Path, source: Path, names: Sequence[str]) -> None:
        """Raise unless `directory` shows these entries of the host's `source`.

        An engine may ignore the options of a volume and give an empty one, in which many a check passes.
        """
        for name in names:
            reply = await self._ask(b"exists", _word(str(directory / name)))
            if reply.status and os.path.lexists(source / name):
                raise LayerError(
                    f"The sandbox does not hold the project: {directory / name} is missing in it. "
                    "Choose another with --sandbox, or run `goal-auditor doctor`."
                )

    async def apply_masks(self, project: Project) -> None:
        """Apply the masks. No command may run in a box where this failed."""
        try:
            await self._edit(project.masks, ".")
            if project.git_dir:
                await self._edit(project.git_masks, str(project.git_dir))
        except SandboxError as error:
            raise LayerError(str(error)) from error

    async def run(
        self,
        command: str,
        *,
        timeout_s: float | None,
        cwd: str = ".",
        env: Mapping[str, str] | None = None,
        max_output: int = DEFAULT_OUTPUT_BYTES,
    ) -> CommandResult:
        variables = {**self._env, **(env or {})}
        if "\0" in "".join([command, cwd, *variables.values()]):
            return CommandResult(2, "A command cannot hold a NUL character.\n", 0)
        if bad := [name for name in variables if not _VARIABLE.fullmatch(name)]:
            return CommandResult(2, f"{bad[0]!r} is not the name of a variable.\n", 0)
        reply = ShellReply(max_output)
        if len(source := _encode(command)) > _ARGUMENT_BYTES:
            path = f"/tmp/.command-{secrets.token_hex(8)}"
            await self.apply({path: Content(source)})
            command = f". {path}"
        words = [_relative(cwd), command, *(f"{name}={value}" for name, value in variables.items())]

        async with self._exchange():
            started = time.monotonic()
            self._send(b"run", reply.token.encode(), *map(_word, words))
            timed_out = not await self._wait(reply, timeout_s)
        status = TIMED_OUT if timed_out or reply.status is None else reply.status
        output = reply.text()
        duration_ms = round((time.monotonic() - started) * 1000)
        limit = await self._limit_reached(output, failed=status != 0)
        return CommandResult(status, output, duration_ms, timed_out, reply.dropped > 0, limit)

    async def _limit_reached(self, output: str, *, failed: bool) -> str | None:
        if self.limits is None:
            return None
        # Asking for the free space starts a program, which a command that went well is spared.
        words = [b"disk"] if failed or NO_SPACE.search(output) else []
        gauges = await self._ask(b"gauges", *words, limit=_CHUNK_BYTES)
        return self.limits.reached(gauges.text(), output, failed=failed)

    async def apply(self, edits: Edits) -> None:
        await self._edit(edits, ".")

    async def read(self, path: str, *, max_bytes: int) -> bytes | None:
        if "\0" in path:
            return None
        reply = await self._ask(b"fetch", _word(_relative(path)), b"%d" % max_bytes, limit=max_bytes)
        return None if reply.status else reply.take()

    async def _edit(self, edits: Edits, base: str) -> None:
        for text in scripts(edits, base):
            reply = await self._ask(b"edit", b"%d" % len(text), payload=text)
            if reply.status:
                raise SandboxError(
                    f"Could not write in the sandbox's throwaway layer: {one_line(reply.text())}. "
                    "If it is full, raise the disk limit, `diskMb`."
                )

    async def _ask(
        self, verb: bytes, *words: bytes, payload: bytes = b"", limit: int = _MESSAGE_BYTES
    ) -> ShellReply:
        reply = ShellReply(limit)
        async with self._exchange():
            self._send(verb, reply.token.encode(), *words)
            self._writer.write(payload)
            async with _patience():
                await self._receive(reply)
        return reply

    @asynccontextmanager
    async def _exchange(self) -> AsyncIterator[None]:
        """One request and its reply. A box that stops between the two is out of step for good."""
        async with self._turn:
            if not self._usable:
                raise SandboxError("The sandbox has stopped. Run the audit again.")
            self._usable = False
            await self._stop(ShellReply(_MESSAGE_BYTES))
            yield
            self._usable = True

    async def _wait(self, reply: ShellReply, timeout_s: float | None) -> bool:
        """Wait for a command, and stop it if it runs out of time or the wait is cancelled."""
        polling = asyncio.create_task(self._poll())
        try:
            async with asyncio.timeout(timeout_s):
                await self._receive(reply)
        except TimeoutError:
            await self._stop(reply)
            return False
        except asyncio.CancelledError:
            with suppress(SandboxError):
                await self._stop(reply)
                self._usable = True
            raise
        finally:
            polling.cancel()
        return True

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_S)
            self._send(b"poll")

    async def _stop(self, running: ShellReply) -> None:
        """Kill whatever runs, and give `running` all output up to that moment."""
        stopped = ShellReply(4 * _CHUNK_BYTES)
        self._send(b"stop", stopped.token.encode())
        async with _patience():
            while stopped.status is None:
                stopped.feed(await self._chunk(running, stopped))
                running.feed(stopped.take())

    async def _receive(self, reply: ShellReply) -> None:
        while reply.status is None:
            reply.feed(await self._chunk(reply))

    async def _chunk(self, *unfinished: ShellReply) -> bytes:
        with suppress(OSError):
            if chunk := await self._reader.read(_CHUNK_BYTES):
                return chunk
        last_words = one_line("".join(reply.text() for reply in unfinished)[-400:], 400).rstrip(".")
        raise BoxStopped(last_words)

    def _send(self, *words: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(b" ".join(words) + b"\n")


async def self_test(box: Box) -> None:
    result = await box.run("exit 42", timeout_s=_PATIENCE_S)
    if result.exit_code != 42:
        raise SandboxError(f"The sandbox cannot run a shell command: {one_line(result.output)}")


@asynccontextmanager
async def _patience() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_PATIENCE_S):
            yield
    except TimeoutError:
        raise SandboxError(
            f"The sandbox did not answer for {_PATIENCE_S} s. Run `goal-auditor doctor`."
        ) from None


def _relative(path: str) -> str:
    return path if path.startswith("/") else f"./{path}"


def _encode(text: str) -> bytes:
    """File names keep their bytes; any other lone surrogate, as a model may send, is spelled out."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return well_formed(text).encode()


def _word(text: str) -> bytes:
    return quote(_encode(text).decode("utf-8", "surrogateescape"))
