"""Which errors are outages, in the words of the real programs and providers, and how long each is waited for."""

import asyncio
from datetime import datetime, timedelta

import pytest

from goal_auditor.agents.claude.outages import outage_of_result, outage_of_retry
from goal_auditor.core.errors import ModelError
from goal_auditor.core.outage import Outage, OutageLimit
from goal_auditor.models import waiting
from goal_auditor.models.outages import outage_in, stated_wait
from goal_auditor.models.waiting import GaveUp, Waits
from tests.support.model_server import Reply, http_error
from tests.support.outages import refusal


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ('pi: 429: {"type":"rate_limit_error","message":"Slow"}', "busy"),
        ('pi: mock API error (503): {"message":"Later"}', "busy"),
        ('pi: 529 {"type":"error","error":{"message":"Later"}}', "busy"),
        ('pi: {"error":{"message":"{\\"code\\": 429}"}}', "busy"),
        ("pi: You have hit your ChatGPT usage limit (plus plan). Try again in ~12 min.", "quota"),
        ("pi: Connection error.", "unreachable"),
        ("codex: exceeded retry limit, last status: 429 Too Many Requests", "busy"),
        ("codex: We’re currently experiencing high demand, which may cause temporary errors.", "busy"),
        ("codex: Selected model is at capacity. Please try a different model.", "busy"),
        ("codex: Quota exceeded. Check your plan and billing details.", "quota"),
        ("codex: stream disconnected before completion: error sending request for url", "unreachable"),
        ("opencode: Internal error: Overloaded", "busy"),
        ("gemini: Internal error encountered.", "busy"),
        ('pi: 401: {"message":"Wrong key. See the rate limit page, status 429."}', None),
        ('pi: mock API error (400): {"message":"No tool is called overloaded"}', None),
        ("codex: unexpected status 401 Unauthorized: too many requests", None),
        ("codex: unexpected status 402 Payment Required: usage limit", None),
        ("pi: 429 Request too large for gpt-5 on tokens per min (TPM): Limit 30000", None),
        ("pi: 429 Quota exceeded for metric: requests, limit: 0", None),
        ("opencode: Internal error: Incorrect API key provided: sk-429", None),
        ("codex: Codex ran out of room in the model's context window.", None),
        ("pi: The prompt has 500 images.", None),
        ("", None),
    ],
)
def test_an_outage_is_told_from_a_lasting_fault(message, kind):
    outage = outage_in(message)
    assert (outage and outage.kind) == kind


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("Please try again in 20s. Visit", 20),
        ("Please try again in 1m30.5s.", 90.5),
        ("Please try again in 250ms.", 0.25),
        ("Please retry after 6 seconds.", 6),
        ("Your quota will reset after 2h3m4s.", 7384),
        ("or try again in 2 days 3 hours 5 minutes.", 183_900),
        ("Try again in ~12 min.", 720),
        ("Server requested 90s retry delay (max: 60s)", 90),
        ('"retryDelay": "34s"', 34),
        ("Limit 30000, Used 29000, Requested 2000.", None),
        ("Try again later.", None),
        ("try again at Feb 31st, 2099 1:00 PM", None),
        ("try again at Jan 1st, 2020 1:00 PM", None),
    ],
)
def test_a_stated_wait_is_read(words, seconds):
    assert stated_wait(words) == seconds


def test_codexs_reset_is_local_time_rounded_down_to_the_minute():
    reset = datetime.now() + timedelta(hours=30)
    wait = stated_wait(f"or try again at {reset:%b} {reset.day}th, {reset:%Y %-I:%M %p}.")
    assert wait == pytest.approx(reset.timestamp() - datetime.now().timestamp() + 30, abs=40)


def test_only_claude_codes_own_fields_make_an_outage():
    words = "claude: API Error: 429 rate limit"
    assert outage_of_result({"is_error": True, "api_error_status": 429}, words, None)
    assert outage_of_result({"is_error": True, "api_error_status": 401}, words, None) is None
    assert outage_of_result({"is_error": True, "terminal_reason": "max_turns"}, words, None) is None
    assert outage_of_result({"is_error": False}, words, None) is None
    assert outage_of_retry({"error_status": 529, "error": "overloaded"})
    assert outage_of_retry({"error_status": 401, "error": "authentication_failed"}) is None


def in_stream(error):
    events = f'event: error\ndata: {{"type": "error", "error": {error}}}\n\n'
    return Reply(raw=events, headers={"Content-Type": "text/event-stream"})


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (in_stream('{"code": "rate_limit_exceeded", "message": "Please try again in 20s."}'), ("busy", 20)),
        (in_stream('{"code": "invalid_prompt", "message": "Please try again in 20s."}'), None),
        (http_error(503, headers={"retry-after-ms": "1500", "Retry-After": "2"}), ("busy", 1.5)),
        (refusal(429, {"code": "insufficient_quota", "message": "Pay."}), ("quota", None)),
        (refusal(429, {"message": "No.", "details": [{"retryDelay": "34s"}]}), ("busy", 34)),
        (http_error(401, "Overloaded. Try again in 1s.", {"Retry-After": "1"}), None),
    ],
)
async def test_a_providers_answer_says_whether_and_when_to_try_again(
    serve, resolve, ask, provider, reply, expected
):
    serve(provider, [reply])
    with pytest.raises(ModelError) as caught:
        await ask(await resolve(provider, "m"))
    outage = caught.value.outage
    assert (outage and (outage.kind, outage.reset_s)) == expected


@pytest.fixture
async def schedule(monkeypatch):
    """All the waits of an outage that never ends, and the reason for giving up."""
    monkeypatch.setattr(waiting, "FIRST_WAIT_S", 1.0)
    loop = asyncio.get_running_loop()

    def play(outage, limit=None, timeout_s=900):
        taken = []
        with monkeypatch.context() as patch:
            patch.setattr(loop, "time", lambda: sum(taken))
            waits = Waits(limit)
        while True:
            try:
                taken.append(waits.next(outage, timeout_s - sum(taken)))
            except GaveUp as why:
                return taken, str(why)

    return play


async def test_a_single_audit_retries_for_two_minutes_or_as_long_as_it_is_asked(schedule):
    taken, why = schedule(Outage("Busy."))
    assert taken[:3] == pytest.approx([1, 2, 4], rel=0.11) and sum(taken) == pytest.approx(120)
    assert why == f"Busy. Tried {len(taken) + 1} times."
    assert schedule(Outage("Busy.", reset_s=600))[0] == [600]
    assert sum(schedule(Outage("Busy."), timeout_s=10)[0]) < 10
    assert len(schedule(Outage("Busy.", reset_s=0))[0]) < 20
    assert len(schedule(Outage("Cut.", "cut"))[0]) == 3
    assert schedule(Outage("Pay.", "quota")) == ([], "Pay.")
    taken, why = schedule(Outage("Busy.", reset_s=1000))
    assert taken == [] and "wait of 1000 s" in why


async def test_a_goal_waits_up_to_its_limit_but_not_for_a_reset_beyond_it(schedule):
    limit = OutageLimit(21_600)
    taken, why = schedule(Outage("Pay.", "quota"), limit)
    assert sum(taken) == pytest.approx(21_600) and max(taken) <= 300
    assert limit.reached and "lasted for outageTimeoutMs (6 h)" in why
    assert schedule(Outage("Limit.", "quota", 18_000), limit)[0] == [18_000]
    taken, why = schedule(Outage("Limit.", "quota", 90_000), limit)
    assert taken == [] and "25 h" in why
