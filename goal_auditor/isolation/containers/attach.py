"""A container's input and output as asyncio streams.

The SDK gives a blocking socket, plain or TLS, whose output comes in frames. Two threads carry it
to and from a socket pair, which also makes a fast writer wait for a slow reader.
"""

import asyncio
import socket
import struct
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from goal_auditor.isolation.containers.engine import Engine, call

_HEADER = struct.Struct(">4xI")
_CHUNK_BYTES = 256 * 1024


@asynccontextmanager
async def attached(
    engine: Engine, name: str
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
    handle: Any = await call("attach to a container", lambda: engine.api.attach_socket(name, streams))
    remote: socket.socket = getattr(handle, "_sock", handle)
    remote.settimeout(None)
    near, far = socket.socketpair()
    threading.Thread(target=_carry, args=(handle, remote, far), daemon=True).start()
    try:
        reader, writer = await asyncio.open_connection(sock=near)
        try:
            yield reader, writer
        finally:
            writer.transport.abort()
    finally:
        _hang_up(remote)


def _carry(handle: Any, remote: socket.socket, local: socket.socket) -> None:
    sender = threading.Thread(target=_send, args=(local, remote), daemon=True)
    sender.start()
    with suppress(OSError, ValueError), remote.makefile("rb") as frames:
        while len(header := frames.read(_HEADER.size)) == _HEADER.size:
            local.sendall(frames.read(_HEADER.unpack(header)[0]))
    _hang_up(local)
    _hang_up(remote)
    sender.join()
    for opened in (local, handle._response, remote):
        with suppress(OSError, ValueError):
            opened.close()


def _send(local: socket.socket, remote: socket.socket) -> None:
    with suppress(OSError, ValueError):
        while chunk := local.recv(_CHUNK_BYTES):
            remote.sendall(chunk)


def _hang_up(connection: socket.socket) -> None:
    """Unlike closing, this wakes a thread that is blocked on the socket."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
