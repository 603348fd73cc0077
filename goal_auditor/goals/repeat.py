"""A goal that is set again while it is unfinished is the same piece of work.

By then the project holds whatever the agent did, an edited test included. A new baseline would take all that
for the user's own, so the new goal gets the earlier one's baseline, contract, counterexamples, objections
and waivers.
"""

import asyncio

from goal_auditor.core.contract import Contract
from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.events import Event
from goal_auditor.core.run import Consent, Goal
from goal_auditor.goals.settings_record import warn_of_an_earlier_agent
from goal_auditor.pipeline import AuditContext, contracts, counterexamples, waivers
from goal_auditor.workspace import Baseline


async def repeated_goal(text: str, context: AuditContext, consent: Consent) -> Goal | None:
    """The project's latest goal, if `text` repeats it. The context then gets its baseline."""
    goals = context.store.goals(root=context.root)
    if not goals:
        return None
    latest = goals[0]
    if not consent.fresh:
        baseline = await _baseline_to_keep(latest, text, context)
        if baseline:
            context.baseline = baseline
            return latest
    warn_of_an_earlier_agent(latest, context)
    return None


async def _baseline_to_keep(latest: Goal, text: str, context: AuditContext) -> Baseline | None:
    if latest.state.status == "complete" or latest.text.split() != text.split():
        return None
    try:
        baseline = await asyncio.to_thread(context.workspace.load_baseline, latest.baseline)
    except StoreError as error:
        raise UsageError(
            f"Goal {latest.id} is the same and unfinished, but its baseline cannot be kept. {error} "
            "Add --fresh to take the project as it is now."
        ) from error
    if await asyncio.to_thread(context.workspace.has_left, baseline):
        warning = (
            f"Goal {latest.id} is the same and unfinished, but HEAD does not descend from the commit that it "
            "started on. This one starts anew: whatever that agent left in the project counts as yours."
        )
        context.emit(Event("warning", warning))
        return None
    return baseline


def inherit(earlier: Goal, goal: Goal, context: AuditContext) -> Goal:
    """The contract is left behind only if the user has given --contract another value."""
    context.store.copy(counterexamples.STORED_AS, earlier.id, goal.id)
    context.store.copy(waivers.STORED_AS, earlier.id, goal.id)
    kept = "baseline"
    if goal.options.contract in (None, earlier.options.contract):
        context.store.copy(contracts.STORED_AS, earlier.id, goal.id)
        if context.store.get(contracts.STORED_AS, goal.id, Contract):
            kept = "baseline and the contract"
    news = (
        f"Keeping the {kept} of {earlier.id}, which has the same goal and is unfinished; --fresh starts anew"
    )
    context.emit(Event("info", news))
    return goal.model_copy(update={"objections": earlier.objections})
