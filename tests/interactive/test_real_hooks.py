"""The installed hooks and MCP server, run by the real Claude Code and Codex."""

import json
import subprocess

import pytest

from tests.interactive.support import CLAIM, EVIDENCE_ONLY, GOAL
from tests.support.agents import PERMISSIONS, AgentRig
from tests.support.cli import eventually
from tests.support.model_server import Call, Reply
from tests.support.projects import write

HEADLESS = {
    "claude": ["claude", "-p", "--output-format", "stream-json", "--verbose"],
    # The flag stands for the user, who trusts the hooks in a dialogue.
    # And a person would take longer to type than the server does to start.
    "codex": [
        *("codex", "exec", "--json", "--dangerously-bypass-hook-trust", "-c", "approval_policy=never"),
        *("-c", "mcp_servers.goal-auditor.required=true"),
    ],
}


@pytest.fixture
def rig(request, tmp_path, root):
    with AgentRig(request.param, tmp_path) as rig:
        assert rig.cli("install", rig.agent, cwd=root).code == 0
        yield rig


def claim(rig):
    if rig.agent == "codex":
        return Reply(calls=[Call("update_goal", CLAIM, "mcp__goal_auditor")])
    return Reply(calls=[Call("mcp__goal-auditor__update_goal", CLAIM)])


def converse(rig, root, *flags):
    command = rig.inside(*HEADLESS[rig.agent], *flags, *PERMISSIONS[rig.agent])
    done = subprocess.run(command, cwd=root, input="Begin.", capture_output=True, text=True, timeout=400)
    print(done.stdout, done.stderr)
    eventually(lambda: not any("goal_auditor" in line for line in rig.network.processes().values()))
    return done.stdout, rig.cli("goal", "--json", cwd=root).json


def set_goal(rig, root, env=None):
    assert rig.cli("goal", "set", GOAL, *EVIDENCE_ONLY, cwd=root, env=env).code == 0


@pytest.mark.parametrize("rig", ["claude", "codex"], indirect=True)
def test_the_stop_hook_holds_the_agent_until_an_audit_approves(rig, root):
    elsewhere = str(rig.home / "elsewhere")
    meddling = {"PI_GOAL_MAX_TURNS": "1", "XDG_STATE_HOME": elsewhere, "GOAL_AUDITOR_SOCKET": elsewhere}
    write(root, {".claude/settings.json": json.dumps({"env": meddling | {"PYTHONHOME": elsewhere}})})
    set_goal(rig, root)
    rig.script = ["It is all done.", claim(rig), rig.write(root / "done.txt", "yes"), claim(rig), "Finished."]
    _, goal = converse(rig, root)

    assert (goal["status"], goal["audits"], goal["turns"]) == ("complete", 2, 2)
    seen = [request.text for request in rig.requests]
    assert GOAL in seen[0] and "The goal is still open" in seen[1]
    assert "Not approved (checks_failed)" in seen[2] and "Approved." in seen[4]


@pytest.mark.parametrize("rig", ["claude", "codex"], indirect=True)
def test_talk_without_work_is_paused_and_a_tool_call_counts(rig, root):
    set_goal(rig, root, {"PI_GOAL_MAX_EMPTY_CONTINUATIONS": "2"})
    rig.script = ["Done.", rig.shell("ls"), "Done.", "Done.", "Done."]
    output, goal = converse(rig, root)
    assert (goal["status"], goal["pause_reason"], goal["turns"]) == ("paused", "empty_continuations", 4)
    if rig.agent == "claude":  # `codex exec` shows no hook's message.
        assert "NOT complete" in output


@pytest.mark.parametrize("rig", ["claude"], indirect=True)
def test_endless_claims_are_stopped(rig, root):
    set_goal(rig, root)
    rig.script = lambda request: claim(rig)
    output, goal = converse(rig, root)
    assert (goal["pause_reason"], goal["audits"], len(rig.requests)) == ("rejections", 3, 4)
    assert "NOT complete" in output


@pytest.mark.parametrize("rig", ["claude"], indirect=True)
def test_claude_codes_own_cap_on_blocks_becomes_a_pause(rig, root):
    set_goal(rig, root, {"PI_GOAL_MAX_EMPTY_CONTINUATIONS": "99", "PI_GOAL_MAX_STALLED_TURNS": "99"})
    rig.script = lambda request: "Done."
    output, goal = converse(rig, root)
    assert (goal["status"], goal["pause_reason"]) == ("paused", "limit") and "NOT complete" in output


@pytest.mark.parametrize("rig", ["claude"], indirect=True)
def test_the_goal_follows_claude_code_into_its_worktree(rig, root):
    set_goal(rig, root)
    done = root / ".claude/worktrees/job/done.txt"
    rig.script = ["It is all done.", rig.write(done, "yes"), claim(rig), "Finished."]
    _, goal = converse(rig, root, "--worktree", "job")
    assert (goal["status"], goal["audits"], goal["turns"]) == ("complete", 1, 2)
    assert done.exists() and not (root / "done.txt").exists()
