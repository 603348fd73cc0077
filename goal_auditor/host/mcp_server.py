"""The Model Context Protocol on stdio, for `goal-auditor mcp` and for the relay of a run.

Each line is one JSON-RPC message. Every tool call runs as a task of its own, which reports progress while it
works and which the client can cancel. The server keeps nothing else, so it serves both the clients that begin
with `initialize` and the newer ones, which name their version in every request.

It is written by hand because the relay may import only the standard library, and the official SDK takes over
a second to import. The tests call it through that SDK's client.
"""

import asyncio
import itertools
import json
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from goal_auditor.agents.base.tools import GET_GOAL
from goal_auditor.core.reason import EXIT_USAGE
from goal_auditor.core.text import one_line, well_formed
from goal_auditor.host.wire import Message

HEARTBEAT_S = 5.0
"""Some clients give up on a call that has been silent for a minute."""
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
PER_REQUEST_VERSIONS = ("2026-07-28",)

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_PARSE_ERROR, _NO_METHOD, _BAD_PARAMS, _INTERNAL_ERROR, _BAD_VERSION = -32700, -32601, -32602, -32603, -32022

ReportProgress = Callable[[str], None]
CallTool = Callable[[str, Mapping[str, Any], ReportProgress], Awaitable[Message]]
"""Returns a result as a host's socket carries it. It may report progress from any thread."""


class McpServer:
    """Each of `tools` has a `name`, a `description` and `parameters`, and may be `read_only`."""

    def __init__(
        self,
        name: str,
        version: str,
        tools: Sequence[Message],
        call_tool: CallTool,
        on_listed: Callable[[], None] = lambda: None,
    ) -> None:
        self._about = {"name": name, "version": version}
        self._tools = {tool["name"]: _listing(tool) for tool in tools}
        self._call_tool = call_tool
        self._on_listed = on_listed
        self._calls: dict[asyncio.Task[None], object] = {}
        """The calls in progress, each with its request's id."""

    async def serve(self) -> None:
        """Until stdin ends. Calls are then cancelled and waited for, so that none leaves a sandbox behind."""
        requests, self._replies = open(os.dup(0), "rb"), os.dup(1)  # noqa: SIM115
        # Neither a child process nor a stray print may touch the protocol's streams.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        try:
            while line := await asyncio.to_thread(requests.readline):
                try:
                    message = json.loads(line)
                except (ValueError, RecursionError):
                    self._refuse(None, _PARSE_ERROR, "Parse error")
                else:
                    self._handle(message)
        finally:
            for number in self._calls.values():
                self._cancel(number)
            await asyncio.gather(*self._calls, return_exceptions=True)

    def _handle(self, message: Any) -> None:
        asked = _meta(message, _VERSION_KEY)
        match message:
            case {"method": "notifications/cancelled", "params": {"requestId": number}}:
                self._cancel(number)
            case {"method": _, "id": number} if asked not in (None, *PER_REQUEST_VERSIONS):
                data = {"supported": PER_REQUEST_VERSIONS, "requested": asked}
                self._refuse(number, _BAD_VERSION, "Unsupported protocol version", data=data)
            case {"method": "initialize", "id": _, "params": {"protocolVersion": version}}:
                if version not in HANDSHAKE_VERSIONS:
                    version = HANDSHAKE_VERSIONS[0]
                self._reply(
                    message, protocolVersion=version, capabilities={"tools": {}}, serverInfo=self._about
                )
            case {"method": "server/discover", "id": _}:
                self._reply(message, supportedVersions=PER_REQUEST_VERSIONS, capabilities={"tools": {}})
            case {"method": "ping", "id": _}:
                self._reply(message)
            case {"method": "tools/list", "id": _}:
                self._on_listed()
                self._reply(message, tools=list(self._tools.values()))
            case {"method": "tools/call", "id": number, "params": dict(params)} if _is_call(params):
                call = asyncio.create_task(self._call(message))
                self._calls[call] = number
                call.add_done_callback(self._calls.pop)
            case {"method": "tools/call", "id": number}:
                self._refuse(number, _BAD_PARAMS, "A call has a tool's name, and an object of arguments.")
            case {"method": _, "id": number}:
                self._refuse(number, _NO_METHOD, "Method not found")

    def _cancel(self, number: object) -> None:
        for call, its_number in self._calls.items():
            # A second cancellation would interrupt the clean-up after the first.
            if its_number == number and not call.cancelling():
                call.cancel()

    async def _call(self, request: Message) -> None:
        name, arguments = request["params"]["name"], request["params"].get("arguments") or {}
        news: asyncio.Queue[str] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def report_progress(text: str) -> None:
            loop.call_soon_threadsafe(news.put_nowait, one_line(text))

        reporter = asyncio.create_task(self._send_progress(_meta(request, "progressToken"), news))
        try:
            if name in self._tools:
                result = await self._call_tool(name, arguments, report_progress)
            else:
                text = f"There is no tool {one_line(name)}. The tools are {', '.join(self._tools)}."
                result = {"text": text, "exit_code": EXIT_USAGE}
            self._reply(request, **_tool_result(result))
        except Exception as error:
            self._refuse(request["id"], _INTERNAL_ERROR, one_line(f"{type(error).__name__}: {error}"))
        finally:
            reporter.cancel()

    async def _send_progress(self, token: object, news: asyncio.Queue[str]) -> None:
        if token is None:
            return
        latest = "Waiting for goal-auditor"
        for number in itertools.count(1):
            params = {"progressToken": token, "progress": number, "message": latest}
            self._send(method="notifications/progress", params=params)
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_S):
                    latest = await news.get()

    def _reply(self, request: Message, **result: object) -> None:
        if _meta(request, _VERSION_KEY):
            result.update(resultType="complete", _meta={"io.modelcontextprotocol/serverInfo": self._about})
            if request["method"] in ("server/discover", "tools/list"):
                result.update(ttlMs=0, cacheScope="private")
        self._send(id=request["id"], result=result)

    def _refuse(self, number: object, code: int, message: str, **more: object) -> None:
        self._send(id=number, error={"code": code, "message": message, **more})

    def _send(self, **fields: object) -> None:
        with suppress(BrokenPipeError), open(self._replies, "w", closefd=False) as replies:
            print(json.dumps({"jsonrpc": "2.0", **fields}), file=replies)


def _meta(request: Message, key: str) -> object:
    match request:
        case {"params": {"_meta": dict(meta)}}:
            return meta.get(key)
    return None


def _is_call(params: Message) -> bool:
    return isinstance(params.get("name"), str) and isinstance(params.get("arguments"), dict | None)


def _listing(tool: Message) -> Message:
    read_only = tool.get("read_only", tool is GET_GOAL)
    return {
        "name": tool["name"],
        "description": tool["description"],
        "inputSchema": tool["parameters"],
        "annotations": {"readOnlyHint": read_only, "destructiveHint": False, "openWorldHint": False},
    }


def _tool_result(result: Message) -> Message:
    """A failing check and a rejected claim are ordinary results. Wrong usage and a fault are errors."""
    answer = {
        "content": [{"type": "text", "text": well_formed(result["text"])}],
        "isError": "error" in result or result["exit_code"] == EXIT_USAGE,
    }
    if data := result.get("data") or result.get("goal"):
        answer["structuredContent"] = data
    return answer
