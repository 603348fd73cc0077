"""Drive an agent, turn after turn, until its goal is complete or paused."""

import asyncio
import time

from goal_auditor.agents.base.driver import Driver
from goal_auditor.core.events import Event
from goal_auditor.core.goal import Halted
from goal_auditor.core.identity import now
from goal_auditor.core.run import RunResult, Turn
from goal_auditor.core.text import one_line
from goal_auditor.goals import prompts
from goal_auditor.goals.agent import TurnContext
from goal_auditor.goals.gate import Gate, account_for
from goal_auditor.goals.hosting import let_agent_work, serving
from goal_auditor.host.server import Server
from goal_auditor.host.window import offer_window
from goal_auditor.pipeline.progress import fault_of
from goal_auditor.turn_check import Transcript, TurnChecker, correction_for

BACK_OFF_S = 1.0
NOT_STEERED = (
    "The verifier asked to steer, but `run` speaks to an agent only between turns: sent as a follow-up."
)


class Supervisor:
    def __init__(self, gate: Gate, agent: Driver, checker: TurnChecker | None = None) -> None:
        self._gate = gate
        self._agent = agent
        self._checker = checker
        # A run that paused on a false claim takes that up again.
        false = [claim for report in gate.goal.turn_reports[-1:] for claim in report.having("failed")]
        self._news = [correction_for(false).message] if false else []

    async def run(self) -> RunResult:
        """Cancellation and faults are pauses too, so there is always a result."""
        gate = self._gate
        try:
            async with serving(gate) as server:
                if self._checker:
                    await offer_window(gate.context.root, server.path, gate.context.emit)
                while gate.goal.state.status == "open":
                    await asyncio.sleep(BACK_OFF_S * gate.goal.state.counts.failed_turns)
                    await self._turn(server)
        except asyncio.CancelledError:
            gate.halt(Halted("aborted", "The run was cancelled."))
        except Exception as error:
            gate.halt(Halted("audit_error", fault_of(error, gate.context.store.directory).message))
        return RunResult.of(gate.goal, tuple(gate.audits))

    async def _turn(self, server: Server) -> None:
        gate = self._gate
        index, started_at, started = len(gate.goal.turns) + 1, now(), time.monotonic()
        gate.context.emit(Event("turn", f"Turn {index}", self._agent.name))
        turn = TurnContext(gate, server.environment())
        error, changed = None, False
        try:
            await gate.begin_turn()
            error = await let_agent_work(self._agent, self._prompt(index), turn, server)
            if gate.auditing.locked():
                gate.context.emit(
                    Event("warning", f"{self._agent.name} stopped mid-audit. The audit goes on.")
                )
            await server.finish_calls()
            if error is None:
                await self._claim_on_exit(turn)
            correction = await self._verify(index, turn)
            approved = gate.goal.state.approved_tree is not None
            changed = await gate.end_turn(error, corrected=bool(correction) and error is None)
            self._tell(turn, error, correction, voided=approved and gate.goal.state.approved_tree is None)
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

    async def _verify(self, index: int, turn: TurnContext) -> str | None:
        """Returns the correction, if one is due."""
        if self._checker is None or self._gate.paused.is_set():
            return None
        report = await self._checker.check(Transcript(index, turn.transcript, self._gate.goal.text))
        if report.feedback and report.feedback.deliver_as == "steer":
            feedback = report.feedback.model_copy(update={"deliver_as": "followUp"})
            report = report.model_copy(
                update={"feedback": feedback, "notices": (*report.notices, NOT_STEERED)}
            )
        self._checker.announce(report)
        account_for(report, self._gate)
        return report.feedback.message if report.feedback else None

    def _prompt(self, index: int) -> str:
        goal, how = self._gate.goal, self._agent.how_to_claim
        return prompts.start(goal, how) if index == 1 else prompts.continuation(goal, how, self._news)

    def _tell(self, turn: TurnContext, error: str | None, correction: str | None, *, voided: bool) -> None:
        """Say how the turn ended: to the user now, and to the agent in its next prompt."""
        gate, self._news = self._gate, [correction] if correction else []
        if error:
            gate.context.emit(Event("warning", f"The turn failed: {one_line(error, 600)}"))
        if voided:
            gate.context.emit(Event("warning", "The project changed after its approval, which is now void."))
            self._news.append(prompts.APPROVAL_VOID)
        elif turn.claimed and gate.audits and not (last := gate.audits[-1]).approved:
            self._news.append(f"Your last claim was not approved ({last.reason}). {last.message}")
        elif correction and gate.goal.state.approved_tree:
            self._news.append(
                "Your approval stands for as long as no file changes. If you change one, claim again."
            )
