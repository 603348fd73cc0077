"""The client's end of the host's socket, for relays and watchers. It holds no state and decides nothing.

The relay of a run imports this module, so it needs only the standard library.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, closing
from pathlib import Path

from goal_auditor.core.errors import AuditFault
from goal_auditor.host import wire

Messages = AsyncGenerator[wire.Message, None]
OnEvent = Callable[[wire.Message], None]


class HostLost(AuditFault):
    """The host cannot be reached, has stopped answering, or has refused the connection."""


async def listen(socket: Path | str, role: str, request: bytes = b"") -> Messages:
    """All that a host says, but for pings, up to its `bye`. Any other end raises `HostLost`."""
    try:
        reader, writer = await asyncio.open_unix_connection(socket, limit=wire.MAX_REPLY_BYTES)
    except OSError as error:
        raise HostLost(error.strerror or error) from error
    with closing(writer):
        writer.write(wire.encode("hello", version=wire.VERSION, role=role) + request)
        try:
            while (message := await _receive(reader))["type"] != "bye":
                if message["type"] == "ping":
                    writer.write(wire.encode("pong"))
                else:
                    yield message
        finally:
            writer.write(wire.encode("bye"))
        if message.get("error"):
            raise HostLost(message["error"])
        yield message


async def call_host(
    socket: str, tool: str, arguments: Mapping[str, object], on_event: OnEvent | None = None
) -> wire.Message:
    """Call one tool and wait for its result, for as long as the host keeps pinging."""
    request = wire.encode("call", id=1, tool=tool, arguments=arguments)
    why = "it closed the connection"
    try:
        async with aclosing(listen(socket, "relay", request)) as messages:
            async for message in messages:
                if message["type"] == "result":
                    return message
                if message["type"] == "event" and on_event:
                    on_event(message)
    except HostLost as lost:
        why = str(lost)
    raise HostLost(
        f"The goal-auditor host did not answer ({why}), so nothing was approved. "
        "If its run has ended, the user can continue it with `goal-auditor resume`."
    )


async def _receive(reader: asyncio.StreamReader) -> wire.Message:
    try:
        async with asyncio.timeout(wire.silence_s()):
            message = await wire.receive(reader)
    except (TimeoutError, ValueError) as error:
        raise HostLost(str(error) or "it stopped answering") from error
    if message is None:
        raise HostLost("it closed the connection")
    return message
