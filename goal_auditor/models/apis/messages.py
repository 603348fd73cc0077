"""The Anthropic Messages format."""

import re
from collections import defaultdict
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
    mark_for_cache,
)
from goal_auditor.models.faults import RequestFailed
from goal_auditor.models.protocol import Reply, ToolCall, ToolResult

THINKING_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 32768, "max": 49152}
ANSWER_TOKENS = 4096
"""What a thinking budget always leaves for the reply."""

# For gateways that do not list capabilities: every Claude after 4.5 thinks adaptively.
_ADAPTIVE = re.compile(r"claude-[a-z]+-(4[-.][6-9]\b|[5-9]\b)")

_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


def messages_body(request: Request) -> Json:
    spec = request.spec
    max_tokens = min(spec.max_tokens or (32000 if "claude" in spec.id else 16384), 64000)
    system: list[Json] = [{"type": "text", "text": request.system}]
    messages = [_message(entry) for entry in request.history]
    if "cache_control" not in request.refused:
        # The first mark serves the next audit; the others, the next request of this one.
        for blocks in (system, *[message["content"] for message in messages[::2][-2:]]):
            mark_for_cache(blocks)
    tools = [{"name": t.name, "description": t.description, "input_schema": t.schema} for t in request.tools]
    return {
        "model": spec.id,
        "max_tokens": max_tokens,
        "system": system,
        "messages": messages,
        **({"tools": tools} if tools else {}),
        **_thinking(request, max_tokens),
    }


def _thinking(request: Request, max_tokens: int) -> Json:
    spec, level = request.spec, request.level
    if spec.reasoning is False or "thinking" in request.refused:
        return {}
    if level == "off":
        return {"thinking": {"type": "disabled"}}
    # Thinking that is not shown is silence, and would run down the idle timer.
    shown = {} if "display" in request.refused else {"display": "summarized"}
    if spec.compat.get("forceAdaptiveThinking", bool(_ADAPTIVE.search(spec.id))):
        word = level and spec.word_for(level)
        effort = {"output_config": {"effort": "low" if word == "minimal" else word}} if word else {}
        return {"thinking": {"type": "adaptive", **shown}, **effort}
    if level is None:
        return {}
    budget = max(1024, min(THINKING_BUDGETS[level], max_tokens - ANSWER_TOKENS))
    return {"thinking": {"type": "enabled", "budget_tokens": budget, **shown}}


def _message(entry: HistoryEntry) -> Json:
    if isinstance(entry, NativeReply):
        return {"role": "assistant", "content": list(entry.native)}
    if isinstance(entry, str):
        return {"role": "user", "content": [{"type": "text", "text": entry}]}
    return {"role": "user", "content": [_result(result) for result in entry]}


def _result(result: ToolResult) -> Json:
    content: str | list[Json] = result.text
    if result.image:
        source = {"type": "base64", "media_type": "image/png", "data": result.image.encoded}
        content = [{"type": "text", "text": result.text}, {"type": "image", "source": source}]
    return {
        "type": "tool_result",
        "tool_use_id": result.call_id,
        "content": content,
        "is_error": result.is_error,
    }


async def read_messages(events: AsyncIterable[Json], progress: Progress) -> NativeReply:
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
    counts: Json = {}
    reason, explanation, ended = None, "", False
    async for event in events:
        delta = event.get("delta") or {}
        if event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"]
            if event["content_block"]["type"] != "text":
                progress.on_output()
        for name in filter(delta.get, _DELTA_FIELDS):
            pieces[event["index"], name].append(delta[name])
            progress.add(delta[name])
        if usage := event.get("message", event).get("usage"):
            counts |= {name: count for name, count in usage.items() if count}
            progress.usage = _usage(counts)
        reason = delta.get("stop_reason") or reason
        explanation = (delta.get("stop_details") or {}).get("explanation") or explanation
        ended = ended or event["type"] == "message_stop"
    if reason == "model_context_window_exceeded":
        raise RequestFailed("The reply filled the model's context window.", said=reason)
    if not ended or reason not in ("end_turn", "tool_use"):
        raise abnormal_end(
            reason if ended else None, token_limit=reason == "max_tokens", explanation=explanation
        )
    for (index, name), parts in pieces.items():
        blocks[index][name] = (blocks[index].get(name) or "") + "".join(parts)
    return _turn(list(blocks.values()))


def _turn(blocks: list[Json]) -> NativeReply:
    calls = []
    for block in blocks:
        if block["type"] == "tool_use":
            sent = block.pop("partial_json", None)
            arguments = block["input"] if sent is None else arguments_of(sent)
            block["input"] = arguments or {}
            calls.append(ToolCall(block["id"], block["name"], arguments))
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    # The API refuses to be sent an empty text block, or a message with nothing in it. Between two thoughts
    # the block must stay, since their signatures depend on their places.
    thoughts = [place for place, block in enumerate(blocks) if block["type"].endswith("thinking")]
    native = []
    for place, block in enumerate(blocks):
        if block["type"] != "text" or block["text"].strip():
            native.append(block)
        elif thoughts and thoughts[0] < place < thoughts[-1]:
            native.append(block | {"text": block["text"] or " "})
    if not (calls or text.strip()):
        native.append({"type": "text", "text": "(no reply)"})
    return NativeReply(Reply(text, tuple(calls)), native)


def _usage(counts: Json) -> Usage:
    read, written = counts.get("cache_read_input_tokens", 0), counts.get("cache_creation_input_tokens", 0)
    return Usage(
        input_tokens=counts.get("input_tokens", 0) + read + written,
        output_tokens=counts.get("output_tokens", 0),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
