"""One conversation over an HTTP API: its history and its bill.

Servers that copy an API differ in which fields they take, and few say so beforehand. So the first request
asks for everything, and each refusal teaches the `Dialect` what to leave out. A full context is
compacted. Neither changes the model: what cannot be mended is an error.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from goal_auditor.core.errors import ModelError, ModelUnresolved
from goal_auditor.core.events import Emit, Event
from goal_auditor.core.report import ThinkingLevel, Usage
from goal_auditor.core.text import well_formed
from goal_auditor.core.verdict import without_thinking
from goal_auditor.models.apis import HistoryEntry, NativeReply, Progress, Request
from goal_auditor.models.compaction import compact, size
from goal_auditor.models.connection import Connection
from goal_auditor.models.faults import RequestFailed
from goal_auditor.models.fencing import data_labelled
from goal_auditor.models.protocol import Reply, Tool, ToolResult, check_reply_size
from goal_auditor.models.spec import CHAT, MESSAGES, RESPONSES, ModelSpec, priced

# Fields that a request can do without, and how a refusal names each.
_OPTIONAL = {
    MESSAGES: {"cache_control": "cache_control", "display": "display"},
    RESPONSES: {
        "prompt_cache_key": "prompt_cache_key",
        "summary": "summar",
        "encrypted_content": "encrypted",
    },
    CHAT: {
        name: name
        for name in ("stream_options", "max_completion_tokens", "prompt_cache_key", "cache_control")
    },
}
_ABOUT_THINKING = re.compile(r"reasoning|thinking|effort|think value")
_REPLAY_REFUSED = re.compile(
    r"signature|thinking.{0,80}cannot be modified|text content blocks must|encrypted.content", re.IGNORECASE
)

# Code and logs take more tokens than prose, so this errs on the side of compacting early.
CHARACTERS_PER_TOKEN = 3
USABLE_CONTEXT = 0.8
FULL_CONTEXT = 0.95


@dataclass(frozen=True)
class Dialect:
    spec: ModelSpec
    wanted: ThinkingLevel | None
    refused: frozenset[str] = frozenset()

    @property
    def level(self) -> ThinkingLevel | None:
        return None if "thinking" in self.refused else self.spec.nearest_level(self.wanted)

    def after(self, fault: RequestFailed) -> Self | None:
        """A way to ask the same model that avoids this refusal, if there is one."""
        spec, level = self.spec, self.level
        if spec.api == RESPONSES and fault.status in (404, 405, 501) and spec.host != "api.openai.com":
            return replace(self, spec=ModelSpec(api=CHAT).over(spec))
        if fault.status not in (400, 422):
            return None
        said = fault.said.lower()
        for name, sign in _OPTIONAL[spec.api or CHAT].items():
            if sign in said and name not in self.refused:
                return replace(self, refused=self.refused | {name})
        # A model's own name may hold one of these words.
        said = said.replace(spec.id.lower(), "") if _ABOUT_THINKING.search(spec.id.lower()) else said
        if "thinking" in self.refused or spec.reasoning is False or not _ABOUT_THINKING.search(said):
            return None
        if level and re.search(rf"\b{re.escape(spec.word_for(level) or level)}\b|supported values", said):
            return replace(self, spec=ModelSpec(thinking_level_map={level: None}).over(spec))
        return replace(self, refused=self.refused | {"thinking"})


@dataclass(repr=False)
class ServedConversation:
    connection: Connection
    provider: str
    dialect: Dialect
    system: str
    tools: Sequence[Tool]
    emit: Emit
    on_settled: Callable[[Dialect], None]
    _log: list[HistoryEntry] = field(default_factory=list)
    """All that was said."""
    _history: list[HistoryEntry] = field(default_factory=list)
    """What the model is sent: the log, until it is compacted."""
    _bills: list[Usage] = field(default_factory=list)

    @property
    def usage(self) -> Usage:
        return Usage.total(self._bills)

    async def send(
        self,
        message: str | Sequence[ToolResult],
        on_output: Callable[[], None],
        on_retry: Callable[[float], None] | None = None,
    ) -> Reply:
        self._add(well_formed(message) if isinstance(message, str) else tuple(message))
        takes = self.dialect.spec.input
        if takes is not None and "image" not in takes:
            self._drop_new_images()
        if self._nearly_full():
            self._compact()
        return await self.send_again(on_output, on_retry)

    async def send_again(
        self, on_output: Callable[[], None], on_retry: Callable[[float], None] | None = None
    ) -> Reply:
        turn = await self._until_accepted(on_output, on_retry)
        check_reply_size(turn.reply.size)
        turn = replace(turn, reply=replace(turn.reply, text=without_thinking(turn.reply.text)))
        self._add(turn)
        self.on_settled(self.dialect)
        return turn.reply

    def _add(self, entry: HistoryEntry) -> None:
        self._log.append(entry)
        self._history.append(entry)

    def _drop_new_images(self) -> bool:
        """Put a sentence in place of each image that the model has yet to see; False if there is none."""
        last = self._history[-1]
        if not isinstance(last, tuple) or not any(result.image for result in last):
            return False
        self._log[-1] = self._history[-1] = tuple(result.without_image() for result in last)
        return True

    async def _until_accepted(
        self, on_output: Callable[[], None], on_retry: Callable[[float], None] | None
    ) -> NativeReply:
        """Each way round makes the request smaller or plainer, so this ends."""
        while True:
            try:
                return await self._request(on_output)
            except RequestFailed as fault:
                if not self._amend(fault):
                    raise
            if on_retry:
                on_retry(0)

    def _amend(self, fault: RequestFailed) -> bool:
        """Change the request so that it avoids this fault; False if the request is not to blame."""
        if fault.may_be_about_an_image and self._drop_new_images():
            return True
        if fault.no_such_model:
            raise ModelUnresolved(f"{fault} Name a model that this provider has.") from None
        if fault.context_full:
            if self._compact():
                return True
            advice = "Compacting did not make it fit: use a model with a larger context."
            raise ModelError(f"{fault} {advice}") from None
        if fault.status in (400, 422) and _REPLAY_REFUSED.search(fault.said) and len(self._history) > 1:
            # As one message of plain text, the conversation holds nothing that is signed.
            self._history = [compact(self._log, size(self._history))]
            return True
        # Once a request has been accepted, a refusal is about something else.
        plainer = self.dialect.after(fault) if len(self._log) == 1 else None
        self.dialect = plainer or self.dialect
        return plainer is not None

    async def _request(self, on_output: Callable[[], None]) -> NativeReply:
        dialect, progress = self.dialect, Progress(on_output)
        request = Request(
            dialect.spec, dialect.level, self._system(), self.tools, self._history, dialect.refused
        )
        self._require_room(self._estimated_tokens())
        try:
            turn = await self.connection.call(self.connection.api.stream(request, progress))
        finally:
            self._bills.append(priced(progress.usage, self.provider, dialect.spec))
        self._require_room(progress.usage.input_tokens + progress.usage.output_tokens)
        return turn

    def _system(self) -> str:
        """A server that drops old messages keeps the system prompt, so there the goal is in it too."""
        parts = [well_formed(self.system)]
        if self.dialect.spec.drops_old_messages and isinstance(self._log[0], str):
            parts += data_labelled(self._log[0], "goal")
        return "\n\n".join(parts)

    def _estimated_tokens(self) -> int:
        fixed = len(self._system()) + len(repr(self.tools))
        return (fixed + size(self._history)) // CHARACTERS_PER_TOKEN

    def _require_room(self, tokens: int) -> None:
        """Give the error that such a server does not. A reply to a prompt that it may have cut counts for nothing."""
        spec = self.dialect.spec
        if spec.drops_old_messages and spec.context_window and tokens > spec.context_window * FULL_CONTEXT:
            raise RequestFailed(
                f"The conversation does not fit in the model's context of {spec.context_window:,} tokens.",
                said="context length",
            )

    def _nearly_full(self) -> bool:
        """Some servers drop the start of a long prompt without a word, so do not wait to be told."""
        window = self.dialect.spec.context_window
        if window is None:
            return False
        last = self._bills[-1] if self._bills else Usage()
        if last.input_tokens:
            tokens = last.input_tokens + last.output_tokens + size(self._history[-1:]) // CHARACTERS_PER_TOKEN
        else:
            tokens = self._estimated_tokens()
        return tokens > window * USABLE_CONTEXT

    def _compact(self) -> bool:
        """Halve the history at least; False if it will not get smaller."""
        before, window = size(self._history), self.dialect.spec.context_window
        text = compact(self._log, min(before, (window or before) * CHARACTERS_PER_TOKEN) // 2)
        if len(text) >= before:
            return False
        self._history = [text]
        self.emit(Event("info", "The model's context was full, so long outputs were cut from it."))
        return True
