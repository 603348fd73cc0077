"""Anthropic's SDK, for its own API and for servers that copy it."""

from typing import Any

import anthropic
from anthropic.resources.messages import AsyncMessages
from anthropic.resources.models import AsyncModels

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
from goal_auditor.models.apis.messages import messages_body, read_messages
from goal_auditor.models.spec import ModelSpec


class AnthropicClient:
    def __init__(self, address: Address) -> None:
        own = address.provider == "anthropic"
        headers: dict[str, Any] = {}
        if not own:
            headers = dict.fromkeys(custom_header_names("ANTHROPIC_CUSTOM_HEADERS"), anthropic.omit)
        if address.key and not address.url.startswith("https://api.anthropic.com"):
            # The SDK sends a bearer token; many compatible servers read only this header.
            headers["X-Api-Key"] = address.key
        self._sdk = anthropic.AsyncAnthropic(
            api_key=address.key or (None if own and not address.headers else NO_KEY),
            base_url=address.url,
            default_headers={**headers, **address.headers},
            default_query=address.query,
            max_retries=0,
            timeout=anthropic.Timeout(None, connect=CONNECT_SECONDS),
            http_client=anthropic.DefaultAsyncHttpxClient(**address.http_options()),
        )
        self._messages, self._models = AsyncMessages(self._sdk), AsyncModels(self._sdk)

    async def list_models(self) -> list[ModelSpec] | None:
        listed = getattr(await self._models.list(limit=1000), "data", None)
        if not isinstance(listed, list):
            return None
        records = [model.to_dict(warnings=False) for model in listed]
        return [_spec(record) for record in records if record.get("lifecycle") != "retired"]

    async def find_model(self, model: str) -> ModelSpec | None:
        record = (await self._models.retrieve(model)).to_dict(warnings=False)
        return _spec(record) if record.get("id") and record.get("lifecycle") != "retired" else None

    async def stream(self, request: Request, progress: Progress) -> NativeReply:
        async with await self._messages.create(stream=True, **messages_body(request)) as events:
            return await read_messages((event.to_dict(warnings=False) async for event in events), progress)

    async def close(self) -> None:
        await self._sdk.close()


def _spec(record: Json) -> ModelSpec:
    spec = ModelSpec(
        id=record["id"],
        context_window=record.get("max_input_tokens") or None,
        max_tokens=record.get("max_tokens") or None,
    )
    capabilities = record.get("capabilities") or {}
    if "thinking" not in capabilities:
        return spec

    def supports(*path: str) -> bool:
        node = capabilities
        for key in path:
            node = node.get(key) or {}
        return bool(node.get("supported"))

    adaptive = supports("thinking", "types", "adaptive")
    lacking = [level for level in ("minimal", "xhigh", "max") if adaptive and not supports("effort", level)]
    if adaptive and not supports("thinking", "types", "disabled"):
        lacking.append("off")
    return ModelSpec(
        reasoning=supports("thinking"),
        thinking_level_map=dict.fromkeys(lacking),
        compat={"forceAdaptiveThinking": adaptive},
    ).over(spec)
