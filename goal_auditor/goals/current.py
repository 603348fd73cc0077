"""The stored goal of a project or of a pi session, and what the user can do to it without its host."""

import asyncio
import time
from contextlib import ExitStack
from pathlib import Path

from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import ignore
from goal_auditor.core.goal import Halted
from goal_auditor.core.report import Record, Text
from goal_auditor.core.run import Goal
from goal_auditor.goals.gate import Gate
from goal_auditor.host import discovery
from goal_auditor.pipeline import AuditContext
from goal_auditor.settings import Settings, state_dir
from goal_auditor.store import Store

KIND = "seat"
HANDOVER_S = 60.0
HOST_GONE = Halted("aborted", "Its host process has ended, as after a restart.")


class Assignment(Record):
    goal_id: str
    conversation: Text | None = None
    """None until a conversation takes the goal up."""


class CurrentGoal:
    """Holds at most one goal. `key` comes from `markers`."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.store = Store(state_dir())

    def occupant(self) -> Assignment | None:
        return self.store.get(KIND, self.key, Assignment)

    def occupy(self, occupant: Assignment | None) -> None:
        self.store.put(KIND, self.key, occupant)

    def goal(self) -> Goal | None:
        """As it really stands: one that is open with no host is paused first."""
        goal = self._stored()
        if goal and goal.state.status == "open":
            with self.store.owning(goal.id) as hostless:
                if hostless:
                    self._halt(HOST_GONE)
            return self._stored()
        return goal

    async def vacate(self, held: ExitStack, why: str) -> Goal | None:
        """Send the goal's host away, pause the goal, and keep other hosts off it for the life of `held`."""
        if socket := discovery.socket_of(self.key):
            discovery.unmark(socket)
        if goal := self._stored():
            await self._own(goal.id, held)
            self._halt(Halted("aborted", why))
        return self._stored()

    async def pause(self) -> None:
        with ExitStack() as held:
            await self.vacate(held, "The user paused it.")

    async def clear(self) -> None:
        with ExitStack() as held:
            goal = await self.vacate(held, "The user cleared it.")
            self.occupy(None)
            if goal and goal.state.status != "complete":
                self.store.forget_goal(goal.id)

    async def _own(self, goal_id: str, held: ExitStack) -> None:
        deadline = time.monotonic() + HANDOVER_S
        while time.monotonic() < deadline:
            with ExitStack() as attempt:
                if attempt.enter_context(self.store.owning(goal_id)):
                    held.enter_context(attempt.pop_all())
                    return
            await asyncio.sleep(0.05)
        raise UsageError(f"The host of goal {goal_id} does not let go of it. End that process and try again.")

    def _stored(self) -> Goal | None:
        occupant = self.occupant()
        return self.store.goal(occupant.goal_id) if occupant else None

    def _halt(self, halted: Halted) -> None:
        goal = self._stored()
        if goal and goal.state.status == "open":
            idle_gate(goal).note(halted)


def current_goal_of(conversation: str) -> CurrentGoal | None:
    """The project's current whose unfinished goal this conversation has taken up."""
    for goal in Store(state_dir()).goals(unfinished=True):
        current = CurrentGoal(discovery.of_project(goal.root))
        if current.occupant() == Assignment(goal_id=goal.id, conversation=conversation):
            return current
    return None


def idle_gate(goal: Goal) -> Gate:
    """For reading or pausing a goal. It has neither the goal's settings nor its baseline."""
    root = Path(goal.root)
    return Gate(goal, AuditContext(root if root.is_dir() else Path("/"), goal.options, Settings(), ignore))
