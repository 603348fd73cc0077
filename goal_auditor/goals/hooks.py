"""The host's side of the hooks: which conversation has the goal, and whether that one may stop.

Hooks fire in every conversation in the project, but a goal belongs to one. It goes to the first that the
user prompts, that calls a goal tool, or that began after the goal was set and now stops. From then on, each
stop of that conversation ends a turn, and is blocked with the next prompt for as long as the goal is open.

An MCP client without hooks is known only by the process of its MCP server. Nothing says when it stops, so
its turn ends with an approval.
"""

import shlex
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil

from goal_auditor.agents.base.tools import is_real_work
from goal_auditor.core.errors import GoalAuditorError, UsageError
from goal_auditor.core.goal import Halted
from goal_auditor.core.text import printable
from goal_auditor.goals.current import RESUME, standing
from goal_auditor.goals.gate import Gate, ToolReply
from goal_auditor.goals.session import Session
from goal_auditor.goals.worktree import place_in_worktree

PROCESS = "process "
"""Starts the name of a conversation that is known only by the process of its MCP server."""
NOT_YOURS = (
    "This project's goal belongs to another conversation, so leave it alone. "
    f"The user can move it here with `{RESUME} --move`."
)
STILL_RUNNING = "If you cannot go on until your background work ends, stop again now without calling a tool."

Answer = dict[str, Any]
"""Any of `context` and `block` (for the agent), `notice` (for the user) and `halt`."""


class HookHandler:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.working = False
        """Whether the goal's conversation is between a prompt and its stop."""
        self._briefed = False
        self._blocks = 0
        """Stops that were blocked in a row, with no tool call between."""

    async def answer(self, hook: Mapping[str, Any]) -> Answer:
        gate = self._session.gate
        if gate is None:
            return {}
        if hook.get("in_worktree"):
            return await self._from_worktree(hook, gate)
        event = hook["event"]
        calls_goal_tool = event == "tool" and not is_real_work(hook["tool"], hook["command"])
        owner = self._owner()
        if owner is None and (event == "prompt" or calls_goal_tool or _is_new_and_stops(hook, gate)):
            self._session.bind(hook["conversation"])
        elif owner != hook["conversation"]:
            if calls_goal_tool:
                return {"block": NOT_YOURS}
            return {}

        if event == "prompt":
            return await self._on_prompt(gate)
        if event == "stop":
            return await self._on_stop(hook, gate)
        return await self._on_tool(hook, gate)

    async def answer_goal_tool(
        self, tool: str, arguments: Mapping[str, Any], process: int | None
    ) -> ToolReply:
        """`process` is the MCP server that the call came through."""
        session = self._session
        if tool == "update_goal" and session.is_open:
            self._refuse_other_conversations(process)
        reply = await session.answer(tool, arguments)
        if session.gate and session.gate.goal.state.approved_tree and not self._has_hooks():
            await session.end_turn()
        return reply

    async def _from_worktree(self, hook: Mapping[str, Any], gate: Gate) -> Answer:
        """A conversation in a worktree takes up a goal that has none yet, or the user hears that it does not."""
        if self._owner() is not None or not gate.is_open or hook["event"] == "tool":
            return {}
        worktree = place_in_worktree(self._session.root, Path(hook["in_worktree"]))
        why = "it began before the goal could move there"
        if hook["event"] == "prompt":
            try:
                await self._session.move_to(worktree, hook["conversation"])
            except GoalAuditorError as error:
                why = str(error).rstrip(".")
            else:
                answer = await self.answer({**hook, "in_worktree": None})
                return answer | {"notice": f"This conversation now works toward the goal, in {worktree}."}
        news = printable(
            f"This conversation is NOT held to the goal of {self._session.root}, and nothing here is audited. "
            f"It runs in a worktree, and {why}. Start the agent in the project itself, or run: "
            f"goal-auditor goal set --root {shlex.quote(str(worktree))} GOAL"
        )
        if hook["event"] == "prompt":
            return {"notice": news, "context": f"{news}\nTell the user exactly that."}
        return {"notice": news}

    async def _on_prompt(self, gate: Gate) -> Answer:
        self.working = gate.is_open
        self._blocks = 0
        if not gate.is_open:
            return {"notice": standing(gate.goal, RESUME)}
        await self._session.begin_turn()
        if self._briefed:
            return {}
        self._briefed = True
        return {
            "context": self._session.next_prompt(),
            "notice": "This conversation now works toward the goal.",
        }

    async def _on_tool(self, hook: Mapping[str, Any], gate: Gate) -> Answer:
        if not gate.is_open:
            self.working = not hook["can_halt"]
            news = standing(gate.goal, RESUME)
            return {"block": "The goal is paused. Stop working now.", "halt": news, "notice": news}
        self.working = True
        self._blocks = 0
        turn = await self._session.begin_turn()
        turn.used_tool(hook["tool"], "", hook["command"])
        return {}

    async def _on_stop(self, hook: Mapping[str, Any], gate: Gate) -> Answer:
        if not hook["continued"]:
            self._blocks = 0
        if hook["background"] and self._blocks and gate.is_open and not gate.goal.state.busy:
            # It was told to carry on, and chose to wait. Its agent wakes it when the work ends.
            self.working = False
            self._blocks = 0
            return {"notice": "The goal is NOT complete: the agent is waiting for its background work."}

        prompt = await self._session.end_turn()
        if prompt and hook["max_blocks"] and self._blocks >= hook["max_blocks"]:
            why = f"The agent lets a hook continue it only {self._blocks} times without a tool call."
            gate.halt(Halted("limit", why))
        self.working = gate.is_open
        if not gate.is_open:
            return {"notice": standing(gate.goal, RESUME)}

        self._blocks += 1
        await self._session.begin_turn()
        if hook["background"]:
            return {"block": f"{prompt}\n{STILL_RUNNING}"}
        return {"block": prompt}

    def _refuse_other_conversations(self, process: int | None) -> None:
        owner = self._owner()
        if self._has_hooks():
            if not self.working:
                raise UsageError(NOT_YOURS)
        elif process and owner is None:
            self._session.bind(f"{PROCESS}{process}")
        elif process and owner != f"{PROCESS}{process}":
            raise UsageError(NOT_YOURS)

    def _has_hooks(self) -> bool:
        owner = self._owner()
        return owner is not None and not owner.startswith(PROCESS)

    def _owner(self) -> str | None:
        assignment = self._session.current.assignment()
        if assignment is None or assignment.conversation is None:
            return None
        owner = assignment.conversation
        if owner.startswith(PROCESS) and not psutil.pid_exists(int(owner.removeprefix(PROCESS))):
            return None
        return owner


def _is_new_and_stops(hook: Mapping[str, Any], gate: Gate) -> bool:
    """A conversation that was already at work on something else must not be captured when it stops."""
    if hook["event"] != "stop":
        return False
    return not hook["began"] or datetime.fromisoformat(hook["began"]) > gate.goal.created_at
