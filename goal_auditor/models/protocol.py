"""What every model provider provides."""

import base64
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from goal_auditor.core.errors import ModelError
from goal_auditor.core.report import ModelRef, ThinkingLevel, Usage

MAX_REPLY_CHARS = 1_000_000
"""For one reply's text, thinking and tool calls together. That is about 250,000 tokens."""

NO_IMAGES = "The image is not shown, since this model does not take it. Use bash to examine it."


def check_reply_size(characters: int) -> None:
    if characters > MAX_REPLY_CHARS:
        raise reply_too_long(f"{MAX_REPLY_CHARS:,} characters")


def reply_too_long(limit: str) -> ModelError:
    return ModelError(
        f"The model's reply is longer than {limit}, so it was not used. The model may be repeating itself: "
        "try again, or use another."
    )


@dataclass(frozen=True)
class ModelChoice:
    """A request for a model. Any part may be missing."""

    provider: str | None = None
    model: str | None = None
    thinking_level: ThinkingLevel | None = None
    address: str | None = field(default=None, repr=False)
    """Where an agent's own settings send its requests for that provider, such as a company's gateway."""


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
class Png:
    data: bytes = field(repr=False)

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def url(self) -> str:
        return f"data:image/png;base64,{self.encoded}"


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False
    image: Png | None = None

    def without_image(self, why: str = NO_IMAGES) -> "ToolResult":
        if self.image is None:
            return self
        return ToolResult(self.call_id, f"{self.text}\n{why}", self.is_error)


@dataclass(frozen=True)
class Reply:
    """A reply that ended normally. `text` holds no thinking."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()

    @property
    def size(self) -> int:
        return len(self.text) + sum(len(str(call.arguments)) for call in self.tool_calls)


class Conversation(Protocol):
    """One conversation, which keeps its history in the provider's own form."""

    @property
    def usage(self) -> Usage:
        """All that it has used so far, failed requests included."""

    async def send(
        self,
        message: str | Sequence[ToolResult],
        on_output: Callable[[], None],
        on_retry: Callable[[float], None] | None = None,
    ) -> Reply:
        """Stream the next reply, calling `on_output` for each piece of text, thinking or tool call.

        `on_retry` gets the seconds that will pass if the conversation repeats a request by itself.
        Raises `ModelError` for a provider error, a cut stream, or a reply that is too long.
        """

    async def send_again(
        self, on_output: Callable[[], None], on_retry: Callable[[float], None] | None = None
    ) -> Reply:
        """After a `ModelError` with an outage, ask for the same reply. Nothing earlier is lost."""


class Model(Protocol):
    @property
    def ref(self) -> ModelRef:
        """Read it after a conversation: the thinking level is then the one that the model took."""

    async def warm(self) -> None:
        """Do slow preparation, such as importing an SDK, ahead of time. Never raises."""

    async def check_access(self) -> None:
        """Raise `ModelUnresolved` or `ModelError` if an audit could not use this model. Spends no tokens."""

    def converse(self, system: str, tools: Sequence[Tool]) -> AbstractAsyncContextManager[Conversation]: ...


class Login(Protocol):
    """An installed agent's own login, for people with no API key."""

    @property
    def agent(self) -> str:
        """The name under which `run` recognises the agent."""

    @property
    def route_name(self) -> str:
        """What to call `route` in a message."""

    def route(self) -> str:
        """The part of the agent's own settings that says where its requests go. It may hold a key."""

    def available(self) -> bool:
        """Whether the agent is installed. Cheap: it runs nothing."""

    async def open(self, choice: ModelChoice, agent_dir: Path | None, root: Path | None) -> Model:
        """The chosen model, or the agent's default if none is named. Raises `ModelUnresolved`.

        `choice.provider` is the agent's own name for the model's provider, never this login's.
        With a `choice.address`, the login must reach the provider there.
        Nothing inside `root`, the audited project, may be run or read.
        """
