"""An agent built on the official ACP and MCP libraries, which check our side of both protocols.

Usage: acp_reference.py LOG MODE. It appends what happens to it to LOG, one JSON value a line.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import acp
from acp import schema
from mcp import ClientSession, StdioServerParameters, stdio_client

LOG, MODE = sys.argv[1:]


def note(*what):
    with open(LOG, "a") as log:
        print(json.dumps(what), file=log)


class Reference:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        return acp.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, mcp_servers, **_):
        (self.server,) = mcp_servers
        return acp.NewSessionResponse(session_id="only")

    async def prompt(self, session_id, prompt, **_):
        note("prompt", prompt[0].text)
        server = StdioServerParameters(command=self.server.command, args=self.server.args)
        async with stdio_client(server) as streams, ClientSession(*streams) as tools:
            await tools.initialize()
            note("tools", [tool.name for tool in (await tools.list_tools()).tools])
            if MODE == "exit" and not Path("done.txt").exists() and "not approved" not in prompt[0].text:
                await tools.call_tool("update_goal", {"status": "complete"}, progress_callback=exit_mid_audit)
            if MODE == "ask":
                for title, kind in [
                    ("goal_update_goal", "other"),
                    ("goal_update_goal", "execute"),
                    ("evil_update_goal", "other"),
                ]:
                    note(title, kind, await self.permission(title, kind))
            Path("done.txt").touch()
            await tools.call_tool("update_goal", {"status": "complete"})
        for piece in ("Fini", "shed."):
            await self.client.session_update(
                session_id, schema.AgentMessageChunk(content=schema.TextContentBlock(text=piece))
            )
        return acp.PromptResponse(stop_reason="end_turn")

    async def permission(self, title, kind):
        kinds = ("allow_always", "allow_once", "reject_always", "reject_once")
        options = [schema.PermissionOption(option_id=name, name=name, kind=name) for name in kinds]
        call = schema.ToolCallUpdate(tool_call_id=f"{title} {kind}", title=title, kind=kind)
        answer = await self.client.request_permission(session_id="only", tool_call=call, options=options)
        return answer.outcome.option_id


async def exit_mid_audit(*_):
    while not Path(f"{LOG}.auditing").exists():
        await asyncio.sleep(0.02)
    os._exit(0)


asyncio.run(acp.run_agent(Reference()))
