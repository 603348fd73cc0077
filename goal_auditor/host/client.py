"""The agent's end of the host's socket. A relay holds no state and decides nothing."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import closing

from goal_auditor.core.errors import AuditFault
from goal_auditor.host import wire


async def call_host(
    path: str,
    tool: str,
    arguments: Mapping[str, object],
    on_event: Callable[[wire.Message], None] | None = None,
) -> wire.Message:
    """Call one tool and wait for its result, for as long as the host keeps pinging."""
    try:
        reader, writer = await asyncio.open_unix_connection(path, limit=wire.MAX_REPLY_BYTES)
    except OSError as error:
        raise _gone(error.strerror or str(error)) from error
    with closing(writer):
        writer.write(wire.encode("hello", version=wire.VERSION, role="relay"))
        writer.write(wire.encode("call", id=1, tool=tool, arguments=arguments))
        while True:
            try:
                async with asyncio.timeout(wire.PING_INTERVAL_S * (wire.MISSED_PINGS + 1)):
                    message = await wire.receive(reader)
            except (TimeoutError, ValueError) as error:
                raise _gone(str(error) or "it stopped answering") from error
            if message is None or message["type"] == "bye":
                raise _gone((message or {}).get("error") or "it closed the connection")
            if message["type"] == "result":
                return message
            if message["type"] == "ping":
                writer.write(wire.encode("pong"))
            elif message["type"] == "event" and on_event:
                on_event(message)


def _gone(why: str) -> AuditFault:
    return AuditFault(
        f"The goal-auditor host did not answer ({why}), so nothing was approved. "
        "If its run has ended, the user can continue it with `goal-auditor resume`."
    )
