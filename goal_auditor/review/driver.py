"""`goal-auditor review`: a whole pass, with the auditor as the reviewer and an agent as the fixer.

The agent gets one turn, for the change. Every step is saved, so the same command resumes a pass that a fault
or a cancellation left unfinished.
"""

from pathlib import Path

from goal_auditor.agents.base.driver import Driver
from goal_auditor.auditor import as_data
from goal_auditor.core.errors import AuditFault, UsageError
from goal_auditor.core.events import Emit, Event
from goal_auditor.core.identity import now
from goal_auditor.core.reason import EXIT_APPROVED
from goal_auditor.core.report import Usage
from goal_auditor.core.review import PassStopped, Reviewed, ReviewLoop, ReviewStep, advance
from goal_auditor.core.run import AgentPlan, AuditOptions, Goal
from goal_auditor.core.text import one_line
from goal_auditor.goals.confinement import confined
from goal_auditor.goals.gate import Gate, ToolReply, update_reply
from goal_auditor.goals.lifecycle import preflight
from goal_auditor.goals.runs import MakeAgent, let_agent_work, serving, set_agent
from goal_auditor.goals.turn import TurnContext
from goal_auditor.host.server import Server
from goal_auditor.pipeline import AuditContext
from goal_auditor.review.project import ProjectReview, checked_scope, still_open
from goal_auditor.review.reviewer import final_review, first_review, template
from goal_auditor.skills import SIMPLIFY, guide

_FIX = "Fix it. First add a test that fails because of the fault, then make that test pass."


class FixerGate(Gate):
    """Every driver needs a goal to report to. This one is never stored, and no claim can complete it."""

    def __init__(self, loop: ReviewLoop, plan: AgentPlan, context: AuditContext) -> None:
        goal = Goal(
            id=loop.id,
            text=loop.scope,
            root=loop.root,
            created_at=now(),
            baseline=loop.baseline,
            options=context.options,
            agent=plan,
        )
        super().__init__(goal, context)

    def amend(self, **fields: object) -> None:
        self.goal = self.goal.model_copy(update=fields)

    async def judge_claim(self, summary: str | None) -> ToolReply:
        text = "Noted. Stop now: the checks and the final review follow when you have."
        return update_reply(self.goal, text, EXIT_APPROVED)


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
    scope, agent = checked_scope(scope), make_agent(plan, options)
    context = AuditContext.configured(root, options, emit)
    async with confined(context, plan):
        await set_agent(context, agent)
        return await _drive(scope, context, plan, agent, restart)


async def _drive(
    scope: str, context: AuditContext, plan: AgentPlan, agent: Driver, restart: bool
) -> ReviewLoop:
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
            turn, error = await _make_change(loop, agent, gate, server)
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


async def _make_change(
    loop: ReviewLoop, agent: Driver, gate: FixerGate, server: Server
) -> tuple[TurnContext, str | None]:
    """Returns the turn, and why it failed if it did."""
    finding = loop.reviews[0]
    task = f"Simplify it.\n\n{guide(SIMPLIFY)}" if finding.route == "simplify" else _FIX
    prompt = template("fixer.txt", scope=loop.scope, finding=as_data("finding", finding.basis), task=task)
    gate.amend(text=prompt)
    gate.context.emit(Event("turn", "The change", agent.name))
    turn = TurnContext(gate, server.environment())
    return turn, await let_agent_work(agent, prompt, turn, server)
