"""What the adapters' event readers share."""

import json
from collections.abc import Mapping

from goal_auditor.core.events import Event
from goal_auditor.core.report import Usage
from goal_auditor.goals.agent import TurnContext
from goal_auditor.models.logins.usage import since

MAX_ID_CHARS = 500

_LOST = "usage-of-lost-conversations"


class Advice:
    """Warnings that are given once in a run, however many turns meet their cause."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def give(self, turn: TurnContext, text: str) -> None:
        if text not in self._given:
            self._given.add(text)
            turn.gate.context.emit(Event("warning", text))


def remember(turn: TurnContext, conversation: str) -> None:
    """The id will be stored and become an argument, so it must be plain text and not a flag."""
    if conversation.isprintable() and len(conversation) <= MAX_ID_CHARS and not conversation.startswith("-"):
        turn.conversation_is(conversation)


def forget(turn: TurnContext) -> None:
    """For a conversation that the agent has lost: the next turn starts another, and restates the goal."""
    turn.gate.context.store.put(_LOST, turn.gate.goal.id, _charged(turn))
    turn.conversation_is("")


def counted(turn: TurnContext) -> Usage:
    """What this run has charged for the agent's present conversation, across every `resume`."""
    return since(_charged(turn), turn.gate.context.store.get(_LOST, turn.gate.goal.id, Usage) or Usage())


def _charged(turn: TurnContext) -> Usage:
    parts = [*(earlier.usage for earlier in turn.gate.goal.turns), turn.usage]
    return Usage.total(parts).model_copy(update={"cost_usd": sum(part.cost_usd or 0.0 for part in parts)})


def report_call(turn: TurnContext, tool: str, arguments: Mapping[str, object]) -> None:
    command = arguments.get("command")
    if isinstance(command, str):
        turn.used_tool(tool, command, command)
    else:
        path = arguments.get("path") or arguments.get("file_path")
        turn.used_tool(tool, path if isinstance(path, str) else json.dumps(arguments, ensure_ascii=False))
