"""A model behind an HTTP API.

Before its first use the model is looked up in the provider's listing, which proves that it exists and may
give its limits. What one conversation learns about the server's dialect is kept for the next.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from goal_auditor.core.errors import ModelUnresolved
from goal_auditor.core.events import Emit, Event
from goal_auditor.core.report import ModelRef, ThinkingLevel
from goal_auditor.core.text import one_line
from goal_auditor.models.connection import Connection, connect, load
from goal_auditor.models.conversation import Dialect, ServedConversation
from goal_auditor.models.faults import RequestFailed, candidates
from goal_auditor.models.ollama import is_ollama, with_real_window
from goal_auditor.models.protocol import Conversation, Tool
from goal_auditor.models.providers import Provider
from goal_auditor.models.spec import ModelSpec
from goal_auditor.models.waiting import back_off

LISTING_SECONDS = 30.0
LISTING_RETRIES = 3

_T = TypeVar("_T")


class ServedModel:
    def __init__(self, provider: Provider, model: str, level: ThinkingLevel | None, emit: Emit) -> None:
        self._provider = provider
        self._emit = emit
        self._dialect = Dialect(provider.spec(model), level)
        self._announced = level
        self._looked_up = False

    @property
    def ref(self) -> ModelRef:
        return ModelRef(
            provider=self._provider.name, model=self._dialect.spec.id, thinking_level=self._dialect.level
        )

    async def warm(self) -> None:
        # Whatever fails here fails again, with an explanation, when the model is used.
        with contextlib.suppress(Exception):
            await asyncio.to_thread(load, self._dialect.spec.api)

    async def check_access(self) -> None:
        async with connect(self._provider, self._dialect.spec) as connection:
            await self._look_up(connection)
            await self._learn_window(connection)

    @contextlib.asynccontextmanager
    async def converse(self, system: str, tools: Sequence[Tool]) -> AsyncIterator[Conversation]:
        async with connect(self._provider, self._dialect.spec) as connection:
            if not self._looked_up:
                await self._look_up(connection)
            await self._learn_window(connection)
            yield ServedConversation(
                connection, self._provider.name, self._dialect, system, tools, self._emit, self._settle
            )

    async def _look_up(self, connection: Connection) -> None:
        """Make sure that the model exists: a local server answers to any name with whatever it has loaded."""
        spec, declared = self._dialect.spec, self._provider.models
        listed = await _listing(connection)
        found = await _find(connection, listed, spec.id) if listed is not None else None
        complete = listed is not None or _declares_all(self._provider)
        if complete and found is None and spec.id not in declared:
            known = dict.fromkeys([*declared, *(model.id for model in listed or ())])
            raise ModelUnresolved(
                f"Provider `{self._provider.name}` has no model `{one_line(spec.id)}`. "
                f"It has: {candidates(known, spec.id)}. Name one of them, or declare it in pi's models.json."
            )
        if found and not self._looked_up:
            self._dialect = Dialect(spec.over(found), self._dialect.wanted, self._dialect.refused)
        self._looked_up = True

    async def _learn_window(self, connection: Connection) -> None:
        """Asked before each conversation, since the server may have been restarted with another."""
        if is_ollama(connection.address):
            declared = self._provider.spec(self._dialect.spec.id).context_window
            spec = self._dialect.spec.model_copy(update={"context_window": declared})
            self._dialect = replace(self._dialect, spec=await with_real_window(connection, spec))

    def _settle(self, dialect: Dialect) -> None:
        """Keep what the server took, for the record and for the next conversation."""
        self._dialect = dialect
        if dialect.level != self._announced:
            self._announced = dialect.level
            instead = f"`{dialect.level}`" if dialect.level else "its default"
            self._emit(
                Event("warning", f"{self.ref} has no thinking level `{dialect.wanted}`; using {instead}.")
            )


async def offered_by(provider: Provider, alias: str | None = None) -> list[str]:
    """The ids of a provider's models, and `alias` too if the provider knows it."""
    if _declares_all(provider):
        return list(provider.models)
    async with connect(provider, provider.defaults) as connection:
        listed = await _listing(connection) or []
        known = [alias] if alias and await _find(connection, listed, alias) else []
    return list(dict.fromkeys([*provider.models, *(model.id for model in listed), *known]))


def _declares_all(provider: Provider) -> bool:
    """In pi, declared models add to a hosted provider's own, and are all that any other has."""
    return bool(provider.models) and not provider.hosted


async def _listing(connection: Connection) -> list[ModelSpec] | None:
    """None when the server is there but does not list its models, or not to this key."""
    try:
        return await _ask(connection, connection.api.list_models)
    except RequestFailed as fault:
        denied = fault.status == 401 and "scope" not in fault.said
        # Gemini's way of saying the same.
        denied = denied or (fault.status == 400 and "api key" in fault.said.lower())
        if denied or fault.outage or fault.status is None:
            raise
        return None


async def _find(connection: Connection, listed: Sequence[ModelSpec], model: str) -> ModelSpec | None:
    if found := next((spec for spec in listed if spec.id in (model, f"{model}:latest")), None):
        return found
    try:
        return await _ask(connection, lambda: connection.api.find_model(model))
    except RequestFailed as fault:
        if fault.outage:
            raise
        return None


async def _ask(connection: Connection, request: Callable[[], Awaitable[_T]]) -> _T:
    """A few quick retries are enough for `doctor`. Whoever can wait for longer sees the outage."""
    retry = 0
    while True:
        try:
            async with asyncio.timeout(LISTING_SECONDS):
                return await connection.call(request())
        except TimeoutError:
            raise RequestFailed(f"{connection.server} did not answer in {LISTING_SECONDS:g} s.") from None
        except RequestFailed as fault:
            if fault.outage is None or (fault.outage.reset_s or 0) > back_off(LISTING_RETRIES + 1):
                raise
            if retry == LISTING_RETRIES:
                if fault.outage.kind == "unreachable":
                    fault.outage = None  # A server that has never answered more likely has a wrong address.
                raise
        retry += 1
        await asyncio.sleep(back_off(retry))
