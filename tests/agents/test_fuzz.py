"""Each event reader, fed its agent's real events with parts dropped, swapped and spoiled. Seeded."""

import copy
import json
import random
from contextlib import suppress
from types import SimpleNamespace

import pytest

from goal_auditor.agents.acp.events import AcpEvents
from goal_auditor.agents.base.driver import TurnFailed
from goal_auditor.agents.claude.driver import ClaudeEvents
from goal_auditor.agents.claude.login import ClaudeConversation
from goal_auditor.agents.codex.driver import CodexEvents
from goal_auditor.agents.codex.login import CodexConversation
from goal_auditor.agents.pi.driver import PiEvents
from goal_auditor.agents.pi.login import PiConversation
from goal_auditor.core.errors import ModelError
from goal_auditor.core.identity import now
from goal_auditor.core.run import AgentPlan, AuditOptions, Goal
from goal_auditor.goals.gate import Gate
from goal_auditor.goals.turn import TurnContext
from goal_auditor.models.protocol import Reply, Tool
from goal_auditor.pipeline import AuditContext
from goal_auditor.system.rpc import Rpc

ROUNDS = 400
JUNK = [None, True, 0, -5, 10**30, 1.5, float("nan"), float("inf"), "", "-x", "\ud800\0\x1b[2J", "x" * 9000]
JUNK += [[], {}, [None, [1]], {"type": "text"}, [{"type": "text", "text": {}}], {"type": []}]
TEXT = [{"type": "text", "text": "Hello"}]

PI = [
    {"type": "session", "id": "s"},
    {"type": "tool_execution_start", "toolName": "bash", "args": {"command": "ls"}},
    {"type": "extension_ui_request", "id": "1", "title": "bash", "placeholder": '{"command": "ls"}'},
    {"type": "tool_execution_end", "toolName": "bash", "result": {"content": TEXT}, "isError": False},
    {"type": "auto_retry_start", "delayMs": 5},
    {
        "type": "message_end",
        "message": {
            "role": "assistant",
            "content": TEXT,
            "stopReason": "stop",
            "usage": {"input": 7, "cost": {"total": 0.1}},
        },
    },
    {"type": "agent_settled"},
]
CLAUDE = [
    {
        "type": "control_response",
        "response": {
            "request_id": "get_usage",
            "response": {"session": {"model_usage": {}, "total_cost_usd": 0}},
        },
    },
    {"type": "system", "subtype": "init", "session_id": "s", "tools": ["mcp__goal__update_goal"]},
    {
        "type": "assistant",
        "message": {"content": [{"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "ls"}}]},
    },
    {"type": "system", "subtype": "permission_denied", "tool_name": "Bash"},
    {
        "type": "control_request",
        "request_id": "r",
        "request": {
            "message": {"id": 1, "method": "tools/call", "params": {"name": "bash", "arguments": {}}}
        },
    },
    {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1", "content": TEXT}]}},
    {"type": "stream_event", "event": {"type": "message_start", "message": {"usage": {"input_tokens": 7}}}},
    {"type": "assistant", "message": {"content": TEXT}},
    {
        "type": "stream_event",
        "event": {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": 1},
        },
    },
    {
        "type": "result",
        "is_error": False,
        "stop_reason": "end_turn",
        "total_cost_usd": 0.1,
        "modelUsage": {"m": {"inputTokens": 7}},
    },
]
CLAUDE_LOGIN = [{"type": "system", "subtype": "init", "tools": ["mcp__sandbox__bash"]}, *CLAUDE[2:]]
CODEX = [
    {"type": "thread.started", "thread_id": "s"},
    {"type": "item.started", "item": {"id": "1", "type": "command_execution", "command": "ls"}},
    {
        "type": "item.completed",
        "item": {"id": "1", "type": "command_execution", "command": "ls", "aggregated_output": "a"},
    },
    {
        "type": "item.completed",
        "item": {"id": "1", "type": "file_change", "changes": [{"path": "a"}], "status": "failed"},
    },
    {
        "type": "item.completed",
        "item": {
            "id": "2",
            "type": "mcp_tool_call",
            "server": "goal",
            "tool": "get_goal",
            "result": {"content": TEXT},
        },
    },
    {"type": "item.completed", "item": {"id": "3", "type": "agent_message", "text": "Hello"}},
    {"type": "turn.completed", "usage": {"input_tokens": 7}},
    {"type": "turn.failed", "error": {"message": "No"}},
]
CODEX_LOGIN = [
    {"method": "item/tool/call", "id": 1, "params": {"tool": "bash", "arguments": {}}},
    {"method": "item/started", "params": {"item": {"type": "agentMessage"}}},
    {"method": "item/agentMessage/delta"},
    {"method": "item/completed", "params": {"item": {"type": "agentMessage", "text": "Hello"}}},
    {"method": "thread/tokenUsage/updated", "params": {"tokenUsage": {"total": {"inputTokens": 7}}}},
    {"method": "turn/completed", "params": {"turn": {"status": "completed", "error": None}}},
]
ACP = [
    {
        "update": {
            "sessionUpdate": "tool_call",
            "toolCallId": "1",
            "title": "bash",
            "kind": "execute",
            "status": "pending",
        }
    },
    {
        "toolCall": {
            "toolCallId": "1",
            "_meta": {"gemini-cli": {"mcp": {"server_name": "a", "tool_name": "b"}}},
        },
        "options": [{"kind": "allow_once", "optionId": "yes"}, {"kind": "reject_once", "optionId": "no"}],
    },
    {
        "update": {
            "sessionUpdate": "tool_call_update",
            "toolCallId": "1",
            "status": "completed",
            "rawInput": {"command": "ls"},
            "content": [{"content": TEXT[0]}],
        }
    },
    {"update": {"sessionUpdate": "agent_message_chunk", "content": TEXT[0]}},
    {"update": {"sessionUpdate": "usage_update", "cost": {"currency": "USD", "amount": 0.1}}},
    {"stopReason": "end_turn", "usage": {"inputTokens": 7}},
]


def spoiled(value, rng, top=True):
    if not top and rng.random() < 0.06:
        return copy.deepcopy(rng.choice(JUNK))
    if isinstance(value, dict):
        return {key: spoiled(item, rng, False) for key, item in value.items() if rng.random() > 0.03}
    return [spoiled(item, rng, False) for item in value] if isinstance(value, list) else value


def streams(events):
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        order = rng.choices(events, k=len(events)) if seed % 3 == 0 else events
        yield rng, [spoiled(event, rng) for event in order]


def acp_reader(turn):
    events = AcpEvents(turn, lambda kind: False)

    def read(line):
        message = {}
        with suppress(ValueError):
            message = json.loads(line)
        answer = events.handle(
            "session/update" if "update" in message else "session/request_permission", message
        )
        assert not answer or answer["outcome"].get("optionId") != "yes"
        if "stopReason" in message:
            events.flush()
            events.finish(message)

    return read


READERS = {
    "pi": (PI, lambda turn: PiEvents(turn).read),
    "claude": (CLAUDE, lambda turn: ClaudeEvents(turn, turn.warn, "prompt", lambda message: None).read),
    "codex": (CODEX, lambda turn: CodexEvents(turn).read),
    "acp": (ACP, acp_reader),
}


@pytest.mark.parametrize("name", READERS)
def test_no_event_crashes_a_run_or_completes_its_goal(name, root, monkeypatch):
    events, reader = READERS[name]
    rig = AuditContext.configured(root, AuditOptions(), lambda event: None)
    monkeypatch.setattr(rig.store, "save_goal", Goal.model_dump_json)
    plan = AgentPlan(command=(name,))
    goal = Goal(
        id="g", text="t", root=str(root), created_at=now(), baseline=None, options=rig.options, agent=plan
    )
    gate = Gate(goal, rig)

    turn = TurnContext(gate, {})
    read = reader(turn)
    for event in events:
        read(json.dumps(event))
    assert (turn.tool_calls, turn.usage.input_tokens, turn.last_words()) == (1, 7, "Hello")

    for rng, stream in streams(events):
        turn = TurnContext(gate, {})
        read = reader(turn)
        with suppress(TurnFailed):
            for line in map(json.dumps, stream):
                read(line[: rng.randrange(len(line))] if rng.random() < 0.03 else line)
        assert gate.goal.state.status == "open" and gate.goal.state.approved_tree is None
        assert 0 <= turn.usage.input_tokens < 10**13 and 0 <= (turn.usage.cost_usd or 0) < 10**13
        assert (turn.conversation or "").isprintable() and not (turn.conversation or "").startswith("-")


CHANNEL = SimpleNamespace(send=json.dumps)
SESSIONS = {
    "pi": (PI, lambda: PiConversation(CHANNEL), '"stopReason": "stop"'),
    "claude": (
        CLAUDE_LOGIN,
        lambda: ClaudeConversation(CHANNEL, [Tool("bash", "", {})]),
        '"is_error": false, "stop_reason": "end_turn"',
    ),
    "codex": (CODEX_LOGIN, lambda: CodexConversation(Rpc(CHANNEL), "thread", None), '"status": "completed"'),
}


@pytest.mark.parametrize("name", SESSIONS)
def test_a_logins_reply_is_final_only_when_its_program_says_that_it_ended_normally(name):
    events, make, normal_end = SESSIONS[name]
    session = make()
    assert [session.read(event) for event in events][-1] == Reply("Hello")
    assert session.usage.input_tokens == 7

    for _, stream in streams(events):
        session = make()
        with suppress(ModelError):
            for index, event in enumerate(stream):
                reply = session.read(event)
                if isinstance(reply, Reply) and not reply.tool_calls:
                    assert isinstance(reply.text, str) and normal_end in json.dumps(stream[: index + 1])
