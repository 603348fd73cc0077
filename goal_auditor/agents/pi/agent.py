"""pi, driven through its JSON event stream."""

import asyncio
import json
import os
import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from goal_auditor.agents.process import json_object, run_to_end, spawned
from goal_auditor.core.errors import ModelUnresolved, UsageError
from goal_auditor.core.report import ThinkingLevel, Usage
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.core.text import one_line
from goal_auditor.goals import prompts
from goal_auditor.goals.agent import TurnContext, TurnFailed
from goal_auditor.goals.tools import GOAL_TOOLS
from goal_auditor.models import ModelChoice

START_TIMEOUT_S = 120.0

_EXTENSION = Path(__file__).with_name("relay.js")
_MODEL_FLAGS = ("--provider", "--model", "--models", "--thinking", "--agent-dir", "--api-key")
_SESSION_FLAGS = ("--session", "--session-id", "--fork")
_SESSION_SWITCHES = ("--continue", "-c")
_REFUSED = {
    "--mode": "goal-auditor reads pi's JSON events",
    "--no-session": "each turn continues the saved conversation",
    "--resume": "nobody is there to pick a session; use --session ID",
    "-r": "nobody is there to pick a session; use --session ID",
}


class PiAgent:
    name = "pi"
    reports_tools = True
    how_to_claim = prompts.CLAIM_BY_TOOL

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        self._program, *self._flags = plan.command
        self._untrusted = options.untrusted
        for flag in self._flags:
            if why := _REFUSED.get(flag.partition("=")[0]):
                raise UsageError(f"Leave {flag} out of pi's flags: {why}.")

    async def model(self) -> ModelChoice | None:
        """Ask pi itself, in an empty directory: it knows its patterns and defaults, and no project is read."""
        chosen, _ = _split(self._flags, (*_MODEL_FLAGS, "--extension", "-e"), ("--offline",))
        command = [self._program, "--mode", "rpc", "--no-session", "-na", "--no-mcp", *map(_absolute, chosen)]
        with tempfile.TemporaryDirectory(prefix="goal-auditor-") as empty:
            try:
                async with asyncio.timeout(START_TIMEOUT_S):
                    state = await _state(command, Path(empty))
            except TimeoutError:
                raise ModelUnresolved("pi did not say which model it uses. Check that `pi` starts.") from None
        model, level = state.get("model"), state.get("thinkingLevel")
        if not isinstance(model, dict) or model.get("id") in (None, "unknown"):
            return None
        return ModelChoice(
            model.get("provider"), model["id"], level if level in get_args(ThinkingLevel) else None
        )

    async def take_turn(self, prompt: str, turn: TurnContext) -> None:
        events = PiEvents(turn)
        env = {**turn.env, "GOAL_AUDITOR_TOOLS": json.dumps(GOAL_TOOLS)}
        ended = await run_to_end(self._command(turn.conversation), turn.root, env, prompt, events.read)
        if events.error:
            raise TurnFailed(events.error)
        if ended.code != 0 or not events.settled:
            raise TurnFailed(ended.describe("pi"))

    def _command(self, conversation: str | None) -> list[str]:
        session, flags = _split(self._flags, _SESSION_FLAGS, _SESSION_SWITCHES)
        if conversation or not session:
            session = ["--session-id", conversation or str(uuid.uuid4())]
        if self._untrusted:
            flags = ["--no-approve", "--no-context-files", *_split(flags, (), ("--approve", "-a"))[1]]
        return [self._program, "--mode", "json", "-e", str(_EXTENSION), *session, *_allow_goal_tools(flags)]


class PiEvents:
    """Reads pi's stream. pi exits 0 after a provider's error, so only the events tell."""

    def __init__(self, turn: TurnContext) -> None:
        self._turn = turn
        self.error: str | None = None
        self.settled = False

    def read(self, line: str) -> None:
        turn = self._turn
        match event := json_object(line):
            case {"type": "session", "id": str(conversation)}:
                turn.conversation_is(conversation)
            case {"type": "tool_execution_start", "toolName": str(tool), "args": dict(args)}:
                command = args.get("command") if isinstance(args.get("command"), str) else None
                turn.used_tool(tool, command or str(args.get("path") or json.dumps(args)), command)
            case {"type": "tool_execution_end", "toolName": str(tool), "result": dict(result)}:
                turn.tool_returned(tool, _text(result), ok=not event.get("isError"))
            case {"type": "message_end", "message": {"role": "assistant", **message}}:
                turn.said(_text(message))
                turn.spent(_usage(message.get("usage")))
                failed = message.get("stopReason") in ("error", "aborted")
                self.error = f"pi: {message.get('errorMessage') or message['stopReason']}" if failed else None
            case {"type": "agent_settled"}:
                self.settled = True


async def _state(command: Sequence[str], cwd: Path) -> dict[str, Any]:
    async with spawned(command, cwd, os.environ) as process:
        assert process.stdin and process.stdout and process.stderr
        process.stdin.write(b'{"type": "get_state"}\n')
        async for line in process.stdout:
            match json_object(line.decode("utf-8", "replace")):
                case {"type": "response", "command": "get_state", "data": dict(state)}:
                    return state
        complaint = one_line((await process.stderr.read()).decode("utf-8", "replace"), 600)
    raise ModelUnresolved(f"pi did not start, so its model is unknown. It said: {complaint}")


def _split(
    flags: Sequence[str], valued: Sequence[str], switches: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The named flags with their values, and all the others."""
    named: list[str] = []
    others: list[str] = []
    remaining = iter(flags)
    for flag in remaining:
        if flag in valued:
            named += [flag, next(remaining, "")]
        else:
            (named if flag in switches or flag.partition("=")[0] in valued else others).append(flag)
    return named, others


def _absolute(word: str) -> str:
    return os.path.abspath(word) if word.startswith(("./", "../")) or os.path.isfile(word) else word


def _allow_goal_tools(flags: Sequence[str]) -> list[str]:
    """Add our two tools to the user's allow-list, if there is one, and nothing else."""
    ours = ",".join(tool["name"] for tool in GOAL_TOOLS)
    result = list(flags)
    for index, flag in enumerate(result[:-1]):
        if flag in ("--tools", "-t") and not result[index + 1].startswith(("+", "-")):
            result[index + 1] += f",{ours}"
    if {"--no-tools", "-nt"} & set(result) and not {"--tools", "-t"} & set(result):
        result = ["--tools", ours, *(flag for flag in result if flag not in ("--no-tools", "-nt"))]
    return result


def _text(message: dict[Any, Any]) -> str:
    content = message.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    return "\n".join(str(block.get("text", "")) for block in blocks if block.get("type") == "text")


def _usage(usage: object) -> Usage:
    if not isinstance(usage, dict):
        return Usage()

    def tokens(key: str) -> int:
        value = usage.get(key)
        return max(value, 0) if isinstance(value, int) else 0

    cost = usage["cost"].get("total") if isinstance(usage.get("cost"), dict) else None
    return Usage(
        input_tokens=tokens("input") + tokens("cacheRead") + tokens("cacheWrite"),
        output_tokens=tokens("output"),
        cache_read_tokens=tokens("cacheRead"),
        cache_write_tokens=tokens("cacheWrite"),
        # pi reports 0 for a model whose price it does not know.
        cost_usd=cost if isinstance(cost, int | float) and 0 < cost < 1e9 else None,
    )
