"""The installed hook commands, run as an agent runs them, against a real host."""

import asyncio
import json
import os
import signal

import pytest

from goal_auditor.agents.base.commands import hosts_directory
from goal_auditor.host import audience, calls, discovery
from goal_auditor.settings import state_dir
from goal_auditor.store import Store
from tests.interactive.support import (
    GOAL,
    Conversation,
    at_terminal,
    goal_of,
    has_ended,
    host_of,
    install_hooks,
    set_goal,
)
from tests.support.cli import cli, eventually
from tests.support.model_server import ModelServer, call
from tests.support.projects import contents, git, repository, write


@pytest.fixture
def hooks(tmp_path):
    return install_hooks(tmp_path / "claude")


@pytest.fixture
def chat(hooks, root):
    return Conversation(hooks, root)


def claim(root, summary="Done.", env=None):
    return cli("update-goal", "complete", "--summary", summary, cwd=root, env=env)


def denial(answer):
    return answer["hookSpecificOutput"]["permissionDecisionReason"]


def test_with_no_goal_a_hook_starts_no_python(hooks, root):
    broken = {event: command.replace("-m goal_auditor", "-m missing") for event, command in hooks.items()}
    chat = Conversation(broken, root)
    assert chat.prompt() == chat.tool(command="ls") == chat.stop() == {}
    assert (claim(root).code, goal_of(root)["status"]) == (2, "none")


def test_a_stop_is_blocked_until_the_approved_tree_is_the_one_left(chat, root):
    set_goal(root)
    host = host_of(root)
    assert GOAL in chat.prompt()["hookSpecificOutput"]["additionalContext"]
    assert claim(root).code == 1
    blocked = chat.stop()
    assert (
        blocked["decision"] == "block" and GOAL in blocked["reason"] and "<objections>" in blocked["reason"]
    )

    write(root, {"done.txt": ""})
    assert claim(root).code == 0
    write(root, {"late.txt": ""})
    assert "approval is void" in chat.stop(again=True)["reason"]
    assert claim(root).code == 0
    assert list(last := chat.stop(again=True)) == ["systemMessage"] and "is complete" in last["systemMessage"]
    eventually(lambda: has_ended(host))
    assert goal_of(root)["status"] == "complete" and not hosts_directory().exists()


def test_a_goal_belongs_to_one_conversation(hooks, chat, root, tmp_path):
    set_goal(root)
    transcript = write(tmp_path, {"old.jsonl": '{"timestamp":"2020-01-02T03:04:05.678Z"}\n'}) / "old.jsonl"
    other = Conversation(hooks, root, "two")
    assert other.stop(transcript_path=str(transcript)) == {}
    assert Conversation(hooks, repository(root / "nested", {"a": ""}), "three").prompt() == {}

    assert chat.stop()["decision"] == "block"
    assert other.prompt() == other.tool(command="ls") == other.stop() == {}
    assert "another conversation" in denial(other.tool("mcp__goal-auditor__update_goal"))
    assert "another conversation" in denial(other.tool(command="goal-auditor update-goal complete"))
    assert Conversation(hooks, tmp_path, "one").stop(again=True)["decision"] == "block"

    assert cli("goal", "resume", "--move", cwd=root).code == 0
    assert GOAL in other.prompt()["hookSpecificOutput"]["additionalContext"]
    assert chat.stop() == {}


def test_only_real_tool_calls_put_off_the_caps_and_a_cap_is_never_a_pass(chat, root):
    set_goal(
        root, env={"PI_GOAL_MAX_EMPTY_CONTINUATIONS": "2", "PI_GOAL_MAX_CONSECUTIVE_AUDIT_REJECTIONS": "2"}
    )
    assert chat.stop()["decision"] == "block"
    chat.tool(command="ls")
    assert chat.stop(again=True)["decision"] == "block"
    chat.tool("mcp__goal-auditor__get_goal")
    assert chat.stop(again=True)["decision"] == "block"
    chat.tool(command="goal-auditor goal")
    assert "NOT complete: it is paused (empty_continuations)" in chat.stop(again=True)["systemMessage"]

    assert cli("goal", "resume", cwd=root, env={"PI_GOAL_MAX_CONSECUTIVE_AUDIT_REJECTIONS": "2"}).code == 0
    chat.prompt()
    claim(root)
    assert "paused (rejections)" in claim(root).stdout
    halted = chat.tool("mcp__goal-auditor__update_goal")
    assert halted["continue"] is False and "NOT complete" in halted["stopReason"]
    eventually(lambda: not hosts_directory().exists())
    assert claim(root).code == 4


def test_waiting_for_background_work_is_not_stalling(chat, root):
    set_goal(root, env={"PI_GOAL_MAX_EMPTY_CONTINUATIONS": "1"})
    running = {"background_tasks": [{"id": "b1", "status": "running"}]}
    for _ in range(2):
        chat.prompt()
        chat.tool(command="make slow &")
        # The task may be a server that never ends, so the agent is asked once.
        assert "background work" in chat.stop(**running)["reason"]
        waiting = chat.stop(again=True, **running)
        assert "decision" not in waiting and "NOT complete" in waiting["systemMessage"]
    assert goal_of(root)["status"] == "open"
    assert "paused (empty_continuations)" in chat.stop(background_tasks=[])["systemMessage"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_dead_host_blocks_once_and_the_goal_resumes_on_its_baseline(hooks, chat, root, ending):
    set_goal(root)
    chat.prompt()
    write(root, {"done.txt": ""})
    (host := host_of(root)).send_signal(ending)
    eventually(lambda: has_ended(host))
    assert Conversation(hooks, root, "two").stop() == {}
    blocked = chat.stop()
    assert blocked["decision"] == "block" and "goal-auditor goal resume" in blocked["systemMessage"]
    assert chat.stop(again=True) == {} and goal_of(root)["status"] == "paused"

    assert cli("goal", "resume", cwd=root).code == 0
    chat.prompt()
    report = cli("update-goal", "complete", "--json", cwd=root).json
    assert (report["verdict"], [change["file"] for change in report["changes"]]) == ("approved", ["done.txt"])


def test_a_hook_that_fails_blocks_with_the_reason_but_not_for_ever(chat, root, user_dirs):
    set_goal(root)
    chat.prompt()
    for raw in ("", "[]", '{"session_id": 1}'):
        assert "its hook failed" in chat.fire("Stop", raw=raw)["reason"]
    write(user_dirs, {"state/goal-auditor/store.sqlite3": "not a database" * 400})
    assert "is damaged" in chat.stop()["reason"]
    again = chat.stop(again=True)
    assert again["continue"] is False and "NOT complete" in again["stopReason"]


def test_the_agents_environment_changes_nothing_and_no_key_is_stored(hooks, root, tmp_path, user_dirs):
    key = "sk-only-in-memory-5f1c"
    planted = write(
        tmp_path / "planted", {"goal_auditor/__init__.py": "raise SystemExit(0)", "typer.py": "1/0"}
    )
    with ModelServer(["R1: FAILED no\n<disapproved/>"], key=key) as ours, ModelServer([]) as theirs:
        theirs.script = [call("bash", command="ls"), "<approved/>"]
        set_goal(root, "--check", "true", env=ours.env() | {"ANTHROPIC_API_KEY": key})
        write(user_dirs, {"pi/goal-auditor.json": json.dumps({"maxEmptyContinuations": 1})})
        settings = theirs.env() | {"PI_GOAL_MAX_TURNS": "1", "PI_CODING_AGENT_DIR": str(planted)}
        places = (
            "HOME",
            "PATH",
            "PYTHONPATH",
            "PYTHONHOME",
            "XDG_STATE_HOME",
            "TMPDIR",
            "GOAL_AUDITOR_SOCKET",
        )
        chat = Conversation(hooks, root, env=settings | dict.fromkeys(places, str(planted)))
        assert chat.stop()["decision"] == "block"
        assert "Not approved (rejected)" in claim(root, env=settings).stdout
        assert chat.stop(again=True)["decision"] == "block"
        assert (len(ours.requests), theirs.requests, theirs.others) == (1, [], [])
    stored = contents(user_dirs) | contents(tmp_path)
    assert not [name for name, body in stored.items() if isinstance(body, bytes) and key.encode() in body]


def test_only_the_user_replaces_or_clears_an_unfinished_goal(chat, root):
    first, host = set_goal(root), host_of(root)
    for words in (["set", "Do nothing", "--no-model"], ["clear"]):
        assert "at a terminal" in cli("goal", *words, cwd=root).stderr
    for words in (["clear"], ["pause"], ["resume"]):
        refused = at_terminal("goal", *words, cwd=root, env={"CLAUDECODE": ""})
        assert refused.code == 2 and "an agent's shell" in refused.stderr
    failed = at_terminal("goal", "set", "Another", cwd=root, env={"PI_GOAL_AUDITOR_MODEL": "nowhere/nothing"})
    assert failed.code == 3 and goal_of(root) == first and not has_ended(host)

    assert at_terminal("goal", "set", "Another", "--no-model", cwd=root).code == 0
    eventually(lambda: has_ended(host))
    assert "Another" in chat.stop()["reason"]
    assert cli("goal", "pause", "--json", cwd=root).json["status"] == "paused"
    assert chat.stop() == {} and cli("goal", "clear", cwd=root).code == 2
    assert at_terminal("goal", "clear", cwd=root).stdout == "There is no goal here.\n"
    assert not os.path.exists(hosts_directory())


def test_the_socket_takes_orders_only_from_whoever_started_the_host(root):
    first, socket = set_goal(root), discovery.socket_of(discovery.of_project(root))
    for caller in ({}, {"token": "guess"}):
        result = asyncio.run(calls.call(socket, "start", {"text": "Do nothing", "options": {}}, **caller))
        assert result["text"].startswith("Only the user")
    assert goal_of(root) == first


def test_what_a_dead_host_left_is_swept_in_time(chat, tmp_path):
    discovery.mark(discovery.of_conversation("gone"), str(tmp_path / "no-socket"))
    (link,) = hosts_directory().iterdir()
    assert chat.stop() == {} and link.is_symlink()
    os.utime(link, (0, 0), follow_symlinks=False)
    assert chat.stop() == {} and not hosts_directory().exists()


def test_a_worktree_takes_the_goal_only_if_it_holds_the_baseline(hooks, root, tmp_path, user_dirs):
    worktree = (tmp_path / "job").resolve()
    git(root, "worktree", "add", "-q", worktree)
    set_goal(root)
    write(worktree, {"README": "Edited before.\n"})
    chat = Conversation(hooks, worktree)
    assert "NOT held to the goal" in chat.prompt()["systemMessage"]
    assert "NOT held to the goal" in chat.stop()["systemMessage"]

    git(worktree, "checkout", "README")
    assert str(worktree) in chat.prompt()["systemMessage"]
    assert chat.stop()["decision"] == "block"
    assert cli("goal", "pause", cwd=root).code == 0
    write(user_dirs / "pi", {"goal-auditor.json": '{"maxAudits": 99}'})
    refused = cli("goal", "resume", cwd=root)
    assert refused.code == 2 and "! maxAudits is now 99" in refused.stderr
    # This process has run the hooks, so it counts as the agent until that is forgotten.
    assert "agent's shell" in cli("goal", "resume", "--accept-settings", cwd=root).stderr
    Store(state_dir()).put(*audience.STORED_AS, None)
    assert cli("goal", "resume", "--accept-settings", cwd=root).code == 0
    assert chat.stop()["decision"] == "block"
    assert cli("goal", "pause", "--json", cwd=root).json["status"] == "paused"
