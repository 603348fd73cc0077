"""`run` and `resume`: start an agent, turn after turn, until its goal is complete or paused.

The agent is a child process, and reaches the goal tools through the host's socket. While it works, the host
watches the clock and the goal, and stops the agent at the turn's time limit or as soon as the goal pauses.
What a turn means for the goal is decided in `lifecycle`. Once the goal is open, a cancellation or a fault is
a pause like any other, so a run always has a result.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from goal_auditor.agents.base.driver import Driver, TurnFailed
from goal_auditor.core.errors import ModelUnresolved, StoreError, UsageError
from goal_auditor.core.events import Emit, Event
from goal_auditor.core.goal import Halted
from goal_auditor.core.run import NO_CONSENT, AgentPlan, AuditOptions, Consent, Goal, RunResult
from goal_auditor.goals import prompts
from goal_auditor.goals.confinement import confined, hide_contract
from goal_auditor.goals.gate import Gate
from goal_auditor.goals.lifecycle import ActiveGoal, prepare_new_goal, prepare_resume, with_message
from goal_auditor.goals.notify import notify
from goal_auditor.goals.settings_record import note_agent_stopped
from goal_auditor.goals.turn import TurnContext
from goal_auditor.host.audience import in_agent_shell
from goal_auditor.host.server import Server
from goal_auditor.host.window import offer_window
from goal_auditor.models import ModelChoice
from goal_auditor.pipeline import AuditContext, GoalContract
from goal_auditor.settings import state_dir
from goal_auditor.settings.schema import seconds
from goal_auditor.store import Store
from goal_auditor.turn_check import Transcript, TurnChecker
from goal_auditor.workspace.location import project_root

MakeAgent = Callable[[AgentPlan, AuditOptions], Driver]

TICK_S = 0.1
GRACE_S = 1.0
NOT_STEERED = (
    "The verifier asked to steer, but `run` speaks to an agent only between turns: sent as a follow-up."
)
_CONTINUING = ("--continue", "--resume", "resume", "--session", "--session-id", "--fork", "-c", "-r", "-s")


async def start(
    text: str,
    root: Path,
    plan: AgentPlan,
    options: AuditOptions,
    make_agent: MakeAgent,
    emit: Emit,
    consent: Consent = NO_CONSENT,
) -> RunResult:
    """Raises `AuditFault`, without starting the agent, if its claims could not be audited."""
    agent = make_agent(plan, options)
    context = AuditContext.configured(root, options, emit)
    if context.settings.confine:
        plan = plan.model_copy(update={"confined": True})
    async with confined(context, plan):
        await set_agent(context, agent)
        goal, contract = await prepare_new_goal(text, context, plan, consent)
        with context.store.owning(goal.id):
            return await _run(goal, context, contract, agent, f"Run {goal.id}")


async def resume(
    run_id: str | None,
    root: Path,
    make_agent: MakeAgent,
    emit: Emit,
    consent: Consent = NO_CONSENT,
    message: str | None = None,
) -> RunResult:
    """With no id, resume the run in `root` that was touched last."""
    store = Store(state_dir())
    run_id = _find_run(store, run_id, root).id
    with store.owning(run_id) as ours:
        if not ours:
            raise UsageError(f"Run {run_id} is still going in another process. Stop that one first.")
        # Its last owner may have changed it before letting go.
        goal = _find_run(store, run_id, root)
        assert goal.agent is not None
        agent = make_agent(goal.agent, goal.options)
        context = AuditContext.configured(project_root(goal.root), goal.options, emit)
        async with confined(context, goal.agent):
            await set_agent(context, agent)
            contract = await prepare_resume(goal, context, consent)
            if message:
                goal = with_message(goal, message)
            heading = f"Resuming run {goal.id}, with its original baseline"
            return await _run(goal, context, contract, agent, heading)


def _find_run(store: Store, run_id: str | None, root: Path) -> Goal:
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


async def set_agent(context: AuditContext, agent: Driver) -> None:
    """The auditor then uses the agent's model, unless the settings name another."""
    context.by_agent = in_agent_shell()
    if context.options.use_model:
        context.agent = agent.name
        context.agent_model = await _inherited_model(context, agent)


async def _inherited_model(context: AuditContext, agent: Driver) -> ModelChoice | None:
    """Where the settings name the model, only the agent's thinking level and address are wanted, if it has any."""
    named = context.settings.provider or context.settings.model
    try:
        return await agent.model(context.root)
    except ModelUnresolved:
        if named:
            return None
        raise


async def _run(
    goal: Goal, context: AuditContext, contract: GoalContract, agent: Driver, heading: str
) -> RunResult:
    assert goal.agent is not None
    hide_contract(context, goal.id)
    checker = await _turn_checker(context, goal.agent)
    active = ActiveGoal(goal, context, contract, sees_tools=agent.reports_tools)
    context.emit(Event("info", heading))
    with _pausing(active):
        async with serving(active.gate) as server:
            # Watchers are told the outcome as the socket closes, so the goal must have paused by then.
            with _pausing(active):
                if checker:
                    await offer_window(context.root, server.path, context.emit)
                while active.gate.is_open:
                    await _take_turn(active, agent, goal.agent, checker, server)
            server.goal = active.gate.goal
    with suppress(StoreError):  # Then `resume` takes every change for the agent's.
        note_agent_stopped(goal, context)
    result = RunResult.of(await active.close(), tuple(active.gate.audits))
    await notify(result, context)
    return result


@contextmanager
def _pausing(active: ActiveGoal) -> Iterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        active.gate.halt(Halted("aborted", "The run was cancelled."))
    except Exception as error:
        active.pause_for_fault(error)


async def _take_turn(
    active: ActiveGoal, agent: Driver, plan: AgentPlan, checker: TurnChecker | None, server: Server
) -> None:
    gate = active.gate
    turn = await active.begin_turn(server.environment())
    gate.context.emit(Event("turn", f"Turn {turn.index}", agent.name))
    error = await let_agent_work(agent, active.next_prompt(agent.how_to_claim), turn, server)
    if gate.auditing.locked():
        gate.warn(f"{agent.name} stopped mid-audit. The audit goes on.")
    await server.finish_calls()
    if plan.claim_on_exit and error is None and not turn.claimed:
        await gate.update_goal({"status": "complete", "completionSummary": turn.last_words()})
    correction = None
    if checker and not gate.is_paused:
        correction = await _check_turn(active, turn, checker)
    await active.end_turn(error, correction)


async def _turn_checker(context: AuditContext, plan: AgentPlan) -> TurnChecker | None:
    if not plan.verify_turns:
        return None
    # An agent that the user told to continue an older conversation may speak of work before the baseline.
    continued = any(word.partition("=")[0] in _CONTINUING for word in plan.command[1:])
    return await TurnChecker.configured(context, saw_start=not continued)


async def _check_turn(active: ActiveGoal, turn: TurnContext, checker: TurnChecker) -> str | None:
    """Returns the correction, if one is due."""
    report = await checker.check(Transcript(turn.index, turn.transcript, active.gate.goal.text))
    if report.feedback and report.feedback.deliver_as == "steer":
        feedback = report.feedback.model_copy(update={"deliver_as": "followUp"})
        report = report.model_copy(update={"feedback": feedback, "notices": (*report.notices, NOT_STEERED)})
    checker.announce(report)
    active.keep_turn_report(report)
    if report.feedback is None:
        return None
    return report.feedback.message


@asynccontextmanager
async def serving(gate: Gate) -> AsyncIterator[Server]:
    """A socket with the goal tools, on which the context's events are published too."""
    context = gate.context
    tools = {"get_goal": gate.get_goal, "update_goal": gate.update_goal, "checks": gate.checks}
    server = Server(tools, context.root)
    show = context.emit

    def show_and_publish(event: Event) -> None:
        show(event)
        server.publish(event)

    context.emit = show_and_publish
    try:
        async with server:
            yield server
    finally:
        context.emit = show


async def let_agent_work(agent: Driver, prompt: str, turn: TurnContext, server: Server) -> str | None:
    """Returns why the turn failed, if it did. After an outage the agent is started again, in the same turn."""
    next_prompt = prompt
    while True:
        try:
            await _run_agent(agent, next_prompt, turn, server)
            return None
        except TurnFailed as error:
            failure = error
        if failure.outage:
            await server.finish_calls()  # A claim of this turn may yet be approved.
        wait = turn.clock.wait_after(failure.outage)
        if wait is None:
            return str(failure)
        await asyncio.sleep(wait)
        if turn.paused:
            return str(failure)
        if agent.keeps_failed_prompt and turn.conversation:
            next_prompt = prompts.AFTER_OUTAGE


async def _run_agent(agent: Driver, prompt: str, turn: TurnContext, server: Server) -> None:
    """Run its program until that ends or the goal pauses. Raises `TurnFailed`, at the time limit too."""
    work = asyncio.create_task(agent.take_turn(prompt, turn))
    limit = seconds(turn.gate.context.settings.turn_timeout_ms)
    try:
        while not work.done() and not turn.paused:
            if limit is not None and turn.clock.worked_s >= limit:
                turn.timed_out = True
                raise TurnFailed(f"It was stopped at the limit of {limit:g} s (turnTimeoutMs).")
            before = time.monotonic()
            await asyncio.wait([work], timeout=TICK_S)
            server.raise_failure()
            turn.clock.tick(time.monotonic() - before)
        if turn.paused and server.answered_within(GRACE_S):
            # Let the agent read why, so that its conversation is whole when it is resumed.
            await asyncio.wait([work], timeout=GRACE_S)
        if work.done():
            work.result()
    finally:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)
