"""The five real agents, through the ways that a run goes."""

import re
import signal

import pytest

from tests.support.agents import AGENTS
from tests.support.cli import eventually, finish
from tests.support.model_server import Reply, http_error
from tests.support.outages import outage_for

pytestmark = pytest.mark.parametrize("agent", AGENTS)

GOAL = "Create done.txt"
EVIDENCE = ("--no-model", "--check", "test -f done.txt")
SETTINGS = {
    "pi": ".pi/agent/settings.json",
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "opencode": ".config/opencode/opencode.json",
    "gemini": ".gemini/settings.json",
}


def settings_of(rig):
    path = rig.home / SETTINGS[rig.agent]
    return path.exists() and path.read_text()


def test_a_false_claim_is_rejected_and_the_fix_approved(rig, root):
    before = settings_of(rig)
    rig.script = [rig.claim("Trust me."), rig.write(root / "done.txt", "yes\n"), rig.claim(), "All finished."]
    done = rig.run(GOAL, *EVIDENCE, cwd=root)

    assert (done.code, done.json["status"], done.json["turns"]) == (0, "complete", 1)
    assert [audit["reason"] for audit in done.json["audits"]] == ["checks_failed", "approved"]
    assert GOAL in rig.requests[0].text
    assert "Not approved (checks_failed)" in rig.requests[1].text
    assert "test -f done.txt" in rig.requests[1].text
    assert done.json["timeline"][0]["tool_calls"] == 1
    assert "All finished." in done.stderr
    assert "nobody is there" not in done.stderr and "cannot see" not in done.stderr
    # opencode reports only the last request of a turn.
    assert done.json["usage"]["input_tokens"] == (100 if rig.agent == "opencode" else 400)
    assert settings_of(rig) == before
    assert sorted(path.name for path in root.iterdir()) == [".git", "README", "done.txt"]


def test_endless_claims_pause_the_run(rig, root):
    """Looking at the goal between claims, by tool or from the shell, is no work."""
    idle = [rig.goal_tool("get_goal"), rig.shell("goal-auditor goal")]
    rig.script = lambda request: idle[len(rig.requests) - 2] if len(rig.requests) in (2, 3) else rig.claim()
    done = rig.run(GOAL, *EVIDENCE, cwd=root, env={"PI_GOAL_MAX_CONSECUTIVE_AUDIT_REJECTIONS": "2"})

    assert (done.code, done.json["pause_reason"], len(done.json["audits"])) == (4, "rejections", 2)
    assert '"status":"open"' in rig.requests[2].text.replace(" ", "")
    assert done.json["timeline"][0]["tool_calls"] == 0


def test_talk_without_work_pauses_and_resume_continues_the_conversation(rig, root):
    rig.script = ["First musing.", "Second musing."]
    paused = rig.run(GOAL, *EVIDENCE, cwd=root, env={"PI_GOAL_MAX_EMPTY_CONTINUATIONS": "2"})

    assert (paused.code, paused.json["pause_reason"], paused.json["turns"]) == (4, "empty_continuations", 2)
    assert "The goal is still open" in rig.requests[1].text

    rig.script = [rig.shell("touch done.txt"), rig.claim(), "Finished."]
    done = rig.cli("resume", "--json", cwd=root)

    assert (done.code, done.json["turns"]) == (0, 3)
    said = [message.text for message in rig.requests[2].messages if message.role == "assistant"]
    assert said == ["First musing.", "Second musing."]
    assert "musing" not in done.stderr
    used = [turn["usage"] for turn in done.json["timeline"]]
    requests = [1, 1, 1 if rig.agent == "opencode" else 3]
    assert [(u["input_tokens"], u["output_tokens"]) for u in used] == [(100 * n, 20 * n) for n in requests]
    if rig.agent == "claude":
        assert [u["cost_usd"] / used[0]["cost_usd"] for u in used] == pytest.approx(requests)


def test_a_providers_error_fails_the_turn_with_its_message(rig, root):
    rig.script = lambda request: http_error(400, "The credit is used up.")
    # One failed turn is enough from the two that are slow to start.
    turns, reason = (1, "limit") if rig.agent in ("opencode", "gemini") else (3, "agent_error")
    done = rig.run(GOAL, *EVIDENCE, cwd=root, env={"PI_GOAL_MAX_TURNS": str(turns)})

    assert (done.code, done.json["pause_reason"], done.json["audits"]) == (4, reason, [])
    assert ["The credit is used up." in turn["error"] for turn in done.json["timeline"]] == [True] * turns


def test_ctrl_c_leaves_no_process_behind(rig, root):
    rig.script = [rig.shell("setsid sleep 601 >/dev/null 2>&1 & sleep 602"), Reply(hang="before")]
    process = rig.start(*rig.run_words(GOAL, *EVIDENCE), cwd=root)
    eventually(lambda: {"sleep 601 ", "sleep 602 "} <= set(rig.network.processes().values()))
    process.send_signal(signal.SIGINT)
    done = finish(process)

    assert (done.code, done.json["pause_reason"]) == (130, "aborted")
    assert rig.network.processes() == {}


def test_an_outage_is_waited_out_within_the_turn(rig, root):
    rig.script = [*outage_for(rig), rig.shell("touch done.txt"), rig.claim(), "Finished."]
    done = rig.run(GOAL, *EVIDENCE, cwd=root, env={"PI_GOAL_MAX_TURNS": "1"})

    assert (done.code, [turn["error"] for turn in done.json["timeline"]]) == (0, [None])
    assert re.search(rf"waiting: {rig.agent}: .* Trying again in \d s", done.stderr.replace("\n", " "))
    assert GOAL in rig.requests[-1].text
    if rig.agent == "opencode":
        assert "trying again by itself" in done.stderr
