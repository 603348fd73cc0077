"""The MCP server that `run` gives an agent: it relays the goal tools to the host, and decides nothing.

The agent starts it, so a project's settings can reach its environment. It therefore runs in Python's isolated
mode, takes all that it needs as arguments, and imports only the standard library, which also makes it quick.
"""

import asyncio
import itertools
import json
import sys
from contextlib import suppress

from goal_auditor.agents.base.commands import listed_marker
from goal_auditor.agents.base.tools import GOAL_TOOLS, SERVER, TOOL_NAMES
from goal_auditor.core.errors import AuditFault
from goal_auditor.core.reason import EXIT_USAGE
from goal_auditor.host import wire
from goal_auditor.host.client import call_host

HEARTBEAT_S = 10.0
VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

STILL_RUNNING = (
    "The audit is still running, so there is no verdict yet. Change nothing. "
    'Call update_goal with status "complete" again: that waits for this same audit.'
)
_EARLIER = "This is the verdict on your earlier claim.\n"


class Relay:
    def __init__(self, socket: str, patience_s: float) -> None:
        self._socket = socket
        self._patience_s = patience_s
        self._calls: dict[str, asyncio.Task[None]] = {}
        self._unheard: asyncio.Task[wire.Message] | None = None
        """A claim whose caller stopped waiting. The next claim waits for it, and starts no second audit."""

    def handle(self, message: object) -> None:
        match message:
            case {"method": "initialize", "id": number, "params": {"protocolVersion": asked}}:
                version = asked if asked in VERSIONS else VERSIONS[0]
                about = {"name": SERVER, "version": str(wire.VERSION)}
                _send(
                    id=number,
                    result={"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about},
                )
            case {"method": "ping", "id": number}:
                _send(id=number, result={})
            case {"method": "tools/list", "id": number}:
                with suppress(OSError):
                    listed_marker(self._socket).touch()
                _send(id=number, result={"tools": [_listing(tool) for tool in GOAL_TOOLS]})
            case {"method": "tools/call", "id": number, "params": {"name": tool} as params} if (
                tool in TOOL_NAMES
            ):
                call = self._calls[repr(number)] = asyncio.create_task(self._call(number, tool, params))
                call.add_done_callback(lambda _: self._calls.pop(repr(number), None))
            case {"method": "tools/call", "id": number}:
                _send(
                    id=number, error={"code": -32602, "message": f"The tools are {' and '.join(TOOL_NAMES)}."}
                )
            case {"method": "notifications/cancelled", "params": {"requestId": number}}:
                if repr(number) in self._calls:
                    self._calls[repr(number)].cancel()
            case {"method": _, "id": number}:
                _send(id=number, error={"code": -32601, "message": "Method not found"})

    async def _call(self, number: object, tool: str, params: wire.Message) -> None:
        arguments = params["arguments"] if isinstance(params.get("arguments"), dict) else {}
        claiming = tool == "update_goal" and arguments.get("status") == "complete"
        if claiming and self._unheard:
            asked, self._unheard, preface = self._unheard, None, _EARLIER
        else:
            asked, preface = asyncio.create_task(self._ask(tool, arguments)), ""
        heartbeat = asyncio.create_task(_keep_alive(params))
        try:
            await asyncio.wait([asked], timeout=self._patience_s)
        finally:
            heartbeat.cancel()
            if claiming and not asked.done():
                self._unheard = asked
        answer = asked.result() if asked.done() else {"text": STILL_RUNNING}
        content = [{"type": "text", "text": preface * asked.done() + answer["text"]}]
        _send(id=number, result={"content": content, "isError": answer.get("exit_code") == EXIT_USAGE})

    async def _ask(self, tool: str, arguments: wire.Message) -> wire.Message:
        try:
            return await call_host(self._socket, tool, arguments)
        except AuditFault as fault:
            return {"text": str(fault), "exit_code": EXIT_USAGE}


async def _keep_alive(params: wire.Message) -> None:
    match params:
        case {"_meta": {"progressToken": token}}:
            for beat in itertools.count():
                news = {"progressToken": token, "progress": beat, "message": "Waiting for goal-auditor"}
                _send(method="notifications/progress", params=news)
                await asyncio.sleep(HEARTBEAT_S)


def _listing(tool: wire.Message) -> wire.Message:
    return {"name": tool["name"], "description": tool["description"], "inputSchema": tool["parameters"]}


def _send(**fields: object) -> None:
    with suppress(BrokenPipeError):
        print(json.dumps({"jsonrpc": "2.0", **fields}), flush=True)


async def _serve(relay: Relay) -> None:
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            _send(id=None, error={"code": -32700, "message": "Parse error"})
        else:
            relay.handle(message)


def main(socket: str, patience_s: str) -> None:
    asyncio.run(_serve(Relay(socket, float(patience_s))))
