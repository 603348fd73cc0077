"""Reads an ACP agent's updates during one prompt, and answers its requests for permission."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from goal_auditor.agents.base.driver import AgentTurn
from goal_auditor.agents.base.events import dollars, object_with, objects_in, since, text_of, tokens
from goal_auditor.agents.base.tools import SERVER, TOOL_NAMES
from goal_auditor.core.outage import Outage
from goal_auditor.core.report import Usage
from goal_auditor.system.channel import Message

# ACP gives a call a title and an id, but no name, and each agent spells an MCP tool in its own way.
_OURS = re.compile(rf"(?:mcp[_.]+)?{SERVER}[_./:]+({'|'.join(TOOL_NAMES)})")
_LIKE_OURS = re.compile(rf"(?:(?:mcp[_.]+)?{SERVER}[_./:]+)?({'|'.join(TOOL_NAMES)})")


@dataclass
class _Call:
    id: str
    name: str
    """Its first title, before any argument can have coloured it."""
    fields: Message = field(default_factory=dict)
    reported: bool = False

    @property
    def kind(self) -> str:
        return str(self.fields.get("kind", "other"))

    @property
    def tool(self) -> str:
        if self.kind != "other":
            return self.kind
        ours = _OURS.match(self.id) or _LIKE_OURS.match(self.name)
        return ours[1] if ours else self.name

    @property
    def is_ours(self) -> bool:
        """Strict, since a yes grants permission."""
        match self.fields:
            case {"_meta": {"gemini-cli": {"mcp": {"server_name": server, "tool_name": tool}}}}:
                return server == SERVER and tool in TOOL_NAMES
        return self.kind == "other" and _OURS.fullmatch(self.name) is not None


class AcpEvents:
    """`may` is asked about each call, other than ours, that needs permission; it gets the call's kind."""

    def __init__(self, turn: AgentTurn, may: Callable[[str], bool]) -> None:
        self._turn = turn
        self._may = may
        self._calls: dict[str, _Call] = {}
        self._words: list[str] = []
        self._priced = False
        self.retried: Outage | None = None
        """The outage that the agent has retried since its last tool call."""

    def handle(self, method: str, params: Message) -> Message | None:
        match method, params:
            case "session/update", {"update": dict(update)}:
                self._update(update)
            case "session/request_permission", {
                "toolCall": {"toolCallId": str(call)} as fields,
                "options": list(options),
            }:
                return {"outcome": self._decide(self._merge(call, fields), options)}
        return None

    def flush(self) -> None:
        self._turn.said("".join(self._words))
        self._words.clear()

    def finish(self, response: Message) -> None:
        used = response.get("usage")
        self._turn.spent(
            Usage(
                input_tokens=tokens(used, "inputTokens", "cachedReadTokens", "cachedWriteTokens"),
                output_tokens=tokens(used, "outputTokens", "thoughtTokens"),
                cache_read_tokens=tokens(used, "cachedReadTokens"),
                cache_write_tokens=tokens(used, "cachedWriteTokens"),
                cost_usd=0.0 if self._priced else None,
            )
        )

    def _update(self, update: Message) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": content}:
                self._words.append(text_of([content]))
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(call_id), **fields}:
                self._progress(self._merge(call_id, fields))
            case {"sessionUpdate": "usage_update", "cost": {"currency": "USD", "amount": amount}} if dollars(
                amount
            ):
                self._priced = True
                self._turn.spent(since(Usage(cost_usd=dollars(amount)), self._turn.conversation_usage))

    def _merge(self, call_id: str, fields: Message) -> _Call:
        call = self._calls.setdefault(call_id, _Call(call_id, str(fields.get("title") or "tool")))
        call.fields |= {key: value for key, value in fields.items() if value is not None}
        return call

    def _progress(self, call: _Call) -> None:
        self.flush()
        self.retried = None
        status = call.fields.get("status", "pending")
        if status == "pending":  # Its input may not have come yet.
            return
        if not call.reported:
            call.reported = True
            shown = _input(call.fields)
            self._turn.used_tool(call.tool, shown, shown if call.kind == "execute" else None)
        if status in ("completed", "failed"):
            del self._calls[call.id]
            self._turn.tool_returned(call.tool, _output(call.fields), ok=status == "completed")

    def _decide(self, call: _Call, options: list[object]) -> Message:
        # Never the `always` options, which an agent may write into the user's settings.
        wanted = "allow_once" if call.is_ours or self._may(call.kind) else "reject_once"
        option = object_with(options, "kind", wanted)
        if option:
            return {"outcome": "selected", "optionId": option.get("optionId")}
        return {"outcome": "cancelled"}


def _input(fields: Message) -> str:
    match fields:
        case {"rawInput": {"command": str(shown)}} | {"locations": [{"path": str(shown)}], "kind": "edit"}:
            return shown
        case {"rawInput": dict(arguments)} if arguments:
            return json.dumps(arguments, ensure_ascii=False)
    return str(fields.get("title", ""))


def _output(fields: Message) -> str:
    return text_of([part.get("content") for part in objects_in(fields.get("content"))])
