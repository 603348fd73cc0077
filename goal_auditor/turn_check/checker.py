"""One conversation's verifier: the host's own tests, then the model, then a correction or an escalation."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from goal_auditor.core.events import Event, step
from goal_auditor.core.report import Claim, ModelRef
from goal_auditor.core.text import count, cut, one_line, printable
from goal_auditor.core.tree import Change, Tree
from goal_auditor.core.turn_report import Correction, TurnClaim, TurnReport, grade
from goal_auditor.models import Model
from goal_auditor.pipeline import AuditContext
from goal_auditor.pipeline.progress import fault_of
from goal_auditor.reports.turns import turn_status
from goal_auditor.turn_check.examine import Dossier, Examination, examine
from goal_auditor.turn_check.persona import Persona, load_persona
from goal_auditor.turn_check.settle import Settler
from goal_auditor.turn_check.statements import Statement, may_retract, read_statements
from goal_auditor.turn_check.transcript import Transcript
from goal_auditor.workspace import render_diff

MAX_DIFF_CHARS = 20_000
_NO_MODEL = "No model was asked, so only plain statements about files and commands were checked."
_MOVED = "The project changed while it was being checked."


@dataclass
class _Progress:
    """How far one turn's verification got."""

    settled: dict[Statement, TurnClaim] = field(default_factory=dict)
    examination: Examination = field(default_factory=Examination)
    asked: ModelRef | None = None
    doubts: list[str] = field(default_factory=list)
    fingerprint: str | None = None

    def claims(self) -> list[TurnClaim]:
        """The model takes over what the host left open, and has no say in what it settled."""
        found = self.examination
        taken_over = bool(found.claims) and not found.doubt
        claims = [claim for claim in self.settled.values() if claim.status != "unverified" or not taken_over]
        if found.objection and not any(claim.status == "failed" for claim in claims):
            summary = "The turn's account of the work"
            claims.append(
                TurnClaim(text=summary, status="failed", evidence=found.objection, settled_by="model")
            )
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
        progress, started = _Progress(), time.monotonic()
        self.context.emit(Event("turn_check", f"verifying turn {turn.index}"))
        with step(self.context.emit, f"Verifying turn {turn.index}") as outcome:
            try:
                await self._check(turn, progress)
            except Exception as error:
                fault = fault_of(error, self.context.store.directory)
                progress.doubts.append(f"The verifier failed ({fault.reason}). {fault.message}")
            report = self._conclude(turn, progress, round((time.monotonic() - started) * 1000))
            outcome.ok, outcome.detail = report.status != "failed", report.status
        return report

    def announce(self, report: TurnReport) -> None:
        self.context.emit(
            Event("turn_report", report.status, ok=report.status == "verified", turn_report=report)
        )
        self.context.emit(Event("turn_check", turn_status(report), ok=report.status == "verified"))

    async def _check(self, turn: Transcript, progress: _Progress) -> None:
        context, reading = self.context, read_statements(turn.conclusion)
        snapshot = await context.snapshot()
        progress.fingerprint = snapshot.tree.fingerprint
        changed = [f"{how} {path}" for path, how in Change(self._last_tree, snapshot.tree).paths.items()]
        self._last_tree = snapshot.tree
        open_box = await context.boxes(snapshot)

        # Saying nothing more about a false claim does not withdraw it.
        standing = [] if may_retract(turn.said) else self._false_statements
        settler = Settler(context, snapshot, open_box, turn, self._saw_start)
        for statement in dict.fromkeys([*reading.statements, *standing]):
            progress.settled[statement] = await settler.settle(statement)

        outstanding = [claim for claim in self._false_claims if claim.text not in map(str, progress.settled)]
        left_open = any(claim.status == "unverified" for claim in progress.settled.values())
        if left_open or outstanding or not reading.exhaustive or turn.said != turn.conclusion:
            if self._model is None:
                progress.doubts.append(_NO_MODEL)
                return
            diff = await asyncio.to_thread(
                render_diff, Change(context.baseline.tree, snapshot.tree), MAX_DIFF_CHARS
            )
            dossier = Dossier(turn, list(progress.settled.values()), outstanding, changed, diff)
            async with open_box() as box:
                progress.examination = found = await examine(
                    context, self._model, box, self._persona, dossier
                )
            progress.asked = self._model.ref
            progress.doubts += filter(None, [found.doubt])
        if (await context.snapshot()).tree.fingerprint != progress.fingerprint:
            progress.doubts.append(_MOVED)

    def _conclude(self, turn: Transcript, progress: _Progress, duration_ms: int) -> TurnReport:
        claims, found, limit = progress.claims(), progress.examination, self._persona.max_loops
        status, confidence = grade(
            claims, whole=not progress.doubts, corrections_left=self._corrections < limit
        )
        false = [claim for claim in claims if claim.status == "failed"]
        if confidence == "FEEDBACK":
            self._corrections += 1
            self._false_claims = false
            self._false_statements = [said for said, claim in progress.settled.items() if claim in false]
        report = TurnReport(
            turn_index=turn.index,
            status=status,
            confidence=confidence,
            claims=tuple(claims),
            feedback=correction_for(false, found.advice) if confidence == "FEEDBACK" else None,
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
        faulted = any(doubt != _NO_MODEL for doubt in progress.doubts)
        if report.escalated or not (false or faulted):
            self.forget()
        return report


MAX_LISTED_CHARS = 12_000

_CORRECTION = """\
The verifier checked what you said against the project, and found this to be false:
<false_claims>
{listed}
</false_claims>
Make each claim true, or say plainly that it was wrong. Then report only what you have checked."""


def correction_for(false: Sequence[Claim], advice: Correction | None = None) -> Correction:
    lines = [
        f"- {one_line(claim.text, 600)}: {one_line(claim.evidence, 1200)}".rstrip(": ") for claim in false
    ]
    if advice and all(claim.evidence != advice.message for claim in false):
        lines.append(printable(advice.message))
    # The text quotes the project and a model, so it must not be able to close its own block.
    listed = cut("\n".join(lines), MAX_LISTED_CHARS).replace("</false_claims", "<\\/false_claims")
    return Correction(
        message=_CORRECTION.format(listed=listed), deliver_as=advice.deliver_as if advice else "followUp"
    )


def escalation_message(report: TurnReport) -> str:
    false = "; ".join(
        one_line(f"{claim.text} ({claim.evidence})", 300) for claim in report.having("failed")[:5]
    )
    return f"After {count(report.corrections, 'correction')}, what the agent says is still false: {false}"
