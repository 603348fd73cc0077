"""Claude Code, driven through its JSON streams."""

import json
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from goal_auditor.agents.base import flags
from goal_auditor.agents.base.commands import LONGEST_CALL_S, SOCKET_VARIABLE, relay_command
from goal_auditor.agents.base.driver import AgentTurn, Driver, TurnFailed, for_a_turn
from goal_auditor.agents.base.events import object_with, report_call, since, text_of, tokens
from goal_auditor.agents.base.login import settings_directory
from goal_auditor.agents.base.tools import SERVER, TOOL_NAMES
from goal_auditor.agents.claude import SETTINGS, login
from goal_auditor.agents.claude.outages import outage_of_result, outage_of_retry, reset_time
from goal_auditor.core.outage import Outage
from goal_auditor.core.report import Usage
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.core.text import one_line
from goal_auditor.models import ModelChoice
from goal_auditor.system.channel import Message, json_object

USAGE_INTERVAL_S = 20.0

_OUR_TOOLS = tuple(f"mcp__{SERVER}__{name}" for name in TOOL_NAMES)
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_SESSION_FLAGS = ("--resume", "-r", "--session-id")
_SESSION_SWITCHES = ("--continue", "-c", "--fork-session")
_REFUSED = {
    **dict.fromkeys(("--output-format", "--input-format"), flags.OWN_FORMAT),
    **dict.fromkeys(("--worktree", "-w", "--cloud", "--bg", "--background"), flags.ELSEWHERE),
    "--no-session-persistence": flags.NOT_SAVED,
}


class ClaudeDriver(Driver):
    keeps_failed_prompt = True

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        super().__init__(plan, options)
        flags.refuse(self.name, self.flags, _REFUSED)

    async def model(self, root: Path) -> ModelChoice | None:
        settings_directory(*SETTINGS, root)
        chosen = flags.only(self.flags, ("--model", "--effort"))
        chosen += flags.without_project_files(self.flags, ("--settings",), root)
        choice = (await login.ask_model(self.program, chosen, os.environ)).choice
        # `[1m]` asks Claude Code for the long context, and is no part of the model's id.
        return replace(choice, model=choice.model.removesuffix("[1m]")) if choice.model else None

    async def take_turn(self, prompt: str, turn: AgentTurn) -> None:
        async with for_a_turn(self._command(turn), turn.root, turn.env) as channel:
            events = ClaudeEvents(turn, partial(self.advise, turn), prompt, channel.send)
            async for line in channel.lines():
                events.read(line)
                if events.finished:
                    channel.close_input()
            ended = await channel.exit()
        if turn.conversation and "No conversation found" in f"{events.error} {ended.stderr_tail}":
            turn.conversation_lost()
        self.check_end(ended, events.error, finished=events.finished, outage=events.outage)

    def _command(self, turn: AgentTurn) -> list[str]:
        program, *arguments = relay_command(turn.env[SOCKET_VARIABLE])
        # Without alwaysLoad the model would have to search for the tools.
        server = {"command": program, "args": arguments, "alwaysLoad": True, "timeout": LONGEST_CALL_S * 1000}
        ours = [
            f"--mcp-config={json.dumps({'mcpServers': {SERVER: server}})}",
            f"--allowedTools={','.join(_OUR_TOOLS)}",
        ]
        given = self.flags
        if turn.conversation:
            given = [
                f"--resume={turn.conversation}",
                *flags.without(given, _SESSION_FLAGS, _SESSION_SWITCHES),
            ]
        if self.untrusted:
            given = ["--setting-sources=user", *flags.without(given, ("--setting-sources",))]
        return [self.program, *login.STREAMING, *ours, *given]


class ClaudeEvents:
    """Reads the stream, and asks for the running total of usage: before the prompt, and then now and then.

    The total spans the conversation's earlier runs, and a turn that is cut short never reports one.
    """

    def __init__(
        self, turn: AgentTurn, advise: Callable[[str], None], prompt: str, send: Callable[[Message], None]
    ) -> None:
        self.error: str | None = None
        self.outage: Outage | None = None
        self.finished = False
        self._resets_at: int | None = None
        self._turn = turn
        self._advise = advise
        self._send = send
        self._prompt: str | None = prompt
        self._tools: dict[str, str] = {}
        self._total: Usage | None = None
        self._ask_for_usage()

    def read(self, line: str) -> None:
        match event := json_object(line):
            case {"type": "control_response", "response": {"request_id": "get_usage", **response}}:
                match response:
                    case {"response": {"session": {"model_usage": by_model, "total_cost_usd": cost}}}:
                        self._total_is(login.total_usage(by_model, cost))
                if self._prompt is not None:
                    self._send(login.user_message(self._prompt))
                    self._prompt = None
            case {"type": "control_request", "request_id": str(request)}:
                refusal = {"subtype": "error", "request_id": request, "error": "Nobody is there to ask."}
                self._send({"type": "control_response", "response": refusal})
            case {"type": "system", "subtype": "init", "session_id": str(conversation), "tools": list(tools)}:
                server = object_with(event.get("mcp_servers"), "name", SERVER)
                if f"mcp__{SERVER}__update_goal" not in tools and server.get("status") != "pending":
                    raise TurnFailed(_cannot_see(event))
                self._turn.conversation_is(conversation)
            case {"type": "system", "subtype": "permission_denied", "tool_name": str(tool)}:
                self._advise(_denied(tool))
            case {"type": "system", "subtype": "api_retry"}:
                outage = outage_of_retry(event)
                if outage:
                    self._turn.retrying(outage, tokens(event, "retry_delay_ms") / 1000)
            case {"type": "rate_limit_event"}:
                self._resets_at = reset_time(event)
            case {"type": "assistant" | "user" as role, "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._block(block, own_words=role == "assistant" and not event.get("error"))
            case {"type": "result"}:
                self._total_is(login.total_usage(event.get("modelUsage"), event.get("total_cost_usd")))
                self.error = login.failure_in(event) if event.get("is_error") else None
                self.outage = outage_of_result(event, self.error or "", self._resets_at)
                self.finished = True

    def _block(self, block: object, *, own_words: bool) -> None:
        match block:
            case {"type": "text", "text": str(text)} if own_words:
                self._turn.said(text)
            case {"type": "tool_use", "id": str(call), "name": str(tool), "input": dict(arguments)}:
                self._tools[call] = tool
                report_call(self._turn, tool, arguments)
            case {"type": "tool_result", "tool_use_id": str(call), **result} if call in self._tools:
                tool = self._tools.pop(call)
                self._turn.tool_returned(tool, text_of(result.get("content")), ok=not result.get("is_error"))
                if tool in _OUR_TOOLS or time.monotonic() - self._asked_at > USAGE_INTERVAL_S:
                    self._ask_for_usage()

    def _ask_for_usage(self) -> None:
        self._asked_at = time.monotonic()
        self._send(login.control_request("get_usage", skip_behaviors=True))

    def _total_is(self, total: Usage) -> None:
        if self._total is not None:
            if total.input_tokens < self._total.input_tokens:
                return  # An answer that a later one overtook.
            self._turn.spent(since(total, self._total))
        self._total = total


def _cannot_see(init: Message) -> str:
    return (
        f"claude cannot see the update_goal tool (its MCP servers: {one_line(json.dumps(init.get('mcp_servers')))}). "
        f"Leave out --safe-mode, and any --disallowedTools or `deny` rule that covers mcp__{SERVER}; "
        "if the project's settings hide the tool, add --setting-sources=user."
    )


def _denied(tool: str) -> str:
    fix = "--permission-mode acceptEdits" if tool in _EDITORS else f"--allowedTools {one_line(tool, 80)}"
    return (
        f"claude was denied permission to use {one_line(tool, 80)}, and nobody is there to ask. "
        f"To allow it, start the run with `-- claude {fix}`."
    )
