"""The host's side of `/goal`. A result may hold `text` for the user and a `prompt` for the agent."""

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any

from goal_auditor.agents.pi.driver import PiEvents
from goal_auditor.core.run import AuditOptions, Goal
from goal_auditor.goals.session import Session
from goal_auditor.goals.wording import standing, status_line, summary
from goal_auditor.host import discovery
from goal_auditor.host.tools import Caller, Handler, Result

RESUME = "/goal resume"
NO_GOAL = "There is no goal. Set one with /goal TEXT."


class GoalCommand:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._one_at_a_time = asyncio.Lock()

    def handlers(self) -> dict[str, Handler]:
        return {"goal": self.command, "event": self.event, "settle": self.settle}

    async def command(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        """The user typed `/goal WORDS`."""
        session = self._session
        words = str(arguments["words"]).strip()
        async with self._one_at_a_time:
            match words:
                case "" | "status":
                    pass
                case "pause":
                    await session.pause()
                case "clear":
                    await session.clear()
                case "resume":
                    await session.resume(caller.model)
                    return self._result(prompt=session.next_prompt())
                case _:
                    await session.set(words, AuditOptions(), caller.model)
                    return self._result(prompt=session.next_prompt())
            return self._told(summary)

    async def event(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        """The agent called a tool or finished a message."""
        if self._session.is_open:
            turn = await self._session.begin_turn()
            PiEvents(turn).read(json.dumps(arguments))
        return self._result()

    async def settle(self, arguments: Mapping[str, Any], caller: Caller) -> Result:
        """The agent is about to stop."""
        session = self._session
        prompt = await session.end_turn(arguments.get("error"))
        if prompt:
            return self._result(prompt=prompt)
        session.release()
        discovery.unmark(session.socket)
        return self._told(standing)

    def _told(self, describe: Callable[[Goal, str], str]) -> Result:
        goal = self._session.goal
        if goal is None:
            return self._result(text=NO_GOAL)
        return self._result(text=describe(goal, RESUME))

    def _result(self, **more: object) -> Result:
        goal = self._session.goal
        status = status_line(goal) if goal else ""
        return {"open": self._session.is_open, "status": status, **more}
