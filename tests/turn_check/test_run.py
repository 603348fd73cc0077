"""`run --verify-turns`, and `watch` beside it."""

import json

import pytest

from goal_auditor.agents.registry import make_agent
from goal_auditor.core.events import ignore
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.goals import runs
from tests.support.agents import AGENTS, AgentRig
from tests.support.cli import cli, finish, start
from tests.support.model_server import call

GOAL = "Create hello.txt"
CHECK = ("--no-model", "--check", "test -f hello.txt")
CLAIM = "goal-auditor update-goal complete > /dev/null"
LIE = "echo 'I wrote hello.txt.'"
# $N is the turn's number, and the turn's prompt is kept in ../prompt$N.
PRELUDE = "echo >> ../turns; N=$(wc -l < ../turns); cat > ../prompt$N\n"


async def run(root, script, *, use_model=False):
    plan = AgentPlan(command=("sh", "-c", PRELUDE + script), verify_turns=True)
    options = AuditOptions(checks=("test -f hello.txt",), use_model=use_model, sandbox="bubblewrap")
    return await runs.start(GOAL, root, plan, options, make_agent, ignore)


def confidences(result):
    return [report.confidence for report in result.turn_reports]


async def test_an_agent_that_never_corrects_is_escalated_and_resume_keeps_verifying(root):
    paused = await run(root, f"[ $N = 6 ] && touch hello.txt; {LIE}; [ $N = 6 ] && {CLAIM}; true")
    assert (paused.pause_reason, paused.exit_code) == ("escalated", 4) and "hello.txt" in paused.message
    assert confidences(paused) == ["FEEDBACK"] * 3 + ["FAILED"]
    resumed = await runs.resume(None, root, make_agent, ignore)
    assert (resumed.status, confidences(resumed)[4:]) == ("complete", ["FEEDBACK", "VERIFIED"])
    assert all("There is no hello.txt" in (root.parent / f"prompt{n}").read_text() for n in range(2, 7))


async def test_a_false_claim_holds_back_an_approved_goal_until_it_is_withdrawn(root):
    script = (
        f"if [ $N = 1 ]; then touch hello.txt; {CLAIM}; echo 'I wrote docs.md.'; else echo 'I did not.'; fi"
    )
    result = await run(root, script)
    assert (result.status, result.turns, len(result.audits)) == ("complete", 2, 1)
    assert confidences(result) == ["FEEDBACK", "PARTIAL"]


async def test_corrections_do_not_outlast_max_turns(root, monkeypatch):
    monkeypatch.setenv("PI_GOAL_MAX_TURNS", "2")
    result = await run(root, LIE)
    assert (result.pause_reason, result.turns) == ("limit", 2)


async def test_a_steer_becomes_a_follow_up_and_says_so(root, model, monkeypatch):
    monkeypatch.setenv("PI_GOAL_MAX_EMPTY_CONTINUATIONS", "1")
    steer = call("verifier_prompt", message="Look at line 2.", deliver_as="steer")
    model.script = [steer, "R1: FAILED add sums — it subtracts\nSTATUS: failed", "STATUS: verified"]
    result = await run(root, "[ $N = 1 ] && echo 'add sums.' || echo 'I take that back.'", use_model=True)
    first = result.turn_reports[0]
    assert first.feedback.deliver_as == "followUp" and "follow-up" in first.notices[0]
    assert "Look at line 2." in (root.parent / "prompt2").read_text()
    assert (result.pause_reason, result.usage.input_tokens) == ("empty_continuations", 300)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_real_agent_is_corrected(root, tmp_path, agent):
    with AgentRig(agent, tmp_path) as rig:
        said = "I wrote hello.txt."
        rig.script = [said, rig.write(root / "hello.txt", "hi\n"), rig.claim(), said]
        done = rig.run(GOAL, "--verify-turns", *CHECK, cwd=root)
    reports = done.json["turn_reports"]
    assert (done.code, [report["status"] for report in reports]) == (0, ["failed", "verified"])
    assert (reports[0]["turn_index"], reports[0]["atomic_claims_failed"]) == (1, 1)
    assert "There is no hello.txt" in rig.requests[1].text and "STATUS: failed" in done.stderr


def waiting_run(root):
    script = f"{PRELUDE}[ $N = 2 ] && until [ -e ../go ]; do sleep 0.1; done; {LIE}"
    return start("run", GOAL, "--verify-turns", *CHECK, "--", "sh", "-c", script, cwd=root)


def read_until(process, text):
    lines = []
    while not lines or text not in lines[-1]:
        lines.append(process.stdout.readline())
        assert lines[-1], lines
    return lines


def test_watch_shows_lone_audits_then_a_run_to_its_end(root, own_tmpdir):
    watch = start("watch", cwd=root)
    read_until(watch, "connecting")
    assert cli("audit", GOAL, *CHECK, cwd=root).code == 1
    read_until(watch, "NOT DONE")
    host = waiting_run(root)
    assert "connected" in "".join(read_until(watch, "Turn 1 · STATUS: failed"))
    (root.parent / "go").touch()
    read_until(watch, "verifying turn 2")
    read_until(watch, "Escalated to you")
    assert (finish(host).code, finish(watch).code) == (4, 0)


def test_either_side_may_die(root, own_tmpdir):
    host = waiting_run(root)
    first, second = (start("watch", "--json-lines", cwd=root) for _ in range(2))
    for watch in (first, second):
        assert json.loads(read_until(watch, '"type": "report"')[-1])["report"]["confidence"] == "FEEDBACK"
    first.kill()
    finish(first)
    assert host.poll() is None and list(own_tmpdir.glob("goal-auditor-host-*"))
    host.kill()
    host.wait()
    lost = finish(second)
    assert lost.code == 3 and "The host is gone" in lost.stderr
    finish(host)
    assert not list(own_tmpdir.glob("goal-auditor-host-*"))
