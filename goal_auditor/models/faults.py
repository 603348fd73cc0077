"""What went wrong with a request: the provider's own words, less any secret, and whether to try again."""

import difflib
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from goal_auditor.core.errors import ModelError
from goal_auditor.core.outage import Outage
from goal_auditor.core.text import one_line
from goal_auditor.models.outages import kind_of_outage, stated_wait

_PASSING_KINDS = re.compile(r"timeout|unavailable|\b(429|50[0234])\b")
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]+)?")
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|not_found_error model:|\bmodel \S+ (not found|does not exist)"
)
_CONTEXT_FULL = re.compile(
    r"context[ _-](length|window|size|limit)|(prompt|input) is too long|request_too_large"
    r"|maximum prompt length|reduce the length|token count.{0,40}exceeds",
    re.IGNORECASE,
)


@dataclass(eq=False)
class RequestFailed(ModelError):
    message: str
    said: str = ""
    """The provider's own kind of error and message."""
    status: int | None = None
    """None when the server was not reached or broke off; 200 when its answer made no sense."""
    outage: Outage | None = None

    def __str__(self) -> str:
        return self.message

    @property
    def context_full(self) -> bool:
        return self.status == 413 or (self.status != 429 and bool(_CONTEXT_FULL.search(self.said)))

    @property
    def may_be_about_an_image(self) -> bool:
        """Few servers list whether a model takes images, and they refuse one in many ways."""
        if self.context_full or self.status == 429:
            return False
        return self.status in (400, 415, 422) or bool(re.search("image|vision|multimodal", self.said.lower()))

    @property
    def no_such_model(self) -> bool:
        return self.status in (400, 404) and bool(_NO_SUCH_MODEL.search(self.said))


class StreamError(Exception):
    """An error that arrived as an event and that the SDK did not raise."""

    def __init__(self, body: object) -> None:
        self.body = body


def explain(error: Exception, server: str, secrets: Iterable[str], *, local: bool) -> RequestFailed:
    """Both SDKs' errors have the same shape, so neither needs importing."""
    status, body = getattr(error, "status_code", None), getattr(error, "body", None)
    if status is None and body is None:
        return _unreachable(error, server, secrets, local)
    kind, words = _said(body)
    words = _hidden(words, secrets).rstrip(".") or "no message"
    said = f"{kind} {words}"
    if status in (None, 200):
        status, wait = None, None
        message = f"{server} failed in the middle of its reply: {words}."
        trouble = kind_of_outage(said, 503 if _PASSING_KINDS.search(kind) else None)
    else:
        wait = _retry_after(error.response.headers)  # type: ignore[attr-defined]
        advice = " Check the provider's key." if status in (401, 403) else ""
        message = f"{server} answered HTTP {status}: {words}.{advice}"
        trouble = kind_of_outage(said, status)
    if trouble is None:
        return RequestFailed(message, said, status)
    if wait is None:
        wait = stated_wait(str(body)[:4000])
    return RequestFailed(message, said, status, Outage(message, trouble, wait))


def candidates(names: Iterable[str], near: str = "", limit: int = 12) -> str:
    """A short list for a message, those most like `near` first."""
    ranked = sorted(names, key=lambda name: -difflib.SequenceMatcher(None, near[:200], name[:200]).ratio())
    more = f" and {len(ranked) - limit} more" if len(ranked) > limit else ""
    return ", ".join(one_line(name) for name in ranked[:limit]) + more or "none"


def _unreachable(error: Exception, server: str, secrets: Iterable[str], local: bool) -> RequestFailed:
    import httpx2

    cause = error.__cause__ if isinstance(error.__cause__, httpx2.HTTPError) else error
    words = _hidden(str(cause), secrets).rstrip(".") or type(cause).__name__
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        advice = "Is the server running?" if local else "Check the address, the network and any proxy."
        lasting = local or "CERTIFICATE" in words
        message = f"Could not reach {server}: {words}. {advice}"
        return RequestFailed(message, outage=None if lasting else Outage(message, "unreachable"))
    if isinstance(cause, httpx2.TransportError):
        message = f"The connection to {server} broke: {words}."
        return RequestFailed(message, outage=Outage(message, "unreachable"))
    return RequestFailed(
        f"Could not talk to {server}: {type(cause).__name__}: {words}. Check its URL and API.", status=200
    )


def _said(body: object) -> tuple[str, str]:
    """The kind of error and its message, wherever this server nests them."""
    if isinstance(body, list) and body:
        return _said(body[0])
    if not isinstance(body, dict):
        return "", str(body or "")
    if body.get("error"):
        return _said(body["error"])
    kind = " ".join(str(body[key]) for key in ("type", "code", "param") if body.get(key))
    return kind, str(body.get("message") or body.get("detail") or body)


def _hidden(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        # A short one is hidden only as a whole word, or a placeholder such as `x` would shred the message.
        edge = r"\b" if len(secret) < 8 else ""
        text = re.sub(edge + re.escape(secret) + edge, "[hidden]", text)
    return one_line(text, 600)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    millis = headers.get("retry-after-ms", "").strip()
    if _NUMBER.fullmatch(millis):
        return float(millis) / 1000
    value = headers.get("retry-after", "").strip()
    if _NUMBER.fullmatch(value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
