"""The MCP server that `run` gives an agent: it relays the goal tools to the host, and decides nothing.

The agent starts it, so a project's settings can reach its environment. It therefore runs in Python's isolated
mode, takes all that it needs as arguments, and imports only the standard library, which also makes it quick.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from goal_auditor.agents.base.commands import listed_marker
from goal_auditor.agents.base.tools import GOAL_TOOLS, SERVER
from goal_auditor.core.reason import EXIT_USAGE
from goal_auditor.host import wire
from goal_auditor.host.client import HostLost, call_host
from goal_auditor.host.mcp_server import McpServer, ReportProgress

STILL_RUNNING = (
    "The audit is still running, so there is no verdict yet. Change nothing. "
    'Call update_goal with status "complete" again: that waits for this same audit.'
)
_EARLIER = "This is the verdict on your earlier claim.\n"


class Relay:
    def __init__(self, socket: str, patience_s: float) -> None:
        self._socket = socket
        self._patience_s = patience_s
        self._unheard: asyncio.Task[wire.Message] | None = None
        """A claim whose caller stopped waiting. The next claim waits for it, and starts no second audit."""

    def note_listed(self) -> None:
        with suppress(OSError):
            listed_marker(self._socket).touch()

    async def call(self, tool: str, arguments: Mapping[str, Any], _: ReportProgress) -> wire.Message:
        claiming = tool == "update_goal" and arguments.get("status") == "complete"
        if claiming and self._unheard:
            asked, self._unheard, preface = self._unheard, None, _EARLIER
        else:
            asked, preface = asyncio.create_task(self._ask(tool, arguments)), ""
        try:
            await asyncio.wait([asked], timeout=self._patience_s)
        finally:
            if claiming and not asked.done():
                self._unheard = asked
        if not asked.done():
            return {"text": STILL_RUNNING, "exit_code": 0}
        result = asked.result()
        return result | {"text": preface + result["text"]}

    async def _ask(self, tool: str, arguments: Mapping[str, Any]) -> wire.Message:
        try:
            return await call_host(self._socket, tool, arguments)
        except HostLost as lost:
            return {"text": str(lost), "exit_code": EXIT_USAGE}


def main(socket: str, patience_s: str) -> None:
    relay = Relay(socket, float(patience_s))
    asyncio.run(McpServer(SERVER, str(wire.VERSION), GOAL_TOOLS, relay.call, relay.note_listed).serve())
