"""Both timers, and cancellation."""

import asyncio
from contextlib import suppress

import psutil
import pytest

from goal_auditor.auditor import timers
from goal_auditor.core.brief import Budget
from goal_auditor.core.outage import OutageLimit
from goal_auditor.models import waiting
from tests.support.model_server import Reply, call, http_error

every_api = pytest.mark.parametrize("api", ["anthropic-messages", "openai-responses", "openai-completions"])

YES = "<approved/>"


@pytest.fixture
async def skip(monkeypatch):
    """Move the event loop's clock on, so that minutes pass at once and a busy machine changes nothing."""
    loop, skipped = asyncio.get_running_loop(), [0.0]
    now = loop.time
    monkeypatch.setattr(loop, "time", lambda: now() + skipped[0])

    async def forward(seconds):
        skipped[0] += seconds
        await asyncio.sleep(0.01)

    return forward


@pytest.fixture
def pieces(monkeypatch):
    """One item for each piece of output that the timers hear."""
    heard, output = [], timers.Timers.output
    monkeypatch.setattr(timers.Timers, "output", lambda self: (output(self), heard.append(1)))
    return heard


async def until(condition):
    for _ in range(6000):
        if condition():
            return
        await asyncio.sleep(0.01)
    pytest.fail("It never happened.")


def running(marker):
    """The process with this argument, among those that this test started."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if marker in process.cmdline():
                return process
    return None


@every_api
async def test_silence_after_output_ends_the_audit_in_spite_of_pings(audit, server):
    opinion = await audit([Reply(YES, hang="after", pings=True)], idle_s=0.3)
    assert (opinion.failure, opinion.verdict) == ("idle_timeout", None) and "idleTimeoutMs" in opinion.error
    await until(server.dropped.is_set)


@every_api
async def test_silence_does_not_count_before_the_first_output(audit, server, skip):
    task = asyncio.create_task(audit([Reply(YES, hang="before", pings=True)], idle_s=120))
    await until(server.hanging.is_set)
    await asyncio.sleep(0.1)
    await skip(500)
    server.release()
    assert (await task).verdict == "approved"


@every_api
@pytest.mark.parametrize("kind", ["text", "thinking", "call"])
async def test_each_piece_of_output_reaches_the_idle_timer(audit, skip, pieces, kind):
    slow = call("ls", path="x" * 8) if kind == "call" else Reply(**{kind: "x" * 8})
    slow.piece, slow.gap, slow.hang = 1, 0.02, "after"
    task = asyncio.create_task(audit([slow], idle_s=120, total_s=None))
    await until(lambda: len(pieces) >= 8)
    assert not task.done()
    while not task.done():
        await skip(121)
    assert task.result().failure == "idle_timeout"


async def test_silence_is_counted_from_the_last_piece(skip):
    clock = timers.Timers(Budget(idle_s=120))
    async with clock.listening():
        for _ in range(5):
            clock.output()
            await skip(60)
    with pytest.raises(timers.Silence):
        async with clock.listening():
            await skip(121)


async def test_the_idle_timer_rests_while_a_command_runs(audit, skip):
    task = asyncio.create_task(audit([call("bash", command="sleep 86401; true"), YES], command_s=None))
    await until(lambda: running("86401"))
    await skip(200)
    running("86401").kill()
    assert (await task).verdict == "approved"


async def test_the_idle_timer_rests_while_waiting_to_retry(audit, server, events, skip):
    script = [call("ls"), http_error(429, headers={"Retry-After": "60"}), YES]
    task = asyncio.create_task(audit(script, idle_s=50))
    await until(lambda: any("Trying again" in event.text for event in events))
    await skip(60)
    assert (await task).verdict == "approved"


async def test_under_a_goal_the_total_timer_rests_during_an_outage(audit, server, events, skip):
    script = [call("ls"), http_error(429, headers={"Retry-After": "7200"}), call("ls"), Reply(hang="before")]
    task = asyncio.create_task(audit(script, idle_s=None, outages=OutageLimit(21_600)))
    await until(lambda: any("Trying again in 2 h" in event.text for event in events))
    await skip(7200)
    await until(server.hanging.is_set)
    assert "nearly up" not in server.requests[-1].last.text
    await skip(901)
    assert (await task).failure == "timeout"


async def test_a_cut_stream_is_asked_for_three_times_more_and_approves_nothing(audit, server, monkeypatch):
    monkeypatch.setattr(waiting, "FIRST_WAIT_S", 0.01)
    opinion = await audit(lambda request: Reply(YES, stop="cut"))
    assert (opinion.failure, opinion.verdict, len(server.requests)) == ("model_error", None, 4)
    assert "stream was cut" in opinion.error


async def test_the_total_timer_covers_the_reminder_and_keeps_the_usage(audit, server, skip):
    task = asyncio.create_task(audit(["No verdict.", Reply(YES, hang="before")], idle_s=None))
    await until(server.hanging.is_set)
    await skip(901)
    opinion = await task
    assert (opinion.failure, opinion.reminded) == ("timeout", True) and "timeoutMs" in opinion.error
    assert opinion.usage.input_tokens >= 100
    await until(server.dropped.is_set)


async def test_the_total_timer_stops_a_command(audit, skip):
    task = asyncio.create_task(audit([call("bash", command="sleep 86402; true")], command_s=None))
    await until(lambda: running("86402"))
    await skip(901)
    opinion = await task
    assert opinion.failure == "timeout" and [use.ok for use in opinion.commands] == [False]
    await until(lambda: not running("86402"))


async def test_the_model_is_told_when_its_time_is_nearly_up(audit, server, skip):
    slow = call("ls")
    slow.hang = "before"
    task = asyncio.create_task(audit([slow, YES]))
    await until(server.hanging.is_set)
    await skip(730)
    server.release()
    await task
    assert "nearly up" in server.requests[1].last.text


async def test_a_command_that_runs_too_long_fails_alone(audit, server):
    opinion = await audit([call("bash", command="sleep 600"), "<disapproved/>"], command_s=0.2)
    assert opinion.verdict == "disapproved" and not opinion.used_tools
    assert "time limit of 0.2 s" in server.requests[1].last.text


@every_api
async def test_cancelling_stops_the_stream(audit, server):
    task = asyncio.create_task(audit([Reply(YES, hang="after")]))
    await until(server.hanging.is_set)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await until(server.dropped.is_set)


async def test_cancelling_stops_a_command(audit):
    task = asyncio.create_task(audit([call("bash", command="sleep 86403; true")]))
    await until(lambda: running("86403"))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await until(lambda: not running("86403"))
