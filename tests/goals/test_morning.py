"""The morning after a run: reading its turns, answering it, bringing files back and waiving a finding."""

import os
import pty
import subprocess
from datetime import UTC, datetime

import pytest

from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.events import ignore
from goal_auditor.core.journal import TurnLog
from goal_auditor.core.report import Finding
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.goals import journal, runs
from goal_auditor.goals.past_files import RunFiles
from goal_auditor.pipeline.waivers import Waivers, waive
from goal_auditor.reports.history import prune
from goal_auditor.settings import state_dir
from goal_auditor.store import Store
from goal_auditor.turn_check.transcript import TranscriptEntry
from tests.goals.test_lifecycle import Run
from tests.reports import samples
from tests.support.agents import AgentRig
from tests.support.cli import COMMAND, cli
from tests.support.model_server import ModelServer, call
from tests.support.projects import BUGGY, FIXED, repository, write

STUB = "def later(x):\n    raise NotImplementedError\n"
CHECK = ["--check", "grep -q + calc.py"]


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", {"calc.py": BUGGY, "docs/notes.md": "My notes\n"}).resolve()


def at_a_terminal(command, cwd, **env):
    master, slave = pty.openpty()
    with open(master), open(slave) as terminal:
        return subprocess.run(
            command, cwd=cwd, env=os.environ | env, stdin=terminal, capture_output=True, text=True
        )


def test_the_morning_after_a_real_agents_night(root, tmp_path):
    with AgentRig("pi", tmp_path) as rig:
        rig.env["MY_API_KEY"] = "sk-0123456789abcdef"
        rig.script = [
            rig.shell("rm docs/notes.md; echo draft > plan.txt"),
            "I tidied up, with sk-0123456789abcdef.",
            rig.shell("rm plan.txt; sed -i s/-/+/ calc.py"),
            rig.write(root / "later.py", STUB),
            rig.claim(),
            rig.shell("env -u GOAL_AUDITOR_SOCKET -u PI_SESSION_ID goal-auditor accept F1 --reason mine"),
            rig.goal_tool("update_goal", status="blocked", completionSummary="May later() wait?"),
            "Waiting.",
        ]
        night = rig.run("Fix add()", "--no-model", *CHECK, cwd=root).json
        assert (night["pause_reason"], night["audits"][0]["findings"][0]["kind"]) == ("blocked", "stub")
        assert "this is an agent's shell" in rig.requests[6].text

        shown = rig.cli("show", cwd=root).stdout
        for expected in ["bash rm docs/notes.md", "with [MY_API_KEY].", "-My notes", "-draft", "--message"]:
            assert expected in shown
        change = rig.cli("diff", cwd=root).stdout
        assert "+    return a + b" in change and "plan.txt" not in change
        subprocess.run(["git", "apply", "--check", "-R"], input=change.encode(), cwd=root, check=True)
        assert "--turn 1." in rig.cli("restore", "plan.txt", cwd=root).stderr
        assert rig.cli("restore", "--turn", "1", "plan.txt", cwd=root).code == 0
        assert rig.cli("restore", "docs", "--json", cwd=root).json["restored"] == ["docs/notes.md"]
        assert (root / "plan.txt").read_text() + (root / "docs/notes.md").read_text() == "draft\nMy notes\n"

        accept = ["accept", "f1", "--reason", "It is next week's."]
        assert "at a terminal" in rig.cli(*accept, cwd=root).stderr
        assert "Continue with" in at_a_terminal(rig.inside(*COMMAND, *accept), root).stdout
        rig.script = [rig.claim(), "Finished."]
        done = rig.cli("resume", "--message", "Yes, leave it.", "--json", cwd=root)
        prompt = [message.text for message in rig.requests[-1].messages if message.role == "user"][-1]
        assert "May later() wait?" in prompt and "Yes, leave it." in prompt
        assert "accepted these findings" in prompt and "Objections" not in prompt
        approval = done.json["audits"][-1]
        assert done.code == 0 and approval["findings"][0]["waiver"]["reason"] == "It is next week's."
        page = rig.cli("show", "--format", "html", cwd=root).stdout
        assert all(text in page for text in ["rm docs/notes.md", "Yes, leave it.", "Waived by the user"])


async def test_a_waiver_ends_a_stored_refusal_and_holds_for_that_content_only(root):
    store, agent, reasons = Store(state_dir()), Run(root), []

    async def act(turn):
        async def claim(files):
            write(root, files)
            await agent.claim()
            reasons.append((turn.audits[-1].reason, bool(turn.audits[-1].repeats)))

        await claim({"hello.txt": "", "later.py": STUB})
        await claim({})
        waive(store, turn.audits[-1], ["F1"], "Meant.")
        await claim({})
        await claim({"later.py": f"{STUB}\n\nX = 1\n"})
        await claim({"later.py": STUB, "hello.txt": "other work"})
        with pytest.raises(UsageError, match="still going"):
            RunFiles(store, turn.gate.goal).restore(["calc.py"], 0)

    await agent.play(act)
    refused, approved = ("checks_failed", False), ("approved", False)
    assert reasons == [refused, ("checks_failed", True), approved, refused, approved]
    assert agent.goal.state.status == "complete"

    write(root, {"calc.py": "mine"})
    copies = RunFiles(store, agent.goal).restore([str(root / "calc.py")], 1).copies
    prune(store, datetime(2020, 1, 1, tzinfo=UTC), None)
    assert (copies / "calc.py").read_text() == "mine" and store.turn_logs(agent.goal.id)
    goal_id = agent.goal.id
    assert len(store.baselines()) == 2
    assert prune(store, datetime.now(UTC), root).runs == 1 and not store.baselines()
    assert not (copies.exists() or store.turn_logs(goal_id) or store.get("waivers", goal_id, Waivers))


def test_a_waiver_for_one_audit_is_told_to_the_auditor_and_stays_with_its_goal(root, user_dirs):
    write(root, {"calc.py": FIXED, "later.py": STUB})
    assert cli("audit", "Fix add()", "--no-model", *CHECK, cwd=root).code == 1
    accept = [*COMMAND, "accept", "F1", "--reason", "Next week."]
    assert "agent's shell" in at_a_terminal(accept, root, CLAUDECODE="1").stderr
    assert at_a_terminal(accept, root).returncode == 0
    assert cli("audit", "Write later()", "--no-model", *CHECK, cwd=root).code == 1
    with ModelServer([call("bash", command="cat calc.py"), "<approved/>"]) as server:
        server.add_to_pi(user_dirs / "pi")
        done = cli("audit", "Fix add()", *CHECK, cwd=root, env={"PI_GOAL_AUDITOR_MODEL": "mock/m"})
    assert done.code == 0 and "F1 waived" in done.stdout and "Next week." in done.stdout
    assert "The user's reason: Next week." in server.requests[0].text


@pytest.mark.parametrize(
    ("names", "reason", "message"),
    [
        (["F2", "F1"], "r", "F1 is blocking"),
        (["F3"], "r", "is a note"),
        (["F4"], "r", "did not record"),
        (["F5"], "r", "Its suspect findings: F2, F4"),
        (["F2"], " ", "--reason is empty"),
        (["F2"], "r" * 2001, "over the limit"),
    ],
)
def test_what_cannot_be_waived(tmp_path, names, reason, message):
    levels = [("blocking", "s"), ("suspect", "s"), ("note", "s"), ("suspect", None)]
    findings = [
        Finding(id=f"F{n}", kind="k", level=level, message="m", seal=seal)
        for n, (level, seal) in enumerate(levels, 1)
    ]
    store, report = Store(tmp_path), samples.audit(findings=findings).report
    store.save_audit(report, None, "goal")
    with pytest.raises(UsageError, match=message):
        waive(store, report, names, reason)
    assert store.get("waivers", "goal", Waivers) is None
    assert waive(store, report, ["2"], "r")[0].waiver.reason == "r"


async def test_an_interrupted_turn_is_on_record_and_the_users_edits_are_in_no_turn(root):
    agent = Run(root)

    async def crash(turn):
        turn.said("Halfway.")
        write(root, {"half.txt": "half\n"})
        raise RuntimeError

    async def finish(turn):
        write(root, {"hello.txt": "hello\n"})
        await agent.claim()

    await agent.play(crash)
    write(root, {"mine.txt": "mine\n"})
    await agent.play(finish, resume=True)
    logs = Store(state_dir()).turn_logs(agent.goal.id)
    assert [[change.file for change in log.changes] for log in logs] == [["half.txt"], ["hello.txt"]]
    assert logs[0].steps[0].text == "Halfway." and agent.goal.turns[0].changed


async def test_a_journal_that_cannot_be_written_changes_no_result(root, monkeypatch):
    def full(*_, **__):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(Store, "save_turn_log", full)
    monkeypatch.setattr("goal_auditor.workspace.Workspace.save_turn", full)
    agent = Run(root)

    async def act(turn):
        write(root, {"hello.txt": ""})
        await agent.claim()

    await agent.play(act)
    assert agent.goal.state.status == "complete" and agent.warnings.count("The disk is full.") == 2


async def test_a_message_is_repeated_for_an_agent_without_memory(root, monkeypatch):
    monkeypatch.setenv("PI_GOAL_MAX_TURNS", "2")
    agent, options = Run(root), AuditOptions(use_model=False, sandbox="bubblewrap")

    async def idle(turn):
        pass

    agent._act = idle
    await runs.start("Wait", root, AgentPlan(command=("agent",)), options, lambda *_: agent, ignore)
    await runs.resume(None, root, lambda *_: agent, ignore, message="Use port 5433.")
    assert ["Use port 5433." in prompt for prompt in agent.prompts] == [False, False, True, True]


def test_a_long_turn_and_a_long_run_are_kept_within_their_bounds(tmp_path):
    entries = [TranscriptEntry("said", f"{n} " + "x" * 8000) for n in range(2000)]
    steps = journal.steps_of(entries, {})
    assert sum(len(step.text) for step in steps) < journal.MAX_STEPS_CHARS + 100
    assert (steps[0].text[:2], steps[-1].text[:5]) == ("0 ", "1999 ")
    assert [step.text for step in steps if step.kind == "gap"] == [f"{2001 - len(steps)} steps not kept"]
    store = Store(tmp_path)
    for index in range(1, 12):
        store.save_turn_log("goal", TurnLog(index=index), keep=3)
    assert [log.index for log in store.turn_logs("goal")] == [9, 10, 11]
