"""The gate holds one goal, answers the agent's two goal tools, and judges its claims.

Every change to the goal passes through `Gate.amend`, which stores it before it takes effect, and every
change of state comes from the pure `core.goal.advance`. `Gate.judge_claim` is the only source of an
approval. It runs the audit, unless the same words were already refused on the same tree: a model's verdict
varies, so an agent that could simply ask again would be approved in the end. A new waiver of the user's
ends that reuse.

An approval does not yet complete the goal. That happens in `lifecycle`, when the agent stops on the very
tree that was approved.
"""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from goal_auditor.core.errors import AuditFault, StoreError, UsageError
from goal_auditor.core.events import Event
from goal_auditor.core.goal import Audited, Caps, GoalEvent, Halted, Spent, ToolUsed, advance
from goal_auditor.core.identity import new_id, now
from goal_auditor.core.objections import objections
from goal_auditor.core.reason import EXIT_PAUSED, Reason
from goal_auditor.core.report import Finding, Report, Usage, Waiver
from goal_auditor.core.run import Goal
from goal_auditor.core.secrecy import for_agent
from goal_auditor.core.text import cut, one_line
from goal_auditor.core.waivers import with_waivers
from goal_auditor.goals import prompts
from goal_auditor.pipeline import AuditContext, GoalContract, Submission, audit, fault_of
from goal_auditor.pipeline.examination import files_written
from goal_auditor.pipeline.own_checks import answer_checks
from goal_auditor.pipeline.progress import AuditProgress
from goal_auditor.pipeline.waivers import stored_waivers
from goal_auditor.workspace import Snapshot, Watched

MAX_SUMMARY_CHARS = 20_000

ToolReply = dict[str, Any]
"""A goal tool's result, as it goes over the host's socket."""


class Gate:
    """`sees_tools` is false for an agent that reports no tool calls. A changed project then counts as one."""

    def __init__(
        self,
        goal: Goal,
        context: AuditContext,
        contract: GoalContract | None = None,
        *,
        sees_tools: bool = True,
    ) -> None:
        self.goal = goal
        self.context = context
        self.contract = contract or GoalContract()
        self.contract.bill = self._pay_for_contract
        self.audits = list(context.store.audits(goal_id=goal.id))
        self.auditing = asyncio.Lock()
        """Claims and the ends of turns wait for each other, so that each sees the counts of the last."""
        self.last_tree: str | None = None
        """The fingerprint of the latest snapshot."""
        self._refusals: dict[str, Report] = {}
        self._waivers: tuple[Waiver, ...] = ()
        self._audited: tuple[Snapshot, Watched] | None = None
        """The project as it was when the latest audit began."""
        self._sees_tools = sees_tools
        self._warned_of_cost = False
        settings = context.settings
        self._caps = Caps(
            rejections=settings.max_consecutive_audit_rejections,
            empty_turns=settings.max_empty_continuations,
            stalled_turns=settings.max_stalled_turns,
            turns=settings.max_turns,
            audits=settings.max_audits,
            cost_usd=settings.max_cost_usd,
        )

    @property
    def is_open(self) -> bool:
        return self.goal.state.status == "open"

    @property
    def is_paused(self) -> bool:
        return self.goal.state.status == "paused"

    def amend(self, **fields: object) -> None:
        amended = self.goal.model_copy(update=fields)
        if amended != self.goal:
            self.context.store.save_goal(amended)
            self.goal = amended

    def note(self, event: GoalEvent) -> None:
        self.amend(state=advance(self.goal.state, event, self._caps))

    def halt(self, halted: Halted) -> None:
        """Pause, even when the store is what failed."""
        try:
            self.note(halted)
        except StoreError as error:
            self.goal = self.goal.model_copy(update={"state": advance(self.goal.state, halted, self._caps)})
            self.warn(f"The pause was not recorded. {error}")

    def warn(self, text: str) -> None:
        self.context.emit(Event("warning", text))

    def spend(self, usage: Usage) -> None:
        if usage.cost_usd:
            self.note(Spent(usage.cost_usd))
        price_unknown = usage.cost_usd is None and usage.input_tokens > 0
        if price_unknown and self._caps.cost_usd and not self._warned_of_cost:
            self._warned_of_cost = True
            self.warn("A model's price is unknown, so maxCostUsd does not count its use.")

    def _pay_for_contract(self, usage: Usage) -> None:
        self.amend(contract_usage=Usage.total([self.goal.contract_usage, usage]))
        self.spend(usage)

    def take_in_waivers(self) -> list[Finding]:
        """The user gives them from another process. Returns the latest judgement's findings that are waived."""
        waivers = stored_waivers(self.context.store, self.goal.id)
        if waivers != self._waivers:
            self._waivers = waivers
            self._refusals.clear()
        if not waivers:
            return []
        for report in reversed(self.audits):
            if report.approved or report.reason.not_done or objections(report):
                findings = with_waivers(report.findings, waivers)
                self.amend(objections=objections(report.model_copy(update={"findings": findings})))
                return [finding for finding in findings if finding.waiver]
        return []

    async def take_snapshot(self) -> Snapshot:
        snapshot = await self.context.snapshot()
        tree = snapshot.tree.fingerprint
        if not self._sees_tools and self.last_tree not in (None, tree):
            self.note(ToolUsed())
        self.last_tree = tree
        return snapshot

    async def approval_is_undermined(self, snapshot: Snapshot) -> bool:
        """Whether ignored source or an installed package was edited since the approved claim."""
        if self.goal.state.approved_tree is None or self._audited is None:
            return False
        return await asyncio.to_thread(self.context.workspace.edited_since, *self._audited, snapshot)

    async def get_goal(self, arguments: Mapping[str, Any]) -> ToolReply:
        return goal_reply(self.goal, len(self.audits))

    async def checks(self, arguments: Mapping[str, Any]) -> ToolReply:
        return await answer_checks(self.context, arguments)

    async def update_goal(self, arguments: Mapping[str, Any]) -> ToolReply:
        status, summary = read_update(arguments)
        async with self.auditing:
            if not self.is_open:
                return closed_reply(self.goal)
            if status == "complete":
                return await self.judge_claim(summary)
            self.note(Halted("blocked", f"The agent needs a person: {summary or 'it gave no reason.'}"))
            text = "The goal is paused until the user answers. Stop working now."
            return update_reply(self.goal, text, EXIT_PAUSED)

    async def judge_claim(self, summary: str | None) -> ToolReply:
        """Every claim adds a report to the goal's audits and counts toward its caps."""
        self.context.emit(Event("claim", one_line(summary or "(no summary)")))
        self.take_in_waivers()
        submission = Submission(self.goal.text, summary, self.goal.objections, self.goal.id)
        outages = self.context.outages
        if outages:
            outages.reached = False
        report = await self._audit(submission)
        if outages and outages.reached and report.reason is Reason.MODEL_ERROR:
            # Another claim would only start the same wait again.
            self.halt(Halted("audit_error", report.message))

        text = prompts.verdict(report)
        if self.is_paused and not report.approved:
            text += f"\n{prompts.closed(self.goal)}"
        return update_reply(self.goal, text, report.exit_code, report)

    async def _audit(self, submission: Submission) -> Report:
        try:
            snapshot = await self.take_snapshot()
            watched = await asyncio.to_thread(self.context.workspace.watched, snapshot)
        except Exception as error:
            fault = fault_of(error, self.context.store.directory)
            return self._count(AuditProgress(self.context, submission, faults=[fault]).record())
        self._audited = (snapshot, watched) if watched else None
        key = _refusal_key(snapshot, submission.claim)
        if key in self._refusals:
            return self._count(self._repeat(self._refusals[key]))
        report = await audit(self.context, submission, self.audits.append, snapshot, self.contract)
        self._count(report)
        if report.reason.not_done and await self._held_still(snapshot):
            self._refusals[key] = report
        return report

    def _count(self, report: Report) -> Report:
        self.audits.append(report)
        found = objections(report)
        # An audit that reached no judgement leaves the earlier objections open.
        if found or report.approved or report.reason.not_done:
            self.amend(objections=found)
        self.note(Audited(report.reason, report.fingerprint))
        self.spend(report.usage)
        self.context.emit(Event("verdict", report.reason, ok=report.approved, report=report))
        return report

    def _repeat(self, earlier: Report) -> Report:
        fresh = {"id": new_id(), "created_at": now(), "usage": Usage(), "duration_ms": 0}
        report = earlier.model_copy(update={**fresh, "repeats": earlier.id})
        self.context.store.save_audit(report, self.context.store.diff(earlier.id), self.goal.id)
        return report

    async def _held_still(self, snapshot: Snapshot) -> bool:
        """If files were written during an audit, its refusal may be about another tree than the snapshot's."""
        try:
            after = await self.context.snapshot()
        except AuditFault as fault:
            self.warn(f"The project could not be read after the audit. {fault}")
            return False
        return files_written(snapshot, after) is None and _refusal_key(snapshot) == _refusal_key(after)


def _refusal_key(snapshot: Snapshot, summary: str | None = None) -> str:
    around = snapshot.surroundings and snapshot.surroundings.stamp_without_logs
    words = " ".join((summary or "").casefold().split())
    return f"{snapshot.tree.fingerprint} {snapshot.head} {around} {words}"


def read_update(arguments: Mapping[str, Any]) -> tuple[str, str | None]:
    """The status and the summary in the arguments of `update_goal`."""
    status = arguments.get("status")
    summary = arguments.get("completionSummary")
    if status not in ("complete", "blocked") or not isinstance(summary, str | None):
        raise UsageError('update_goal takes status "complete" or "blocked", and text as completionSummary.')
    if not summary:
        return status, None
    return status, cut(summary.strip(), MAX_SUMMARY_CHARS)


def goal_reply(goal: Goal, audit_count: int) -> ToolReply:
    status: str = goal.state.status
    if status == "open" and goal.state.approved_tree:
        status = "approved"
    described = {
        "id": goal.id,
        "goal": goal.text,
        "status": status,
        "pause_reason": goal.state.pause_reason,
        "objections": list(goal.objections),
        "turns": len(goal.turns),
        "audits": audit_count,
    }
    return {"text": json.dumps(described, ensure_ascii=False, indent=2), "exit_code": 0, "goal": described}


def update_reply(goal: Goal, text: str, exit_code: int, report: Report | None = None) -> ToolReply:
    reply = {"text": text, "exit_code": exit_code, "stop": goal.state.status == "paused", "report": None}
    if report:
        reply["report"] = for_agent(report).model_dump(mode="json")
    return reply


def closed_reply(goal: Goal) -> ToolReply:
    return update_reply(goal, prompts.closed(goal), EXIT_PAUSED)
