"""The goal of an agent that the user drives, inside the host process that was started for it.

The host does not start this agent and cannot stop it. Hooks or pi's extension report its prompts, tool calls
and stops, and the session turns these into the steps of `lifecycle`. It also does what only an interactive
goal needs: it makes the goal the current one, and leaves the links by which hooks find the host. Under pi,
one session may see several goals, one after another.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from goal_auditor.agents.base.tools import CLAIM_BY_TOOL
from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Emit
from goal_auditor.core.goal import Halted
from goal_auditor.core.outage import Outage
from goal_auditor.core.run import NO_CONSENT, AuditOptions, Consent, Goal, RunResult
from goal_auditor.core.turn_report import TurnReport
from goal_auditor.goals.current import Assignment, CurrentGoal
from goal_auditor.goals.gate import Gate, ToolReply
from goal_auditor.goals.lifecycle import ActiveGoal, prepare_new_goal, prepare_resume
from goal_auditor.goals.notify import notify
from goal_auditor.goals.turn import TurnContext
from goal_auditor.goals.worktree import context_in_worktree
from goal_auditor.host import discovery
from goal_auditor.models import ModelChoice
from goal_auditor.pipeline import AuditContext, GoalContract, Submission, open_contract

# An agent may have goal tools of its own under the same names, which audit nothing.
HOW_TO_CLAIM = f"The goal tools are goal-auditor's. {CLAIM_BY_TOOL}"


class Session:
    """`agent` is named only if it reports every tool call, as pi does."""

    def __init__(self, root: Path, current: CurrentGoal, socket: str, emit: Emit, agent: str | None) -> None:
        self.root = root
        self.current = current
        self.socket = socket
        self.emit = emit
        self.agent = agent
        self.active: ActiveGoal | None = None
        """None until this process has set or resumed the goal."""
        self._just_corrected = False
        self._locks = ExitStack()

    @property
    def gate(self) -> Gate | None:
        if self.active is None:
            return None
        return self.active.gate

    @property
    def goal(self) -> Goal | None:
        if self.gate is None:
            return self.current.goal()
        return self.gate.goal

    @property
    def is_open(self) -> bool:
        return self.gate is not None and self.gate.is_open

    def context(self, agent_model: ModelChoice | None = None) -> AuditContext:
        """A fresh context with no baseline, on the open goal's settings or else on the present ones."""
        if self.gate is None or not self.is_open:
            return self._configured_context(AuditOptions(), agent_model)
        fixed = self.gate.context
        context = AuditContext(self.root, fixed.options, fixed.settings, self.emit, fixed.variables)
        context.notices = fixed.notices
        context.agent = self.agent
        context.agent_model = agent_model
        return context

    async def set(
        self, text: str, options: AuditOptions, agent_model: ModelChoice | None, consent: Consent = NO_CONSENT
    ) -> None:
        """The earlier goal stays as it was if the new one could not be audited."""
        context = self._configured_context(options, agent_model)
        goal, contract = await prepare_new_goal(text, context, None, consent)
        await self.clear()
        with ExitStack() as locks:
            locks.enter_context(context.store.owning(goal.id))
            await self._activate(goal, context, contract, locks)

    async def resume(
        self, agent_model: ModelChoice | None, consent: Consent = NO_CONSENT, *, move: bool = False
    ) -> None:
        """`move` frees the goal for another conversation."""
        goal = self.goal
        assignment = self.current.assignment()
        if goal is None or assignment is None or goal.state.status == "complete":
            raise UsageError("There is no goal to resume. Set a new one.")
        context = self._configured_context(goal.options, agent_model)
        contract = await prepare_resume(goal, context, consent)
        await self.release()
        with ExitStack() as locks:
            taken = await self.current.take_over(locks, "The user restarted it.")
            if taken is None or taken.id != goal.id:
                raise UsageError("The goal has just been cleared or replaced. Set a new one.")
            await self._activate(taken, context, contract, locks)
        if assignment.conversation and not move:
            self.bind(assignment.conversation)

    async def move_to(self, worktree: Path, conversation: str) -> None:
        """Audit the worktree from now on. The project's own key goes on naming the goal, for the user's commands."""
        assert self.active is not None
        context = await context_in_worktree(self.active.gate, worktree)
        goal = await self.active.close()
        goal = goal.model_copy(update={"root": str(worktree), "baseline": context.baseline.id})
        self.bind(conversation)
        self.root = worktree
        self.current = CurrentGoal(discovery.of_project(worktree))
        discovery.mark(self.current.key, self.socket)  # At once: a host whose link is missing ends.
        contract = open_contract(context, Submission(goal.text, goal_id=goal.id))
        await self._activate(goal, context, contract, self._locks)

    async def pause(self) -> None:
        await self.release()
        await self.current.pause()

    async def clear(self) -> None:
        await self.release()
        await self.current.clear()

    def interrupt(self, why: str | None) -> Goal | None:
        """With `why`, pause an open goal. Returns the goal that this session holds."""
        if self.gate is None:
            return None
        if why and self.is_open:
            self.gate.halt(Halted("aborted", why))
        return self.gate.goal

    async def release(self, why: str | None = None) -> None:
        """Let go of the goal. With `why`, pause it first."""
        self.interrupt(why)
        active, self.active = self.active, None
        self._just_corrected = False
        with self._locks.pop_all():
            if active:
                goal = await active.close()
                # Whoever interrupts a goal needs no notice of it.
                if goal.state.status != "open" and goal.state.pause_reason != "aborted":
                    await notify(RunResult.of(goal, tuple(active.gate.audits)), active.gate.context)

    def bind(self, conversation: str) -> None:
        """Give the goal to one conversation."""
        assert self.gate is not None
        self.current.assign(Assignment(goal_id=self.gate.goal.id, conversation=conversation))
        discovery.mark(discovery.of_conversation(conversation), self.socket)

    def next_prompt(self) -> str:
        assert self.active is not None
        return self.active.next_prompt(HOW_TO_CLAIM)

    async def answer(self, tool: str, arguments: Mapping[str, Any]) -> ToolReply:
        """Answer `get_goal` or `update_goal`."""
        if self.active is None:
            return self.current.answer(tool, arguments)
        if tool == "get_goal":
            return await self.active.gate.get_goal(arguments)
        with self._pausing_on_faults() as active:
            if self.is_open:
                await self.begin_turn()
            return await active.gate.update_goal(arguments)

    async def begin_turn(self) -> TurnContext:
        assert self.active is not None
        self._just_corrected = False
        return await self.active.begin_turn()

    async def keep_turn_report(self, report: TurnReport) -> None:
        """A correction ends the turn. The caller delivers it; if that fails, `end_turn` sends it instead."""
        with self._pausing_on_faults() as active:
            active.keep_turn_report(report)
            if report.feedback:
                await active.end_turn(correction=report.feedback.message)
                self._just_corrected = True

    def wait_after(self, outage: Outage | None) -> float | None:
        """The agent has stopped on an error. Returns the seconds after which its turn goes on, if it does."""
        if self.active is None or self.active.turn is None:
            return None
        return self.active.turn.clock.wait_after(outage)

    async def end_turn(self, error: str | None = None) -> str | None:
        """The agent has stopped. Returns the prompt that continues it, if the goal is still open."""
        if self.active is None or (self.active.turn is None and not self.is_open):
            return None
        if self._just_corrected:
            self._just_corrected = False
        else:
            with self._pausing_on_faults() as active:
                await active.end_turn(error)
        if not self.is_open:
            return None
        return self.next_prompt()

    @contextmanager
    def _pausing_on_faults(self) -> Iterator[ActiveGoal]:
        active = self.active
        assert active is not None
        try:
            yield active
        except UsageError:
            raise
        except Exception as error:
            active.pause_for_fault(error)
            raise

    def _configured_context(self, options: AuditOptions, agent_model: ModelChoice | None) -> AuditContext:
        context = AuditContext.configured(self.root, options, self.emit)
        context.agent = self.agent
        context.agent_model = agent_model
        return context

    async def _activate(
        self, goal: Goal, context: AuditContext, contract: GoalContract, locks: ExitStack
    ) -> None:
        """Keeps `locks` only on success, so that a failure leaves the goal without a host, and so paused."""
        active = ActiveGoal(goal, context, contract, sees_tools=self.agent is not None)
        try:
            # The first that the host hears of a turn may be its end, so it needs the tree from before.
            await active.read_tree()
            self.current.assign(Assignment(goal_id=goal.id))
            discovery.mark(self.current.key, self.socket)
        except BaseException:
            await active.close()
            raise
        self.active = active
        self._locks = locks.pop_all()
