"""A scripted model on loopback that real SDKs and real agent programs can talk to.

    with ModelServer([call("bash", command="ls"), "<approved/>"]) as server:
        ...
    assert "ls" in server.requests[1].text

It streams Anthropic Messages, OpenAI Responses and Chat Completions, and lists models.
"""

import itertools
import json
import select
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tests.support.model_wire import ENDPOINTS, STREAMS, Request, read_request, whole_message

_ids = itertools.count(1)


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)
    """A string is sent as it is, so it need not be JSON."""
    namespace: str | None = None
    id: str = field(default_factory=lambda: f"call_{next(_ids)}")


@dataclass
class Reply:
    text: str = ""
    thinking: str = ""
    calls: tuple[Call, ...] | list[Call] = ()
    stop: str = "end"
    """`end`, `length` (the token limit), `refusal`, `cut` (no ending) or `error` (an error in the stream)."""
    status: int = 200
    """Any other status sends `text` as the provider's error message."""
    headers: dict = field(default_factory=dict)
    raw: str | None = None
    """Sent as the whole body, in place of a stream."""
    delay: float = 0.0
    """Seconds before the first byte."""
    gap: float = 0.0
    """Seconds after each piece of output."""
    piece: int = 40
    """Characters in each piece of output."""
    hang: str | None = None
    """Wait for `release()`: `before` any output, or `after` it, short of the ending."""
    pings: bool = False
    """Send keep-alives while hanging."""
    input_tokens: int = 100
    """Cached tokens included."""
    output_tokens: int = 20
    cached_tokens: int = 0
    cache_write_tokens: int = 0


def call(tool, /, **arguments):
    """A reply that is one tool call."""
    return Reply(calls=[Call(tool, arguments)])


def http_error(status, message="scripted error", headers=None):
    return Reply(message, status=status, headers=headers or {})


class ModelServer:
    """`script` is a list of replies, or a function from a `Request` to one. A string is a text reply.

    `models` is what the listing gives: ids or whole records; a string is its raw body; None is a 404.
    With `key`, a request that lacks it gets a 401. A script that runs out gets a 400.
    A contract's writer is answered from `writer`, a script of its own. Without one, it files nothing, for free.
    """

    def __init__(self, script=(), *, models=("m",), key=None, writer=None):
        self.script = script
        self.writer = deque(writer) if isinstance(writer, list) else writer
        self.writer_requests: list[Request] = []
        self.models = models
        self.key = key
        self.requests: list[Request] = []
        """The requests for a reply, in order."""
        self.others: list[str] = []
        """Every other request, as `GET /v1/models`."""
        self.hanging = threading.Event()
        self.dropped = threading.Event()
        """Set when a client hangs up in the middle of a reply."""
        self._released = threading.Event()
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._faults = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.port = self._http.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def script(self):
        return self._script

    @script.setter
    def script(self, script):
        self._script = script if callable(script) else deque(script)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()
        if self._faults:
            raise self._faults[0]

    def release(self):
        """Let every hanging reply finish, now and from now on."""
        self._released.set()

    def env(self, provider="anthropic", model="m"):
        """The variables that make goal-auditor audit with this server as `anthropic` or `openai`."""
        return {
            f"{provider.upper()}_API_KEY": self.key or "dummy-key",
            f"{provider.upper()}_BASE_URL": self.url if provider == "anthropic" else f"{self.url}/v1",
            "PI_GOAL_AUDITOR_PROVIDER": provider,
            "PI_GOAL_AUDITOR_MODEL": model,
        }

    def add_to_pi(self, agent_dir, name="mock", api="openai-completions", **model_fields):
        """Add this server to pi's `models.json`, for pi and goal-auditor alike."""
        path = Path(agent_dir) / "models.json"
        config = json.loads(path.read_text()) if path.exists() else {"providers": {}}
        config["providers"][name] = {
            "baseUrl": self.url if api == "anthropic-messages" else f"{self.url}/v1",
            "api": api,
            "apiKey": self.key or "dummy-key",
            "models": [{"id": record["id"], **model_fields} for record in self._records() or [{"id": "m"}]],
        }
        path.write_text(json.dumps(config))

    def _records(self):
        shared = {"type": "model", "object": "model", "created": 0, "created_at": "2026-01-01T00:00:00Z"}
        return [shared | ({"id": m} if isinstance(m, str) else m) for m in self.models or ()]

    def _reply_to(self, request):
        writes_contract = any(tool.endswith("propose") for tool in request.tools)
        if writes_contract and self.writer is None:
            return Reply("I file no check.", input_tokens=0, output_tokens=0)
        with self._lock:
            (self.writer_requests if writes_contract else self.requests).append(request)
            reply = self.writer if writes_contract else self._script
            if not callable(reply):
                reply = reply.popleft() if reply else http_error(400, "The script has no more replies.")
        try:
            reply = reply(request) if callable(reply) else reply
        except Exception as fault:
            self._faults.append(fault)
            reply = http_error(400, f"The script failed: {fault!r}")
        return Reply(reply) if isinstance(reply, str) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        self.owner = self.server.owner
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_GET(self):
        path = urlsplit(self.path).path
        self.owner.others.append(f"GET {path}")
        if not self._authorised():
            return None
        if isinstance(self.owner.models, str):
            return self._send(200, self.owner.models, {"Content-Type": "text/html"})
        records = self.owner._records()
        if path.endswith("/models") and self.owner.models is not None:
            return self._json(200, {"object": "list", "data": records, "has_more": False})
        wanted = unquote(path.partition("/models/")[2])
        for record in records:
            if wanted == record["id"] or wanted in record.get("aliases", ()):
                return self._json(200, record)
        return self._error(404, f"Not found: {path}")

    def do_POST(self):
        path, raw = urlsplit(self.path).path, self._body()
        api = next((api for ending, api in ENDPOINTS.items() if path.endswith(ending)), None)
        if not self._authorised():
            return None
        if api is None:
            self.owner.others.append(f"POST {path}")
            counting = path.endswith("/count_tokens")
            return self._json(200, {"input_tokens": len(raw) // 4}) if counting else self._error(404, path)
        request = read_request(api, path, {k.lower(): v for k, v in self.headers.items()}, raw)
        reply = self.owner._reply_to(request)
        self.owner._closed.wait(reply.delay)
        if reply.raw is not None:
            return self._send(reply.status, reply.raw, {"Content-Type": "text/html", **reply.headers})
        if reply.status != 200:
            return self._error(reply.status, reply.text, reply.headers)
        if not request.body.get("stream"):
            return self._json(200, whole_message(request, reply))
        try:
            return self._stream(request, reply)
        except ConnectionError:
            self.owner.dropped.set()
            raise

    def _body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = []
        while size := int(self.rfile.readline(), 16):
            parts.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(parts)

    def _authorised(self):
        given = self.headers.get("x-api-key") or self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.owner.key in (None, given):
            return True
        # Real providers quote the key back, too.
        self._error(401, f"Incorrect API key provided: {given}")
        return False

    def _error(self, status, message, headers=None):
        kind = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}.get(
            status, "api_error" if status >= 500 else "invalid_request_error"
        )
        self._json(status, {"type": "error", "error": {"type": kind, "message": message}}, headers)

    def _json(self, status, value, headers=None):
        self._send(status, json.dumps(value), {"Content-Type": "application/json", **(headers or {})})

    def _send(self, status, text, headers):
        data = text.encode()
        self._head(status, {"Content-Length": len(data), **headers})
        self.wfile.write(data)

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, request, reply):
        self._head(200, {"Content-Type": "text/event-stream", "Connection": "close", **reply.headers})
        opening, output, ending, ping = STREAMS[request.api](request, reply)
        self.wfile.write(opening.encode())
        if reply.hang == "before":
            self._hang(ping if reply.pings else "")
        for event in output:
            self.wfile.write(event.encode())
            if reply.gap:
                self.owner._closed.wait(reply.gap)
        if reply.hang == "after":
            self._hang(ping if reply.pings else "")
        if reply.stop != "cut":
            self.wfile.write(ending.encode())

    def _hang(self, ping):
        self.owner.hanging.set()
        while not self.owner._released.is_set():
            hung_up = select.select([self.connection], [], [], 0.02)[0]
            if hung_up or self.owner._closed.is_set():
                raise ConnectionAbortedError
            self.wfile.write(ping.encode())
