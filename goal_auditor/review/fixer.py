"""The agent's one turn in a pass that the auditor reviews."""

from goal_auditor.agents.base.driver import Driver
from goal_auditor.auditor import as_data
from goal_auditor.core.events import Event
from goal_auditor.core.identity import now
from goal_auditor.core.reason import EXIT_APPROVED
from goal_auditor.core.review import ReviewLoop
from goal_auditor.core.run import AgentPlan, Goal
from goal_auditor.goals.gate import Gate, ToolReply, update_reply
from goal_auditor.goals.runs import let_agent_work
from goal_auditor.goals.turn import TurnContext
from goal_auditor.host.server import Server
from goal_auditor.pipeline import AuditContext
from goal_auditor.review.reviewer import template
from goal_auditor.skills import SIMPLIFY, guide

_FIX = "Fix it. First add a test that fails because of the fault, then make that test pass."


class FixerGate(Gate):
    """Every adapter needs a goal to report to. This one is never stored, and no claim can complete it."""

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


async def make_change(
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
