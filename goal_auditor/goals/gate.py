"""The gate: the only way from a claim to a completed goal."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.events import Event
from goal_auditor.core.goal import Audited, Caps, Halted, Happening, Spent, ToolUsed, TurnEnded, advance
from goal_auditor.core.identity import new_id, now
from goal_auditor.core.objections import objections
from goal_auditor.core.reason import EXIT_PAUSED
from goal_auditor.core.report import Report, Usage
from goal_auditor.core.run import Goal
from goal_auditor.core.text import cut, one_line
from goal_auditor.core.turn_report import TurnReport
from goal_auditor.goals import prompts
from goal_auditor.pipeline import AuditContext, Submission, audit
from goal_auditor.turn_check import escalation_message
from goal_auditor.workspace import Snapshot

MAX_SUMMARY_CHARS = 20_000


@dataclass(frozen=True)
class Outcome:
    """The result of `update_goal`."""

    text: str
    exit_code: int
    report: Report | None = None


class Gate:
    """Holds one goal, and saves it after every step.

    `sees_tools` is false for an agent that reports no tool calls: a change to the project then stands
    for one.
    """

    def __init__(self, goal: Goal, context: AuditContext, *, sees_tools: bool = True) -> None:
        self.goal = goal
        self.context = context
        self.audits = list(context.store.audits(goal_id=goal.id))
        self.paused = asyncio.Event()
        self.auditing = asyncio.Lock()
        self.refusals: dict[str, Report] = {}
        self._sees_tools = sees_tools
        self._tree_at_turn_start: str | None = None
        self._tree_last_seen: str | None = None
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

    def amend(self, **fields: object) -> None:
        amended = self.goal.model_copy(update=fields)
        if amended != self.goal:
            self.context.store.save_goal(amended)
            self.goal = amended

    def note(self, happening: Happening) -> None:
        self.amend(state=advance(self.goal.state, happening, self._caps))
        if self.goal.state.status == "paused":
            self.paused.set()
        else:
            self.paused.clear()

    def halt(self, halted: Halted) -> None:
        """Pause, even when the store is what failed."""
        try:
            self.note(halted)
        except StoreError as error:
            self.goal = self.goal.model_copy(update={"state": advance(self.goal.state, halted, self._caps)})
            self.context.emit(Event("warning", f"The pause was not recorded. {error}"))

    def spend(self, usage: Usage) -> None:
        if usage.cost_usd:
            self.note(Spent(usage.cost_usd))
        elif (
            usage.cost_usd is None and usage.input_tokens and self._caps.cost_usd and not self._warned_of_cost
        ):
            self._warned_of_cost = True
            self.context.emit(
                Event("warning", "A model's price is unknown, so maxCostUsd does not count its use.")
            )

    def describe(self) -> dict[str, Any]:
        """The result of `get_goal`."""
        goal, state = self.goal, self.goal.state
        return {
            "id": goal.id,
            "goal": goal.text,
            "status": "approved" if state.approved_tree and state.status == "open" else state.status,
            "pause_reason": state.pause_reason,
            "objections": list(goal.objections),
            "turns": len(goal.turns),
            "audits": len(self.audits),
        }

    async def update(self, arguments: Mapping[str, Any]) -> Outcome:
        """`update_goal`. Claims take turns, so that each sees the counts that the last one left."""
        status, summary = arguments.get("status"), arguments.get("completionSummary")
        if status not in ("complete", "blocked") or not isinstance(summary, str | None):
            raise UsageError(
                'update_goal takes status "complete" or "blocked", and text as completionSummary.'
            )
        summary = cut(summary.strip(), MAX_SUMMARY_CHARS) if summary else None
        async with self.auditing:
            if self.goal.state.status != "open":
                return Outcome(self._closed_text(), EXIT_PAUSED)
            if status == "blocked":
                self.note(Halted("blocked", f"The agent needs a person: {summary or 'it gave no reason.'}"))
                return Outcome("The goal is paused until the user answers. Stop working now.", EXIT_PAUSED)
            report = await self._claim(summary)
            closed = f"\n{self._closed_text()}" if self.paused.is_set() and not report.approved else ""
            return Outcome(prompts.verdict(report) + closed, report.exit_code, report)

    async def begin_turn(self) -> None:
        if self._tree_last_seen is None:
            await self._look()
        self._tree_at_turn_start = self._tree_last_seen

    async def end_turn(self, error: str | None = None, *, corrected: bool = False) -> bool:
        """Call when the agent has stopped writing. Returns whether the turn changed the project."""
        async with self.auditing:
            snapshot = await self._look()
            tree = snapshot.tree.fingerprint if snapshot else None
            changed = tree != self._tree_at_turn_start
            self.note(TurnEnded(tree, changed, error, corrected))
            return changed

    async def _claim(self, summary: str | None) -> Report:
        self.context.emit(Event("claim", one_line(summary or "(no summary)")))
        snapshot = await self._look()
        key = await self._claim_key(snapshot, summary) if snapshot else None
        earlier = self.refusals.get(key) if key else None
        if earlier:
            fresh = {"id": new_id(), "created_at": now(), "usage": Usage(), "duration_ms": 0}
            report = earlier.model_copy(update={**fresh, "repeats": earlier.id})
            self.context.store.save_audit(report, self.context.store.diff(earlier.id), self.goal.id)
        else:
            submission = Submission(self.goal.text, summary, self.goal.objections, self.goal.id)
            report = await audit(self.context, submission, self.audits.append, snapshot)
            if key and report.reason.not_done:
                self.refusals[key] = report
        self.audits.append(report)
        found = objections(report)
        if found or report.approved or report.reason.not_done:
            self.amend(objections=found)
        self.note(Audited(report.reason, report.fingerprint))
        self.spend(report.usage)
        self.context.emit(Event("verdict", report.reason, ok=report.approved, report=report))
        return report

    async def _claim_key(self, snapshot: Snapshot, summary: str | None) -> str:
        dependencies = await asyncio.to_thread(self.context.workspace.dependency_stamp, snapshot)
        words = " ".join((summary or "").casefold().split())
        return f"{snapshot.tree.fingerprint} {snapshot.head} {dependencies} {words}"

    async def _look(self) -> Snapshot | None:
        """None when the project cannot be read. An audit then says why, and no approval matches."""
        try:
            snapshot = await self.context.snapshot()
        except Exception:
            return None
        tree = snapshot.tree.fingerprint
        if not self._sees_tools and self._tree_last_seen not in (None, tree):
            self.note(ToolUsed())
        self._tree_last_seen = tree
        return snapshot

    def _closed_text(self) -> str:
        state = self.goal.state
        if state.status == "complete":
            return "The goal is already complete."
        return f"The goal is paused ({state.pause_reason}). {state.pause_detail} Stop working now."


def account_for(report: TurnReport, gate: Gate) -> None:
    """Keep the report with the goal, and pause the goal if the corrections have run out."""
    gate.amend(turn_reports=(*gate.goal.turn_reports, report))
    if report.escalated:
        gate.note(Halted("escalated", escalation_message(report)))
    gate.spend(report.usage)
