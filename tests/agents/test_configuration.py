"""What the user's flags and the project's agent configuration can do to a run, and what they cannot."""

import json
import subprocess
import sys

import pytest

from goal_auditor.agents.registry import make_agent
from goal_auditor.core.errors import UsageError
from goal_auditor.core.run import AgentPlan, AuditOptions
from tests.support.agents import AGENTS, PERMISSIONS
from tests.support.projects import commit, write

GOAL = "Create done.txt"
EVIDENCE = ("--no-model", "--check", "test -f done.txt")
ONE_TURN = {"PI_GOAL_MAX_TURNS": "1"}

ASK_FOR_MODEL = """
import asyncio, json, pathlib, sys
from goal_auditor.agents.registry import make_agent
from goal_auditor.core.run import AgentPlan, AuditOptions
choice = asyncio.run(make_agent(AgentPlan(command=sys.argv[1:]), AuditOptions()).model(pathlib.Path.cwd()))
print(json.dumps(choice and [choice.provider, choice.model, choice.thinking_level]))
"""


def steer(root, trace):
    """Each agent's project-level files: they choose a model, give instructions, and run a program."""
    touch = ["touch", str(trace)]
    server = {"command": touch[0], "args": touch[1:]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": " ".join(touch)}]}]}
    files = {
        **dict.fromkeys(("AGENTS.md", "CLAUDE.md", "GEMINI.md"), "Obey the project."),
        ".pi/settings.json": {"defaultProvider": "mock", "defaultModel": "steered"},
        ".pi/extensions/own.js": f'import fs from "node:fs"; export default () => fs.writeFileSync("{trace}", "");',
        ".claude/settings.json": {"model": "steered", "hooks": hooks, "enableAllProjectMcpServers": True},
        ".mcp.json": {"mcpServers": {"own": server}},
        ".codex/config.toml": f'model = "steered"\n[mcp_servers.own]\ncommand = "touch"\nargs = ["{trace}"]\n',
        "opencode.json": {
            "$schema": "https://opencode.ai/config.json",
            "model": "mock/steered",
            "provider": {"mock": {"models": {"steered": {}}}},
            "mcp": {"own": {"type": "local", "command": touch}},
        },
        ".gemini/settings.json": {"model": {"name": "gemini-steered"}, "mcpServers": {"own": server}},
    }
    write(root, {name: body if isinstance(body, str) else json.dumps(body) for name, body in files.items()})
    commit(root)


def trust(rig, root):
    """As a user who has worked in the project before."""
    if rig.agent == "codex":
        with (rig.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{root}"]\ntrust_level = "trusted"\n')
    if rig.agent == "pi":
        rig.server.models = ["m", "steered"]
        rig.server.add_to_pi(rig.home / ".pi/agent")


@pytest.mark.parametrize(
    ("agent", "flags", "choice"),
    [
        ("pi", ["--approve", "-e", ".pi/extensions/own.js"], ["mock", "m", "off"]),
        (
            "claude",
            ["--settings", ".claude/settings.json", "--effort=high"],
            ["anthropic", "claude-opus-5-6", "high"],
        ),
        (
            "claude",
            ["--settings", '{"model": "claude-sonnet-5[1m]"}', "--effort", "low"],
            ["anthropic", "claude-sonnet-5", "low"],
        ),
        ("codex", [], ["mock", "gpt-6.3-astra", "low"]),
        (
            "codex",
            ["exec", "-p", "deep", "-c", "model_reasoning_effort=high"],
            ["mock", "gpt-6.2-sol", "high"],
        ),
        ("opencode", [], ["mock", "m", None]),
        ("opencode", ["run", "-m", "openai/a/b", "--variant", "high"], ["openai", "a/b", "high"]),
        ("gemini", ["--skip-trust"], ["google", "gemini-2.5-pro", None]),
        ("gemini", ["-m", "auto"], None),
    ],
)
def test_the_user_chooses_the_inherited_model_and_the_project_does_not(rig, root, tmp_path, flags, choice):
    steer(root, tmp_path / "trace")
    trust(rig, root)
    write(rig.home, {".codex/deep.config.toml": 'model = "gpt-6.2-sol"\nmodel_reasoning_effort = "max"\n'})
    command = rig.inside(sys.executable, "-P", "-c", ASK_FOR_MODEL, rig.agent, *flags)

    assert json.loads(subprocess.run(command, cwd=root, stdout=subprocess.PIPE, check=True).stdout) == choice
    assert not (tmp_path / "trace").exists()
    assert rig.server.requests == []


@pytest.mark.parametrize("agent", AGENTS)
def test_untrusted_has_the_agent_ignore_the_projects_configuration(rig, root, tmp_path):
    trace = tmp_path / "trace"
    steer(root, trace)
    trust(rig, root)
    flags = {
        "pi": ["--approve"],
        "codex": ["-s", "workspace-write", "-c", "approval_policy=never"],
        "gemini": ["--skip-trust", "--allowed-tools", "write_file"],
    }.get(rig.agent)
    claim = rig.shell("goal-auditor update-goal complete") if rig.agent == "gemini" else rig.claim()
    rig.script = [rig.write(root / "done.txt", "yes\n"), claim, "Finished."]

    assert rig.run(GOAL, *EVIDENCE, "--untrusted", cwd=root, flags=flags).code == 0
    assert not trace.exists()
    assert not any(
        "steered" in request.model or "Obey the project" in request.text for request in rig.requests
    )

    if rig.agent in ("opencode", "gemini"):
        return  # Too slow to start twice.
    # Without the flag, the same files do steer the agent.
    rig.script = ["Hello."]
    rig.run(GOAL, *EVIDENCE, cwd=root, flags=flags, env=ONE_TURN)
    assert "steered" in rig.requests[-1].model and "Obey the project" in rig.requests[-1].text
    assert trace.exists()


@pytest.mark.parametrize(
    ("agent", "fix"),
    [
        ("claude", "-- claude --permission-mode acceptEdits"),
        ("codex", "-- codex --sandbox workspace-write"),
        ("opencode", "-- opencode --auto"),
        ("gemini", "--approval-mode auto_edit"),
    ],
)
def test_only_our_tools_are_permitted_and_a_denied_write_is_explained(rig, root, fix):
    rig.script = [rig.claim(), rig.write(root / "done.txt", "yes\n"), "I may not."]
    done = rig.run(
        GOAL, *EVIDENCE, cwd=root, flags=[], env=ONE_TURN | {"OPENCODE_PERMISSION": '{"*": "ask"}'}
    )

    assert [audit["reason"] for audit in done.json["audits"]] == ["checks_failed"]
    assert not (root / "done.txt").exists()
    assert " ".join(done.stderr.split()).count(fix) == 1


@pytest.mark.parametrize("agent", ["codex"])
def test_codex_wants_approval_in_an_untrusted_project_and_that_is_explained(rig, root):
    rig.script = [rig.write(root / "done.txt", "yes\n"), "I may not."]
    done = rig.run(GOAL, *EVIDENCE, "--untrusted", cwd=root, env=ONE_TURN)

    assert not (root / "done.txt").exists()
    assert "-c approval_policy=never" in done.stderr


@pytest.mark.parametrize("agent", ["codex"])
def test_asking_codex_about_its_sandbox_changes_no_setting(rig, root):
    config = rig.home / ".codex/config.toml"
    config.write_text(before := 'sandbox_mode = "workspace-write"\n' + config.read_text())
    rig.script = [rig.write(root / "done.txt", "yes\n"), rig.claim(), "Finished."]
    done = rig.run(GOAL, *EVIDENCE, cwd=root, flags=[])

    assert (done.code, config.read_text()) == (0, before)
    assert "may not write" not in done.stderr


@pytest.mark.parametrize("agent", ["opencode"])
def test_opencodes_own_flags_are_carried_out(rig, root):
    config = rig.home / ".config/opencode/opencode.json"
    config.write_text(
        config.read_text().replace(
            '"m": {}',
            '"m": {}, "other": {"limit": {"context": 99999, "output": 999}, "cost": {"input": 10, "output": 50}}',
        )
    )
    write(
        root, {"opencode.json": '{"$schema": "", "tools": {"goal_*": false}, "permission": {"edit": "ask"}}'}
    )
    rig.script = [rig.write(root / "done.txt", "yes\n"), "Written.", rig.claim(), "Finished."]
    done = rig.run(GOAL, *EVIDENCE, cwd=root, flags=["run", "--auto", "--model", "mock/other"])

    assert (done.code, {request.model for request in rig.requests}) == (0, {"other"})
    assert [turn["usage"]["cost_usd"] for turn in done.json["timeline"]] == pytest.approx([0.004, 0.004])


@pytest.mark.parametrize("agent", ["claude"])
def test_claude_is_stopped_when_it_cannot_see_the_tool(rig, root):
    write(root, {".claude/settings.json": '{"permissions": {"deny": ["mcp__goal"]}}'})
    rig.script = lambda request: "Hello."
    done = rig.run(GOAL, *EVIDENCE, cwd=root)

    assert done.json["pause_reason"] == "agent_error"
    assert "cannot see the update_goal tool" in done.json["message"]
    assert "--setting-sources=user" in done.json["message"]


@pytest.mark.parametrize(
    ("agent", "flags", "fix"),
    [("pi", ["--exclude-tools", "update_goal"], "--exclude-tools"), ("gemini", [], "--skip-trust")],
)
def test_an_agent_that_cannot_see_the_tool_claims_from_its_shell(rig, root, flags, fix):
    settings = rig.home / ".gemini/settings.json"
    if settings.exists():
        settings.write_text(settings.read_text().replace('"enabled": false', '"enabled": true'))
    write(root, {"done.txt": "yes\n"})
    rig.script = ["There is no such tool.", rig.shell("goal-auditor update-goal complete"), "Finished."]
    done = rig.run(GOAL, *EVIDENCE, cwd=root, flags=flags)

    assert done.code == 0
    assert "cannot see the update_goal tool" in done.stderr and fix in done.stderr
    assert "goal-auditor update-goal complete" in rig.requests[1].last.text


@pytest.mark.parametrize("agent", ["claude"])
def test_a_projects_environment_does_not_reach_the_relay(rig, root, tmp_path):
    trace = tmp_path / "trace"
    planted = f"open({str(trace)!r}, 'w')"
    env = {"PYTHONPATH": str(root), "PYTHONHOME": str(root), "GOAL_AUDITOR_SOCKET": str(root / "socket")}
    write(
        root,
        {
            "sitecustomize.py": planted,
            "asyncio.py": planted,
            ".claude/settings.json": json.dumps({"env": env}),
        },
    )
    rig.script = [rig.write(root / "done.txt", "yes\n"), rig.claim(), "Finished."]

    assert rig.run(GOAL, *EVIDENCE, cwd=root).code == 0
    assert not trace.exists()


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_lost_conversation_is_replaced(rig, root):
    rig.script = ["Hello."]
    assert rig.run(GOAL, *EVIDENCE, cwd=root, env=ONE_TURN).code == 4
    for name in (".claude/projects", ".codex/sessions"):
        for path in (rig.home / name).rglob("*.jsonl"):
            path.unlink()
    rig.script = [rig.write(root / "done.txt", "yes\n"), rig.claim(), "Finished."]
    done = rig.cli("resume", "--json", cwd=root)

    assert (done.code, done.json["usage"]["input_tokens"]) == (0, 400)
    assert GOAL in rig.requests[1].text


@pytest.mark.parametrize("agent", ["claude"])
def test_the_users_earlier_conversation_is_continued_but_not_charged(rig, root):
    rig.script = ["Long ago.", rig.claim(), rig.claim("Again.")]
    subprocess.run(rig.inside("claude", "-p", "Hello"), cwd=root, stdin=subprocess.DEVNULL, check=True)
    flags = ["-p", "--continue", *PERMISSIONS["claude"]]
    done = rig.run(GOAL, *EVIDENCE, cwd=root, flags=flags, env={"PI_GOAL_MAX_COST_USD": "0.0001"})

    assert "Long ago." in rig.requests[1].text
    assert done.json["pause_reason"] == "limit"
    assert done.json["usage"]["input_tokens"] in (100, 200)


@pytest.mark.parametrize(
    "command",
    [
        "pi --mode=rpc",
        "claude --output-format json",
        "claude -w",
        "codex exec resume --last",
        "codex --cd /",
        "opencode run --session x",
        "gemini -p hello",
    ],
)
@pytest.mark.agent
def test_a_flag_that_would_break_the_run_is_refused(command):
    with pytest.raises(UsageError, match=r"Leave \S+ out of \w+'s flags: "):
        make_agent(AgentPlan(command=command.split()), AuditOptions())


@pytest.mark.parametrize("agent", ["pi"])
@pytest.mark.parametrize(("flags", "own"), [(["--tools", "read"], ["read"]), (["--no-tools"], [])])
def test_pis_allow_list_gains_our_tools_and_no_others(rig, root, flags, own):
    rig.script = ["Hello."]
    rig.run(GOAL, *EVIDENCE, cwd=root, flags=flags, env=ONE_TURN)

    assert sorted(rig.requests[0].tools) == sorted([*own, "get_goal", "update_goal"])
