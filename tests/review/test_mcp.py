"""The review loop through a real MCP client."""

import asyncio
import json

import psutil
import pytest

from tests.interactive.support import mcp_client
from tests.support.projects import BUGGY, FIXED, commit, repository, write
from tests.support.sandboxes import processes_named, until

WEAK_TEST = "from calc import add\n\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
NEW_TEST = WEAK_TEST + "\n\ndef test_sum():\n    assert add(2, 3) == 5\n"
CHECK = "! grep -q broken calc.py"


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", {"calc.py": BUGGY, "notes.txt": "old\n"})


class Loop:
    def __init__(self, client):
        self._client = client

    async def call(self, tool, **arguments):
        result = await self._client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return json.loads(result.content[0].text)

    async def refusal(self, tool, **arguments):
        result = await self._client.call_tool(tool, arguments)
        assert result.is_error and "unexpectedly" not in result.content[0].text
        return result.content[0].text

    async def start(self, test_command=CHECK):
        return await self.call("audit_loop_start", scope="calc.py", test_command=test_command)

    async def clean(self):
        return await self.call("audit_review", verdict="clean", basis="I read it all.")

    async def finding(self, route="fix"):
        return await self.call("audit_review", verdict="finding", route=route, basis="add subtracts.")

    async def up_to_verify(self, root, edits, test_command=CHECK, route="fix"):
        await self.start(test_command)
        await self.finding(route)
        write(root, edits)
        return await self.call("audit_change", kind=route)

    async def verify(self):
        return await self.call("audit_verify")


async def test_every_outcome(root):
    async with mcp_client(root) as client:
        loop = Loop(client)
        await loop.start()
        assert (await loop.clean())["phase"] == "verify"
        assert (await loop.verify())["outcome"] == "complete"
        assert not (await loop.call("audit_loop_status"))["stale"]
        write(root, {"notes.txt": "later\n"})
        assert (await loop.call("audit_loop_status"))["stale"]

        assert (await loop.up_to_verify(root, {}))["outcome"] == "open_findings"

        await loop.up_to_verify(root, {"calc.py": FIXED}, route="simplify")
        assert not any("no test" in note for note in (await loop.verify())["verification"]["notes"])
        remaining = await loop.finding()
        assert (remaining["outcome"], len(remaining["findings"])) == ("open_findings", 2)

        for command in (None, "no-such-runner"):
            await loop.start(command)
            await loop.clean()
            assert (await loop.verify())["outcome"] == "unverified"

        await loop.up_to_verify(root, {"calc.py": "broken"})
        failed = await loop.verify()
        assert (failed["outcome"], failed["verification"]["checks"][0]["status"]) == (
            "checks_failed",
            "failed",
        )

        await loop.start()
        assert (await loop.call("audit_loop_stop"))["outcome"] == "stopped"


async def test_an_edit_before_during_or_after_verification(root):
    marker = f"review-gate-{root.parent.name}-{psutil.Process().pid}"
    # It passes, but not until the test has let it go on.
    gated = f"[ -e /tmp/once ] || {{ touch /tmp/once; (exec -a {marker} sleep 300); }}; true"

    async def let_it_finish(call):
        while not call.done():
            for process in psutil.Process().children(recursive=True):
                if process.pid in {found.pid for found in processes_named(marker)}:
                    process.kill()
            await asyncio.sleep(0.1)
        return await call

    async with mcp_client(root) as client:
        loop = Loop(client)
        await loop.up_to_verify(root, {"calc.py": FIXED})
        write(root, {"notes.txt": "before\n"})
        before = await loop.verify()

        await loop.start(gated)
        await loop.clean()
        call = asyncio.create_task(loop.verify())
        await until(lambda: processes_named(marker))
        write(root, {"notes.txt": "during\n"})
        write(root, {"notes.txt": "before\n"})
        during = await let_it_finish(call)

        await loop.up_to_verify(root, {"calc.py": BUGGY})
        assert (await loop.verify())["phase"] == "final_review"
        write(root, {"notes.txt": "after\n"})
        after = await loop.clean()

        await loop.start(gated)
        await loop.clean()
        call = asyncio.create_task(loop.refusal("audit_verify"))
        await until(lambda: processes_named(marker))
        await loop.call("audit_loop_stop")
        assert "moved the pass" in await let_it_finish(call)
        assert (await loop.call("audit_loop_status"))["outcome"] == "stopped"
    for when, result in {"before": before, "during": during, "after": after}.items():
        assert result["outcome"] == "checks_failed" and f"changed {when}" in result["message"]


async def test_a_dirty_start_a_restart_and_a_fix_with_and_without_its_test(root):
    write(root, {"test_calc.py": WEAK_TEST})
    commit(root)
    write(root, {"calc.py": BUGGY + "# dirty\n", "notes.txt": "dirty\n", "untracked.txt": "dirty\n"})
    async with mcp_client(root) as client:
        first = await Loop(client).start(None)
        await Loop(client).finding()
    write(root, {"calc.py": FIXED + "# dirty\n", "test_calc.py": NEW_TEST})
    commit(root, "A commit hides nothing")
    async with mcp_client(root) as client:
        loop = Loop(client)
        status = await loop.call("audit_loop_status")
        assert (status["id"], status["phase"]) == (first["id"], "change")
        changed = (await loop.call("audit_change", kind="fix"))["change"]["files"]
        assert [file["file"] for file in changed] == ["calc.py", "test_calc.py"]
        assert (await loop.verify())["verification"]["notes"] == []
        done = await loop.clean()
        assert (done["outcome"], done["bases"]) == ("complete", ["add subtracts.", "I read it all."])

        await loop.up_to_verify(root, {"calc.py": FIXED.replace("a + b", "b + a")}, None)
        (note,) = (await loop.verify())["verification"]["notes"]
        assert "no test that fails without it" in note and (await loop.clean())["outcome"] == "complete"


async def test_refusals_name_the_next_step_and_the_users_checks_stay(root, user_dirs):
    write(
        user_dirs / "pi", {"goal-auditor.json": json.dumps({"projects": {str(root): {"checks": ["false"]}}})}
    )
    async with mcp_client(root) as client:
        loop = Loop(client)
        assert (await loop.call("audit_loop_status"))["phase"] == "idle"
        assert "audit_loop_start" in await loop.refusal("audit_verify")
        assert "scope" in await loop.refusal("audit_loop_start", scope=" ")
        await loop.start("true")
        assert "audit_review" in await loop.refusal("audit_loop_start", scope="other")
        assert "audit_review" in await loop.refusal("audit_change", kind="fix")
        assert "basis" in await loop.refusal("audit_review", verdict="clean")
        assert "basis" in await loop.refusal("audit_review", verdict="clean", basis=" ")
        await loop.finding("simplify")
        assert "audit_change" in await loop.refusal("audit_verify")
        write(root, {"calc.py": FIXED})
        assert "simplify" in await loop.refusal("audit_change", kind="fix")
        assert "files" in await loop.refusal("audit_change", kind="simplify", files=["other.py"])
        await loop.call("audit_change", kind="simplify")
        assert (await loop.verify())["outcome"] == "checks_failed"
        assert "audit_loop_start" in await loop.refusal("audit_loop_stop")
