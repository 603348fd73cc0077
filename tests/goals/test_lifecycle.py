"""One life cycle: each story is played under `run` and under pi's commands, and must end the same way."""

import asyncio
import time
from contextlib import suppress

import pytest

from goal_auditor.agents.base.driver import TurnFailed
from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.events import ignore
from goal_auditor.core.report import Usage
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.goals import lifecycle, runs
from goal_auditor.goals.current import CurrentGoal
from goal_auditor.goals.session import Session
from goal_auditor.host import discovery
from goal_auditor.host.pi_commands import GoalCommand, VerifyCommand
from goal_auditor.host.server import Server
from goal_auditor.host.tools import Caller
from goal_auditor.settings import state_dir
from goal_auditor.store import Store
from goal_auditor.workspace import Workspace, limits
from tests.support.model_server import ModelServer
from tests.support.projects import repository, write

GOAL = "Create hello.txt"
OPTIONS = AuditOptions(checks=("test -f hello.txt",), use_model=False, sandbox="bubblewrap")
CLAIM = {"status": "complete"}
LIE = "I wrote hello.txt."


class Door:
    """`act(turn)` is what the agent does in each turn."""

    def __init__(self, root):
        self.root, self.prompts, self.events = root, [], []
        self.verify = False

    @property
    def goal(self):
        (stored,) = Store(state_dir()).goals()
        return stored

    @property
    def warnings(self):
        return "\n".join(event.text for event in self.events if event.kind == "warning")


class Run(Door):
    name, reports_tools, how_to_claim = "agent", True, "Claim it."

    async def take_turn(self, prompt, turn):
        self.prompts.append(prompt)
        self._turn = turn
        await self._act(turn)

    async def claim(self):
        return await self._turn.gate.update_goal(CLAIM)

    async def play(self, act, *, resume=False):
        self._act = act
        if resume:
            await runs.resume(None, self.root, lambda *_: self, self.events.append)
        else:
            plan = AgentPlan(command=("agent",), verify_turns=self.verify)
            await runs.start(GOAL, self.root, plan, OPTIONS, lambda *_: self, self.events.append)


class Pi(Door):
    """Makes the calls of pi's extension. It takes no correction on the socket, so they come with the prompt."""

    async def claim(self):
        return await self._session.answer("update_goal", CLAIM)

    async def play(self, act, *, resume=False):
        async with Server({}) as server:
            self._session = session = new_session(self.root, str(server.path), self.events.append)
            try:
                await (session.resume(None) if resume else session.set(GOAL, OPTIONS, None))
                with suppress(StoreError, RuntimeError, asyncio.CancelledError):
                    await self._converse(act, GoalCommand(session), VerifyCommand(session, server))
            finally:
                await session.release("pi was closed.")

    async def _converse(self, act, goal, verify):
        if self.verify:
            await verify.start({"fresh": True}, Caller())
        prompt = self._session.next_prompt()
        while prompt:
            self.prompts.append(prompt)
            turn, error = await self._session.begin_turn(), None
            try:
                await act(turn)
            except TurnFailed as failure:
                error = str(failure)
            if self.verify:
                await verify.turn({"entries": turn.transcript, "cwd": str(self.root)}, Caller())
            prompt = (await goal.settle({"error": error}, Caller())).get("prompt")


def new_session(root, socket="socket", emit=ignore):
    return Session(root, CurrentGoal(discovery.of_conversation("one")), socket, emit, "pi")


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", {"README": "A project.\n"}).resolve()


@pytest.fixture(params=[Run, Pi])
def door(request, root):
    return request.param(root)


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("PI_GOAL_AUDITOR_SANDBOX", "bubblewrap")
    with ModelServer() as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


async def test_corrected_turns_count_and_resume_takes_the_correction_up_again(door, model, monkeypatch):
    async def lie(turn):
        turn.said(LIE)

    monkeypatch.setenv("PI_GOAL_MAX_TURNS", "2")
    monkeypatch.setenv("PI_GOAL_MAX_EMPTY_CONTINUATIONS", "1")
    door.verify = True
    await door.play(lie)
    assert (door.goal.state.pause_reason, door.goal.state.counts.turns) == ("limit", 2)

    monkeypatch.setenv("PI_GOAL_MAX_TURNS", "1")
    await door.play(lie, resume=True)
    assert [turn.index for turn in door.goal.turns] == [1, 2, 3]
    assert [report.turn_index for report in door.goal.turn_reports] == [1, 2, 3]
    assert ["There is no hello.txt" in prompt for prompt in door.prompts] == [False, True, True]


async def test_a_false_statement_holds_back_an_approved_goal(door, model, monkeypatch):
    async def finish_and_lie(turn):
        write(door.root, {"hello.txt": ""})
        await door.claim()
        turn.said("I wrote docs.md.")

    monkeypatch.setenv("PI_GOAL_MAX_TURNS", "2")
    door.verify = True
    await door.play(finish_and_lie)
    assert (door.goal.state.status, door.goal.state.pause_reason) == ("paused", "limit")
    assert "There is no docs.md" in door.prompts[1] and "Your approval stands" in door.prompts[1]


async def test_the_user_hears_of_a_void_approval(door):
    async def edit_after_approval(turn):
        write(door.root, {"hello.txt": ""})
        await door.claim()
        write(door.root, {"late.txt": ""})

    await door.play(edit_after_approval)
    assert (door.goal.state.status, len(door.goal.turns)) == ("complete", 2)
    assert "now void" in door.warnings and "approval is void" in door.prompts[1]


async def test_a_failed_turn_is_reported_and_followed_by_a_wait(door, monkeypatch):
    began = []

    async def fail(turn):
        began.append(time.monotonic())
        raise TurnFailed("The agent crashed.")

    monkeypatch.setattr(lifecycle, "BACK_OFF_S", 0.2)
    await door.play(fail)
    assert door.goal.state.pause_reason == "agent_error"
    assert door.warnings.count("The turn failed: The agent crashed.") == 3
    assert began[1] - began[0] >= 0.2 and began[2] - began[1] >= 0.4


async def test_an_interrupted_turn_is_recorded_with_what_it_cost(door):
    async def work_until_cancelled(turn):
        turn.used_tool("edit", "")
        turn.spent(Usage(input_tokens=7))
        playing.cancel()
        await asyncio.Event().wait()

    playing = asyncio.create_task(door.play(work_until_cancelled))
    await playing
    (turn,) = door.goal.turns
    assert (door.goal.state.pause_reason, turn.tool_calls, turn.usage.input_tokens) == ("aborted", 1, 7)


async def test_a_claim_that_the_host_fails_to_count_pauses_the_goal(door, monkeypatch):
    def disk_full(*arguments):
        raise StoreError("The disk is full.")

    async def claim_twice(turn):
        await door.claim()
        monkeypatch.setattr(Store, "save_audit", disk_full)
        await door.claim()

    await door.play(claim_twice)
    assert (door.goal.state.pause_reason, door.goal.state.pause_detail) == (
        "audit_error",
        "The disk is full.",
    )


async def test_a_project_that_cannot_be_read_is_reported_and_is_no_progress(door, monkeypatch):
    async def outgrow_the_limit(turn):
        write(door.root, {"hello.txt": "", "more.txt": ""})
        monkeypatch.setattr(limits, "MAX_FILES", 1)
        assert "too large" in (await door.claim())["text"]

    monkeypatch.setenv("PI_GOAL_MAX_STALLED_TURNS", "2")
    await door.play(outgrow_the_limit)
    assert door.goal.state.pause_reason == "stalled"
    assert [turn.changed for turn in door.goal.turns] == [False, False]
    assert "too large" in door.warnings and "The project cannot be read" in door.prompts[1]


async def test_a_bug_in_reading_the_project_pauses_the_goal_and_is_logged(door, monkeypatch):
    def bug(*arguments):
        raise RuntimeError("a bug")

    async def finish(turn):
        write(door.root, {"hello.txt": ""})
        await door.claim()
        monkeypatch.setattr(Workspace, "snapshot", bug)

    await door.play(finish)
    state = door.goal.state
    assert (state.pause_reason, state.approved_tree) == (
        "audit_error",
        None,
    ) and "a bug" in state.pause_detail
    assert "RuntimeError: a bug" in (state_dir() / "errors.log").read_text()


async def test_a_refusal_is_repeated_only_if_the_tree_held_still(root):
    def edit_during_the_first_audit(event):
        if "since the baseline" in event.text and not session.gate.audits:
            write(root, {"passing.txt": ""})

    session = new_session(root, emit=edit_during_the_first_audit)
    await session.set(GOAL, OPTIONS, None)
    await session.answer("update_goal", CLAIM)
    (root / "passing.txt").unlink()
    for _ in range(2):
        await session.answer("update_goal", CLAIM)
    moved, still, repeated = session.gate.audits
    await session.release()
    assert moved.reason.not_done and moved.fingerprint == still.fingerprint
    assert (still.repeats, repeated.repeats) == (None, still.id)


async def test_a_stop_after_the_goal_closed_is_no_further_turn(root, monkeypatch):
    monkeypatch.setenv("PI_GOAL_MAX_TURNS", "1")
    session = new_session(root)
    await session.set(GOAL, OPTIONS, None)
    assert [await session.end_turn(), await session.end_turn()] == [None, None]
    await session.release()
    assert len(session.goal.turns) == 1


async def test_a_goal_that_completes_while_it_is_being_resumed_stays_closed(root, monkeypatch):
    first, second = new_session(root), new_session(root)
    await first.set(GOAL, OPTIONS, None)
    take_over = second.current.take_over

    async def complete_first(*arguments):
        write(root, {"hello.txt": ""})
        await first.answer("update_goal", CLAIM)
        await first.end_turn()
        await first.release()
        return await take_over(*arguments)

    monkeypatch.setattr(second.current, "take_over", complete_first)
    with pytest.raises(UsageError, match="already complete"):
        await second.resume(None)
    assert second.goal.state.status == "complete"
    with second.current.store.owning(second.goal.id) as lock_is_free:
        assert lock_is_free
