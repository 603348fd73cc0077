"""`goal-auditor mcp`, through the official client."""

import asyncio
import json
import sys
from subprocess import PIPE

import psutil
import pytest

from tests.interactive.support import (
    CLAIM,
    GOAL,
    environment,
    goal_of,
    has_ended,
    host_of,
    mcp_client,
    set_goal,
)
from tests.support.cli import COMMAND, cli, eventually
from tests.support.projects import CALC, FIXED, contents, repository, write


def text_of(result):
    return result.content[0].text


def sleepers(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", marker]]


async def soon(condition):
    return await asyncio.to_thread(eventually, condition)


async def test_verify_reports_errors_by_file_and_leaves_the_project_alone(tmp_path):
    root = repository(tmp_path / "calc", CALC)
    before, progress = contents(root), []

    async def note(number, total, message):
        progress.append((number, message))

    async with mcp_client(tmp_path, {"VERIFY_ROOT": str(root)}) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"get_goal", "update_goal", "verify", "detect_checks"} <= names
        detected = (await client.call_tool("detect_checks")).structured_content
        assert [check["name"] for check in detected["checks"]] == ["test"]

        result = await client.call_tool("verify", progress_callback=note)
        report = result.structured_content
        assert json.loads(text_of(result)) == report
        assert (report["ok"], report["checks"][0]["status"]) == (False, "failed")
        assert report["checks"][0]["errors"][0]["file"] == "test_calc.py"
        assert contents(root) == before

        write(root, {"calc.py": FIXED})
        assert (await client.call_tool("verify", {"only": ["test"]})).structured_content["ok"]
    numbers = [number for number, _ in progress]
    assert numbers == sorted(set(numbers)) and any("test" in message for _, message in progress)


async def test_bad_calls_are_refused_with_the_reason(root, tmp_path):
    write(tmp_path / "project-two", {"Makefile": "test:\n\ttrue\n"})
    write(root, {"part/Makefile": "test:\n\ttrue\n"})
    (root / "way-out").symlink_to(tmp_path / "project-two")
    refusals = [
        *(("verify", {"root": out}, "is outside") for out in ("..", "way-out", f"{root}-two", "/")),
        ("detect_checks", {"root": "part/../.."}, "is outside"),
        ("verify", {"root": "README"}, "not a directory"),
        ("verify", {"root": "a\0b"}, "not a directory"),
        ("verify", {"timeout_ms": "15m"}, "timeout_ms"),
        ("verify", {"timeout_ms": -1}, "timeout_ms"),
        ("verify", {"onyl": ["test"]}, "onyl"),
        ("verify", {"root": "part", "only": ["tset"]}, "tset"),
        ("update_goal", CLAIM, "There is no goal"),
        ("set_goal", {}, "There is no tool set_goal"),
    ]
    async with mcp_client(root, mode="legacy") as client:
        for tool, arguments, reason in refusals:
            result = await client.call_tool(tool, arguments)
            assert result.is_error and reason in text_of(result), (tool, arguments)
        inside = await client.call_tool("detect_checks", {"root": "part"})
        assert inside.structured_content["checks"][0]["command"] == "make test"
        assert (await client.call_tool("get_goal")).structured_content["status"] == "none"
        assert (await client.call_tool("verify")).structured_content == {"ok": False, "checks": []}


async def test_a_limit_and_a_cancellation_both_end_the_check(root):
    write(root, {"Makefile": "test:\n\tsleep 4101\n"})
    async with mcp_client(root) as client:
        late = await client.call_tool("verify", {"timeout_ms": 300})
        assert late.structured_content["checks"][0]["status"] == "timeout"
        call = asyncio.create_task(client.call_tool("verify"))
        await soon(lambda: sleepers("4101"))
        call.cancel()
        await soon(lambda: not sleepers("4101"))
        assert not (await client.call_tool("detect_checks")).is_error


async def test_a_client_that_leaves_during_a_check_leaves_nothing_running(root):
    write(root, {"Makefile": "test:\n\tsleep 4103\n"})
    server = await asyncio.create_subprocess_exec(*COMMAND, "mcp", cwd=root, env=environment(), stdin=PIPE)
    server.stdin.write(b'{"id": 1, "method": "tools/call", "params": {"name": "verify"}}\n')
    await soon(lambda: sleepers("4103"))
    server.stdin.close()
    assert await server.wait() == 0 and not sleepers("4103")


async def test_a_client_without_hooks_completes_a_goal_that_no_other_can_claim(root):
    set_goal(root)
    host = host_of(root)
    async with mcp_client(root) as client:
        assert (await client.call_tool("get_goal")).structured_content["goal"] == GOAL
        checks = (await client.call_tool("detect_checks")).structured_content["checks"]
        assert [check["command"] for check in checks] == ["test -f done.txt"]
        assert (await client.call_tool("update_goal", {"status": "done"})).is_error
        assert "Not approved (checks_failed)" in text_of(await client.call_tool("update_goal", CLAIM))
        write(root, {"done.txt": ""})
        async with mcp_client(root) as other:
            assert "another conversation" in text_of(await other.call_tool("update_goal", CLAIM))
        assert text_of(await client.call_tool("update_goal", CLAIM)).startswith("Approved")
        await soon(lambda: has_ended(host))
        described = (await client.call_tool("get_goal")).structured_content
    assert described["audits"] == 2 and described["status"] == "complete"


async def test_cancelling_a_claim_stops_its_audit_and_leaves_the_goal_open(root):
    set_goal(root, "--no-model", "--check", "sleep 4102")
    async with mcp_client(root) as client:
        call = asyncio.create_task(client.call_tool("update_goal", CLAIM))
        await soon(lambda: sleepers("4102"))
        call.cancel()
        await soon(lambda: not sleepers("4102"))
    assert goal_of(root)["status"] == "open"


AGENT = """
import asyncio, os, subprocess, sys
from tests.interactive.support import CLAIM, mcp_client

async def main():
    async with mcp_client(".", {"GOAL_AUDITOR_SOCKET": ""} if sys.argv[1] == "cleared" else {}) as client:
        print("TOOLS", *(tool.name for tool in (await client.list_tools()).tools))
        print("CHECKS", (await client.call_tool("detect_checks")).structured_content["checks"])
        open("other.txt", "w").close()
        print((await client.call_tool("update_goal", CLAIM)).content[0].text)

asyncio.run(main())
if sys.argv[1] == "cleared":
    subprocess.run(["goal-auditor", "update-goal", "complete"], env=os.environ | {"GOAL_AUDITOR_SOCKET": ""})
"""


@pytest.mark.parametrize("variable", ["kept", "cleared"])
def test_under_run_only_its_host_can_be_reached(root, variable, pytestconfig):
    set_goal(root, "--no-model", "--check", "true")
    env = {"PYTHONPATH": str(pytestconfig.rootpath), "PI_GOAL_MAX_TURNS": "1"}
    options = ["--json", "--no-model", "--check", "test -f other.txt"]
    done = cli(
        "run", "Create other.txt", *options, "--", sys.executable, "-c", AGENT, variable, cwd=root, env=env
    )
    if variable == "kept":
        assert (done.code, done.json["audits"][0]["goal"]) == (0, "Create other.txt")
    else:
        assert done.code == 4 and "There is no tool update_goal" in done.stderr
        assert "GOAL_AUDITOR_SOCKET is not set" in done.stderr
    assert "CHECKS []" in done.stderr
    assert goal_of(root)["audits"] == 0
