"""The one conversation loop, for the auditor, the second opinion, the reviewer and the turn check.

The host sends an `Assignment`. While the model answers with tool calls, the host carries them out and
sends the results. A reply with no tool call ends the conversation, unless the assignment finds something
missing in it: then the model gets one reminder, and its next such reply is the last.

The conversation runs in the host, which has the keys. Whatever touches the project runs in the sandbox.
"""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace

from goal_auditor.auditor.arguments import MAX_ARGUMENT
from goal_auditor.auditor.timers import Timers
from goal_auditor.auditor.tools import TOOL_NAMES, OfferedTool, SandboxTools, ToolOutput, use_tool
from goal_auditor.core.brief import Budget
from goal_auditor.core.errors import AuditFault, SandboxError
from goal_auditor.core.events import Emit, Event
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import ToolUse, Usage
from goal_auditor.core.text import cut, one_line
from goal_auditor.isolation.protocol import Box
from goal_auditor.models.fencing import as_data
from goal_auditor.models.protocol import Conversation, Model, Reply, ToolCall, ToolResult
from goal_auditor.models.waiting import persist

MAX_ROUNDS = 200
"""Ends a model that calls tools for ever, even with both timers off."""
MAX_RECORDED = 4000

_WRAP_UP = "Your time is nearly up. Give your final reply now, and say what you could not verify."


class TooManyRounds(AuditFault):
    reason = Reason.NO_VERDICT


@dataclass(frozen=True)
class Assignment:
    system: str
    message: str
    tools: Sequence[str] = TOOL_NAMES
    """Which of the sandbox's tools are offered."""
    reminder: Callable[[str, Sequence[ToolUse]], str | None] | None = None
    """From a final reply and the tool calls so far, the reminder that is due, if any. It is sent once."""
    extra_tools: Sequence[OfferedTool] = ()
    on_usage: Callable[[Usage], None] | None = None
    """Told what the conversation used when it ends, also if it is cancelled and so has no result."""


@dataclass
class Investigation:
    """How far a conversation got."""

    replies: list[str] = field(default_factory=list)
    """Its final replies: one, or two after a reminder."""
    commands: list[ToolUse] = field(default_factory=list)
    reminded: bool = False
    usage: Usage = field(default_factory=Usage)
    duration_ms: int = 0
    failure: Reason | None = None
    error: str | None = None

    @property
    def reply(self) -> str:
        """The last word; empty if the conversation failed."""
        if self.failure or not self.replies:
            return ""
        return self.replies[-1]


async def investigate(
    model: Model, box: Box, assignment: Assignment, budget: Budget, emit: Emit
) -> Investigation:
    """A fault of the model or an expired timer is the result's `failure`; a fault of the box is raised."""
    result, started = Investigation(), time.monotonic()
    tools = SandboxTools(box, budget.command_s).offer(assignment.tools)
    for tool in assignment.extra_tools:
        tools[tool.definition.name] = tool
    definitions = [tool.definition for tool in tools.values()]
    try:
        async with AsyncExitStack() as stack:
            conversation = await persist(
                lambda: stack.enter_async_context(model.converse(assignment.system, definitions)),
                budget.outages,
                emit,
                budget.total_s,
            )
            timers = Timers(budget)
            try:
                async with timers.running():
                    await _talk(conversation, tools, assignment, timers, result, emit)
            finally:
                result.usage = conversation.usage
                if assignment.on_usage:
                    assignment.on_usage(result.usage)
    except SandboxError:
        raise
    except AuditFault as fault:
        result.failure, result.error = fault.reason, str(fault)
    result.duration_ms = round((time.monotonic() - started) * 1000)
    return result


async def _talk(
    conversation: Conversation,
    tools: dict[str, OfferedTool],
    assignment: Assignment,
    timers: Timers,
    result: Investigation,
    emit: Emit,
) -> None:
    message: str | list[ToolResult] = assignment.message
    for rounds_left in reversed(range(MAX_ROUNDS)):
        reply = await _ask(conversation, message, timers, emit)
        if reply.tool_calls:
            message = []
            for call in reply.tool_calls:
                message.append(await _answer(call, tools, result.commands, emit))
            if timers.nearly_spent or rounds_left < 5:
                message[-1] = replace(message[-1], text=f"{message[-1].text}\n{_WRAP_UP}")
            continue

        result.replies.append(reply.text)
        if result.reminded or assignment.reminder is None:
            return
        reminder = assignment.reminder(reply.text, result.commands)
        if not reminder:
            return
        message, result.reminded = reminder, True
        emit(Event("info", f"Reminding the model: {one_line(reminder.splitlines()[0])}"))
    raise TooManyRounds(
        f"The model reached no conclusion in {MAX_ROUNDS} rounds of tool calls. Use a stronger model."
    )


async def _ask(
    conversation: Conversation, message: str | list[ToolResult], timers: Timers, emit: Emit
) -> Reply:
    """An outage costs only the one request: the conversation and its sandbox stay as they are."""
    sent = False

    async def attempt() -> Reply:
        nonlocal sent
        async with timers.listening():
            if sent:
                return await conversation.send_again(timers.output, timers.wait)
            sent = True
            return await conversation.send(message, timers.output, timers.wait)

    return await persist(attempt, timers.budget.outages, emit, timers.left_s, timers.wait)


async def _answer(
    call: ToolCall, tools: dict[str, OfferedTool], record: list[ToolUse], emit: Emit
) -> ToolResult:
    tool, started = tools.get(call.name), time.monotonic()
    answer = ToolOutput(False, remark="Stopped before it finished.")
    try:
        answer = await use_tool(tools, call)
    finally:
        if tool is None or tool.is_evidence:
            use = _tool_use(call, answer, time.monotonic() - started)
            record.append(use)
            emit(Event("tool", use.tool, one_line(use.input), use.ok, use.duration_ms / 1000))
    text = answer.remark
    if answer.output:
        text = f"{as_data('output', answer.output)}\n{answer.remark}".rstrip()
    return ToolResult(call.id, text or "No output.", is_error=not answer.ok, image=answer.image)


def _tool_use(call: ToolCall, answer: ToolOutput, seconds: float) -> ToolUse:
    """A call's input is recorded as the one argument itself, or as all of them in JSON."""
    values, asked = list((call.arguments or {}).values()), ""
    if len(values) == 1 and isinstance(values[0], str):
        asked = values[0]
    elif values:
        asked = json.dumps(call.arguments, ensure_ascii=False)
    return ToolUse(
        tool=one_line(call.name, 60),
        input=cut(asked, MAX_ARGUMENT),
        output="\n".join(filter(None, [cut(answer.output, MAX_RECORDED), answer.remark])),
        ok=answer.ok,
        duration_ms=round(seconds * 1000),
    )
