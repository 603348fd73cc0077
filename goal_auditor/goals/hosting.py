"""What a host does around one turn of an agent that it drives: answer its tools, and keep its time."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from goal_auditor.agents.base.driver import Driver, TurnFailed
from goal_auditor.core.events import Event
from goal_auditor.goals.agent import TurnContext
from goal_auditor.goals.gate import Gate
from goal_auditor.host.server import Server
from goal_auditor.settings.schema import seconds

TICK_S = 0.1
GRACE_S = 1.0


@asynccontextmanager
async def serving(gate: Gate) -> AsyncIterator[Server]:
    """A socket with the goal tools, on which the context's events are published too."""

    async def get_goal(arguments: Mapping[str, Any]) -> dict[str, Any]:
        goal = gate.describe()
        return {"text": json.dumps(goal, ensure_ascii=False, indent=2), "exit_code": 0, "goal": goal}

    async def update_goal(arguments: Mapping[str, Any]) -> dict[str, Any]:
        outcome = await gate.update(arguments)
        return {
            "text": outcome.text,
            "exit_code": outcome.exit_code,
            "stop": gate.paused.is_set(),
            "report": outcome.report.model_dump(mode="json") if outcome.report else None,
        }

    def emit(event: Event) -> None:
        shown(event)
        server.publish(event)

    server = Server({"get_goal": get_goal, "update_goal": update_goal}, gate.context.root)
    shown, gate.context.emit = gate.context.emit, emit
    try:
        async with server:
            yield server
    finally:
        gate.context.emit = shown


async def let_agent_work(agent: Driver, prompt: str, turn: TurnContext, server: Server) -> str | None:
    """Returns why the turn failed, if it did."""
    work = asyncio.create_task(agent.take_turn(prompt, turn))
    limit = seconds(turn.gate.context.settings.turn_timeout_ms)
    try:
        if not await _watch(work, limit, turn.gate, server):
            return f"It was stopped at the limit of {limit:g} s (turnTimeoutMs)."
        if work.done():
            work.result()
    except TurnFailed as failure:
        return str(failure)
    finally:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)
    return None


async def _watch(work: asyncio.Task[None], limit: float | None, gate: Gate, server: Server) -> bool:
    """Wait for the turn's end or a pause. False means out of time; time in audits does not count."""
    worked = 0.0
    while not work.done():
        if gate.paused.is_set():
            if server.answered_within(GRACE_S):
                # Let the agent read why, so that its conversation is whole when it is resumed.
                await asyncio.wait([work], timeout=GRACE_S)
            break
        if limit is not None and worked >= limit:
            return False
        before = time.monotonic()
        await asyncio.wait([work], timeout=TICK_S)
        server.raise_failure()
        if not gate.auditing.locked():
            worked += time.monotonic() - before
    return True
