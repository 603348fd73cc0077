"""The three wire formats of `model_server`: requests in one shape, replies as server-sent events."""

import itertools
import json
from dataclasses import dataclass, field

ENDPOINTS = {"/messages": "anthropic", "/responses": "responses", "/chat/completions": "chat"}

_ids = itertools.count(1)


@dataclass
class Message:
    role: str
    """`user`, `assistant` or `tool` (one tool result)."""
    text: str = ""
    calls: list[tuple[str, object]] = field(default_factory=list)
    """The name and arguments of each tool call."""


@dataclass
class Request:
    api: str
    """`anthropic`, `responses` or `chat`."""
    path: str
    model: str
    system: str
    messages: list[Message]
    tools: list[str]
    headers: dict[str, str]
    """By lower-case name."""
    body: dict
    raw: bytes

    @property
    def last(self):
        return self.messages[-1]

    @property
    def turn(self):
        """How many replies the conversation already holds."""
        return sum(message.role == "assistant" for message in self.messages)

    @property
    def text(self):
        """All that the model can read, but for the tools' descriptions."""
        parts = [f"{m.text}\n{json.dumps(m.calls)}" if m.calls else m.text for m in self.messages]
        return "\n".join([self.system, *parts])


def read_request(api, path, headers, raw):
    body = json.loads(raw)
    items = body.get("input" if api == "responses" else "messages") or []
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    messages = []
    for message in itertools.chain.from_iterable(map(_messages, items)):
        if messages and message.role == messages[-1].role == "assistant":
            messages[-1].text += message.text
            messages[-1].calls += message.calls
        else:
            messages.append(message)
    system = [_text(body.get("system") or body.get("instructions"))]
    system += [m.text for m in messages if m.role in ("system", "developer")]
    messages = [m for m in messages if m.role not in ("system", "developer")]
    declared = [*(body.get("tools") or ()), *(tool for item in items for tool in item.get("tools") or ())]
    system_text = "\n".join(filter(None, system))
    return Request(api, path, body.get("model"), system_text, messages, _names(declared), headers, body, raw)


def _names(tools):
    names = []
    for tool in tools:
        names += _names(tool["tools"]) if "tools" in tool else [tool.get("function", tool).get("name")]
    return [name for name in names if name]


def _text(content):
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def _arguments(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def _messages(item):
    kind, content = item.get("type", "message"), item.get("content")
    if kind in ("function_call", "custom_tool_call"):
        yield Message("assistant", calls=[(item["name"], _arguments(item.get("arguments") or item["input"]))])
    elif kind.endswith("_output"):
        yield Message("tool", _text(item.get("output")))
    elif kind == "message":
        blocks = content if isinstance(content, list) else []
        results = [block for block in blocks if block.get("type") == "tool_result"]
        yield from (Message("tool", _text(result.get("content"))) for result in results)
        calls = [(block["name"], block["input"]) for block in blocks if block.get("type") == "tool_use"]
        functions = [call["function"] for call in item.get("tool_calls") or ()]
        calls += [(function["name"], _arguments(function["arguments"])) for function in functions]
        if _text(content) or not results:
            yield Message(item["role"], _text(content), calls)


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _pieces(text, reply):
    return [text[at : at + reply.piece] for at in range(0, len(text), reply.piece)]


def _sent(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def _anthropic_message(request, reply):
    blocks = [{"type": "thinking", "thinking": reply.thinking, "signature": "signed"}] * bool(reply.thinking)
    blocks += [{"type": "text", "text": reply.text}] * bool(reply.text)
    blocks += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.calls]
    normal = "tool_use" if reply.calls else "end_turn"
    return {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": blocks,
        "stop_reason": {"length": "max_tokens", "refusal": "refusal"}.get(reply.stop, normal),
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.input_tokens - reply.cached_tokens - reply.cache_write_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "cache_creation_input_tokens": reply.cache_write_tokens,
            "output_tokens": reply.output_tokens,
        },
    }


def _anthropic(request, reply):
    message, output, calls = _anthropic_message(request, reply), [], iter(reply.calls)
    for index, block in enumerate(message["content"]):
        kind = block["type"]
        if kind == "tool_use":
            empty = block | {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p} for p in _pieces(_sent(next(calls)), reply)
            ]
        else:
            empty = {key: value if key == "type" else "" for key, value in block.items()}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind], reply)]
        if kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        output.append(_event("content_block_start", index=index, content_block=empty))
        output += [_event("content_block_delta", index=index, delta=delta) for delta in deltas]
        output.append(_event("content_block_stop", index=index))
    start = message | {
        "content": [],
        "stop_reason": None,
        "usage": message["usage"] | {"output_tokens": min(1, reply.output_tokens)},
    }
    ending = _event(
        "message_delta",
        delta={"stop_reason": message["stop_reason"], "stop_sequence": None},
        usage={"output_tokens": reply.output_tokens},
    ) + _event("message_stop")
    if reply.stop == "error":
        ending = _event("error", error={"type": "overloaded_error", "message": "Overloaded"})
    return _event("message_start", message=start), output, ending, _event("ping")


def _response(request, reply):
    items = []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        items.append({"type": "reasoning", "summary": summary, "encrypted_content": "signed"})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "status": "completed", "content": content})
    for call in reply.calls:
        item = {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": _sent(call)}
        items.append(
            item | {"status": "completed"} | ({"namespace": call.namespace} if call.namespace else {})
        )
    prefixes = {"reasoning": "rs", "message": "msg", "function_call": "fc"}
    why = {"length": "max_output_tokens", "refusal": "content_filter"}.get(reply.stop)
    failed = reply.stop == "error"
    return {
        "id": f"resp_{next(_ids)}",
        "object": "response",
        "created_at": 0,
        "model": request.model,
        "status": "failed" if failed else "incomplete" if why else "completed",
        "incomplete_details": why and {"reason": why},
        "error": {"code": "server_error", "message": "Overloaded"} if failed else None,
        "output": [item | {"id": f"{prefixes[item['type']]}_{next(_ids)}"} for item in items],
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {
                "cached_tokens": reply.cached_tokens,
                "cache_write_tokens": reply.cache_write_tokens,
            },
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _responses(request, reply):
    response, numbers = _response(request, reply), itertools.count()

    def event(kind, **fields):
        return _event(f"response.{kind}", sequence_number=next(numbers), **fields)

    opening = event("created", response=response | {"status": "in_progress", "output": [], "usage": None})
    output = []
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "function_call":
            output.append(event("output_item.added", output_index=index, item=item | {"arguments": ""}))
            pieces = _pieces(item["arguments"], reply)
            output += [event("function_call_arguments.delta", **place, delta=piece) for piece in pieces]
            output.append(event("function_call_arguments.done", **place, arguments=item["arguments"]))
        else:
            key, part_kind, text_kind = {
                "reasoning": ("summary", "reasoning_summary_part", "reasoning_summary_text"),
                "message": ("content", "content_part", "output_text"),
            }[item["type"]]
            part, place = item[key][0], place | {f"{key}_index": 0}
            output.append(event("output_item.added", output_index=index, item=item | {key: []}))
            output.append(event(f"{part_kind}.added", **place, part=part | {"text": ""}))
            output += [event(f"{text_kind}.delta", **place, delta=p) for p in _pieces(part["text"], reply)]
            output.append(event(f"{text_kind}.done", **place, text=part["text"]))
            output.append(event(f"{part_kind}.done", **place, part=part))
        output.append(event("output_item.done", output_index=index, item=item))
    return opening, output, event(response["status"], response=response), ": keep-alive\n\n"


def _completion(request, reply):
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _sent(call)}}
        for call in reply.calls
    ]
    normal = "tool_calls" if calls else "stop"
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": reply.text, "tool_calls": calls},
        "finish_reason": {"length": "length", "refusal": "content_filter"}.get(reply.stop, normal),
    }
    return {
        "id": f"chatcmpl-{next(_ids)}",
        "object": "chat.completion",
        "created": 0,
        "model": request.model,
        "choices": [choice],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "prompt_tokens_details": {
                "cached_tokens": reply.cached_tokens,
                "cache_write_tokens": reply.cache_write_tokens,
            },
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _chat(request, reply):
    completion = _completion(request, reply)
    choice, envelope = completion["choices"][0], completion | {"object": "chat.completion.chunk"}

    def chunk(delta, finish=None):
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return f"data: {json.dumps(envelope | {'choices': choices, 'usage': None})}\n\n"

    output = [chunk({"reasoning_content": piece}) for piece in _pieces(reply.thinking, reply)]
    output += [chunk({"content": piece}) for piece in _pieces(reply.text, reply)]
    for index, call in enumerate(choice["message"]["tool_calls"]):
        function = call["function"]
        output.append(
            chunk({"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]})
        )
        for piece in _pieces(function["arguments"], reply):
            output.append(chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}))
    ending = chunk({}, choice["finish_reason"])
    ending += f"data: {json.dumps(envelope | {'choices': []})}\n\ndata: [DONE]\n\n"
    if reply.stop == "error":
        ending = f"data: {json.dumps({'error': {'type': 'server_error', 'message': 'Overloaded'}})}\n\n"
    return chunk({"role": "assistant", "content": ""}), output, ending, chunk({})


def whole_message(request, reply):
    """The reply to a request that did not ask for a stream."""
    return {"anthropic": _anthropic_message, "responses": _response, "chat": _completion}[request.api](
        request, reply
    )


# Each gives the opening, the pieces of output, the ending and a keep-alive.
STREAMS = {"anthropic": _anthropic, "responses": _responses, "chat": _chat}
