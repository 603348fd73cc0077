"""OpenAI's SDK, for its own API and for servers that copy it."""

from typing import Any

import openai
from openai.resources.chat.completions import AsyncCompletions
from openai.resources.models import AsyncModels
from openai.resources.responses import AsyncResponses

from goal_auditor.models.apis import (
    CONNECT_SECONDS,
    NO_KEY,
    Address,
    Json,
    NativeReply,
    Progress,
    Request,
    custom_header_names,
)
from goal_auditor.models.apis.chat import chat_body, read_chat
from goal_auditor.models.apis.responses import read_responses, responses_body
from goal_auditor.models.spec import RESPONSES, ModelSpec


class OpenAIClient:
    def __init__(self, address: Address) -> None:
        self._own = address.provider == "openai"
        self._gemini = address.provider == "gemini"
        ambient = ["OpenAI-Organization", "OpenAI-Project", *custom_header_names("OPENAI_CUSTOM_HEADERS")]
        headers: dict[str, Any] = {} if self._own else dict.fromkeys(ambient, openai.omit)
        self._sdk = openai.AsyncOpenAI(
            api_key=address.key or NO_KEY,
            base_url=address.url,
            default_headers={**headers, **address.headers},
            default_query=address.query,
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(**address.http_options()),
        )
        self._models = AsyncModels(self._sdk)
        self._chat, self._responses = AsyncCompletions(self._sdk), AsyncResponses(self._sdk)

    async def list_models(self) -> list[ModelSpec] | None:
        listed = getattr(await self._models.list(), "data", None)
        if not isinstance(listed, list):
            return None
        records = [model.to_dict(warnings=False) for model in listed]
        if any("lifecycle_status" in record for record in records):
            return (
                None  # Azure lists its whole catalogue, while a request names one of the user's deployments.
            )
        if self._own:
            # OpenAI lists them in no order.
            records.sort(key=lambda record: record.get("created") or 0, reverse=True)
        if self._gemini:
            for record in records:
                record["id"] = record["id"].removeprefix("models/")
        return [ModelSpec(id=record["id"], context_window=_window(record)) for record in records]

    async def find_model(self, model: str) -> ModelSpec | None:
        found = getattr(await self._models.retrieve(model), "id", None) or ""
        # Servers respell a name (`models/x`, `x:latest`), but one that answers with another has not found it.
        return ModelSpec(id=found) if model.lower() in found.lower() else None

    async def stream(self, request: Request, progress: Progress) -> NativeReply:
        # The body goes in whole: compatible servers take fields that the SDK does not know.
        model, sampling = request.spec.id, request.spec.sampling(request.level)
        stream: openai.AsyncStream[Any]
        if request.spec.api == RESPONSES:
            read, body = read_responses, responses_body(request) | sampling
            stream = await self._responses.create(model=model, stream=True, extra_body=body)
        else:
            read, body = read_chat, chat_body(request) | sampling
            stream = await self._chat.create(model=model, messages=[], stream=True, extra_body=body)
        async with stream:
            return await read((event.to_dict(warnings=False) async for event in stream), progress)

    async def close(self) -> None:
        await self._sdk.close()


def _window(record: Json) -> int | None:
    """As llama.cpp, vLLM and OpenRouter list it."""
    stated = (
        (record.get("meta") or {}).get("n_ctx") or record.get("max_model_len") or record.get("context_length")
    )
    return stated if isinstance(stated, int) and stated > 0 else None
