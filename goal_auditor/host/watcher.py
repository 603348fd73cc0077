"""Follow a host for `watch`, and turn what it says into events to show. A watcher only listens."""

import asyncio
from contextlib import aclosing, suppress
from pathlib import Path
from typing import get_args

from goal_auditor.core.errors import StoreError
from goal_auditor.core.events import Emit, Event, EventKind
from goal_auditor.core.identity import now
from goal_auditor.core.report import Report
from goal_auditor.core.secrecy import for_agent
from goal_auditor.core.turn_report import TurnReport
from goal_auditor.host import wire
from goal_auditor.host.audience import for_this_shell
from goal_auditor.host.client import HostLost, Messages, OnEvent, listen
from goal_auditor.host.discovery import sweep_directories
from goal_auditor.store import Store

POLL_S = 0.5
PROBE_S = 3.0
CLEAN_UP_TRIES = 5


async def follow(socket: Path) -> Messages:
    """All that one host says, up to its `bye`. Raises `HostLost` if it never says that."""
    try:
        async with aclosing(listen(socket, "watcher")) as messages:
            async for message in messages:
                yield message
    except HostLost as why:
        await _clean_up_after(socket)
        raise HostLost(
            f"The host is gone ({why}). If it had a goal, that is not complete: resume it."
        ) from why


async def follow_project(root: Path, store: Store) -> Messages:
    """Follow the project's newest host. Until there is one, report the audits that are made without any."""
    since, seen = now(), set[str]()
    while not (socket := await _host_of(root)):
        for report in list(store.audits(root=root, since=since)):
            if report.id not in seen:
                seen.add(report.id)
                yield {"type": "report", "kind": "audit", "report": for_agent(report).model_dump(mode="json")}
        await asyncio.sleep(POLL_S)
    async for message in follow(socket):
        yield message


def as_this_shell_may_see(message: wire.Message, store: Store) -> wire.Message:
    """A host sends an audit's report as the agent may see it. The user gets the whole one from the store."""
    match message:
        case {"type": "report", "kind": "audit", "report": {"id": str(audit_id)}}:
            with suppress(StoreError):
                if report := store.audit(audit_id):
                    return {**message, "report": for_this_shell(report).model_dump(mode="json")}
    return message


def as_event(message: wire.Message) -> Event | None:
    """What to show for a message. Kinds that a later version may add are passed over."""
    match message:
        case {"type": "hello_ack"}:
            return Event("info", f"connected to {message.get('root')} (process {message.get('pid')})")
        case {"type": "bye", "outcome": {"status": "complete", "message": str(text)}}:
            return Event("outcome", text)
        case {"type": "bye", "outcome": {"pause_reason": reason, "message": str(text)}}:
            return Event("outcome", text, str(reason or "unfinished"), ok=False)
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


def showing(emit: Emit) -> OnEvent:
    """Shows the events that a host sends during a call."""

    def show(message: wire.Message) -> None:
        if event := as_event(message):
            emit(event)

    return show


async def _clean_up_after(socket: Path) -> None:
    """A killed process loses its connections a moment before it counts as dead."""
    for _ in range(CLEAN_UP_TRIES):
        sweep_directories()
        if not socket.exists():
            return
        await asyncio.sleep(POLL_S)


async def _host_of(root: Path) -> Path | None:
    for socket in sweep_directories():
        with suppress(HostLost, TimeoutError):
            async with asyncio.timeout(PROBE_S), aclosing(listen(socket, "watcher")) as messages:
                if (await anext(messages)).get("root") == str(root):
                    return socket
    return None
