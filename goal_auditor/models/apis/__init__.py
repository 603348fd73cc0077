"""What a wire format provides. Only the modules beside this one import an SDK."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from goal_auditor.core.errors import ModelError
from goal_auditor.core.outage import Outage
from goal_auditor.core.report import ThinkingLevel, Usage
from goal_auditor.core.text import one_line
from goal_auditor.models.protocol import Reply, Tool, ToolResult, check_reply_size
from goal_auditor.models.spec import ModelSpec

Json = dict[str, Any]

CONNECT_SECONDS = 20.0

# The SDKs insist on a key, and would take the user's real one from the environment.
NO_KEY = "no-key"


@dataclass(frozen=True, repr=False)
class Address:
    provider: str
    url: str
    key: str | None
    headers: Mapping[str, str]
    query: Mapping[str, str]
    local: bool

    def http_options(self) -> Json:
        """A proxy cannot reach this machine's loopback, and a redirect would carry the key elsewhere."""
        from httpx2 import AsyncHTTPTransport

        from goal_auditor.models.apis.limited_body import limit_body

        options: Json = {"follow_redirects": False, "event_hooks": {"response": [limit_body]}}
        if self.local:
            # A client with a transport of its own ignores the proxy variables.
            options["transport"] = AsyncHTTPTransport()
        return options


@dataclass(frozen=True)
class NativeReply:
    """One reply, and the provider's own form of it, which goes back unchanged with its thinking."""

    reply: Reply
    native: Sequence[Json]


HistoryEntry = str | NativeReply | tuple[ToolResult, ...]


@dataclass(frozen=True)
class Request:
    spec: ModelSpec
    level: ThinkingLevel | None
    system: str
    tools: Sequence[Tool]
    history: Sequence[HistoryEntry]
    refused: frozenset[str]
    """The optional fields that this server does not take."""

    def cache_key(self, *, by_default: bool) -> Json:
        """The same for all requests with one system prompt, so that OpenAI sends them to one cache."""
        mode = self.spec.compat.get("promptCacheKeyMode")
        if "prompt_cache_key" in self.refused or mode == "disabled" or not (by_default or mode == "enabled"):
            return {}
        return {"prompt_cache_key": hashlib.sha256(self.system.encode()).hexdigest()[:32]}


@dataclass
class Progress:
    """What a stream has shown so far. It outlives a stream that fails or is cancelled."""

    on_output: Callable[[], None]
    usage: Usage = field(default_factory=Usage)
    characters: int = 0

    def add(self, piece: object) -> None:
        """Count a piece of output. Raises `ModelError` once the reply is too long."""
        self.characters += len(str(piece))
        check_reply_size(self.characters)
        self.on_output()


def mark_for_cache(blocks: list[Json]) -> None:
    """Have Claude cache the request up to the end of these blocks. The last is replaced, not changed."""
    blocks[-1] = blocks[-1] | {"cache_control": {"type": "ephemeral"}}


class Api(Protocol):
    def __init__(self, address: Address) -> None: ...

    async def list_models(self) -> list[ModelSpec] | None:
        """The models, the newest first where that is known; None if the answer was no listing."""

    async def find_model(self, model: str) -> ModelSpec | None:
        """One model, by a name that the listing may leave out, such as an alias."""

    async def stream(self, request: Request, progress: Progress) -> NativeReply: ...

    async def close(self) -> None: ...


def custom_header_names(variable: str) -> list[str]:
    """The headers that an SDK adds from the environment. They are meant for its maker's API alone."""
    return [
        line.partition(":")[0].strip() for line in os.environ.get(variable, "").splitlines() if ":" in line
    ]


def arguments_of(text: str) -> Json | None:
    try:
        value = json.loads(text or "{}", strict=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def abnormal_end(reason: str | None, *, token_limit: bool, explanation: str = "") -> ModelError:
    if token_limit:
        return ModelError(
            "The reply was stopped by the token limit before it ended. Lower `thinkingLevel`, "
            "or raise the model's `maxTokens` in pi's models.json or the server's context size."
        )
    if reason is None:
        cut = "The stream was cut before the reply ended. Check the server and any proxy."
        return ModelError(cut, Outage(cut, "cut"))
    message = f"The provider stopped the reply before it ended ({reason[:60]!r})."
    if explanation:
        message += f" It said: {one_line(explanation, 600)}"
    return ModelError(message)
