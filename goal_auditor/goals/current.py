"""The current goal of a project or of a pi session, how it is shown, and what can be done to it from outside.

The store has one `Assignment` for each project or session, which names its goal. While that goal is open,
its host process holds the store's lock on it, and only the holder of that lock writes the goal. So another
process first removes the host's discovery links, which the host takes as the order to end, and then waits
for the lock. An open goal whose lock is free has lost its host, and is paused by whoever notices.
"""

import asyncio
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from goal_auditor.core.errors import UsageError
from goal_auditor.core.goal import Caps, Halted, advance
from goal_auditor.core.report import Record, Text
from goal_auditor.core.run import COMPLETE, Goal
from goal_auditor.core.text import count, printable
from goal_auditor.goals.gate import ToolReply, closed_reply, goal_reply, read_update
from goal_auditor.host import discovery
from goal_auditor.settings import state_dir
from goal_auditor.store import Store

STORED_KIND = "seat"
"""The name under which stores of format 1 keep assignments."""
HANDOVER_S = 60.0
RESUME = "goal-auditor goal resume"
NO_GOAL = (
    "There is no goal here. The user sets one with `goal-auditor goal set TEXT`, or with /goal in pi; "
    "`goal-auditor audit GOAL` audits the project without one."
)


class Assignment(Record):
    goal_id: str
    conversation: Text | None = None
    """None until a conversation takes the goal up."""


class CurrentGoal:
    """`key` names the project or the session, and comes from `discovery`."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.store = Store(state_dir())

    def assignment(self) -> Assignment | None:
        return self.store.get(STORED_KIND, self.key, Assignment)

    def assign(self, assignment: Assignment | None) -> None:
        self.store.put(STORED_KIND, self.key, assignment)

    def goal(self) -> Goal | None:
        """The goal as it really stands: one that is open with no host is paused first."""
        goal = self._stored()
        if goal is None or goal.state.status != "open":
            return goal
        with self.store.owning(goal.id) as has_no_host:
            if has_no_host:
                self._pause_stored("Its host process has ended, as after a restart.")
        return self._stored()

    def get_goal(self) -> ToolReply:
        goal = self.goal()
        if goal is None:
            return {"text": NO_GOAL, "exit_code": 0, "goal": {"goal": None, "status": "none"}}
        return goal_reply(goal, len(list(self.store.audits(goal_id=goal.id))))

    def answer(self, tool: str, arguments: Mapping[str, Any]) -> ToolReply:
        """Answer a goal tool when there is no host to ask. No claim is audited."""
        if tool == "get_goal":
            return self.get_goal()
        goal = self.goal()
        if goal is None:
            raise UsageError(NO_GOAL)
        if goal.state.status == "open":
            raise UsageError(
                f"Goal {goal.id} is held by a host that cannot be reached. Ask the user to resume it."
            )
        read_update(arguments)
        return closed_reply(goal)

    async def take_over(self, locks: ExitStack, why: str) -> Goal | None:
        """Send the goal's host away, pause the goal, and keep other hosts off it until `locks` is closed."""
        socket = discovery.socket_of(self.key)
        if socket:
            discovery.unmark(socket)
        goal = self._stored()
        if goal:
            self._send_away_from_worktree(goal)
            await self._wait_for_lock(goal.id, locks)
            self._pause_stored(why)
        return self._stored()

    async def pause(self) -> None:
        with ExitStack() as locks:
            await self.take_over(locks, "The user paused it.")

    async def clear(self) -> None:
        with ExitStack() as locks:
            goal = await self.take_over(locks, "The user cleared it.")
            self.assign(None)
            if goal and goal.state.status != "complete":
                self.store.forget_goal(goal.id)

    def _send_away_from_worktree(self, goal: Goal) -> None:
        """A goal that has moved to a worktree is resumed there, so its host may have only that key."""
        there = CurrentGoal(discovery.of_project(goal.root))
        assignment, socket = there.assignment(), discovery.socket_of(there.key)
        if socket and assignment and assignment.goal_id == goal.id:
            discovery.unmark(socket)

    async def _wait_for_lock(self, goal_id: str, locks: ExitStack) -> None:
        deadline = time.monotonic() + HANDOVER_S
        while time.monotonic() < deadline:
            with ExitStack() as attempt:
                if attempt.enter_context(self.store.owning(goal_id)):
                    locks.enter_context(attempt.pop_all())
                    return
            await asyncio.sleep(0.05)
        raise UsageError(f"The host of goal {goal_id} does not let go of it. End that process and try again.")

    def _stored(self) -> Goal | None:
        assignment = self.assignment()
        if assignment is None:
            return None
        return self.store.goal(assignment.goal_id)

    def _pause_stored(self, why: str) -> None:
        goal = self._stored()
        if goal and goal.state.status == "open":
            paused = advance(goal.state, Halted("aborted", why), Caps())
            self.store.save_goal(goal.model_copy(update={"state": paused}))


def current_goal_of(conversation: str) -> CurrentGoal | None:
    """The unfinished goal, of any project, that this conversation has taken up."""
    for goal in Store(state_dir()).goals(unfinished=True):
        current = CurrentGoal(discovery.of_project(goal.root))
        if current.assignment() == Assignment(goal_id=goal.id, conversation=conversation):
            return current
    return None


def status_line(goal: Goal) -> str:
    state = goal.state
    if state.status == "paused":
        return f"goal: PAUSED ({state.pause_reason})"
    if state.status == "complete":
        return "goal: complete"
    return f"goal: open · {count(state.counts.turns, 'turn')} · {count(state.counts.audits, 'audit')}"


def standing(goal: Goal, resume: str) -> str:
    """A pause must never read as a pass. `resume` is the command that takes a paused goal up again."""
    state = goal.state
    if state.status == "complete":
        return COMPLETE
    if state.status == "paused":
        why = f"({state.pause_reason}). {printable(state.pause_detail)}"
        return f"The goal is NOT complete: it is paused {why} Continue with: {resume}"
    turns = count(state.counts.turns, "turn")
    audits = count(state.counts.audits, "audit")
    return f"The goal is open, after {turns} and {audits}."


def summary(goal: Goal, resume: str) -> str:
    lines = [f"Goal {goal.id}: {goal.text}", standing(goal, resume)]
    if goal.objections:
        lines.append("Objections still open:")
    for objection in goal.objections:
        lines.append(f"- {objection}")
    return printable("\n".join(lines))
