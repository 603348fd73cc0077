"""The host's end of the socket: it answers relays' tool calls and tells watchers what happens."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Event
from goal_auditor.core.reason import EXIT_USAGE
from goal_auditor.goals import wire
from goal_auditor.goals.rendezvous import SOCKET_NAME, private_directory

MAX_BACKLOG_BYTES = wire.MAX_REPLY_BYTES

Handler = Callable[[Mapping[str, Any]], Awaitable[dict[str, Any]]]


@dataclass(eq=False)
class _Peer:
    writer: asyncio.StreamWriter
    greeted: bool = False
    missed_pings: int = 0

    def send(self, kind: str, /, **fields: object) -> None:
        if self.writer.transport.get_write_buffer_size() > MAX_BACKLOG_BYTES:
            self.writer.transport.abort()
        if not self.writer.is_closing():
            self.writer.write(wire.encode(kind, **fields))


class Server:
    """A call outlives its connection: a client that gives up loses the answer, and the host keeps it."""

    def __init__(self, tools: Mapping[str, Handler]) -> None:
        self._tools = tools
        self._peers: set[_Peer] = set()
        self._calls: set[asyncio.Task[None]] = set()
        self._failure: Exception | None = None
        self._answered_at = float("-inf")
        self._cleanup = ExitStack()

    async def __aenter__(self) -> Self:
        with ExitStack() as stack:
            self.path: Path = stack.enter_context(private_directory()) / SOCKET_NAME
            listener = await asyncio.start_unix_server(self._serve, self.path, limit=wire.MAX_REQUEST_BYTES)
            stack.callback(listener.close)
            stack.callback(asyncio.create_task(self._ping()).cancel)
            self._cleanup = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._cleanup:
            for call in self._calls:
                call.cancel()
            await asyncio.gather(*self._calls, return_exceptions=True)
            for peer in self._peers:
                peer.send("bye")
                peer.writer.close()

    def environment(self) -> dict[str, str]:
        """For a process that should be able to reach this host."""
        path = os.pathsep.join([str(self.path.parent / "bin"), os.environ.get("PATH", os.defpath)])
        return {**os.environ, "PATH": path, wire.SOCKET_VARIABLE: str(self.path)}

    def publish(self, event: Event) -> None:
        for peer in self._peers:
            if peer.greeted:
                peer.send("event", kind=event.kind, text=event.text, detail=event.detail, ok=event.ok)

    async def finish_calls(self) -> None:
        while self._calls:
            await asyncio.wait(self._calls)
        self.raise_failure()

    def raise_failure(self) -> None:
        """A tool that failed, other than by wrong usage, ends the run."""
        if self._failure:
            raise self._failure

    def answered_within(self, seconds: float) -> bool:
        return time.monotonic() - self._answered_at < seconds

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = _Peer(writer)
        self._peers.add(peer)
        try:
            while (message := await wire.receive(reader)) and message["type"] != "bye":
                peer.missed_pings = 0
                self._handle(peer, message)
        except ValueError as error:
            peer.send("bye", error=str(error))
        except asyncio.CancelledError:
            pass  # Python 3.11 logs a traceback for a connection's task that ends cancelled.
        finally:
            self._peers.discard(peer)
            writer.close()

    def _handle(self, peer: _Peer, message: wire.Message) -> None:
        match message:
            case {"type": "hello"}:
                peer.greeted = True
                peer.send("hello_ack", version=wire.VERSION)
            case {"type": "ping"}:
                peer.send("pong")
            case {"type": "pong"}:
                pass
            case {"type": "call", "tool": str(tool), "arguments": dict(arguments)} if (
                peer.greeted and tool in self._tools
            ):
                call = asyncio.create_task(self._call(peer, message.get("id"), tool, arguments))
                self._calls.add(call)
                call.add_done_callback(self._calls.discard)
            case _:
                raise ValueError(f"unexpected {message['type'][:40]!r} message")

    async def _call(self, peer: _Peer, call_id: object, tool: str, arguments: Mapping[str, Any]) -> None:
        try:
            result = await self._tools[tool](arguments)
        except UsageError as error:
            result = {"text": str(error), "exit_code": EXIT_USAGE}
        except Exception as error:
            self._failure = error
            peer.send("bye", error=str(error))
            return
        peer.send("result", id=call_id, **result)
        self._answered_at = time.monotonic()

    async def _ping(self) -> None:
        while True:
            await asyncio.sleep(wire.PING_INTERVAL_S)
            for peer in list(self._peers):
                if peer.missed_pings >= wire.MISSED_PINGS:
                    peer.writer.transport.abort()
                peer.missed_pings += 1
                peer.send("ping")
