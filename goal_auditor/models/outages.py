"""Tells an outage from a lasting fault, and finds out when it is to end.

An HTTP status decides wherever there is one, so a wrong key or a refused request is never waited for,
whatever its message says. Agents often pass on only a sentence, so the status is also looked for in that,
and failing this, the words that providers use. Give these functions only a provider's or an agent's own
report of an error: never what a model said, nor what a command printed.
"""

import re
from contextlib import suppress
from datetime import datetime

from goal_auditor.core.outage import Outage, OutageKind
from goal_auditor.core.text import one_line

MAX_MESSAGE_CHARS = 4000

_STATUS = re.compile(r'(?:^(?:\w+: )?|status(?: code)?:? |HTTP |error:? \(?|"code\\?": ?)([45]\d\d)\b', re.I)
# These come with a 429, but no wait would let the request through.
_HOPELESS = re.compile(r"request too large for|\blimit: 0(?![\d.])", re.I)
_QUOTA = re.compile(
    r"insufficient_quota|billing_|usage.?limit|quota exceeded\. check your plan|daily quota|spend cap"
    r"|out of credits",
    re.I,
)
_BUSY = re.compile(
    r"rate.?limit|too many requests|overloaded|high demand|at capacity|resource.?exhausted|throttl"
    r"|exhausted your capacity|exceeded your current quota|quota exceeded|server.?(?:error|busy)|api_error"
    r"|(?:service|temporarily).?unavailable|bad gateway|gateway time.?out|retry delay"
    r"|internal error (?:encountered|has occurred)",
    re.I,
)
_UNREACHABLE = re.compile(
    r"connection (?:error|failed|refused|reset|closed|lost)|(?:unable to|cannot) connect|fetch failed"
    r"|stream disconnected|error sending request|waiting for network|request timed out|socket hang up"
    r"|\bE(?:CONNRESET|CONNREFUSED|TIMEDOUT|NOTFOUND|AI_AGAIN)\b",
    re.I,
)

# "try again in 1m20s" (OpenAI), "retry after 6 seconds" (Azure), "will reset after 2h3m" (Google),
# "Try again in ~12 min" and "requested 90s retry delay" (pi).
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|milli|[dhms])[a-z]*", re.I)
_DURATION = re.compile(
    rf"(?:(?:again|retry|resets?) (?:in|after) ~?|requested |retryDelay\W{{1,6}})((?:{_PART.pattern},? ?)+)",
    re.I,
)
_UNIT_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
# Codex gives local time to the minute, with a date unless that is today's.
_CLOCK = re.compile(r"[Tt]ry again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M")


def outage_in(message: str, status: int | None = None, reset_s: float | None = None) -> Outage | None:
    """The outage that an error reports, if it is one. Give `status` and `reset_s` where they are known."""
    message = message[:MAX_MESSAGE_CHARS]
    stated = _STATUS.search(message)
    if status is None and stated:
        status = int(stated[1])
    kind = kind_of_outage(message, status)
    if kind is None:
        return None
    if reset_s is None:
        reset_s = stated_wait(message)
    return Outage(one_line(message, 600).rstrip(".") + ".", kind, reset_s)


def kind_of_outage(words: str, status: int | None) -> OutageKind | None:
    if (status is not None and not _may_pass(status)) or _HOPELESS.search(words):
        return None
    if _QUOTA.search(words):
        return "quota"
    if status is not None or _BUSY.search(words):
        return "busy"
    if _UNREACHABLE.search(words):
        return "unreachable"
    return None


def stated_wait(words: str) -> float | None:
    """The seconds that a message asks us to wait."""
    duration = _DURATION.search(words)
    if duration:
        seconds = 0.0
        for number, unit in _PART.findall(duration[1]):
            seconds += float(number) * _UNIT_SECONDS[unit.lower()]
        return seconds
    clock = _CLOCK.search(words)
    if clock:
        with suppress(ValueError, OverflowError):
            return _until(clock)
    return None


def _may_pass(status: int) -> bool:
    return status in (408, 409, 429) or (500 <= status < 600 and status not in (501, 505))


def _until(clock: re.Match[str]) -> float | None:
    date, year, hour, minute, half = clock.groups()
    day = now = datetime.now()
    if date:
        day = datetime.strptime(f"{date} {year}", "%b %d %Y")
    hours = int(hour) % 12
    if half == "P":
        hours += 12
    reset = day.replace(hour=hours, minute=int(minute), second=59)
    if reset < now:
        return None
    return reset.timestamp() - now.timestamp() + 1
