"""The one conversation loop: a model asks, the sandbox answers, until the model is done."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from goal_auditor.auditor.timers import Timers
from goal_auditor.auditor.tools import TOOL_NAMES, TOOLS, Outcome, Workbench, summary
from goal_auditor.core.brief import Budget
from goal_auditor.core.errors import AuditFault, SandboxError
from goal_auditor.core.events import Emit, Event
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import ToolUse, Usage
from goal_auditor.core.text import cut, one_line
from goal_auditor.isolation.protocol import Box
from goal_auditor.models.fencing import as_data
from goal_auditor.models.protocol import Conversation, Model, Tool, ToolCall, ToolResult

MAX_ROUNDS = 200
"""Ends a model that calls tools for ever, even with both timers off."""
MAX_RECORDED = 4000

_WRAP_UP = "Your time is nearly up. Give your final reply now, and say what you could not verify."


class Endless(AuditFault):
    reason = Reason.NO_VERDICT


@dataclass(frozen=True)
class Assignment:
    system: str
    message: str
    tools: Sequence[str] = TOOL_NAMES
    reminder: Callable[[str, Sequence[ToolUse]], str | None] | None = None
    """From a final reply and the tool calls so far, the reminder that is due, if any. It is sent once."""
    host_tools: Sequence[tuple[Tool, Callable[[Mapping[str, Any]], str]]] = ()
    """Tools that the host answers itself. A call to one is no evidence, so it is not recorded."""


@dataclass
class Inquiry:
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
        return self.replies[-1] if self.replies and not self.failure else ""


async def investigate(model: Model, box: Box, assignment: Assignment, budget: Budget, emit: Emit) -> Inquiry:
    """A fault of the model or an expired timer is the result's `failure`; a fault of the box is raised."""
    inquiry, started = Inquiry(), time.monotonic()
    tools = [TOOLS[name] for name in assignment.tools] + [tool for tool, _ in assignment.host_tools]
    bench = Workbench(box, assignment.tools, budget.command_s)
    try:
        async with model.converse(assignment.system, tools) as conversation:
            timers = Timers(budget)
            try:
                async with timers.running():
                    await _talk(conversation, bench, assignment, timers, inquiry, emit)
            finally:
                inquiry.usage = conversation.usage
    except SandboxError:
        raise
    except AuditFault as fault:
        inquiry.failure, inquiry.error = fault.reason, str(fault)
    inquiry.duration_ms = round((time.monotonic() - started) * 1000)
    return inquiry


async def _talk(
    conversation: Conversation,
    bench: Workbench,
    assignment: Assignment,
    timers: Timers,
    inquiry: Inquiry,
    emit: Emit,
) -> None:
    message: str | list[ToolResult] = assignment.message
    handlers = {tool.name: handler for tool, handler in assignment.host_tools}
    for rounds_left in reversed(range(MAX_ROUNDS)):
        async with timers.listening():
            reply = await conversation.send(message, timers.output, timers.rest)
        if reply.tool_calls:
            message = [
                ToolResult(call.id, handlers[call.name](call.arguments or {}))
                if call.name in handlers
                else await _use(bench, call, inquiry.commands, emit)
                for call in reply.tool_calls
            ]
            if timers.nearly_spent or rounds_left < 5:
                message[-1] = replace(message[-1], text=f"{message[-1].text}\n{_WRAP_UP}")
            continue
        inquiry.replies.append(reply.text)
        remind = None if inquiry.reminded else assignment.reminder
        if not (due := remind and remind(reply.text, inquiry.commands)):
            return
        message, inquiry.reminded = due, True
        emit(Event("info", f"Reminding the model: {one_line(due.splitlines()[0])}"))
    raise Endless(
        f"The model reached no conclusion in {MAX_ROUNDS} rounds of tool calls. Use a stronger model."
    )


async def _use(bench: Workbench, call: ToolCall, record: list[ToolUse], emit: Emit) -> ToolResult:
    name, asked, started = one_line(call.name, 60), summary(call), time.monotonic()
    outcome = Outcome(False, remark="Stopped before it finished.")
    try:
        outcome = await bench.use(call)
    finally:
        seconds = time.monotonic() - started
        output = "\n".join(filter(None, [cut(outcome.output, MAX_RECORDED), outcome.remark]))
        took = round(seconds * 1000)
        record.append(ToolUse(tool=name, input=asked, output=output, ok=outcome.ok, duration_ms=took))
        emit(Event("tool", name, one_line(asked), outcome.ok, seconds))
    shown = [outcome.output and as_data("output", outcome.output), outcome.remark]
    return ToolResult(call.id, "\n".join(filter(None, shown)) or "No output.", is_error=not outcome.ok)
