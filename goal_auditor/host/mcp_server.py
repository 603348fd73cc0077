"""The tools over the Model Context Protocol, on stdio."""

import asyncio
import os
from collections.abc import Callable, Mapping
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from goal_auditor.agents.base.tools import GOAL_TOOLS
from goal_auditor.core.errors import UsageError
from goal_auditor.core.run import AuditOptions
from goal_auditor.core.text import one_line, well_formed
from goal_auditor.host import calls, discovery
from goal_auditor.host.caller import Result
from goal_auditor.host.tools import TOOLS
from goal_auditor.pipeline import AuditContext
from goal_auditor.pipeline.progress import fault_of
from goal_auditor.settings import state_dir

HEARTBEAT_S = 5.0
"""Some clients give up on a call that has been silent for a minute."""

Context = ServerRequestContext[Any]
Progress = Callable[[str], None]


class Tools:
    def __init__(self, root: Path) -> None:
        self._root = root
        # `run` brings goal tools of its own. A second pair, that reached another host, would be a way round it.
        aside = calls.under_run() and not calls.run_socket()
        self._goal_tools = {} if aside else {tool["name"]: tool for tool in GOAL_TOOLS}

    async def list(self, context: Context, params: object) -> types.ListToolsResult:
        declared = [(tool, name == "get_goal") for name, tool in self._goal_tools.items()]
        declared += [(tool.declaration(), tool.read_only) for tool in TOOLS.values()]
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=tool["name"],
                    description=tool["description"],
                    input_schema=tool["parameters"],
                    annotations=types.ToolAnnotations(
                        read_only_hint=read_only, destructive_hint=False, open_world_hint=False
                    ),
                )
                for tool, read_only in declared
            ]
        )

    async def call(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        news: asyncio.Queue[str] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def progress(text: str) -> None:
            loop.call_soon_threadsafe(news.put_nowait, one_line(text))

        work = asyncio.create_task(self._answer(params.name, params.arguments or {}, progress))
        reporter = asyncio.create_task(_report(context, news))
        try:
            result = await asyncio.shield(work)
        finally:
            # The SDK would cancel every await of the clean-up as well, and leave a sandbox behind.
            with anyio.CancelScope(shield=True):
                work.cancel()
                reporter.cancel()
                await asyncio.gather(work, reporter, return_exceptions=True)
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=well_formed(result["text"]))],
            structured_content=result.get("data") or result.get("goal"),
            is_error="error" in result or result["exit_code"] == 2,
        )

    async def _answer(self, name: str, arguments: Mapping[str, Any], progress: Progress) -> Result:
        def relayed(event: Mapping[str, Any]) -> None:
            progress(event["text"])

        try:
            if name in self._goal_tools:
                return await calls.call_goal_tool(name, arguments, relayed, self._root, process=os.getpid())
            if name not in TOOLS:
                known = ", ".join([*self._goal_tools, *TOOLS])
                raise UsageError(f"There is no tool {one_line(name)}. The tools are {known}.")
            # With a goal open, the agent should see the very checks and settings that will judge it.
            if socket := calls.live_socket(discovery.of_project(self._root)):
                return await calls.call(socket, name, arguments, relayed)
            context = AuditContext.configured(self._root, AuditOptions(), lambda event: progress(event.text))
            return await TOOLS[name].call(context, arguments)
        except Exception as error:
            fault = fault_of(error, state_dir())
            return {"text": fault.message, "error": fault.reason}


async def _report(context: Context, news: asyncio.Queue[str]) -> None:
    latest = "Working"
    for number in count(1):
        await context.session.report_progress(number, None, latest)
        try:
            async with asyncio.timeout(HEARTBEAT_S):
                latest = await news.get()
        except TimeoutError:
            continue


async def serve(root: Path) -> None:
    tools = Tools(root)
    server = Server(
        "goal-auditor", version=version("goal-auditor"), on_list_tools=tools.list, on_call_tool=tools.call
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())
