"""`goal-auditor review`: a whole pass, with the auditor as the reviewer and an agent as the fixer."""

from pathlib import Path

from goal_auditor.agents.base.driver import Driver
from goal_auditor.core.errors import AuditFault, UsageError
from goal_auditor.core.events import Emit, Event
from goal_auditor.core.report import Usage
from goal_auditor.core.review import PassStopped, Reviewed, ReviewLoop, ReviewStep, advance
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.core.text import one_line
from goal_auditor.goals.lifecycle import preflight
from goal_auditor.goals.runs import MakeAgent, context_for_agent, serving
from goal_auditor.host.server import Server
from goal_auditor.review.fixer import FixerGate, make_change
from goal_auditor.review.project import ProjectReview, checked_scope, still_open
from goal_auditor.review.reviewer import final_review, first_review


async def run_pass(
    scope: str,
    root: Path,
    plan: AgentPlan,
    options: AuditOptions,
    make_agent: MakeAgent,
    emit: Emit,
    *,
    restart: bool = False,
) -> ReviewLoop:
    """Takes up an unfinished pass over the same scope. A fault or a cancellation leaves it unfinished."""
    scope, agent = checked_scope(scope), make_agent(plan, options)
    context = await context_for_agent(root, options, agent, emit)
    await preflight(context)
    project = ProjectReview(context)
    # The lock is held throughout, so the fixer cannot review its own work through the loop's tools.
    async with project.locked():
        loop = await _open(project, scope, restart)
        gate = FixerGate(loop, plan, project.context)
        async with serving(gate) as server:
            while loop.outcome is None:
                step, usage = await _next_step(loop, project, agent, gate, server)
                loop = advance(loop, step).model_copy(update={"usage": Usage.total([loop.usage, usage])})
                project.save(loop)
    return loop


async def _open(project: ProjectReview, scope: str, restart: bool) -> ReviewLoop:
    loop = project.load()
    if loop is None or loop.outcome or restart:
        return project.save(await project.begin(scope, None, independent=True))
    if not loop.independent or loop.scope != scope:
        raise UsageError(f"{still_open(loop)} Finish that one, or drop it with --restart.")
    project.context.emit(Event("info", f"Resuming pass {loop.id} in the phase {loop.phase}"))
    return loop


async def _next_step(
    loop: ReviewLoop, project: ProjectReview, agent: Driver, gate: FixerGate, server: Server
) -> tuple[ReviewStep, Usage]:
    context, snapshot = project.context, await project.snapshot(loop)
    match loop.phase:
        case "review":
            review, usage = await first_review(context, loop, snapshot)
            return Reviewed(review, snapshot.tree.fingerprint), usage
        case "change":
            turn, error = await make_change(loop, agent, gate, server)
            if gate.is_paused:
                return PassStopped(gate.goal.state.pause_detail), turn.usage
            if error:
                raise AuditFault(
                    f"The agent failed: {one_line(error, 600)} The same command resumes the pass."
                )
            return await project.changed(loop, loop.reviews[0].route or "fix"), turn.usage
        case "verify":
            return await project.verified(loop), Usage()
    review, usage, tree = await final_review(context, loop)
    return Reviewed(review, tree), usage
