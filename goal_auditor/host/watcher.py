"""The watcher's end of the socket. It only listens."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing, suppress
from pathlib import Path
from typing import get_args

from goal_auditor.core.errors import AuditFault
from goal_auditor.core.events import Event, EventKind
from goal_auditor.core.identity import now
from goal_auditor.core.report import Report
from goal_auditor.core.turn_report import TurnReport
from goal_auditor.host import wire
from goal_auditor.host.rendezvous import live_sockets, sweep
from goal_auditor.store import Store

POLL_S = 0.5
PROBE_S = 3.0
CLEAN_UP_TRIES = 5

Messages = AsyncGenerator[wire.Message, None]


class HostLost(AuditFault):
    def __init__(self, why: object) -> None:
        super().__init__(f"The host is gone ({why}). If it had a goal, that is not complete: resume it.")


async def follow(socket: Path) -> Messages:
    """All that one host says, but for pings, up to its `bye`. Raises `HostLost` if it never says that."""
    try:
        reader, writer = await asyncio.open_unix_connection(socket, limit=wire.MAX_REPLY_BYTES)
    except OSError as error:
        raise HostLost(error.strerror or error) from error
    with closing(writer):
        writer.write(wire.encode("hello", version=wire.VERSION, role="watcher"))
        try:
            while (message := await _next(reader))["type"] != "bye":
                if message["type"] == "ping":
                    writer.write(wire.encode("pong"))
                else:
                    yield message
        except HostLost:
            await _clean_up_after(socket)
            raise
        finally:
            writer.write(wire.encode("bye"))
        if message.get("error"):
            raise HostLost(message["error"])
        yield message


async def follow_project(root: Path, store: Store) -> Messages:
    """Follow the project's newest host. Until there is one, report the audits that are made without any."""
    since, seen = now(), set[str]()
    while not (socket := await _host_of(root)):
        for report in list(store.audits(root=root, since=since)):
            if report.id not in seen:
                seen.add(report.id)
                yield {"type": "report", "kind": "audit", "report": report.model_dump(mode="json")}
        await asyncio.sleep(POLL_S)
    async for message in follow(socket):
        yield message


def as_event(message: wire.Message) -> Event | None:
    """What to show for a message. Kinds that a later version may add are passed over."""
    match message:
        case {"type": "hello_ack"}:
            return Event("info", f"connected to {message.get('root')} (process {message.get('pid')})")
        case {"type": "bye"}:
            return Event("info", "The host has ended.")
        case {"type": "report", "kind": "audit", "report": dict(report)}:
            return Event("verdict", "", report=Report.model_validate(report))
        case {"type": "report", "kind": "turn", "report": dict(report)}:
            return Event("turn_report", "", turn_report=TurnReport.model_validate(report))
        case {"type": "event", "kind": "verdict" | "turn_report"}:
            return None
        case {"type": "event", "kind": "verifier", "text": str(text)}:
            return Event("info", f"verifier: {text}")
        case {"type": "event", "kind": kind} if kind in get_args(EventKind):
            return Event(kind, message["text"], message["detail"], message["ok"], message["seconds"])
    return None


async def _next(reader: asyncio.StreamReader) -> wire.Message:
    try:
        async with asyncio.timeout(wire.silence_s()):
            message = await wire.receive(reader)
    except (TimeoutError, ValueError) as error:
        raise HostLost(str(error) or "it stopped answering") from error
    if message is None:
        raise HostLost("it closed the connection")
    return message


async def _clean_up_after(socket: Path) -> None:
    """A killed process loses its connections a moment before it counts as dead."""
    for _ in range(CLEAN_UP_TRIES):
        sweep()
        if not socket.exists():
            return
        await asyncio.sleep(POLL_S)


async def _host_of(root: Path) -> Path | None:
    for socket in reversed(live_sockets()):
        with suppress(HostLost, TimeoutError):
            async with asyncio.timeout(PROBE_S), aclosing(follow(socket)) as messages:
                if (await anext(messages)).get("root") == str(root):
                    return socket
    return None
