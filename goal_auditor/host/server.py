"""The host's end of the socket: it answers relays' tool calls and tells watchers what happens.

A peer says `hello` with its role, which decides what it may send and what it is told. Anything else closes
that one connection, with the reason. Each call runs as a task of its own and outlives its connection: a client
that gives up loses the answer, but the audit is finished and recorded. docs/protocol.md lists the messages.
"""

import asyncio
import os
import time
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

from goal_auditor.agents.base.commands import SOCKET_VARIABLE
from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Event
from goal_auditor.core.reason import EXIT_USAGE
from goal_auditor.core.run import Goal, RunResult
from goal_auditor.core.secrecy import event_for_agent
from goal_auditor.core.turn_report import Correction
from goal_auditor.host import wire
from goal_auditor.host.discovery import SOCKET_NAME, private_directory

MAX_BACKLOG_BYTES = wire.MAX_REPLY_BYTES
MAX_PEERS = 128
MAX_CALLS = 128
REPLAYED_REPORTS = 20
ROLES = ("relay", "agent", "watcher")

Handler = Callable[[Mapping[str, Any]], Awaitable[dict[str, Any]]]


@dataclass(eq=False)
class _Peer:
    writer: asyncio.StreamWriter
    role: str | None = None
    """None until it has said hello."""
    missed_pings: int = 0

    def send(self, kind: str, /, **fields: object) -> None:
        if self.writer.transport.get_write_buffer_size() > MAX_BACKLOG_BYTES:
            self.writer.transport.abort()
        if not self.writer.is_closing():
            self.writer.write(wire.encode(kind, **fields))


class Server:
    def __init__(self, tools: Mapping[str, Handler], root: Path | None = None) -> None:
        self.root = root
        """The project, by which a watcher chooses among hosts."""
        self.goal: Goal | None = None
        """Set at the end, so that watchers learn the outcome."""
        self._tools = tools
        self._waiting: tuple[wire.Message, float] | None = None
        self._reports: deque[wire.Message] = deque(maxlen=REPLAYED_REPORTS)
        self._status: wire.Message | None = None
        self._prompt_ids = count(1)
        self._acks: dict[int, asyncio.Event] = {}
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
                peer.send("bye", **self._outcome(peer))
                peer.writer.close()

    def environment(self) -> dict[str, str]:
        """For a process that should be able to reach this host, and not learn where the contract lies."""
        path = os.pathsep.join([str(self.path.parent / "bin"), os.environ.get("PATH", os.defpath)])
        variables = {**os.environ, "PATH": path, SOCKET_VARIABLE: str(self.path)}
        variables.pop("PI_GOAL_AUDITOR_CONTRACT", None)
        return variables

    def publish(self, event: Event) -> None:
        """The agent can connect in any role, so no peer is told more than the agent may know."""
        event = event_for_agent(event)
        shown = wire.from_event(event)
        if event.kind == "turn_check":
            self._status = shown
        if event.kind == "waiting":
            self._waiting = (shown, time.monotonic() + event.seconds)
        self._tell(ROLES, "event", shown)
        if report := wire.report_in(event):
            self._reports.append(report)
            self._tell(("watcher",), "report", report)

    async def prompt(self, correction: Correction) -> bool:
        """Hand a correction to the agent. False if nobody took it."""
        number, taken = next(self._prompt_ids), asyncio.Event()
        if not self._tell(("agent",), "prompt", {"id": number, **correction.model_dump()}):
            return False
        self._acks[number] = taken
        try:
            await asyncio.wait_for(taken.wait(), wire.silence_s())
        except TimeoutError:
            return False
        finally:
            del self._acks[number]
        return True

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

    def _outcome(self, peer: _Peer) -> wire.Message:
        if self.goal is None or peer.role != "watcher":
            return {}
        result = RunResult.of(self.goal, ())
        return {
            "outcome": result.model_dump(mode="json", include={"id", "status", "pause_reason", "message"})
        }

    def _tell(self, roles: Collection[str], kind: str, fields: wire.Message) -> bool:
        listeners = [peer for peer in self._peers if peer.role in roles]
        for peer in listeners:
            peer.send(kind, **fields)
        return bool(listeners)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = _Peer(writer)
        self._peers.add(peer)
        try:
            if len(self._peers) > MAX_PEERS:
                raise ValueError(f"there are already {MAX_PEERS} connections")
            while (message := await wire.receive(reader)) and message["type"] != "bye":
                self._handle(peer, message)
                if peer.role:
                    peer.missed_pings = 0
                # Lines that are already buffered would otherwise be handled without a pause.
                await asyncio.sleep(0)
        except ValueError as error:
            peer.send("bye", error=str(error))
        except asyncio.CancelledError:
            pass  # Python 3.11 logs a traceback for a connection's task that ends cancelled.
        finally:
            self._peers.discard(peer)
            writer.close()

    def _handle(self, peer: _Peer, message: wire.Message) -> None:
        match message:
            case {"type": "ping"}:
                peer.send("pong")
            case {"type": "pong"}:
                pass
            case {"type": "hello"} if peer.role is None:
                self._greet(peer, message.get("version", wire.VERSION), message.get("role", "relay"))
            case {"type": "prompt_ack", "id": int(number)} if peer.role == "agent":
                if number in self._acks:
                    self._acks[number].set()
            case {"type": "call", "tool": str(tool), "arguments": dict(arguments)} if (
                peer.role == "relay" and tool in self._tools
            ):
                self._start_call(peer, message.get("id"), tool, arguments)
            case _:
                raise ValueError(f"unexpected {message['type'][:40]!r} message")

    def _greet(self, peer: _Peer, version: object, role: object) -> None:
        if version != wire.VERSION:
            raise ValueError(
                f"this host speaks version {wire.VERSION}; use the same goal-auditor on both ends"
            )
        if role not in ROLES:
            raise ValueError(f"the role is one of {', '.join(ROLES)}")
        peer.role = str(role)
        peer.send("hello_ack", version=wire.VERSION, pid=os.getpid(), root=self.root and str(self.root))
        if role == "watcher":
            for report in self._reports:
                peer.send("report", **report)
            if self._status:
                peer.send("event", **self._status)
            if self._waiting:
                shown, until = self._waiting
                if until > time.monotonic():
                    peer.send("event", **shown | {"seconds": until - time.monotonic()})

    def _start_call(self, peer: _Peer, call_id: object, tool: str, arguments: Mapping[str, Any]) -> None:
        if not isinstance(call_id, int | str | None):
            raise ValueError("a call's id is a whole number or a string")
        if len(self._calls) >= MAX_CALLS:
            raise ValueError(f"{MAX_CALLS} calls are already waiting")
        call = asyncio.create_task(self._call(peer, call_id, tool, arguments))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)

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
