"""Drive an agent, turn after turn, until its goal is complete or paused."""

import asyncio
import json
import time
from collections.abc import Mapping
from typing import Any

from goal_auditor.core.events import Event
from goal_auditor.core.goal import Halted
from goal_auditor.core.identity import now
from goal_auditor.core.run import RunResult, Turn
from goal_auditor.core.text import one_line
from goal_auditor.goals import prompts
from goal_auditor.goals.agent import Agent, TurnContext, TurnFailed
from goal_auditor.goals.gate import Gate
from goal_auditor.goals.server import Server
from goal_auditor.pipeline.case import fault_of
from goal_auditor.settings.schema import seconds

TICK_S = 0.1
GRACE_S = 1.0
BACK_OFF_S = 1.0


class Supervisor:
    def __init__(self, gate: Gate, agent: Agent) -> None:
        self._gate = gate
        self._agent = agent
        self._server = Server({"get_goal": self._get_goal, "update_goal": self._update_goal})
        self._news: list[str] = []

    async def run(self) -> RunResult:
        """Cancellation and faults are pauses too, so there is always a result."""
        gate, shown = self._gate, self._gate.rig.emit

        def emit(event: Event) -> None:
            shown(event)
            self._server.publish(event)

        gate.rig.emit = emit
        try:
            async with self._server:
                while gate.goal.state.status == "open":
                    await asyncio.sleep(BACK_OFF_S * gate.goal.state.counts.failed_turns)
                    await self._turn()
        except asyncio.CancelledError:
            gate.halt(Halted("aborted", "The run was cancelled."))
        except Exception as error:
            gate.halt(Halted("audit_error", fault_of(error, gate.rig.store.directory).message))
        return RunResult.of(gate.goal, tuple(gate.audits))

    async def _turn(self) -> None:
        gate = self._gate
        index, started_at, started = len(gate.goal.turns) + 1, now(), time.monotonic()
        gate.rig.emit(Event("turn", f"Turn {index}", self._agent.name))
        turn = TurnContext(gate, self._server.environment())
        error, changed = None, False
        try:
            await gate.begin_turn()
            error = await self._let_agent_work(self._prompt(index), turn)
            if gate.auditing.locked():
                gate.rig.emit(Event("warning", f"{self._agent.name} stopped mid-audit. The audit goes on."))
            await self._server.finish_calls()
            if error is None:
                await self._claim_on_exit(turn)
            approved = gate.goal.state.approved_tree is not None
            changed = await gate.end_turn(error)
            self._tell(turn, error, voided=approved and gate.goal.state.status != "complete")
        finally:
            record = Turn(
                index=index,
                started_at=started_at,
                duration_ms=round((time.monotonic() - started) * 1000),
                tool_calls=turn.tool_calls,
                changed=changed,
                error=error,
                usage=turn.usage,
            )
            gate.amend(turns=(*gate.goal.turns, record))

    async def _claim_on_exit(self, turn: TurnContext) -> None:
        plan = self._gate.goal.agent
        if plan and plan.claim_on_exit and not turn.claimed:
            await self._gate.update({"status": "complete", "completionSummary": turn.last_words()})

    def _prompt(self, index: int) -> str:
        goal, how = self._gate.goal, self._agent.how_to_claim
        return prompts.start(goal, how) if index == 1 else prompts.continuation(goal, how, self._news)

    def _tell(self, turn: TurnContext, error: str | None, *, voided: bool) -> None:
        """Say how the turn ended: to the user now, and to the agent in its next prompt."""
        gate, self._news = self._gate, []
        if error:
            gate.rig.emit(Event("warning", f"The turn failed: {one_line(error, 600)}"))
        if voided:
            gate.rig.emit(Event("warning", "The project changed after its approval, which is now void."))
            self._news.append(prompts.APPROVAL_VOID)
        elif turn.claimed and gate.audits and not (last := gate.audits[-1]).approved:
            self._news.append(f"Your last claim was not approved ({last.reason}). {last.message}")

    async def _let_agent_work(self, prompt: str, turn: TurnContext) -> str | None:
        """Returns why the turn failed, if it did."""
        work = asyncio.create_task(self._agent.take_turn(prompt, turn))
        limit = seconds(self._gate.rig.settings.turn_timeout_ms)
        try:
            if not await self._watch(work, limit):
                return f"It was stopped at the limit of {limit:g} s (turnTimeoutMs)."
            if work.done():
                work.result()
        except TurnFailed as failure:
            return str(failure)
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
        return None

    async def _watch(self, work: asyncio.Task[None], limit: float | None) -> bool:
        """Wait for the turn's end or a pause. False means out of time; time in audits does not count."""
        gate, worked = self._gate, 0.0
        while not work.done():
            if gate.paused.is_set():
                if self._server.answered_within(GRACE_S):
                    # Let the agent read why, so that its conversation is whole when it is resumed.
                    await asyncio.wait([work], timeout=GRACE_S)
                break
            if limit is not None and worked >= limit:
                return False
            before = time.monotonic()
            await asyncio.wait([work], timeout=TICK_S)
            self._server.raise_failure()
            if not gate.auditing.locked():
                worked += time.monotonic() - before
        return True

    async def _get_goal(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        goal = self._gate.describe()
        return {"text": json.dumps(goal, ensure_ascii=False, indent=2), "exit_code": 0, "goal": goal}

    async def _update_goal(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        outcome = await self._gate.update(arguments)
        return {
            "text": outcome.text,
            "exit_code": outcome.exit_code,
            "stop": self._gate.paused.is_set(),
            "report": outcome.report.model_dump(mode="json") if outcome.report else None,
        }
