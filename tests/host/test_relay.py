"""The relay that `run` injects, as a real process in front of a real socket."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from goal_auditor.agents.base.commands import relay_command
from goal_auditor.host.relay import STILL_RUNNING
from goal_auditor.host.server import Server
from goal_auditor.system.channel import talking_to
from goal_auditor.system.rpc import Refused, Rpc

CLAIM = {"name": "update_goal", "arguments": {"status": "complete"}}


class SlowHost:
    def __init__(self):
        self.claims = 0
        self.started, self.decided = asyncio.Event(), asyncio.Event()

    async def update_goal(self, arguments):
        self.claims += 1
        self.started.set()
        await self.decided.wait()
        return {"text": f"Verdict {self.claims}", "exit_code": 1}


@asynccontextmanager
async def relay(host, *patience):
    async with (
        Server({"update_goal": host.update_goal}) as server,
        talking_to(relay_command(str(server.path), *patience), Path("/"), {}) as channel,
    ):
        yield Rpc(channel)


def text(result):
    return result["content"][0]["text"]


async def test_a_client_with_a_fixed_time_out_is_answered_in_time_and_waits_for_the_same_audit():
    host = SlowHost()
    async with relay(host, 0.2) as rpc:
        assert text(await rpc.call("tools/call", CLAIM)) == STILL_RUNNING
        assert text(await rpc.call("tools/call", CLAIM)) == STILL_RUNNING
        host.decided.set()
        while (answer := text(await rpc.call("tools/call", CLAIM))) == STILL_RUNNING:
            pass
    assert answer.endswith("Verdict 1") and host.claims == 1


async def test_a_claim_that_the_client_gave_up_on_is_not_audited_twice():
    host = SlowHost()
    async with relay(host) as rpc:
        number = rpc.request("tools/call", CLAIM | {"_meta": {"progressToken": "t"}})
        progress = await rpc.channel.receive()
        assert (progress["method"], progress["params"]["progressToken"]) == ("notifications/progress", "t")
        await host.started.wait()
        rpc.channel.send({"method": "notifications/cancelled", "params": {"requestId": number}})
        await rpc.call("ping", {})
        host.decided.set()

        assert (
            text(await rpc.call("tools/call", CLAIM))
            == "This is the verdict on your earlier claim.\nVerdict 1"
        )
        assert text(await rpc.call("tools/call", CLAIM)) == "Verdict 2"


async def test_bad_messages_get_errors_and_the_relay_goes_on():
    async with relay(SlowHost()) as rpc:
        rpc.channel.write(
            '{\n[]\n"x"\n'
            + "[" * 100_000
            + '\n{"method": "notifications/cancelled", "params": {"requestId": {}}}\n'
        )
        for method, params in [
            ("resources/list", {}),
            ("tools/call", {}),
            ("tools/call", {"name": ["approve"]}),
            ("tools/call", {"name": "update_goal", "arguments": "complete"}),
            ("tools/list", {"_meta": {"io.modelcontextprotocol/protocolVersion": "1999"}}),
        ]:
            with pytest.raises(Refused):
                await rpc.call(method, params)
        assert (await rpc.call("initialize", {"protocolVersion": "1999"}))["protocolVersion"] == "2025-11-25"


@pytest.mark.parametrize(
    ("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28"), ("2026-07-28", "2026-07-28")]
)
async def test_the_official_client_is_served_with_or_without_a_handshake(mode, version):
    async def get_goal(arguments):
        return {"text": "A lone \ud800", "exit_code": 0, "goal": {"status": "open"}}

    async with Server({"get_goal": get_goal}) as server:
        program, *words = relay_command(str(server.path))
        async with Client(StdioServerParameters(command=program, args=words), mode=mode) as client:
            assert client.protocol_version == version
            tools = (await client.list_tools()).tools
            goal, unknown = await client.call_tool("get_goal"), await client.call_tool("approve")
    read_only = {tool.name: tool.annotations.read_only_hint for tool in tools}
    assert read_only == {"get_goal": True, "update_goal": False}
    assert (goal.content[0].text, goal.structured_content) == ("A lone \\ud800", {"status": "open"})
    assert unknown.is_error and "The tools are get_goal, update_goal" in unknown.content[0].text


async def test_without_a_host_nothing_is_approved(tmp_path):
    async with talking_to(relay_command(str(tmp_path / "gone")), tmp_path, {}) as channel:
        result = await Rpc(channel).call("tools/call", CLAIM)
    assert result["isError"] and "nothing was approved" in text(result)
