"""The connection to a Docker engine, and what that engine can do."""

import asyncio
import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import docker
import psutil
from docker.errors import APIError, DockerException
from urllib3.exceptions import HTTPError

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.text import one_line

OWNER_LABEL = "goal-auditor.owner"
FAULTS = (DockerException, HTTPError, OSError)

_ANSWER_S = 10
_PATIENCE_S = 600

T = TypeVar("T")


class EngineRefused(SandboxError):
    """The engine is there, and said no."""


@dataclass(frozen=True)
class Engine:
    api: docker.APIClient
    shares_files: bool
    """A path on the host means the same file to the engine, and a container may read it."""
    limits_memory: bool
    limits_processes: bool
    cpus: int


def connect() -> Engine:
    """The engine that the `docker` command would use: DOCKER_HOST, else the current context."""
    try:
        address = os.environ.get("DOCKER_HOST") or _context_address()
    except (DockerException, ValueError, KeyError) as error:
        raise SandboxError(
            f"The Docker context is damaged: {one_line(str(error))}. See `docker context ls`."
        ) from error
    try:
        api = docker.from_env(timeout=_ANSWER_S, max_pool_size=32).api
        info = api.info()
    except (*FAULTS, ValueError) as error:
        raise SandboxError(_why_unreachable(address, error)) from error
    if info.get("OSType") != "linux":
        raise SandboxError(
            f"The Docker engine at {address} does not run Linux containers. Switch it to them."
        )
    api.timeout = _PATIENCE_S
    shares_files = (
        sys.platform == "linux"
        and address.startswith(("unix:", "http+unix:"))
        and info["Name"] == socket.gethostname()
        and not info["DockerRootDir"].startswith("/var/snap/")
        # Under SELinux a mount works only once the user's files are relabelled, which we never do.
        and not any("selinux" in option for option in info.get("SecurityOptions") or ())
    )
    limits = bool(info.get("MemoryLimit")), bool(info.get("PidsLimit"))
    return Engine(api, shares_files, *limits, info["NCPU"])


def _context_address() -> str:
    name = os.environ.get("DOCKER_CONTEXT")
    context = docker.ContextAPI.get_context(name)
    if context is None:
        raise SandboxError("The current Docker context does not exist. Choose one with `docker context use`.")
    return str(context.Host)


def _why_unreachable(address: str, error: Exception) -> str:
    if "Permission denied" in str(error):
        return f"You may not use the Docker engine at {address}. Join the `docker` group, then log in again."
    if isinstance(error, ValueError) or "Error while fetching server API version" not in str(error):
        return f"Cannot use the Docker engine at {address}: {one_line(str(error))}. Check DOCKER_HOST."
    return f"No Docker engine answers at {address}. Start Docker, or set DOCKER_HOST."


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise EngineRefused(f"Docker could not {doing}: {one_line(str(error.explanation), 400)}") from error
    except FAULTS as error:
        raise SandboxError(
            f"The Docker engine went away while asked to {doing}. Start it, and run the audit again."
        ) from error


async def call(doing: str, request: Callable[[], T]) -> T:
    """Make a blocking request. Cancellation waits for it, so that clean-up sees all that it made."""
    pending = asyncio.get_running_loop().run_in_executor(None, request)
    try:
        with explained(doing):
            return await asyncio.shield(pending)
    except asyncio.CancelledError:
        with suppress(Exception):
            await pending
        raise


def owner(pid: int | None = None) -> str:
    """Names a process, among all that may share the engine."""
    namespace = os.stat("/proc/self/ns/pid").st_ino if sys.platform == "linux" else 0
    return f"{socket.gethostname()}/{namespace}/{pid or os.getpid()}"


def sweep(engine: Engine) -> None:
    """Remove what dead hosts left: containers that never started, and volumes that lost theirs."""
    api = engine.api
    with suppress(*FAULTS):
        for container in api.containers(all=True, filters={"label": OWNER_LABEL}):
            if _is_dead(container["Labels"][OWNER_LABEL]):
                with suppress(APIError):
                    api.remove_container(container["Id"], v=True, force=True)
        for volume in api.volumes(filters={"label": OWNER_LABEL, "dangling": True})["Volumes"] or ():
            if _is_dead(volume["Labels"][OWNER_LABEL]):
                with suppress(APIError):
                    api.remove_volume(volume["Name"])


def _is_dead(label: str) -> bool:
    machine, _, pid = label.rpartition("/")
    return machine == owner().rpartition("/")[0] and pid.isdigit() and not psutil.pid_exists(int(pid))
