"""Calls to a host from outside it: to start one, and to reach the one whose goal applies here."""

import asyncio
import json
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from goal_auditor.agents.base.commands import SOCKET_VARIABLE, host_command
from goal_auditor.core.errors import AuditFault, SettingsChanged, UsageError
from goal_auditor.host import discovery, wire
from goal_auditor.host.client import OnEvent, call_host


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
    error = result.get("error")
    if "accept" in result:
        raise SettingsChanged(result["text"], result["accept"])
    if error == "usage":
        raise UsageError(result["text"])
    for kind in AuditFault.__subclasses__():
        if error and vars(kind).get("reason") == error:
            raise kind(result["text"])
    if error:
        raise AuditFault(result["text"])


async def call_goal_tool(
    tool: str,
    arguments: Mapping[str, Any],
    on_event: OnEvent | None = None,
    root: Path | None = None,
    **caller: object,
) -> wire.Message:
    """Under `run`, only its host answers."""
    if socket := discovery.run_socket():
        return await call_host(socket, tool, arguments, on_event)
    if discovery.under_run():
        raise UsageError(f"This is the agent of a run, but {SOCKET_VARIABLE} is not set. Leave it as it was.")
    key = discovery.key_here(root)
    if socket := discovery.find_host(key):
        return await call(socket, tool, arguments, on_event, **caller)

    from goal_auditor.goals.current import CurrentGoal

    return CurrentGoal(key).answer(tool, arguments)


async def start_host(root: str, order: Mapping[str, Any], on_event: OnEvent) -> None:
    """Start a host that outlives this command, and have it set or resume the project's goal."""
    with tempfile.TemporaryFile("w+", errors="replace") as complaints:
        # Not asyncio's subprocess, which kills its child when the loop closes.
        host = Popen(
            host_command(), cwd="/", stdin=PIPE, stdout=PIPE, stderr=complaints, start_new_session=True
        )
        assert host.stdin and host.stdout
        with host.stdin:
            host.stdin.write(json.dumps({"root": root}).encode() + b"\n")
            host.stdin.flush()
            greeting = json.loads(await asyncio.to_thread(host.stdout.readline) or "{}")
            if "socket" not in greeting:
                complaints.seek(0)
                why = greeting.get("error") or complaints.read().strip().rpartition("\n")[2]
                raise AuditFault(f"The goal's host process did not start. {why}")
            result = await call(greeting["socket"], "start", order, on_event, token=greeting["token"])
    raise_fault(result)
