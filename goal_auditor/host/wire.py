"""The host's socket carries one JSON object a line. No message on it can approve a goal."""

import asyncio
import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from goal_auditor.core.events import Event

VERSION = 1
PING_INTERVAL_S = 10.0
MISSED_PINGS = 2
MAX_REQUEST_BYTES = 1024 * 1024
MAX_REPLY_BYTES = 64 * 1024 * 1024

Message = dict[str, Any]


def silence_s() -> float:
    """How long a living peer can stay silent."""
    return PING_INTERVAL_S * (MISSED_PINGS + 1)


def from_event(event: "Event") -> Message:
    kind: str = event.kind
    if kind == "turn_check":
        kind = "verifier"  # Its name in version 1 of the protocol.
    return {
        "kind": kind,
        "text": event.text,
        "detail": event.detail,
        "ok": event.ok,
        "seconds": event.seconds,
    }


def report_in(event: "Event") -> Message | None:
    kind, report = ("audit", event.report) if event.report else ("turn", event.turn_report)
    return {"kind": kind, "report": report.model_dump(mode="json")} if report else None


def encode(kind: str, /, **fields: object) -> bytes:
    return json.dumps({"type": kind, **fields}).encode() + b"\n"


def parse(line: bytes) -> Message:
    """Raises ValueError unless the line is a JSON object with a `type`."""
    try:
        message = json.loads(line)
    except RecursionError:
        raise ValueError("the message is nested too deeply") from None
    if not isinstance(message, dict) or not isinstance(message.get("type"), str):
        raise ValueError('a message is a JSON object with a "type"')
    return message


async def receive(reader: asyncio.StreamReader) -> Message | None:
    """The next message, or None when the other side has gone. Raises ValueError for a bad or long line."""
    try:
        line = await reader.readline()
    except OSError:
        return None
    except ValueError:
        raise ValueError("the line is too long") from None
    return parse(line) if line.endswith(b"\n") else None
