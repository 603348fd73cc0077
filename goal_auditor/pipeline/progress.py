"""What one audit has established so far, and how that becomes a recorded report."""

import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from goal_auditor.core.decide import Decision, Fault, decide
from goal_auditor.core.errors import AuditFault, GoalAuditorError, StoreError
from goal_auditor.core.events import Event
from goal_auditor.core.evidence import Evidence
from goal_auditor.core.identity import new_id, now
from goal_auditor.core.objections import with_next_step
from goal_auditor.core.proofs import merged_lines
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import ChangedFile, ModelRef, Opinion, Report, Usage
from goal_auditor.core.text import one_line
from goal_auditor.pipeline.context import AuditContext

_MODEL_FAULTS = (Reason.MODEL_UNRESOLVED, Reason.MODEL_ERROR, Reason.TIMEOUT, Reason.IDLE_TIMEOUT)


@dataclass(frozen=True)
class Submission:
    """A claim that a goal is met."""

    goal: str
    claim: str | None = None
    objections: tuple[str, ...] = ()
    goal_id: str | None = None
    source: str | None = None
    """Where the project came from, when its directory is only a temporary copy."""


@dataclass
class AuditProgress:
    context: AuditContext
    submission: Submission
    id: str = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)
    started: float = field(default_factory=time.monotonic)
    fingerprint: str | None = None
    changes: tuple[ChangedFile, ...] = ()
    diff: str | None = None
    notices: tuple[str, ...] = ()
    advice: str = ""
    """Said after the message of a refusal."""
    sandbox: str | None = None
    evidence: Evidence = field(default_factory=Evidence)
    contract_files: tuple[str, ...] = ()
    contract_usage: Usage = field(default_factory=Usage)
    auditor: Opinion | None = None
    verifier: Opinion | None = None
    faults: list[Fault] = field(default_factory=list)

    def add_evidence(self, **fields: object) -> None:
        self.evidence = self.evidence.model_copy(update=fields)

    def decision(self) -> Decision:
        return decide(self.evidence, self.context.policy, self.auditor, self.verifier, self.faults)

    def record(self) -> Report:
        """An approval that cannot be recorded does not count."""
        report = self.report()
        try:
            self.context.store.save_audit(report, self.diff, self.submission.goal_id)
        except StoreError as error:
            if report.approved:
                self.faults.append(Fault(error.reason, str(error)))
                return self.report()
            if str(error) not in report.message:
                self.context.emit(Event("warning", f"This audit was not recorded. {error}"))
        return report

    def report(self) -> Report:
        decision, auditor, baseline = self.decision(), self.auditor, self.context.baseline
        opinions = tuple(opinion for opinion in (auditor, self.verifier) if opinion)
        usages, traces = [self.contract_usage], [self.evidence.lines]
        for opinion in opinions:
            usages.append(opinion.usage)
        for proof in decision.proofs:
            traces.append(proof.lines)
        message = with_next_step(decision.reason, decision.why)
        if self.advice and decision.reason is not Reason.APPROVED:
            message += f" {self.advice}"
        report = Report(
            id=self.id,
            goal=self.submission.goal,
            verdict="approved" if decision.reason is Reason.APPROVED else "disapproved",
            reason=decision.reason,
            message=message,
            findings=decision.findings,
            checks=self.evidence.checks,
            claims=auditor.claims if auditor else (),
            backing=decision.backing,
            proofs=decision.proofs,
            contract_files=self.contract_files,
            lines=merged_lines(traces),
            leads=self.evidence.leads,
            confidence=decision.confidence,
            opinions=opinions,
            auditor=ModelRef.model_validate(auditor, from_attributes=True) if auditor else None,
            sandbox=self.sandbox,
            baseline=baseline.id,
            baseline_description=baseline.description,
            fingerprint=self.fingerprint,
            usage=Usage.total(usages),
            duration_ms=round((time.monotonic() - self.started) * 1000),
            root=self.submission.source or str(self.context.root),
            created_at=self.created_at,
            summary=self.submission.claim,
            changes=self.changes,
            fault=bool(self.faults) or decision.reason in _MODEL_FAULTS,
            notices=(*self.context.notices, *self.notices, *self.evidence.notices),
        )
        return self.context.hidden.hide_in(report)


def fault_of(error: Exception, state_dir: Path) -> Fault:
    """Any failure, as a reason not to approve. One that nobody expected leaves its traceback in a log."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, AuditFault):
        return Fault(error.reason, str(error))
    if isinstance(error, GoalAuditorError):
        return Fault(Reason.UNVERIFIED, str(error))
    message = f"goal-auditor failed unexpectedly ({type(error).__name__}: {one_line(str(error))})."
    with suppress(OSError):
        log = state_dir / "errors.log"
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with log.open("a", errors="backslashreplace") as file:
            file.write(f"{now().isoformat()}\n{''.join(traceback.format_exception(error))}\n")
        message += f" Please report it, with the traceback in {log}."
    return Fault(Reason.UNVERIFIED, message)
