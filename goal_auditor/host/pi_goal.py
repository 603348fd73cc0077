"""The host's side of `/goal`. A result may hold `text` for the user and a `prompt` for the agent."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from goal_auditor.agents.pi.driver import PiEvents
from goal_auditor.core.run import AuditOptions
from goal_auditor.goals.session import Session
from goal_auditor.goals.wording import standing, status_line, summary
from goal_auditor.host import discovery
from goal_auditor.host.caller import Caller, Handler, Result

RESUME = "/goal resume"
NO_GOAL = "There is no goal. Set one with /goal TEXT."


def handlers(session: Session) -> dict[str, Handler]:
    one_at_a_time = asyncio.Lock()

    def state(**more: object) -> Result:
        goal = session.goal
        return {"open": session.is_open, "status": status_line(goal) if goal else "", **more}

    async def command(arguments: Mapping[str, Any], caller: Caller) -> Result:
        async with one_at_a_time:
            return await obey(str(arguments["words"]).strip(), caller)

    async def obey(words: str, caller: Caller) -> Result:
        match words:
            case "" | "status":
                pass
            case "pause":
                await session.pause()
            case "clear":
                await session.clear()
            case "resume":
                await session.resume(caller.model)
                return state(prompt=session.opening())
            case _:
                await session.set(words, AuditOptions(), caller.model)
                return state(prompt=session.opening())
        goal = session.goal
        return state(text=summary(goal, RESUME) if goal else NO_GOAL)

    async def event(arguments: Mapping[str, Any], caller: Caller) -> Result:
        if session.is_open:
            PiEvents(await session.begin_turn()).read(json.dumps(arguments))
        return state()

    async def settle(arguments: Mapping[str, Any], caller: Caller) -> Result:
        if (session.is_open or session.turn) and (prompt := await session.end_turn(arguments.get("error"))):
            return state(prompt=prompt)
        session.release()
        discovery.unmark(session.socket)
        return state(text=standing(goal, RESUME) if (goal := session.goal) else NO_GOAL)

    return {"goal": command, "event": event, "settle": settle}
