"""What every model provider provides."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from goal_auditor.core.report import ModelRef, ThinkingLevel, Usage


@dataclass(frozen=True)
class ModelChoice:
    """A request for a model. Any part may be missing."""

    provider: str | None = None
    model: str | None = None
    thinking_level: ThinkingLevel | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Mapping[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any] | None
    """None when the model sent something that is not a JSON object."""


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Reply:
    """A reply that ended normally. `text` holds no thinking."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()


class Conversation(Protocol):
    """One conversation, which keeps its history in the provider's own form."""

    @property
    def usage(self) -> Usage:
        """All that it has used so far, failed requests included."""

    async def send(self, message: str | Sequence[ToolResult], on_output: Callable[[], None]) -> Reply:
        """Stream the next reply, calling `on_output` for each piece of text, thinking or tool call.

        Raises `ModelError` for a provider error, a cut stream or a reply stopped by the token limit.
        """


class Model(Protocol):
    @property
    def ref(self) -> ModelRef: ...

    async def check_access(self) -> None:
        """Raise `ModelUnresolved` or `ModelError` if an audit could not use this model. Spends no tokens."""

    def converse(self, system: str, tools: Sequence[Tool]) -> AbstractAsyncContextManager[Conversation]: ...
