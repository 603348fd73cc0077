"""Start a run, or take a stored one up again."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from goal_auditor.agents.base.driver import Driver
from goal_auditor.core.errors import ModelUnresolved, UsageError
from goal_auditor.core.events import Emit, Event, step
from goal_auditor.core.goal import Resumed, checked_goal
from goal_auditor.core.identity import new_id, now
from goal_auditor.core.run import AgentPlan, AuditOptions, Goal, RunResult
from goal_auditor.goals.gate import Gate
from goal_auditor.goals.supervisor import Supervisor
from goal_auditor.models import ModelChoice
from goal_auditor.pipeline import AuditContext
from goal_auditor.settings import state_dir
from goal_auditor.store import Store
from goal_auditor.turn_check import TurnChecker
from goal_auditor.workspace.location import project_root

MakeAgent = Callable[[AgentPlan, AuditOptions], Driver]

_CONTINUING = ("--continue", "--resume", "resume", "--session", "--session-id", "--fork", "-c", "-r", "-s")


async def start(
    text: str, root: Path, plan: AgentPlan, options: AuditOptions, make_agent: MakeAgent, emit: Emit
) -> RunResult:
    """Raises `AuditFault`, without starting the agent, if its claims could not be audited."""
    checked_goal(text)
    agent = make_agent(plan, options)
    context = await ready_context(root, options, agent, emit)
    with step(emit, "Saving the baseline") as outcome:
        context.baseline = await asyncio.to_thread(context.workspace.save_baseline)
        outcome.detail = context.baseline.description
    checker = await _checker(context, plan)
    goal = Goal(
        id=new_id(),
        text=text,
        root=str(root),
        created_at=now(),
        baseline=context.baseline.id,
        options=options,
        agent=plan,
    )
    with context.store.owning(goal.id):
        context.store.save_goal(goal)
        emit(Event("info", f"Run {goal.id}"))
        return await Supervisor(Gate(goal, context, sees_tools=agent.reports_tools), agent, checker).run()


async def resume(run_id: str | None, root: Path, make_agent: MakeAgent, emit: Emit) -> RunResult:
    """With no id, the run in `root` that was touched last."""
    store = Store(state_dir())
    found = _find(store, run_id, root)
    with store.owning(found.id) as ours:
        if not ours:
            raise UsageError(f"Run {found.id} is still going in another process. Stop that one first.")
        goal = _find(store, found.id, root)
        assert goal.agent is not None and goal.baseline is not None
        agent = make_agent(goal.agent, goal.options)
        context = await ready_context(project_root(goal.root), goal.options, agent, emit)
        context.baseline = await asyncio.to_thread(context.workspace.load_baseline, goal.baseline)
        emit(Event("info", f"Resuming run {goal.id}, with its original baseline"))
        checker = await _checker(context, goal.agent)
        gate = Gate(goal, context, sees_tools=agent.reports_tools)
        gate.note(Resumed())
        return await Supervisor(gate, agent, checker).run()


def _find(store: Store, run_id: str | None, root: Path) -> Goal:
    if run_id is None:
        for goal in store.goals(root=root, unfinished=True):
            if goal.agent:
                return goal
        raise UsageError(f"There is no paused run in {root}. Give a run's id, or start one with `run`.")
    named = store.goal(run_id)
    if named is None or named.agent is None:
        raise UsageError(f"There is no run {run_id}. `goal-auditor history` lists the ids.")
    if named.state.status == "complete":
        raise UsageError(f"Run {named.id} is already complete. Start a new one with `run`.")
    return named


async def _checker(context: AuditContext, plan: AgentPlan) -> TurnChecker | None:
    if not plan.verify_turns:
        return None
    # An agent that the user told to continue an older conversation may speak of work before the baseline.
    continued = any(word.partition("=")[0] in _CONTINUING for word in plan.command[1:])
    return await TurnChecker.configured(context, saw_start=not continued)


async def ready_context(root: Path, options: AuditOptions, agent: Driver, emit: Emit) -> AuditContext:
    context = AuditContext.configured(root, options, emit)
    if options.use_model:
        context.agent, context.agent_model = agent.name, await _inherited_model(context, agent)
    else:
        emit(Event("info", "No model: claims are audited on evidence alone"))
    await context.preflight()
    return context


async def _inherited_model(context: AuditContext, agent: Driver) -> ModelChoice | None:
    """Where the settings name the model, only the agent's thinking level is wanted, and it may be missing."""
    named = context.settings.provider or context.settings.model
    if named and context.settings.thinking_level:
        return None
    try:
        return await agent.model(context.root)
    except ModelUnresolved:
        if named:
            return None
        raise
