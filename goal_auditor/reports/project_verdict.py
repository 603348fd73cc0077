"""Which stored audit speaks for a project, when `show` is asked for a verdict and given no id.

Anyone can add an audit to the history, the agent too, with any flags. So the latest refusal or the latest
approval that counts is taken, and other approvals are passed over.
"""

from dataclasses import dataclass
from pathlib import Path

from goal_auditor.core.contract import Contract
from goal_auditor.core.report import Report
from goal_auditor.core.run import Goal
from goal_auditor.pipeline import contracts
from goal_auditor.pipeline.terms import STORED_AS, Terms
from goal_auditor.store import Store


@dataclass(frozen=True)
class ProjectVerdict:
    audit_id: str
    counts: bool
    """False if no audit does. The id is then the latest one's."""
    passed_over: str | None = None
    """Why the latest audit does not count."""


def project_verdict(store: Store, root: Path) -> ProjectVerdict | None:
    """None if the project has not been audited."""
    newest_first = store.audit_ids(root)
    goals = store.goals(root=root)
    void = void_approvals(store, root)
    passed_over = None
    for audit_id, goal_id in newest_first:
        report = store.audit(audit_id)
        assert report is not None
        doubt = None
        if audit_id in void:
            doubt = f"its goal ({goal_id}) was not completed on it"
        elif report.approved:
            doubt = _doubt_about(report, goal_id, goals, store)
        if doubt is None:
            return ProjectVerdict(audit_id, True, passed_over)
        if passed_over is None:
            passed_over = f"Approval {audit_id} does not count as the project's verdict: {doubt}."
    if not newest_first:
        return None
    return ProjectVerdict(newest_first[0][0], False, passed_over)


def void_approvals(store: Store, root: Path | None) -> set[str]:
    """The ids of approvals that a goal dropped, because the agent went on editing or the goal paused."""
    goals = {goal.id: goal for goal in store.goals(root=root)}
    void, has_later_approval = set(), set()
    for audit_id, goal_id, created_at, fingerprint in store.approvals_in_goals(root):
        goal = goals.get(goal_id)
        if goal is None or goal.state.approved_tree != fingerprint:
            void.add(audit_id)
        elif goal_id in has_later_approval and any(t.started_at.timestamp() > created_at for t in goal.turns):
            void.add(audit_id)  # The agent came back to the same tree in a later turn.
        has_later_approval.add(goal_id)
    return void


def _doubt_about(approval: Report, goal_id: str | None, goals: list[Goal], store: Store) -> str | None:
    terms = store.get(STORED_AS, approval.id, Terms)
    if terms and terms.by_agent:
        return "it was made from inside an agent"
    if terms and terms.beside and goal_id is None:
        return f"it was made while goal {terms.beside} was being worked on"
    if not goals:
        return None
    goal = goals[0]
    unfinished = goal.state.status != "complete"
    if goal_id is not None or approval.created_at < goal.created_at:
        return f"goal {goal.id} is unfinished" if unfinished else None
    if not unfinished and approval.goal.split() != goal.text.split():
        return None
    if terms is None:
        return f"it is not known how it was made, and goal {goal.id} is unfinished" if unfinished else None
    return _weakness(approval, terms, goal, store)


def _weakness(approval: Report, terms: Terms, goal: Goal, store: Store) -> str | None:
    """Why a later audit cannot stand in for the goal's own."""
    goal_terms = store.get(STORED_AS, goal.id, Terms) or Terms.of_flags(goal.options)
    weakness = terms.weakness_beside(goal_terms)
    if weakness:
        return f"it asked for less than goal {goal.id} does ({weakness})"
    has_contract = any(proof.from_contract for proof in approval.proofs)
    if store.get(contracts.STORED_AS, goal.id, Contract) and not has_contract:
        return f"it asked for less than goal {goal.id} does (no contract)"
    for earlier in store.audits(goal_id=goal.id):
        same_files = earlier.fingerprint == approval.fingerprint
        if same_files and earlier.reason.not_done and goal.state.status != "complete":
            return f"goal {goal.id} refused these very files"
    return None
