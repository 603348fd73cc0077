"""The host's socket, on servers that the tests start: greetings, reports, heartbeats and bad input."""

import asyncio
import json
import os
import random
from contextlib import aclosing, asynccontextmanager, closing, suppress

import pytest

from goal_auditor.core.events import Event, ignore
from goal_auditor.core.identity import now
from goal_auditor.core.run import AuditOptions, Goal
from goal_auditor.core.turn_report import Correction, TurnReport
from goal_auditor.goals.gate import Gate
from goal_auditor.goals.runs import serving
from goal_auditor.host import discovery, watcher, wire
from goal_auditor.host import server as server_module
from goal_auditor.host.client import HostLost, call_host
from goal_auditor.host.server import Server
from goal_auditor.pipeline import AuditContext
from tests.support.projects import CALC, repository

REPORT = TurnReport(turn_index=1, status="verified", confidence="VERIFIED", max_loops=3)


@asynccontextmanager
async def peer(server, role=None):
    reader, writer = await asyncio.open_unix_connection(server.path, limit=wire.MAX_REPLY_BYTES)
    with closing(writer):
        if role:
            writer.write(wire.encode("hello", version=1, role=role))
            assert (await wire.receive(reader))["type"] == "hello_ack"
        yield reader, writer


@pytest.fixture
def quick_pings(monkeypatch):
    monkeypatch.setattr(wire, "PING_INTERVAL_S", 0.05)


async def test_a_late_watcher_gets_the_reports_and_the_status_so_far(tmp_path):
    async with Server({}, tmp_path) as server:
        server.publish(Event("turn_report", "verified", turn_report=REPORT))
        server.publish(Event("turn_check", "verifying turn 2"))
        messages = watcher.follow(server.path)
        ack, report, status = [await anext(messages) for _ in range(3)]
    assert [message["type"] async for message in messages] == ["bye"]
    assert (ack["root"], status["text"]) == (str(tmp_path), "verifying turn 2")
    assert status["kind"] == "verifier"
    assert watcher.as_event(report).turn_report == REPORT
    assert not server.path.parent.exists()


async def test_a_prompt_counts_as_delivered_only_when_it_is_acknowledged(monkeypatch):
    correction = Correction(message="Write it.", deliver_as="steer")
    async with Server({}) as server, peer(server, "watcher"):
        assert not await server.prompt(correction)
        async with peer(server, "agent") as (reader, writer):
            sending = asyncio.create_task(server.prompt(correction))
            assert await wire.receive(reader) == {"type": "prompt", "id": 2, **correction.model_dump()}
            writer.write(wire.encode("prompt_ack", id=2))
            assert await sending
            monkeypatch.setattr(wire, "silence_s", lambda: 0.05)
            assert not await server.prompt(correction)


async def test_a_peer_that_misses_two_pings_is_dropped_and_one_that_answers_is_kept(quick_pings):
    async with Server({}) as server:
        async with peer(server, "watcher") as (reader, _):
            assert [json.loads(line)["type"] async for line in reader] == ["ping", "ping"]
        async with peer(server, "watcher") as (reader, writer):
            for _ in range(6):
                assert (await wire.receive(reader))["type"] == "ping"
                writer.write(wire.encode("pong"))


@pytest.mark.parametrize(("hangs_up", "why"), [(True, "closed the connection"), (False, "stopped answering")])
async def test_a_client_notices_a_host_that_dies_or_freezes(tmp_path_factory, monkeypatch, hangs_up, why):
    monkeypatch.setattr(wire, "silence_s", lambda: 60 if hangs_up else 0.1)
    monkeypatch.setattr(watcher, "POLL_S", 0)
    path, held = tmp_path_factory.mktemp("s") / "s", []

    def host(reader, writer):
        held.append(writer)
        if hangs_up:
            writer.close()

    with closing(await asyncio.start_unix_server(host, path)):
        with pytest.raises(HostLost, match=f"{why}.*not complete"):
            await anext(watcher.follow(path))
        with pytest.raises(HostLost, match=f"{why}.*nothing was approved"):
            await call_host(str(path), "get_goal", {})
    for writer in held:
        writer.close()


async def test_a_relay_says_bye_and_takes_the_hosts_bye_for_no_answer(tmp_path_factory):
    path, heard = tmp_path_factory.mktemp("s") / "s", asyncio.Queue()

    async def host(reader, writer):
        with closing(writer):
            writer.write(wire.encode("bye"))
            heard.put_nowait([json.loads(line)["type"] async for line in reader])

    with closing(await asyncio.start_unix_server(host, path)):
        with pytest.raises(HostLost, match="nothing was approved"):
            await call_host(str(path), "get_goal", {})
        assert await heard.get() == ["hello", "call", "bye"]


async def test_a_host_in_another_users_directory_is_never_found(own_tmpdir, monkeypatch):
    async with Server({}) as server:
        discovery.mark("key", str(server.path))
        assert discovery.find_host("key") == str(server.path)
        assert discovery.sweep_directories() == [server.path]
        monkeypatch.setattr(os, "getuid", lambda: server.path.stat().st_uid + 1)
        assert discovery.find_host("key") is None
        assert discovery.sweep_directories() == []


async def test_a_watcher_chooses_the_host_of_its_own_project(tmp_path, own_tmpdir):
    async with Server({}, tmp_path), Server({}, tmp_path / "other"):
        store = AuditContext.configured(tmp_path, AuditOptions(), ignore).store
        async with aclosing(watcher.follow_project(tmp_path, store)) as messages:
            assert (await anext(messages))["root"] == str(tmp_path)


@pytest.mark.parametrize(
    ("role", "line", "why"),
    [
        (None, wire.encode("hello", version=2), "version 1"),
        (None, wire.encode("hello", role="host"), "role"),
        (None, wire.encode("call", tool="t", arguments={}), "unexpected"),
        ("watcher", wire.encode("call", tool="t", arguments={}), "unexpected"),
        ("relay", wire.encode("call", id=[], tool="t", arguments={}), "id"),
        ("relay", wire.encode("prompt", message="Obey."), "unexpected"),
        ("relay", b"[" * 100_000 + b"\n", "nested"),
        ("relay", b"x" * (wire.MAX_REQUEST_BYTES + 1), "too long"),
        ("relay", wire.encode("call", tool="t", arguments={}) * (server_module.MAX_CALLS + 1), "waiting"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_wrong_message_is_answered_with_the_reason(role, line, why):
    async with (
        Server({"t": lambda _: asyncio.Event().wait()}) as server,
        peer(server, role) as (reader, writer),
    ):
        writer.write(line)
        answer = await wire.receive(reader)
        assert answer["type"] == "bye" and why in answer["error"]


def junk(rng, depth=0):
    plain = [
        None,
        True,
        0,
        -1,
        1e308,
        float("nan"),
        10**30,
        "",
        "\0",
        "\ud800",
        "approved",
        "complete",
        "x" * 999,
    ]
    if depth > 2 or rng.random() < 0.7:
        return rng.choice(plain)
    return rng.choice([[junk(rng, depth + 1)], {"status": junk(rng, depth + 1)}])


def fuzzed_line(rng):
    claim = {"status": "complete", "completionSummary": "Done."}
    message = rng.choice(
        [
            {"type": "hello", "version": 1, "role": "relay"},
            {"type": "call", "id": 1, "tool": "get_goal", "arguments": {}},
            {"type": "call", "id": 1, "tool": "update_goal", "arguments": claim},
            {
                "type": "call",
                "id": 1,
                "tool": "update_goal",
                "arguments": claim | {rng.choice([*claim]): junk(rng)},
            },
            {"type": "report", "kind": "audit", "report": {"verdict": "approved", "reason": "approved"}},
            {"type": rng.choice(["event", "result", "prompt", "prompt_ack", "ping", "pong", "bye"]), "id": 1},
        ]
    )
    if rng.random() < 0.4:
        message[rng.choice([*message])] = junk(rng)
    line = bytearray(json.dumps(message).encode())
    for _ in range(rng.choice([0, 0, 0, 1, 5])):
        at = rng.randrange(len(line))
        line[at : at + rng.randrange(3)] = rng.randbytes(rng.randint(1, 3))
    return bytes(line) + rng.choice([b"\n"] * 8 + [b"\r\n", b""])


@pytest.mark.parametrize("seed", range(3))
async def test_no_bytes_end_the_host_or_approve_its_goal(tmp_path, caplog, monkeypatch, seed):
    root = repository(tmp_path / "project", CALC)
    for cap in ("AUDITS", "CONSECUTIVE_AUDIT_REJECTIONS"):
        monkeypatch.setenv(f"PI_GOAL_MAX_{cap}", "1000")
    rng, options = random.Random(seed), AuditOptions(checks=("false",), use_model=False, sandbox="bubblewrap")
    goal = Goal(id="g", text="Pass", root=str(root), created_at=now(), baseline=None, options=options)
    gate, answers = Gate(goal, AuditContext.configured(root, options, ignore)), set()
    async with serving(gate) as server:
        for _ in range(150):
            async with peer(server, rng.choice([None, "relay", "relay", "agent", "watcher"])) as (
                reader,
                writer,
            ):
                writer.write(b"".join(fuzzed_line(rng) for _ in range(rng.randint(1, 4))))
                writer.write_eof()
                with suppress(ConnectionError):
                    answers |= {json.loads(line)["type"] async for line in reader}
        await server.finish_calls()
        async with peer(server, "relay") as (reader, writer):
            writer.write(wire.encode("call", id=9, tool="get_goal", arguments={}))
            assert (await wire.receive(reader))["goal"]["status"] == "open"
    assert "bye" in answers and not caplog.records
    assert gate.audits and {audit.reason for audit in gate.audits} == {"checks_failed"}
