"""One container with the runner in it. It ends when its input does, and so when the host dies."""

import asyncio
import secrets
import socket
import struct
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from docker.errors import APIError
from docker.types import DriverConfig, LogConfig, Mount

from goal_auditor.core.errors import SandboxError
from goal_auditor.isolation.assets import script
from goal_auditor.isolation.containers.engine import OWNER_LABEL, Engine, call, owner
from goal_auditor.isolation.protocol import SandboxOptions
from goal_auditor.isolation.runner import ShellBox


@asynccontextmanager
async def created(engine: Engine, image: str, user: str, **host: Any) -> AsyncIterator[str]:
    """A container's name. `host` adds to, or overrides, the locked-down host configuration."""
    api, name = engine.api, f"goal-auditor-{secrets.token_hex(8)}"
    locked_down: dict[str, Any] = {
        "auto_remove": True,
        "cap_drop": ["ALL"],
        "init": False,
        "log_config": LogConfig(type="none"),
        "network_mode": "none",
        "read_only": True,
        "security_opt": ["no-new-privileges"],
    }

    def create() -> None:
        api.create_container(
            image,
            name=name,
            entrypoint=["/bin/sh", "-c", script("boot.sh")],
            user=user,
            hostname=None if "network_mode" in host else "localhost",
            working_dir="/",
            stdin_open=True,
            labels={OWNER_LABEL: owner()},
            healthcheck={"test": ["NONE"]},
            # The proxies in the user's Docker configuration may hold a password.
            use_config_proxy=False,
            host_config=api.create_host_config(**(locked_down | host)),
        )

    try:
        await call("create a container", create)
        yield name
    finally:
        # An engine that is gone, or already removing the container, leaves nothing to do.
        with suppress(SandboxError):
            await call("remove a container", lambda: _remove(engine, name))


def _remove(engine: Engine, name: str) -> None:
    try:
        engine.api.remove_container(name, v=True, force=True)
    except APIError as error:
        if error.status_code == 409:
            engine.api.wait(name, timeout=60, condition="removed")


@asynccontextmanager
async def running(
    engine: Engine, name: str, directory: str, env: Mapping[str, str]
) -> AsyncIterator[ShellBox]:
    # Attached first, so that there is no moment at which it runs without an input to lose.
    async with attached(engine, name) as (reader, writer):
        await call("start a container", lambda: engine.api.start(name))
        runner = ShellBox(reader, writer, env)
        await runner.start(directory)
        yield runner


def limits(engine: Engine, options: SandboxOptions) -> dict[str, Any]:
    if options.untrusted and not (engine.limits_memory and engine.limits_processes):
        raise SandboxError(
            "--untrusted needs memory and process limits, and this Docker engine cannot set them. "
            "Give it the `memory` and `pids` control groups."
        )
    memory = options.memory_mb << 20
    return {
        **({"mem_limit": memory, "memswap_limit": memory} if engine.limits_memory else {}),
        **({"pids_limit": options.pids} if engine.limits_processes else {}),
        **({"nano_cpus": round(min(options.cpus, engine.cpus) * 1e9)} if options.cpus else {}),
    }


def bind(path: Path) -> Mount:
    mount = Mount(str(path), str(path), type="bind", read_only=True)
    # Read-only does not extend to the mounts below a path, so those stay out.
    mount["BindOptions"] = {"NonRecursive": True}
    return mount


def volume(target: Path | str, kind: str, options: str) -> Mount:
    """A file system that the engine mounts. Having no name, it is removed with its container."""
    driver = DriverConfig("local", {"type": kind, "device": kind, "o": options})
    return Mount(
        str(target), None, type="volume", no_copy=True, labels={OWNER_LABEL: owner()}, driver_config=driver
    )


_HEADER = struct.Struct(">4xI")
_CHUNK_BYTES = 256 * 1024


@asynccontextmanager
async def attached(
    engine: Engine, name: str
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    """A container's input and output as asyncio streams.

    The SDK gives a blocking socket, plain or TLS, whose output comes in frames. Two threads carry it
    to and from a socket pair, which also makes a fast writer wait for a slow reader.
    """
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
