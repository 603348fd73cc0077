"""The OpenAI Responses format."""

from collections.abc import AsyncIterable

from goal_auditor.core.report import Usage
from goal_auditor.models.apis import (
    HistoryEntry,
    Json,
    NativeReply,
    Progress,
    Request,
    abnormal_end,
    arguments_of,
)
from goal_auditor.models.faults import StreamError
from goal_auditor.models.protocol import Reply, ToolCall, ToolResult


def responses_body(request: Request) -> Json:
    spec, refused = request.spec, request.refused
    tools = [
        {
            "type": "function",
            "name": t.name,
            "description": t.description,
            "parameters": t.schema,
            "strict": False,
        }
        for t in request.tools
    ]
    body: Json = {
        "instructions": request.system,
        "input": [item for entry in request.history for item in _items(entry)],
        # The user's code is not left on the provider's servers, so reasoning must travel with each request.
        "store": False,
        **({"tools": tools} if tools else {}),
        **request.cache_key(by_default=True),
    }
    if spec.max_tokens and spec.compat.get("supportsMaxOutputTokens", True):
        body["max_output_tokens"] = spec.max_tokens
    if spec.reasoning is not False and "thinking" not in refused:
        reasoning = {}
        if request.level:
            reasoning["effort"] = spec.word_for(request.level)
        if request.level != "off" and "summary" not in refused:
            # Reasoning that is not summarised is silence, and would run down the idle timer.
            reasoning["summary"] = "auto"
        if reasoning:
            body["reasoning"] = reasoning
        if "encrypted_content" not in refused:
            body["include"] = ["reasoning.encrypted_content"]
    return body


def _items(entry: HistoryEntry) -> list[Json]:
    if isinstance(entry, NativeReply):
        return list(entry.native)
    if isinstance(entry, str):
        return [{"role": "user", "content": entry}]
    return [{"type": "function_call_output", "call_id": r.call_id, "output": _output(r)} for r in entry]


def _output(result: ToolResult) -> str | list[Json]:
    if result.image is None:
        return result.text
    image = {"type": "input_image", "image_url": result.image.url, "detail": "auto"}
    return [{"type": "input_text", "text": result.text}, image]


async def read_responses(events: AsyncIterable[Json], progress: Progress) -> NativeReply:
    items: list[Json] = []
    response: Json = {}
    async for event in events:
        kind = event.get("type") or ""
        if kind == "error":
            raise StreamError(event)
        if kind == "response.output_item.done":
            items.append(event["item"])
            progress.on_output()
        if kind.endswith(".delta") and event.get("delta"):
            progress.add(event["delta"])
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            response = {"status": kind.removeprefix("response.")} | event["response"]
            progress.usage = _usage(response.get("usage") or {})
    if response.get("error"):
        raise StreamError(response["error"])
    if response.get("status") != "completed":
        reason = (response.get("incomplete_details") or {}).get("reason") or response.get("status")
        raise abnormal_end(reason, token_limit=reason == "max_output_tokens")
    return _turn(response.get("output") or items)


def _turn(items: list[Json]) -> NativeReply:
    messages = [item["content"] for item in items if item["type"] == "message"]
    for parts in messages:
        for part in parts:
            if part["type"] == "refusal":
                raise abnormal_end("refusal", token_limit=False, explanation=part.get("refusal") or "")
    text = "\n".join("".join(p["text"] for p in parts if p["type"] == "output_text") for parts in messages)
    calls = tuple(
        ToolCall(item["call_id"], item["name"], arguments_of(item["arguments"]))
        for item in items
        if item["type"] == "function_call"
    )
    # Reasoning that came as a bare id was not stored, and the API would fail to look it up.
    native = [i for i in items if i["type"] != "reasoning" or i.get("encrypted_content") or i.get("content")]
    return NativeReply(Reply(text, calls), native)


def _usage(counts: Json) -> Usage:
    details = counts.get("input_tokens_details") or {}
    return Usage(
        input_tokens=counts.get("input_tokens") or 0,
        output_tokens=counts.get("output_tokens") or 0,
        cache_read_tokens=details.get("cached_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
    )
