"""One host's goal: from the user's command, through the agent's turns, to a pause or its completion."""

import asyncio
import time
from contextlib import ExitStack
from pathlib import Path

from goal_auditor.agents.base.tools import CLAIM_BY_TOOL
from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Emit, Event, step
from goal_auditor.core.goal import Halted, Resumed, checked_goal
from goal_auditor.core.identity import new_id, now
from goal_auditor.core.run import AuditOptions, Goal, Turn
from goal_auditor.goals import prompts
from goal_auditor.goals.agent import TurnContext
from goal_auditor.goals.current import Assignment, CurrentGoal
from goal_auditor.goals.gate import Gate
from goal_auditor.host import discovery
from goal_auditor.models import ModelChoice
from goal_auditor.pipeline import AuditContext

# An agent may have goal tools of its own under the same names, which audit nothing.
HOW_TO_CLAIM = f"The goal tools are goal-auditor's. {CLAIM_BY_TOOL}"


class Session:
    """`gate` is None until this process has set or resumed the goal."""

    def __init__(self, root: Path, current: CurrentGoal, socket: str, emit: Emit, agent: str | None) -> None:
        self.root = root
        self.current = current
        self.socket = socket
        self.emit = emit
        self.agent = agent
        self.gate: Gate | None = None
        self.turn: TurnContext | None = None
        self._turn_began = (now(), time.monotonic())
        self._held = ExitStack()

    @property
    def goal(self) -> Goal | None:
        return self.gate.goal if self.gate else self.current.goal()

    @property
    def is_open(self) -> bool:
        return self.gate is not None and self.gate.goal.state.status == "open"

    def context(self, agent_model: ModelChoice | None = None) -> AuditContext:
        """A fresh one, with no baseline: on the open goal's settings, else on the present ones."""
        if self.gate and self.is_open:
            fixed = self.gate.context
            context = AuditContext(self.root, fixed.options, fixed.settings, self.emit)
        else:
            context = AuditContext.configured(self.root, AuditOptions(), self.emit)
        context.agent, context.agent_model = self.agent, agent_model
        return context

    async def set(self, text: str, options: AuditOptions, agent_model: ModelChoice | None) -> None:
        """The earlier goal stays as it was if the new one could not be audited."""
        checked_goal(text)
        context = await self._ready_context(options, agent_model)
        with step(self.emit, "Saving the baseline") as outcome:
            context.baseline = await asyncio.to_thread(context.workspace.save_baseline)
            outcome.detail = context.baseline.description
        goal = Goal(
            id=new_id(),
            text=text,
            root=str(self.root),
            created_at=now(),
            baseline=context.baseline.id,
            options=options,
        )
        await self.clear()
        self._held.enter_context(context.store.owning(goal.id))
        context.store.save_goal(goal)
        await self._hold(goal, context, None)

    async def resume(self, agent_model: ModelChoice | None, *, move: bool = False) -> None:
        """Reads the settings afresh and restarts the counts. `move` frees it for another conversation."""
        goal, occupant = self.goal, self.current.occupant()
        if goal is None or occupant is None or goal.state.status == "complete":
            raise UsageError("There is no goal to resume. Set a new one.")
        context = await self._ready_context(goal.options, agent_model)
        context.baseline = await asyncio.to_thread(context.workspace.load_baseline, goal.baseline)
        self.release()
        if not (goal := await self.current.vacate(self._held, "The user restarted it.")):
            raise UsageError("The goal has just been cleared. Set a new one.")
        await self._hold(goal, context, None if move else occupant.conversation)

    async def pause(self) -> None:
        self.release()
        await self.current.pause()

    async def clear(self) -> None:
        self.release()
        await self.current.clear()

    def release(self, why: str | None = None) -> None:
        """Let go of the goal; with `why`, pause it first."""
        if why and self.gate and self.is_open:
            self.gate.halt(Halted("aborted", why))
        self.gate = self.turn = None
        self._held.close()

    def bind(self, conversation: str) -> None:
        assert self.gate is not None
        self.current.occupy(Assignment(goal_id=self.gate.goal.id, conversation=conversation))
        discovery.mark(discovery.of_conversation(conversation), self.socket)

    def opening(self) -> str:
        """The prompt that puts the goal before the agent."""
        assert self.gate is not None
        goal = self.gate.goal
        return (prompts.continuation if goal.turns else prompts.start)(goal, HOW_TO_CLAIM)

    async def begin_turn(self) -> TurnContext:
        """Does nothing while a turn is going on: one that the user interrupted simply continues."""
        assert self.gate is not None
        if self.turn is None:
            self.turn, self._turn_began = TurnContext(self.gate, {}), (now(), time.monotonic())
            await self.gate.begin_turn()
        return self.turn

    async def end_turn(self, error: str | None = None) -> str | None:
        """Returns the prompt that continues the agent, if the goal is still open."""
        turn = await self.begin_turn()
        gate, (started_at, started) = turn.gate, self._turn_began
        async with gate.auditing:
            approved = gate.goal.state.approved_tree is not None
        changed = await gate.end_turn(error)
        record = Turn(
            index=len(gate.goal.turns) + 1,
            started_at=started_at,
            duration_ms=round((time.monotonic() - started) * 1000),
            tool_calls=turn.tool_calls,
            changed=changed,
            error=error,
            usage=turn.usage,
        )
        gate.amend(turns=(*gate.goal.turns, record))
        self.turn = None
        if not self.is_open:
            return None
        news = [prompts.APPROVAL_VOID] if approved else []
        if turn.claimed and not (last := gate.audits[-1]).approved:
            news.append(f"Your last claim was not approved ({last.reason}). {last.message}")
        return prompts.continuation(gate.goal, HOW_TO_CLAIM, news)

    async def _ready_context(self, options: AuditOptions, agent_model: ModelChoice | None) -> AuditContext:
        context = AuditContext.configured(self.root, options, self.emit)
        context.agent, context.agent_model = self.agent, agent_model
        if not options.use_model:
            self.emit(Event("info", "No model: claims are audited on evidence alone"))
        await context.preflight()
        return context

    async def _hold(self, goal: Goal, context: AuditContext, conversation: str | None) -> None:
        # Only pi reports every tool call. Elsewhere a change to the project also stands for one.
        gate = Gate(goal, context, sees_tools=self.agent is not None)
        gate.note(Resumed())
        await gate.begin_turn()
        self.current.occupy(Assignment(goal_id=goal.id))
        discovery.mark(self.current.key, self.socket)
        self.gate = gate
        if conversation:
            self.bind(conversation)
