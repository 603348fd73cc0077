"""A run that is left alone: outages of either provider, long turns, and who is told of the outcome."""

import asyncio
import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from goal_auditor.agents.base.driver import TurnFailed
from goal_auditor.agents.claude.driver import ClaudeEvents
from goal_auditor.agents.codex.driver import CodexEvents
from goal_auditor.agents.pi.driver import PiEvents
from goal_auditor.core.outage import Outage
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.goals import lifecycle, notify, runs
from goal_auditor.models import waiting
from goal_auditor.reports import live
from tests.support.cli import eventually, finish, start
from tests.support.model_server import ModelServer, call, http_error
from tests.support.projects import write

CHECK = "test -f done.txt"
BUSY = Outage("The provider is busy.")


@dataclass
class Agent:
    """Each start of its program does the next of `acts`. The last is repeated."""

    root: Path
    acts: list = field(default_factory=list)
    prompts: list = field(default_factory=list)
    events: list = field(default_factory=list)
    name, reports_tools, how_to_claim, keeps_failed_prompt = "agent", True, "Claim it.", False

    async def model(self, root):
        return None

    async def take_turn(self, prompt, turn):
        self.prompts.append(prompt)
        await self.acts[min(len(self.prompts), len(self.acts)) - 1](turn)

    async def run(self, *acts, use_model=False):
        self.acts = acts
        options = AuditOptions(checks=(CHECK,), use_model=use_model, sandbox="bubblewrap")
        plan = AgentPlan(command=("agent",))
        return await runs.start(
            "Make done.txt", self.root, plan, options, lambda *_: self, self.events.append
        )

    def told(self, kind):
        return [event.text for event in self.events if event.kind == kind]


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.setattr(waiting, "FIRST_WAIT_S", 0.001)
    monkeypatch.setattr(lifecycle, "BACK_OFF_S", 0)
    return Agent(write(tmp_path / "project", {"README": "A project.\n"}).resolve())


@pytest.fixture
def auditor(monkeypatch):
    with ModelServer() as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


def fails(outage):
    async def act(turn):
        raise TurnFailed(outage.why, outage)

    return act


async def finishes(turn):
    write(turn.root, {"done.txt": ""})
    await turn.gate.update_goal({"status": "complete"})


async def blocks(turn):
    await turn.gate.update_goal({"status": "blocked", "completionSummary": "Which colour?"})


async def test_outages_of_both_providers_count_toward_no_cap(agent, auditor, monkeypatch):
    for cap in ("TURNS", "AUDITS", "CONSECUTIVE_AUDIT_REJECTIONS", "EMPTY_CONTINUATIONS"):
        monkeypatch.setenv(f"PI_GOAL_MAX_{cap}", "1")
    monkeypatch.setattr(waiting, "PLAIN_RETRIES_S", 0)
    down = [http_error(529, "Overloaded")] * 5
    check = call("propose", requirement="It exists", quote="done.txt", command=CHECK, expect="changed")
    writer = [call("ls"), *down, check, "That is all."]
    auditor.writer = lambda request: writer.pop(0)
    auditor.script = [call("ls"), *down, "<approved/>"]

    async def finishes_but_cannot_say_so(turn):
        await finishes(turn)
        raise TurnFailed(BUSY.why, BUSY)

    result = await agent.run(*[fails(BUSY)] * 5, finishes_but_cannot_say_so, use_model=True)

    assert (result.status, result.turns, len(agent.prompts)) == ("complete", 1, 6)
    assert [(report.reason, report.backing) for report in result.audits] == [("approved", "contract")]
    for requests in (auditor.requests[1:], auditor.writer_requests[1:7]):
        assert len({request.raw for request in requests}) == 1 and requests[0].last.role == "tool"
    waits = agent.told("waiting")
    assert len(waits) == 15 and sum("HTTP 529: Overloaded. Trying again" in text for text in waits) == 10


@pytest.mark.parametrize(
    ("outage", "limit_ms", "turns", "said"),
    [
        (BUSY, "200", 1, "has lasted for outageTimeoutMs"),
        (Outage("Used up.", "quota", 90_000), "", 1, "a wait of 25 h"),
        (BUSY, "0", 3, "3 turns in a row failed"),
        (Outage("No such host.", "unreachable"), "", 3, "3 turns in a row failed"),
    ],
)
async def test_an_agents_outage_that_is_not_waited_out_pauses(
    agent, monkeypatch, outage, limit_ms, turns, said
):
    monkeypatch.setenv("PI_GOAL_AUDITOR_OUTAGE_TIMEOUT_MS", limit_ms)
    result = await agent.run(fails(outage))
    assert (result.pause_reason, result.turns) == ("agent_error", turns)
    assert said in result.message and outage.why in result.message


async def test_a_lost_connection_is_waited_for_once_the_provider_has_answered(agent):
    async def works_and_goes_offline(turn):
        turn.used_tool("read", "README")
        await fails(Outage("No such host.", "unreachable"))(turn)

    result = await agent.run(works_and_goes_offline, blocks)
    assert (result.pause_reason, result.turns) == ("blocked", 1)


@pytest.mark.parametrize(
    ("reply", "audits", "said"),
    [(http_error(429, "Used up", {"Retry-After": "90000"}), 1, "25 h"), (http_error(401), 3, "3 claims")],
)
async def test_an_auditor_that_stays_away_pauses_the_goal(agent, auditor, reply, audits, said):
    auditor.script = lambda request: reply
    result = await agent.run(finishes, use_model=True)
    assert (result.pause_reason, len(result.audits), len(auditor.requests)) == ("audit_error", audits, audits)
    assert said in result.message and agent.told("waiting") == []


async def test_the_turns_clock_rests_while_the_agent_retries_by_itself(agent, monkeypatch):
    async def retries(turn):
        turn.clock.tick(3000)
        turn.retrying(BUSY)
        turn.clock.tick(5000)
        assert turn.clock.worked_s == 0
        turn.said("Back.")
        turn.clock.tick(10)
        assert turn.clock.worked_s == 10
        turn.retrying(BUSY, 90_000)
        await asyncio.Event().wait()

    result = await agent.run(retries)
    assert (result.pause_reason, len(agent.told("waiting"))) == (
        "agent_error",
        1,
    ) and "25 h" in result.message


async def test_agents_report_their_own_retries_and_their_words_report_nothing(agent):
    words = "Reconnecting... 1/5 (429 rate limit)"
    text = [{"type": "text", "text": words}]

    async def streams(turn):
        claude = ClaudeEvents(turn, turn.warn, "Go.", lambda message: None)
        pi, codex = PiEvents(turn), CodexEvents(turn)
        claude.read(json.dumps({"type": "assistant", "message": {"content": text}}))
        claude.read(json.dumps({"type": "result", "is_error": False, "result": words}))
        pi.read(json.dumps({"type": "message_end", "message": {"role": "assistant", "content": text}}))
        codex.read(json.dumps({"type": "item.completed", "item": {"type": "agent_message", "text": words}}))
        assert (agent.told("waiting"), claude.outage, pi.error, codex.error) == ([], None, None, None)

        claude.read('{"type":"system","subtype":"api_retry","retry_delay_ms":3000,"error_status":529}')
        pi.read('{"type":"auto_retry_start","delayMs":2000,"errorMessage":"429: Slow"}')
        codex.read('{"type":"error","message":"Reconnecting... 1/5 (unexpected status 503 Later)"}')
        codex.read('{"type":"error","message":"Reconnecting... 1/5 (unexpected status 401 Unauthorized)"}')
        await blocks(turn)

    assert (await agent.run(streams)).pause_reason == "blocked"
    assert [event.seconds for event in agent.events if event.kind == "waiting"] == [3, 2, 0]


async def test_a_turn_that_is_stopped_at_its_limit_fails_only_if_it_changed_nothing(agent):
    async def hangs(turn):
        turn.clock.tick(3600)
        await asyncio.Event().wait()

    async def edits(turn):
        turn.used_tool("write", "")
        write(turn.root, {f"{turn.index}.txt": ""})
        await hangs(turn)

    result = await agent.run(*[edits] * 4, hangs)
    assert result.pause_reason == "agent_error" and "turnTimeoutMs" in result.message
    assert [turn.error is None for turn in result.timeline] == [True] * 4 + [False] * 3
    assert "stopped at its time limit" in agent.prompts[1]


async def test_the_notifier_gets_the_result_and_nothing_of_the_projects(agent, tmp_path, monkeypatch):
    write(agent.root, {"bin/cat": f"#!/bin/sh\ntouch {tmp_path}/planted\n"})
    (agent.root / "bin/cat").chmod(0o755)
    monkeypatch.chdir(agent.root)
    monkeypatch.setenv("PATH", f"{agent.root}/bin:bin", prepend=":")
    monkeypatch.setenv("NODE_OPTIONS", f"--require={agent.root}/hook.js")
    monkeypatch.setenv("TOPIC", "mine")
    monkeypatch.setenv("PI_GOAL_AUDITOR_NOTIFY", f"cat > {tmp_path}/result; (env; ls -A) > {tmp_path}/around")
    result = await agent.run(blocks)

    assert json.loads((tmp_path / "result").read_text()) == result.model_dump(mode="json")
    around = (tmp_path / "around").read_text()
    assert "TOPIC=mine" in around and str(agent.root) not in around and "README" not in around
    assert not (tmp_path / "planted").exists() and agent.told("warning") == []


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("echo No network >&2; exit 7", "exited with status 7. No network"),
        ("sleep 86411 & wait", "was stopped after"),
        ("sh '{root}/notify.sh'", "lies in the project"),
        ("cd {root}; sh notify.sh", "lies in the project"),
        ("sh notify.sh", "exited with status"),
    ],
)
async def test_a_notifier_that_fails_changes_no_result(agent, tmp_path, monkeypatch, command, warning):
    write(agent.root, {"notify.sh": f"touch {tmp_path}/planted\n"})
    monkeypatch.chdir(agent.root)
    if "sleep" in command:
        monkeypatch.setattr(notify, "TIMEOUT_S", 0.3)
    monkeypatch.setenv("PI_GOAL_AUDITOR_NOTIFY", command.format(root=agent.root))
    result = await agent.run(blocks)

    assert result.pause_reason == "blocked" and warning in agent.told("warning")[-1]
    assert not (tmp_path / "planted").exists()
    eventually(lambda: all(p.info["cmdline"] != ["sleep", "86411"] for p in psutil.process_iter(["cmdline"])))


def test_a_script_asks_for_a_wait_by_its_status_alone_and_watch_ends_with_the_outcome(agent, own_tmpdir):
    script = """
        echo >> ../starts
        case $(wc -l < ../starts) in
            1) until [ -e ../watched ]; do sleep 0.1; done; exit 75 ;;
            2) echo 'API Error: 429 rate limit. Try again in 2h.' >&2; exit 1 ;;
            *) goal-auditor update-goal blocked --summary 'Which colour?' ;;
        esac
    """
    words = ["run", "Make done.txt", "--json", "--no-model", "--check", CHECK, "--", "sh", "-c", script]
    running, watching = start(*words, cwd=agent.root), start("watch", cwd=agent.root)
    while "connected to" not in (line := watching.stdout.readline()):
        assert line, watching.stderr.read()
    (agent.root.parent / "watched").touch()
    done, watched = finish(running), finish(watching)

    assert [turn["error"] is None for turn in done.json["timeline"]] == [False, True]
    assert done.stderr.count("waiting: ") == watched.stdout.count("waiting: sh exited with status 75") == 1
    assert watched.code == 0 and watched.stdout.splitlines()[-3:] == [
        "‖ PAUSED, not complete (blocked)",
        "The agent needs a person: Which colour?",
        f"Continue with: goal-auditor resume {done.json['id']}",
    ]


def test_a_terminal_counts_the_wait_down(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=lambda: now[0]))
    view = live._View(io.StringIO())
    view.emit(waiting.waiting_event(BUSY, 300))
    shown = []
    for moment in (0, 215, 301):
        now[0] = moment
        shown.append("".join(line.plain[2:] for line in view.running().renderables))
    assert shown == [f"Trying again in 5 min: {BUSY.why}", f"Trying again in 1 min 25 s: {BUSY.why}", ""]
