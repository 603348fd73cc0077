"""Reach the host of the goal that applies here."""

import asyncio
import os
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from goal_auditor.agents.base.commands import SOCKET_VARIABLE
from goal_auditor.core.errors import AuditFault, UsageError
from goal_auditor.host import discovery, wire
from goal_auditor.host.client import call_host

OnEvent = Callable[[wire.Message], None]


def run_socket() -> str | None:
    return os.environ.get(SOCKET_VARIABLE) or None


def under_run() -> bool:
    """Whether `run` started this process's agent. Unlike a variable, a project cannot make that up."""
    import psutil

    from goal_auditor.system import KEEPER

    keeper = os.path.join(*KEEPER.parts[-3:])
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            if any(word.endswith(keeper) for word in ancestor.cmdline()[:4]):
                return True
    return False


def key_here(root: Path | None = None) -> str:
    """Whose goal is meant: in pi's shell that session's, else the project's."""
    if root is None and (session := os.environ.get("PI_SESSION_ID")):
        return discovery.of_conversation(session)
    from goal_auditor.workspace.location import project_root

    top = root or project_root(None)
    # A goal may have been set for one folder of a repository.
    start = Path.cwd() if Path.cwd().is_relative_to(top) else top
    return discovery.nearest(start) or discovery.of_project(top)


def live_socket(key: str) -> str | None:
    """The key's socket, unless its host is known to have ended."""
    import socket

    path = discovery.socket_of(key)
    if path is None:
        return None
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        except OSError:
            pass  # Busy, or forbidden by the agent's sandbox. The call itself will say which.
    return path


async def call(
    socket: str, tool: str, arguments: Mapping[str, Any], on_event: OnEvent | None = None, **caller: object
) -> wire.Message:
    """Call an interactive host. Cancelling this cancels the host's work too."""
    name = secrets.token_hex(8)
    try:
        return await call_host(socket, tool, {**arguments, "caller": {"call": name, **caller}}, on_event)
    except asyncio.CancelledError:
        with suppress(AuditFault):
            await asyncio.shield(call_host(socket, "cancel", {"call": name}))
        raise


def raise_fault(result: wire.Message) -> None:
    """Raise here what a host could only report."""
    if error := result.get("error"):
        kinds = {kind.reason: kind for kind in AuditFault.__subclasses__() if "reason" in vars(kind)}
        raise (UsageError if error == "usage" else kinds.get(error, AuditFault))(result["text"])


async def call_goal_tool(
    tool: str,
    arguments: Mapping[str, Any],
    on_event: OnEvent | None = None,
    root: Path | None = None,
    **caller: object,
) -> wire.Message:
    """Under `run`, only its host answers."""
    if socket := run_socket():
        return await call_host(socket, tool, arguments, on_event)
    key = key_here(root)
    if socket := live_socket(key):
        return await call(socket, tool, arguments, on_event, **caller)

    from goal_auditor.goals.current import CurrentGoal
    from goal_auditor.goals.goal_tools import answer_without_host

    return await answer_without_host(CurrentGoal(key).goal(), tool, arguments)
