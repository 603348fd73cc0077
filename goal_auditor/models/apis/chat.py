"""The Chat Completions format, with the dialects of the servers that copy it."""

import json
import re
import secrets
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
from goal_auditor.models.protocol import Reply, ToolCall

_TEXT_FIELDS = ("content", "refusal", "reasoning_content", "reasoning", "reasoning_text")
_REASONING_BODIES = {"reasoning.text": "text", "reasoning.summary": "summary"}
_NORMAL_ENDS = ("stop", "tool_calls", "function_call", "eos", "end")

# A self-hosted server reads `<|im_end|>` in a message as the token itself, which would end the message.
_CONTROL_TOKEN = re.compile(
    r"<(?=[|｜][\w▁]{1,40}[|｜]>|(?:start|end)_of_turn>|/?tool_response>)|\[(?=/?INST\])"
)


def chat_body(request: Request) -> Json:
    spec = request.spec
    steps = [[{"role": "system", "content": request.system}], *map(_messages, request.history)]
    if _caches_as_claude(request):
        _mark(steps)
    body: Json = {"messages": [message for step in steps for message in step]}
    body |= request.cache_key(by_default=spec.host == "api.openai.com")
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.schema},
            }
            for t in request.tools
        ]
    if "stream_options" not in request.refused and spec.compat.get("supportsUsageInStreaming", True):
        body["stream_options"] = {"include_usage": True}
    if spec.max_tokens:
        usual = "max_tokens" if "max_completion_tokens" in request.refused else "max_completion_tokens"
        body[spec.compat.get("maxTokensField", usual)] = spec.max_tokens
    return body | _thinking(request)


def _caches_as_claude(request: Request) -> bool:
    """Claude caches nothing unless it is told where, also behind a gateway."""
    spec = request.spec
    usual = "anthropic" if spec.host == "openrouter.ai" and spec.id.startswith("anthropic/") else None
    return (
        spec.compat.get("cacheControlFormat", usual) == "anthropic" and "cache_control" not in request.refused
    )


def _mark(steps: list[list[Json]]) -> None:
    """As in the Messages format. Only a block can bear a mark, so all of our messages become blocks."""
    ours = [steps[0], *steps[1::2]]
    for step in ours:
        for message in step:
            if isinstance(message["content"], str):
                message["content"] = [{"type": "text", "text": message["content"]}]
    for step in (ours[0], *ours[1:][-2:]):
        mark_for_cache(step[-1]["content"])


def _thinking(request: Request) -> Json:
    spec, level = request.spec, request.level
    if level is None or spec.reasoning is False:
        return {}
    on, word = level != "off", spec.word_for(level)
    effort = {"reasoning_effort": word} if spec.compat.get("supportsReasoningEffort", True) else {}
    default = "openrouter" if spec.host == "openrouter.ai" else "openai"
    switch: Json
    match spec.compat.get("thinkingFormat", default):
        case "openrouter":
            return {"reasoning": {"effort": word}}
        case "string-thinking":
            return {"thinking": word}
        case "deepseek" | "ant-ling" | "zai":
            switch = {"thinking": {"type": "enabled" if on else "disabled"}}
        case "together":
            switch = {"reasoning": {"enabled": on}}
        case "qwen":
            switch = {"enable_thinking": on}
        case "qwen-chat-template":
            switch = {"chat_template_kwargs": {"enable_thinking": on}}
        case _:
            return effort
    return switch | effort if on else switch


def _messages(entry: HistoryEntry) -> list[Json]:
    if isinstance(entry, NativeReply):
        return list(entry.native)
    if isinstance(entry, str):
        return [{"role": "user", "content": _inert(entry)}]
    messages: list[Json] = []
    images: list[Json] = []
    for result in entry:
        messages.append({"role": "tool", "tool_call_id": result.call_id, "content": _inert(result.text)})
        if result.image:
            images.append({"type": "text", "text": f"The image from tool call {result.call_id}, as data:"})
            images.append({"type": "image_url", "image_url": {"url": result.image.url}})
    if images:
        # In this format, only a user's message can hold an image.
        messages.append({"role": "user", "content": images})
    return messages


def _inert(text: str) -> str:
    return _CONTROL_TOKEN.sub(lambda match: f"{match[0]}\N{ZERO WIDTH SPACE}", text)


async def read_chat(events: AsyncIterable[Json], progress: Progress) -> NativeReply:
    texts: dict[str, list[str]] = defaultdict(list)
    calls: list[Json] = []
    details: list[Json] = []
    reason = None
    async for chunk in events:
        if chunk.get("usage"):
            progress.usage = _usage(chunk["usage"])
        choice = (chunk.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        for name in filter(delta.get, _TEXT_FIELDS):
            texts[name].append(delta[name])
            progress.add(delta[name])
        for piece in delta.get("tool_calls") or ():
            _add_piece(calls, piece)
            progress.add((piece.get("function") or {}).get("arguments") or "")
        for piece in delta.get("reasoning_details") or ():
            _add_reasoning(details, piece)
        if delta.get("reasoning_details"):
            progress.on_output()
        reason = choice.get("finish_reason") or reason
    if "refusal" in texts:
        raise abnormal_end("refusal", token_limit=False, explanation="".join(texts["refusal"]))
    if reason not in _NORMAL_ENDS:
        raise abnormal_end(reason, token_limit=reason == "length")
    message: Json = {"role": "assistant", "content": ""}
    for name, parts in texts.items():
        message[name] = "".join(parts)
    if details:
        message["reasoning_details"] = details
    return _turn(message, calls)


def _add_reasoning(details: list[Json], piece: Json) -> None:
    """OpenRouter streams a thought in fragments, and its signature, which comes last, is for the whole."""
    body = _REASONING_BODIES.get(piece.get("type", ""))
    last = details[-1] if details else {}
    same_thought = last.get("type") == piece.get("type") and piece.get("index") in (None, last.get("index"))
    if body is None or not same_thought or (last.get("signature") and piece.get(body)):
        details.append(dict(piece))
        return
    last[body] = (last.get(body) or "") + (piece.get(body) or "")
    for name, value in piece.items():
        if last.get(name) in (None, "") and value is not None:
            last[name] = value


def _add_piece(calls: list[Json], piece: Json) -> None:
    """Some servers give every call the same index, or none, so a new id also starts a new call."""
    key = "id" if piece.get("id") else "index"
    call = next((call for call in reversed(calls) if piece.get(key) in (None, call.get(key))), None)
    if call is None:
        calls.append(call := {"name": "", "arguments": ""})
    function = piece.get("function") or {}
    arguments = function.get("arguments") or ""
    call |= {
        name: piece[name] for name in ("id", "index", "extra_content") if piece.get(name) not in (None, "")
    }
    call["name"] = function.get("name") or call["name"]
    call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _turn(message: Json, pieces: list[Json]) -> NativeReply:
    calls = []
    for piece in pieces:
        call = ToolCall(
            piece.get("id") or secrets.token_hex(8), piece["name"], arguments_of(piece["arguments"])
        )
        # A server that parses the history fails on arguments that are not JSON.
        function = {"name": call.name, "arguments": piece["arguments"] if call.arguments else "{}"}
        signature = {"extra_content": piece["extra_content"]} if "extra_content" in piece else {}
        sent = {"id": call.id, "type": "function", "function": function, **signature}
        message.setdefault("tool_calls", []).append(sent)
        calls.append(call)
    return NativeReply(Reply(message["content"], tuple(calls)), [message])


def _usage(counts: Json) -> Usage:
    details = counts.get("prompt_tokens_details") or {}
    prompt = counts.get("prompt_tokens") or 0
    return Usage(
        input_tokens=prompt,
        # Gemini counts its thinking in the total alone.
        output_tokens=max(counts.get("completion_tokens") or 0, (counts.get("total_tokens") or 0) - prompt),
        cache_read_tokens=details.get("cached_tokens") or counts.get("prompt_cache_hit_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
    )
