"""A model that is never sent a hidden value. Where it writes a value's mark, the host gets the value."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from goal_auditor.core.hiding import HiddenValues
from goal_auditor.core.report import ModelRef, Usage
from goal_auditor.models.protocol import Conversation, Model, Reply, Tool, ToolResult

_ABOUT_MARKS = (
    "A mark such as [hidden:NAME] stands for the value of the variable NAME, which you are not shown. "
    "The project's files and output hold the value itself. You may use a mark wherever you would use its value."
)


@dataclass(frozen=True)
class HidingModel:
    model: Model
    hidden: HiddenValues

    @property
    def ref(self) -> ModelRef:
        return self.model.ref

    async def warm(self) -> None:
        await self.model.warm()

    async def check_access(self) -> None:
        await self.model.check_access()

    @asynccontextmanager
    async def converse(self, system: str, tools: Sequence[Tool]) -> AsyncIterator[Conversation]:
        async with self.model.converse(
            f"{self.hidden.hide(system)}\n\n{_ABOUT_MARKS}", tools
        ) as conversation:
            yield _HidingConversation(conversation, self.hidden)


@dataclass(frozen=True)
class _HidingConversation:
    conversation: Conversation
    hidden: HiddenValues

    @property
    def usage(self) -> Usage:
        return self.conversation.usage

    async def send(self, message: str | Sequence[ToolResult], *callbacks: Any, **named: Any) -> Reply:
        if isinstance(message, str):
            message = self.hidden.hide(message)
        else:
            message = [replace(result, text=self.hidden.hide(result.text)) for result in message]
        return self._with_values(await self.conversation.send(message, *callbacks, **named))

    async def send_again(self, *callbacks: Any, **named: Any) -> Reply:
        return self._with_values(await self.conversation.send_again(*callbacks, **named))

    def _with_values(self, reply: Reply) -> Reply:
        calls = [replace(call, arguments=self._revealed(call.arguments)) for call in reply.tool_calls]
        return replace(reply, tool_calls=tuple(calls))

    def _revealed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._revealed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._revealed(item) for item in value]
        return self.hidden.reveal(value) if isinstance(value, str) else value
