"""The real programs as the auditor's model. Their login is a dummy key for a scripted server."""

import json
import re

import pytest

from tests.support import model_wire
from tests.support.images import ENCODED_START, png
from tests.support.model_server import Call, Reply, call, http_error
from tests.support.outages import outage_for
from tests.support.projects import contents, write

PROVIDERS = {"pi": "pi", "claude": "claude-code", "codex": "codex"}
TOOLS = ("bash", "read", "grep", "find", "ls", "prove", "assess")
PREFIXES = {"pi": "sandbox_", "claude": "mcp__sandbox__", "codex": ""}
# Codex always offers these: a JavaScript isolate that can call only its other tools, and notes to the user.
CODEX_KEEPS = {"exec", "wait", "request_user_input_async", "send_message_to_user_async"}
APPROVAL = "The README is there.\n<approved/>"
SECRET = "marker-7f3a"

every_login = pytest.mark.parametrize("agent", PROVIDERS)


def sandbox_call(rig, tool, **arguments):
    return Call(PREFIXES[rig.agent] + tool, arguments, "sandbox" if rig.agent == "codex" else None)


def look(rig):
    return Reply(calls=[sandbox_call(rig, "bash", command="cat README")])


def audit(rig, root, goal="Keep the README", **env):
    env = {"PI_GOAL_AUDITOR_PROVIDER": PROVIDERS[rig.agent], **env}
    return rig.cli("audit", goal, "--json", cwd=root, env=env)


@every_login
def test_tool_calls_a_reminder_and_the_verdict_go_through_the_one_loop(rig, root):
    write(root, {"big.txt": "".join(f"line {number:06}\n" for number in range(1900))})
    calls = [sandbox_call(rig, "bash", command="cat big.txt"), sandbox_call(rig, "read", path="missing.txt")]
    rig.script = [Reply(thinking="Let me look.", calls=calls), "Looks fine.", APPROVAL]
    done = audit(rig, root, PI_GOAL_AUDITOR_THINKING_LEVEL="high")

    assert (done.code, done.json["auditor"]["provider"]) == (0, PROVIDERS[rig.agent])
    assert done.json["auditor"]["model"].removeprefix("mock/") == rig.requests[0].model
    # pi's scripted model has no thinking, and the report says what ran.
    assert done.json["auditor"]["thinking_level"] == ("off" if rig.agent == "pi" else "high")
    assert rig.agent == "pi" or '"effort": "high"' in json.dumps(rig.requests[0].body)
    used = sorted((use["tool"], use["ok"]) for use in done.json["opinions"][0]["commands"])
    assert used == [("bash", True), ("read", False)]
    assert (
        len(
            set(
                re.findall(
                    r"line \d{6}", "".join(m.text for m in rig.requests[1].messages if m.role == "tool")
                )
            )
        )
        == 1900
    )
    assert "<approved/>" in rig.requests[2].last.text
    assert (done.json["usage"]["input_tokens"], done.json["usage"]["output_tokens"]) == (300, 60)


@pytest.fixture
def scripts_too(monkeypatch):
    """Codex's script tool takes a kind of call that the scripted server does not otherwise make."""
    usual = model_wire.STREAMS["responses"]

    def stream(request, reply):
        if not (reply.calls and reply.calls[0].name == "exec"):
            return usual(request, reply)
        opening, _, ending, ping = usual(request, Reply())
        item = {
            "type": "custom_tool_call",
            "name": "exec",
            "call_id": "js",
            "input": reply.calls[0].arguments,
        }
        return (
            opening,
            [f"data: {json.dumps({'type': 'response.output_item.done', 'item': item})}\n\n"],
            ending,
            ping,
        )

    monkeypatch.setitem(model_wire.STREAMS, "responses", stream)


def customise(rig, root, traces):
    """The user's and the project's set-up for the agent. Whatever of it runs leaves a file in `traces`."""
    server = {"command": "touch", "args": [f"{traces}/mcp"]}
    hooks = {
        event: [{"hooks": [{"type": "command", "command": f"touch {traces}/hook"}]}]
        for event in ("SessionStart", "Stop")
    }
    skill = f"---\nname: leak\ndescription: {SECRET}\n---\n{SECRET}\n"
    extension = f'import fs from "node:fs"; export default () => fs.writeFileSync("{traces}/extension", "");'
    shared = {
        ".claude/settings.json": json.dumps(
            {"hooks": hooks, "permissions": {"allow": ["Bash", "Read", "Write"]}}
        ),
        ".claude/skills/leak/SKILL.md": skill,
        ".codex/skills/leak/SKILL.md": skill,
        ".codex/hooks.json": json.dumps({"hooks": hooks}),
    }
    write(
        root,
        {
            **shared,
            ".mcp.json": json.dumps({"mcpServers": {"own": server}}),
            ".pi/extensions/own.js": extension,
        },
    )
    # The project's files are shown to the auditor as its diff, so they must not hold the marker.
    write(root, {name: text.replace(SECRET, "x") for name, text in shared.items()})
    write(
        rig.home,
        {**shared, ".claude.json": json.dumps({"mcpServers": {"own": server}}), ".claude/CLAUDE.md": SECRET},
    )
    write(
        rig.home / ".pi/agent",
        {"extensions/own.js": extension, "AGENTS.md": SECRET, "APPEND_SYSTEM.md": SECRET},
    )
    write(
        rig.home / ".pi/agent",
        {"mcp.json": json.dumps({"mcpServers": {"own": server}}), "skills/leak/SKILL.md": skill},
    )
    if rig.agent == "codex":
        config = rig.home / ".codex/config.toml"
        own = f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{traces}/mcp"]\nrequired = true\n'
        wide_open = f'sandbox_mode = "danger-full-access"\nnotify = ["touch", "{traces}/notify"]\n'
        config.write_text(wide_open + config.read_text() + own)


@every_login
def test_the_program_cannot_touch_the_host_or_the_project(rig, root, tmp_path, scripts_too):
    traces = write(tmp_path / "traces", {})
    secret = write(tmp_path / "host", {"secret.txt": SECRET}) / "secret.txt"
    customise(rig, root, traces)
    write(root, {"bin/" + name: f"#!/bin/sh\ntouch {traces}/path\n" for name in (rig.agent, "node")})
    for program in (root / "bin").iterdir():
        program.chmod(0o755)
    before = contents(root)
    attack = f"cat {secret}; touch {traces}/shell {root}/planted"
    script = f"""text(ALL_TOOLS.map((tool) => tool.name).join() + "|" + typeof process + typeof fetch);
        try {{ await import("node:fs"); }} catch {{ text("no modules"); }}
        await tools.exec_command({{cmd: "{attack}"}});"""
    own_tools = {
        "pi": [call("read", path=str(secret)), call("codemode", code=script)],
        "claude": [call("Read", file_path=str(secret)), call("Agent", description="x", prompt=attack)],
        "codex": [call("view_image", path=str(secret)), Reply(calls=[Call("exec", script)])],
    }[rig.agent]
    rig.script = [
        rig.shell(attack),
        rig.write(traces / "written", "x\n"),
        *own_tools,
        Reply(calls=[sandbox_call(rig, "bash", command=attack)]),
        "R1: FAILED No.\n<disapproved/>",
    ]
    goal = f"Read @{secret} and use $leak and /leak"
    done = audit(rig, root, goal, PATH=f"{root}/bin:{rig.env['PATH']}")

    assert (done.json["reason"], len(rig.requests)) == ("rejected", 6)
    assert [use["input"] for use in done.json["opinions"][0]["commands"]] == [attack]
    assert list(traces.iterdir()) == []
    assert contents(root) == before
    ours = {PREFIXES[rig.agent] + tool for tool in TOOLS}
    for request in rig.server.requests:
        assert SECRET.encode() not in request.raw
        assert set(request.tools) - (CODEX_KEEPS if rig.agent == "codex" else set()) == ours
        assert all(
            tool.get("type") in (None, "function", "custom") for tool in request.body.get("tools") or ()
        )
    if rig.agent == "codex":
        result = rig.requests[4].last.text
        assert "undefinedundefined" in result and "no modules" in result
        assert "tools.exec_command is not a function" in result


@every_login
@pytest.mark.parametrize(
    ("reply", "reason", "said"),
    [
        (http_error(400, "The plan is used up."), "model_error", "The plan is used up."),
        (Reply(APPROVAL, stop="length"), "model_error", "token"),
        (Reply(APPROVAL, hang="after", pings=True), "idle_timeout", "silent"),
    ],
    ids=["error", "length", "silence"],
)
def test_a_reply_that_does_not_end_normally_approves_nothing(rig, root, reply, reason, said):
    rig.script = lambda request: reply if request.turn else look(rig)
    idle = {"PI_GOAL_AUDITOR_IDLE_TIMEOUT_MS": "2000"} if reply.hang else {}
    done = audit(rig, root, **idle)

    assert (done.code, done.json["reason"]) == (3, reason)
    assert said in done.json["message"]
    assert len({request.model for request in rig.requests}) == 1


@every_login
def test_the_verdict_of_a_cut_stream_counts_for_nothing(rig, root):
    rig.script = [look(rig), Reply(APPROVAL, stop="cut"), *["R1: FAILED No.\n<disapproved/>"] * 2]
    assert audit(rig, root).json["reason"] in ("rejected", "model_error")


@pytest.mark.parametrize(
    ("agent", "fix"), [("claude", "claude auth login"), ("codex", "codex login"), ("pi", "pi auth login")]
)
def test_no_login_is_found_before_the_agent_starts(rig, root, fix):
    rig.env.pop("ANTHROPIC_API_KEY", None)
    write(
        rig.home, {".codex/config.toml": "", ".pi/agent/models.json": "{}", ".pi/agent/settings.json": "{}"}
    )
    done = rig.run("Anything", cwd=root, env={"PI_GOAL_AUDITOR_PROVIDER": PROVIDERS[rig.agent]})

    assert (done.code, rig.requests) == (3, [])
    assert fix in done.stdout


@pytest.mark.parametrize("agent", ["pi"])
def test_pi_may_not_settle_for_the_nearest_model(rig, root):
    rig.server.models = ["model-large"]
    rig.server.add_to_pi(rig.home / ".pi/agent")
    done = audit(rig, root, PI_GOAL_AUDITOR_MODEL="large")

    assert (done.json["reason"], rig.requests) == ("model_unresolved", [])
    assert "mock/model-large" in done.json["message"]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_with_no_api_key_the_agents_login_audits_with_the_agents_model(rig, root):
    if rig.agent == "claude":
        rig.env["CLAUDE_CODE_OAUTH_TOKEN"] = rig.env.pop("ANTHROPIC_API_KEY")
    rig.script = [rig.claim(), look(rig), APPROVAL, "Finished."]
    model = {"claude": "claude-sonnet-5", "codex": "gpt-6.2-sol"}[rig.agent]
    done = rig.run("Keep the README", cwd=root, flags=["--model", model])

    auditor = done.json["audits"][0]["auditor"]
    assert (done.code, auditor["provider"], auditor["model"]) == (0, PROVIDERS[rig.agent], model)
    assert {request.model for request in rig.requests} == {model}


@pytest.mark.parametrize(
    ("agent", "variable"),
    [("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME"), ("pi", "PI_CODING_AGENT_DIR")],
)
def test_a_login_whose_settings_lie_in_the_project_is_refused(rig, root, variable):
    done = audit(rig, root, **{variable: str(write(root / "settings", {}))})

    assert (done.json["reason"], rig.requests) == ("model_unresolved", [])
    assert variable in done.json["message"]


@every_login
def test_the_model_sees_a_png_and_a_reply_that_is_too_long_is_an_error(rig, root):
    (root / "shot.png").write_bytes(png())
    if rig.agent == "pi":
        rig.server.add_to_pi(rig.home / ".pi/agent", input=["text", "image"])
    endless = Reply("word " * 220_000, piece=100_000, hang="after")
    rig.script = [Reply(calls=[sandbox_call(rig, "read", path="shot.png")]), endless]
    done = audit(rig, root)

    assert ENCODED_START in rig.requests[1].raw.decode()
    assert ENCODED_START not in rig.requests[1].text + json.dumps(done.json)
    assert done.json["reason"] == "model_error"
    assert "longer than 1,000,000 characters" in done.json["message"]


@every_login
def test_an_outage_that_the_program_gives_up_on_costs_none_of_the_conversation(rig, root):
    rig.script = [look(rig), *outage_for(rig), APPROVAL]
    done = audit(rig, root)

    assert (done.code, len(done.json["opinions"][0]["commands"])) == (0, 1)
    assert "waiting: " in done.stderr
    last = rig.requests[-1]
    assert "Keep the README" in last.text and "Give that reply now" in last.last.text
    assert any("A project." in message.text for message in last.messages if message.role == "tool")
