"""The host's side of the hooks: which conversation has the goal, and whether it may stop."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import psutil

from goal_auditor.agents.base.tools import is_real_work
from goal_auditor.core.errors import UsageError
from goal_auditor.core.goal import Halted
from goal_auditor.goals.session import Session
from goal_auditor.goals.wording import RESUME, standing

PROCESS = "process "
"""Starts the name of a conversation that is known only by the process of its MCP server."""
NOT_YOURS = (
    "This project's goal belongs to another conversation, so leave it alone. "
    f"The user can move it here with `{RESUME} --move`."
)
STILL_RUNNING = "If you cannot go on until your background work ends, stop again now without calling a tool."

Answer = dict[str, Any]


class HookHandler:
    """Answers hold any of `context` and `block` (for the agent), `notice` (for the user) and `halt`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.working = False
        """Whether the goal's conversation is between a prompt and its stop."""
        self._briefed = False
        self._blocks = 0
        """Stops that were blocked in a row, with no tool call between."""

    @property
    def has_hooks(self) -> bool:
        owner = self._owner()
        return owner is not None and not owner.startswith(PROCESS)

    def admit(self, process: int | None) -> None:
        """Refuse a goal tool that is called from another conversation. `process` is the caller's MCP server."""
        owner = self._owner()
        if self.has_hooks:
            if not self.working:
                raise UsageError(NOT_YOURS)
        elif process and owner is None:
            self._session.bind(f"{PROCESS}{process}")
        elif process and owner != f"{PROCESS}{process}":
            raise UsageError(NOT_YOURS)

    async def answer(self, hook: Mapping[str, Any]) -> Answer:
        event, conversation = hook["event"], hook["conversation"]
        goal_tool = event == "tool" and not is_real_work(hook["tool"], hook["command"])
        owner = self._owner()
        if owner is None and (event == "prompt" or goal_tool or self._began_after_the_goal(hook)):
            self._session.bind(conversation)
        elif owner != conversation:
            return {"block": NOT_YOURS} if goal_tool else {}
        if event == "stop":
            return await self._stop(hook)
        return await (self._prompt() if event == "prompt" else self._tool(hook))

    async def _prompt(self) -> Answer:
        session = self._session
        self.working, self._blocks = session.is_open, 0
        if not session.is_open:
            return {"notice": self._standing()}
        await session.begin_turn()
        if self._briefed:
            return {}
        self._briefed = True
        return {"context": session.opening(), "notice": "This conversation now works toward the goal."}

    async def _tool(self, hook: Mapping[str, Any]) -> Answer:
        if not self._session.is_open:
            self.working, news = not hook["can_halt"], self._standing()
            return {"block": "The goal is paused. Stop working now.", "halt": news, "notice": news}
        self.working, self._blocks = True, 0
        (await self._session.begin_turn()).used_tool(hook["tool"], "", hook["command"])
        return {}

    async def _stop(self, hook: Mapping[str, Any]) -> Answer:
        session, gate = self._session, self._session.gate
        assert gate is not None
        self._blocks = self._blocks if hook["continued"] else 0
        if hook["background"] and self._blocks and session.is_open and not gate.goal.state.busy:
            # It was told to carry on, and chose to wait. Its agent wakes it when the work ends.
            self.working, self._blocks = False, 0
            return {"notice": "The goal is NOT complete: the agent is waiting for its background work."}
        prompt = await session.end_turn()
        if prompt and hook["max_blocks"] and self._blocks >= hook["max_blocks"]:
            why = f"The agent lets a hook continue it only {self._blocks} times without a tool call."
            gate.halt(Halted("limit", why))
        self.working = session.is_open
        if not session.is_open:
            return {"notice": self._standing()}
        self._blocks += 1
        await session.begin_turn()
        return {"block": f"{prompt}\n{STILL_RUNNING}" if hook["background"] else prompt}

    def _owner(self) -> str | None:
        occupant = self._session.current.occupant()
        owner = occupant.conversation if occupant else None
        if owner and owner.startswith(PROCESS) and not psutil.pid_exists(int(owner.removeprefix(PROCESS))):
            return None
        return owner

    def _began_after_the_goal(self, hook: Mapping[str, Any]) -> bool:
        """A conversation that was already at work on something else must not be captured when it stops."""
        goal = self._session.goal
        assert goal is not None
        began = hook["began"] and datetime.fromisoformat(hook["began"])
        return hook["event"] == "stop" and (not began or began > goal.created_at)

    def _standing(self) -> str:
        assert self._session.gate is not None
        return standing(self._session.gate.goal, RESUME)
