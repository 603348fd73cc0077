"""The one life cycle of a goal, whoever drives the agent.

    prepare_new_goal ─┐                 ┌───────── still open: next_prompt ─────────┐
                      ├─> ActiveGoal() ─┴─> begin_turn ─> claims (gate) ─> end_turn ┴─> close
    prepare_resume ───┘

Preparing does all that can fail before work is spent, and changes no stored goal, so that an earlier goal
survives a failed attempt to replace it. Making an `ActiveGoal` opens the goal, be it new or resumed. Its
maker must hold the store's lock on the goal until `close`.

The goal's contract is opened in preparing, so that a bad file stops everything. One that a model is to write
is begun as the agent starts, and is stopped by `close` if it is not finished. So is the rest of the rehearsal.

`runs` goes through these steps in a loop of its own, since it starts the agent. `session` goes through them
as hooks or pi's extension report what an agent does. Neither counts, records or judges anything itself, so
whatever must happen for every goal belongs here.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from goal_auditor.core.errors import AuditFault, StoreError, UsageError
from goal_auditor.core.events import Event, step
from goal_auditor.core.goal import Halted, Resumed, TurnEnded, Undermined, checked_goal
from goal_auditor.core.identity import new_id, now
from goal_auditor.core.outage import OutageLimit
from goal_auditor.core.run import NO_CONSENT, AgentPlan, Consent, Goal, UserMessage
from goal_auditor.core.text import cut, one_line
from goal_auditor.core.turn_report import TurnReport
from goal_auditor.goals import prompts, repeat, settings_record
from goal_auditor.goals.gate import Gate
from goal_auditor.goals.journal import Journal
from goal_auditor.goals.notify import warn_if_unusable
from goal_auditor.goals.turn import TurnContext
from goal_auditor.models.waiting import persist
from goal_auditor.pipeline import AuditContext, GoalContract, Submission, fault_of, open_contract
from goal_auditor.pipeline.rehearsal import rehearse_for_run
from goal_auditor.pipeline.terms import keep_terms
from goal_auditor.settings.schema import seconds
from goal_auditor.system.installation import hold_installation
from goal_auditor.turn_check import correction_for, escalation_message

BACK_OFF_S = 1.0
MAX_MESSAGES = 10
MAX_QUESTION_CHARS = 1000


async def preflight(context: AuditContext) -> None:
    """Raise `AuditFault` if no claim could be audited."""
    if not context.options.use_model:
        context.emit(Event("info", "No model: claims are audited on evidence alone"))
    await context.preflight()
    if context.options.use_model:
        # Found now, from files that the agent has not touched yet. If it fails, each audit says so.
        with suppress(AuditFault):
            await context.verifier()


async def _preflight_for_goal(context: AuditContext, plan: AgentPlan | None) -> None:
    """From here on outages are waited out. Only `run` waits in the check itself: nobody could abort `/goal`."""
    warn_if_unusable(context)
    limit_s = seconds(context.settings.outage_timeout_ms)
    if limit_s:
        context.outages = OutageLimit(limit_s)
    if plan:
        await persist(lambda: preflight(context), context.outages, context.emit)
    else:
        await preflight(context)


async def prepare_new_goal(
    text: str, context: AuditContext, plan: AgentPlan | None = None, consent: Consent = NO_CONSENT
) -> tuple[Goal, GoalContract]:
    """The baseline is the project as it is now, unless this repeats a goal. The goal is not stored yet."""
    checked_goal(text)
    context.installation = hold_installation()
    repeated = await repeat.repeated_goal(text, context, consent)
    settings = settings_record.checked_settings(repeated, context, consent.settings)
    await _preflight_for_goal(context, plan)
    if repeated is None:
        with step(context.emit, "Saving the baseline") as outcome:
            context.baseline = await asyncio.to_thread(context.workspace.save_baseline)
            outcome.detail = context.baseline.description
    goal = Goal(
        id=new_id(),
        text=text,
        root=str(context.root),
        created_at=now(),
        baseline=context.baseline.id,
        options=context.options,
        agent=plan,
    )
    if repeated:
        goal = repeat.inherit(repeated, goal, context)
    contract = _contract_of(goal, context)
    if plan:
        await rehearse_for_run(context, is_fresh=repeated is None)
    _keep_settings(goal, context, settings)
    return goal, contract


async def prepare_resume(goal: Goal, context: AuditContext, consent: Consent = NO_CONSENT) -> GoalContract:
    """The context has today's settings, and gets the goal's original baseline."""
    context.installation = hold_installation()
    # Before the model is asked anything: a changed address must not get the key.
    settings = settings_record.checked_settings(goal, context, consent.settings)
    context.baseline = await asyncio.to_thread(context.workspace.load_baseline, goal.baseline)
    await _preflight_for_goal(context, goal.agent)
    contract = _contract_of(goal, context)
    _keep_settings(goal, context, settings)
    return contract


def with_message(goal: Goal, text: str) -> Goal:
    """Every later prompt repeats it, since an agent may have no memory from one turn to the next."""
    question = goal.state.pause_detail if goal.state.pause_reason == "blocked" else ""
    message = UserMessage(
        before_turn=len(goal.turns) + 1, text=text, answers=cut(question, MAX_QUESTION_CHARS)
    )
    return goal.model_copy(update={"messages": (*goal.messages, message)[-MAX_MESSAGES:]})


def _keep_settings(goal: Goal, context: AuditContext, settings: settings_record.SettingsRecord) -> None:
    context.store.put(settings_record.STORED_AS, goal.id, settings)
    keep_terms(context, goal.id, goal.id)


def _contract_of(goal: Goal, context: AuditContext) -> GoalContract:
    contract = open_contract(context, Submission(goal.text, goal_id=goal.id))
    if context.settings.require == "contract" and not contract.exists:
        raise UsageError(
            "An approval must be backed by a contract (`require`), but this goal would have none, so no claim "
            "could be approved. Give --contract a file, or `auto` with a model, or require less."
        )
    return contract


class ActiveGoal:
    """A goal that this process works on. Its counts start from zero."""

    def __init__(
        self, goal: Goal, context: AuditContext, contract: GoalContract, *, sees_tools: bool
    ) -> None:
        if goal.state.status == "complete":
            raise UsageError(f"Goal {goal.id} is already complete. Set a new one.")
        context.store.save_goal(goal)
        self.gate = Gate(goal, context, contract, sees_tools=sees_tools)
        self.gate.note(Resumed())
        self.turn: TurnContext | None = None
        self._journal = Journal(self.gate)
        self._tree_at_turn_start: str | None = None
        self._news: list[str] = []
        """What the agent's next prompt has to tell it."""
        if goal.turn_reports:
            false_claims = goal.turn_reports[-1].having("failed")
            if false_claims:
                self._news.append(correction_for(false_claims).message)

    def next_prompt(self, how_to_claim: str) -> str:
        waived = self.gate.take_in_waivers()
        goal = self.gate.goal
        if not goal.turns and not goal.messages:
            return prompts.start(goal, how_to_claim)
        return prompts.continuation(goal, how_to_claim, self._news, waived)

    async def begin_turn(self, env: Mapping[str, str] | None = None) -> TurnContext:
        """Returns the turn that is going on, if there is one: an interrupted turn simply continues."""
        if self.turn is not None:
            return self.turn
        turn = self.turn = TurnContext(self.gate, env or {})
        if self.gate.last_tree is None:
            await self.read_tree()
        self._tree_at_turn_start = self.gate.last_tree
        self._journal.begin_turn()
        return turn

    async def read_tree(self) -> str | None:
        """The project's fingerprint, or None if it cannot be read.

        The agent can often mend that, as when it has made too many files, so it is told and may go on.
        """
        try:
            snapshot = await self.gate.take_snapshot()
            if await self.gate.approval_is_undermined(snapshot):
                self.gate.note(Undermined())
        except AuditFault as fault:
            problem = f"The project cannot be read, so nothing can be approved. {fault}"
            self.gate.warn(problem)
            self._news.append(problem)
            await self._journal.save_files(None)
            return None
        finally:
            # The agent's start waits for the first reading, which must not compete with the writing.
            self.gate.contract.begin()
            self.gate.context.rehearsal.begin()
        await self._journal.save_files(snapshot)
        if snapshot.worktrees and snapshot.tree.fingerprint == self._tree_at_turn_start:
            self._news.append(f"That turn changed no file of the project. {snapshot.about_worktrees}")
        return snapshot.tree.fingerprint

    def keep_turn_report(self, report: TurnReport) -> None:
        """Store the turn check's report, and pause if its corrections have run out."""
        gate = self.gate
        gate.amend(turn_reports=(*gate.goal.turn_reports, report))
        if report.escalated:
            gate.note(Halted("escalated", escalation_message(report)))
        gate.spend(report.usage)

    async def end_turn(self, error: str | None = None, correction: str | None = None) -> None:
        """Call when the agent has stopped writing. Only here can the goal become complete.

        `error` says why the turn failed, and `correction` is the turn check's answer to a false claim.
        """
        gate = self.gate
        async with gate.auditing:
            turn = await self.begin_turn()
            was_approved = gate.goal.state.approved_tree is not None
            self._news = []
            tree = await self.read_tree()
            changed = tree is not None and tree != self._tree_at_turn_start
            if error and turn.timed_out and changed:
                gate.context.emit(Event("info", f"The turn changed files, so it has not failed. {error}"))
                self._news.append(prompts.TIMED_OUT)
                error = None
            await self._journal.end_turn(turn)
            self._record(turn, changed, error)
            self._pause_if_installation_changed()
            gate.note(TurnEnded(tree, changed, error, corrected=bool(correction) and error is None))
            self._gather_news(turn, correction, was_approved)
        if error:
            gate.warn(f"The turn failed: {one_line(error, 600)}")
            if gate.is_open:
                await asyncio.sleep(BACK_OFF_S * gate.goal.state.counts.failed_turns)

    def pause_for_fault(self, error: Exception) -> None:
        """After a failure of the host's own, the counts cannot be trusted to stop the agent."""
        fault = fault_of(error, self.gate.context.store.directory)
        self.gate.halt(Halted("audit_error", fault.message))

    async def close(self) -> Goal:
        """End this process's work on the goal, however that came about, and return the goal."""
        await self.gate.contract.close()
        await self.gate.context.rehearsal.close()
        turn, self.turn = self.turn, None
        if turn is not None:
            changed = await self._journal.interrupt_turn(turn)
            try:
                self._record(turn, changed, error=None)
            except StoreError as error:
                self.gate.warn(f"The interrupted turn was not recorded. {error}")
        return self.gate.goal

    def _record(self, turn: TurnContext, changed: bool, error: str | None) -> None:
        self.gate.amend(turns=(*self.gate.goal.turns, turn.as_record(changed, error)))
        self.turn = None

    def _pause_if_installation_changed(self) -> None:
        """No later claim could be approved, and one of those files is what ends the agent's processes."""
        problem = self.gate.context.installation_problem()
        if problem:
            self.gate.warn(problem)
            self.gate.halt(Halted("audit_error", problem))

    def _gather_news(self, turn: TurnContext, correction: str | None, was_approved: bool) -> None:
        is_approved = self.gate.goal.state.approved_tree is not None
        if correction:
            self._news.append(correction)
        if was_approved and not is_approved:
            self.gate.warn("The project changed after its approval, which is now void.")
            self._news.append(prompts.APPROVAL_VOID)
        elif turn.audits and not turn.audits[-1].approved:
            last = turn.audits[-1]
            self._news.append(f"Your last claim was not approved ({last.reason}). {last.message}")
        elif correction and is_approved:
            self._news.append(prompts.APPROVAL_STANDS)
