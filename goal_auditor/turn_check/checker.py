"""Checks one turn after another of a conversation, and counts the corrections.

The host first tests the plain statements by itself (`statements`, `settle`). A model is asked only if
something is left over (`examine`), and it has no say in what the host settled. A false claim leads to a
correction for the agent, and is looked at again next turn. After `max_loops` corrections in a row, the turn
is escalated to the user.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from goal_auditor.core.events import Event, step
from goal_auditor.core.report import Claim, ModelRef
from goal_auditor.core.text import count, cut, one_line, printable
from goal_auditor.core.tree import Change, Tree
from goal_auditor.core.turn_report import Correction, TurnClaim, TurnReport, grade, with_status
from goal_auditor.models import Model
from goal_auditor.pipeline import AuditContext, fault_of
from goal_auditor.reports.turns import turn_status
from goal_auditor.turn_check.examine import ModelFindings, TurnBriefing, examine
from goal_auditor.turn_check.persona import Persona, load_persona
from goal_auditor.turn_check.settle import StatementTester
from goal_auditor.turn_check.statements import Statement, may_retract, read_statements
from goal_auditor.turn_check.transcript import Transcript
from goal_auditor.workspace import render_diff

MAX_DIFF_CHARS = 20_000
MAX_LISTED_CHARS = 12_000

_NO_MODEL = "No model was asked, so only plain statements about files and commands were checked."
_MOVED = "The project changed while it was being checked."
_CORRECTION = """\
The verifier checked what you said against the project, and found this to be false:
<false_claims>
{listed}
</false_claims>
Make each claim true, or say plainly that it was wrong. Then report only what you have checked."""


@dataclass
class _TurnProgress:
    """How far one turn's check got. It is reported even if a later step fails."""

    settled: dict[Statement, TurnClaim] = field(default_factory=dict)
    found: ModelFindings = field(default_factory=ModelFindings)
    asked: ModelRef | None = None
    doubts: list[str] = field(default_factory=list)
    fingerprint: str | None = None

    def claims(self) -> list[TurnClaim]:
        found, claims = self.found, list(self.settled.values())
        if found.claims and not found.doubt:
            # The model has taken over what the host left open.
            claims = with_status(claims, "passed", "failed")
        if found.objection and not with_status(claims, "failed"):
            text = "The turn's account of the work"
            claims.append(TurnClaim(text=text, status="failed", evidence=found.objection, settled_by="model"))
        return [*claims, *found.claims]


class TurnChecker:
    """`saw_start` says that the context's baseline is older than all of the agent's work."""

    def __init__(
        self, context: AuditContext, model: Model | None, persona: Persona, *, saw_start: bool
    ) -> None:
        self.context = context
        self._model = model
        self._persona = persona
        self._saw_start = saw_start
        self._last_tree: Tree | None = context.baseline.tree
        self.forget()

    @classmethod
    async def configured(cls, context: AuditContext, model: Model | None = None, *, saw_start: bool) -> Self:
        """With the user's persona, and the auditor's model unless one is given."""
        persona, warnings = load_persona(context.root, strict=context.options.untrusted)
        for warning in warnings:
            context.emit(Event("warning", warning))
        if model is None and context.options.use_model:
            model = await context.model()
        return cls(context, model, persona, saw_start=saw_start)

    def forget(self) -> None:
        """Drop the count of corrections and the claims that they were about, as when the user steps in."""
        self._corrections = 0
        self._false_statements: list[Statement] = []
        self._false_claims: list[TurnClaim] = []

    async def check(self, turn: Transcript) -> TurnReport:
        """Every failure is a report. The caller delivers its feedback, and then calls `announce`."""
        progress, started = _TurnProgress(), time.monotonic()
        self.context.emit(Event("turn_check", f"verifying turn {turn.index}"))
        with step(self.context.emit, f"Verifying turn {turn.index}") as outcome:
            try:
                await self._test_claims(turn, progress)
            except Exception as error:
                fault = fault_of(error, self.context.store.directory)
                progress.doubts.append(f"The verifier failed ({fault.reason}). {fault.message}")
            report = self._conclude(turn, progress, round((time.monotonic() - started) * 1000))
            outcome.ok, outcome.detail = report.status != "failed", report.status
        return self.context.hidden.hide_in(report)

    def announce(self, report: TurnReport) -> None:
        ok = report.status == "verified"
        self.context.emit(Event("turn_report", report.status, ok=ok, turn_report=report))
        self.context.emit(Event("turn_check", turn_status(report), ok=ok))

    async def _test_claims(self, turn: Transcript, progress: _TurnProgress) -> None:
        context = self.context
        snapshot = await context.snapshot()
        progress.fingerprint = snapshot.tree.fingerprint
        changed = Change(self._last_tree, snapshot.tree).paths
        self._last_tree = snapshot.tree
        open_box = await context.boxes(snapshot)

        reading = read_statements(turn.conclusion)
        statements = list(reading.statements)
        if not may_retract(turn.said):
            # Saying nothing more about a false claim does not withdraw it.
            statements += self._false_statements
        tester = StatementTester(context, snapshot, open_box, turn, self._saw_start)
        for statement in dict.fromkeys(statements):
            progress.settled[statement] = await tester.settle(statement)

        settled = list(progress.settled.values())
        outstanding = [claim for claim in self._false_claims if claim.text not in map(str, statements)]
        said_more = not reading.exhaustive or turn.said != turn.conclusion
        if said_more or outstanding or with_status(settled, "unverified"):
            if self._model is None:
                progress.doubts.append(_NO_MODEL)
                return
            change = Change(context.baseline.tree, snapshot.tree)
            diff = await asyncio.to_thread(render_diff, change, MAX_DIFF_CHARS)
            briefing = TurnBriefing(turn, settled, outstanding, changed, diff)
            async with open_box() as box:
                progress.found = await examine(context, self._model, box, self._persona, briefing)
            progress.asked = self._model.ref
            if progress.found.doubt:
                progress.doubts.append(progress.found.doubt)
        if (await context.snapshot()).tree.fingerprint != progress.fingerprint:
            progress.doubts.append(_MOVED)

    def _conclude(self, turn: Transcript, progress: _TurnProgress, duration_ms: int) -> TurnReport:
        claims, found, limit = progress.claims(), progress.found, self._persona.max_loops
        corrections_left = self._corrections < limit
        status, confidence = grade(claims, whole=not progress.doubts, corrections_left=corrections_left)
        false, feedback = with_status(claims, "failed"), None
        if confidence == "FEEDBACK":
            self._corrections += 1
            self._false_claims = false
            self._false_statements = [said for said, claim in progress.settled.items() if claim in false]
            feedback = correction_for(false, found.advice)
        report = TurnReport(
            turn_index=turn.index,
            status=status,
            confidence=confidence,
            claims=tuple(claims),
            feedback=feedback,
            corrections=self._corrections if false else 0,
            max_loops=limit,
            needs=found.needs,
            notices=tuple(progress.doubts),
            verifier=progress.asked,
            fingerprint=progress.fingerprint,
            usage=found.usage,
            duration_ms=duration_ms,
        )
        # A fault says nothing about the claims that were false, so they are looked at again next turn.
        faults = set(progress.doubts) - {_NO_MODEL}
        if report.escalated or not (false or faults):
            self.forget()
        return report


def correction_for(false: Sequence[Claim], advice: Correction | None = None) -> Correction:
    """What the agent is told about its false claims. `advice` is the model's own message to it."""
    lines = []
    for claim in false:
        lines.append(f"- {one_line(claim.text, 600)}: {one_line(claim.evidence, 1200)}".rstrip(": "))
    if advice and all(claim.evidence != advice.message for claim in false):
        lines.append(printable(advice.message))
    # The text quotes the project and a model, so it must not be able to close its own block.
    listed = cut("\n".join(lines), MAX_LISTED_CHARS).replace("</false_claims", "<\\/false_claims")
    message = _CORRECTION.format(listed=listed)
    if advice:
        return Correction(message=message, deliver_as=advice.deliver_as)
    return Correction(message=message)


def escalation_message(report: TurnReport) -> str:
    """What the user is told when the corrections have run out."""
    claims = report.having("failed")[:5]
    listed = "; ".join(one_line(f"{claim.text} ({claim.evidence})", 300) for claim in claims)
    return f"After {count(report.corrections, 'correction')}, what the agent says is still false: {listed}"
