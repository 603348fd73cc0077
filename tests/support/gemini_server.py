"""The scripted model of `model_server`, speaking Gemini's API: the same scripts, the same `Request`s."""

import json
from urllib.parse import urlsplit

from tests.support.model_server import ModelServer, _Handler
from tests.support.model_wire import Message, Request


class GeminiServer(ModelServer):
    def __init__(self, script=(), **options):
        super().__init__(script, **options)
        self._http.RequestHandlerClass = _GeminiHandler


class _GeminiHandler(_Handler):
    def do_POST(self):
        path, raw = urlsplit(self.path).path, self._body()
        model, _, method = path.rpartition("/models/")[2].partition(":")
        if method not in ("generateContent", "streamGenerateContent"):
            self.owner.others.append(f"POST {path}")
            counting = method == "countTokens"
            return self._json(200, {"totalTokens": len(raw) // 4}) if counting else self._error(404, path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.owner._reply_to(_request(path, model, headers, raw))
        if reply.raw is not None:
            return self._send(reply.status, reply.raw, reply.headers)
        if reply.status != 200:
            return self._error(reply.status, reply.text, reply.headers)
        if method == "generateContent":
            return self._json(200, _response(model, reply))
        self._head(200, {"Content-Type": "text/event-stream", "Connection": "close"})
        if reply.hang:
            self._hang("")
        return self.wfile.write(f"data: {json.dumps(_response(model, reply))}\n\n".encode())

    def _error(self, status, message, headers=None):
        error = {"code": status, "message": message, "status": "INVALID_ARGUMENT"}
        self._json(status, {"error": error}, headers)


def _request(path, model, headers, raw):
    body = json.loads(raw)
    messages = [message for content in body["contents"] for message in _messages(content)]
    declared = [tool for group in body.get("tools", ()) for tool in group.get("functionDeclarations", ())]
    system = _text(body.get("systemInstruction", {}).get("parts", ()))
    tools = [tool["name"] for tool in declared]
    return Request("gemini", path, model, system, messages, tools, headers, body, raw)


def _text(parts):
    return "\n".join(part["text"] for part in parts if "text" in part)


def _messages(content):
    parts = content["parts"]
    results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    yield from (Message("tool", "\n".join(map(str, result.values()))) for result in results)
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    if _text(parts) or calls:
        role = "assistant" if content["role"] == "model" else "user"
        yield Message(role, _text(parts), [(call["name"], call["args"]) for call in calls])


def _response(model, reply):
    parts = [{"text": reply.text}] * bool(reply.text)
    parts += [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply.calls]
    return {
        "modelVersion": model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "cachedContentTokenCount": reply.cached_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        },
    }
