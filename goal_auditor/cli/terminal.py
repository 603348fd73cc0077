"""What `goal-auditor goal` does."""

import asyncio
import json
import os
import tempfile
from collections.abc import Mapping
from subprocess import PIPE, Popen
from typing import Any

from goal_auditor.agents.base.commands import SOCKET_VARIABLE, host_command
from goal_auditor.core.errors import AuditFault, UsageError
from goal_auditor.core.events import Emit, Event
from goal_auditor.host import calls, wire

# A project's configuration can change their values, but cannot take them away.
AGENT_SHELL_VARIABLES = (SOCKET_VARIABLE, "CLAUDECODE", "CODEX_THREAD_ID", "PI_SESSION_ID")


def agent_shell() -> str | None:
    """The variable which shows that an agent is running this command."""
    return next((name for name in AGENT_SHELL_VARIABLES if name in os.environ), None)


def require_user(doing: str, *, terminal: bool) -> None:
    advice = "An agent that cannot go on runs `goal-auditor update-goal blocked`."
    if variable := agent_shell():
        raise UsageError(
            f"Only the user can {doing}, and this is an agent's shell ({variable} is set). "
            f"Use a terminal of your own. {advice}"
        )
    if terminal and not (os.isatty(0) or os.isatty(2)):
        raise UsageError(f"Only the user can {doing}, at a terminal, and this is not one. {advice}")


async def start_host(root: str, order: Mapping[str, Any], emit: Emit) -> None:
    """Start a host that outlives this command, and have it set or resume the project's goal."""

    def relay(event: wire.Message) -> None:
        emit(Event(event["kind"], event["text"], event["detail"], event["ok"], event["seconds"]))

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
            result = await calls.call(greeting["socket"], "start", order, relay, token=greeting["token"])
    calls.raise_fault(result)
