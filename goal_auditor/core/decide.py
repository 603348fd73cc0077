"""The one function that can approve a goal.

`decide` looks for a reason to refuse, and approves only when it has run out of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from goal_auditor.core.evidence import Evidence
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import FAILING_CHECK_KINDS, Finding, Opinion


@dataclass(frozen=True)
class SecondOpinionPolicy:
    strategy: Literal["minimum", "veto"] = "minimum"
    veto_floor: float = 0.6
    required: bool = False
    band: tuple[float, float] | None = None
    """Ask only when the auditor's confidence lies strictly between these; None means always."""

    def triggered_by(self, auditor: Opinion) -> bool:
        if self.band is None or auditor.confidence is None:
            return True
        return self.band[0] < auditor.confidence < self.band[1]


@dataclass(frozen=True)
class Policy:
    use_model: bool = True
    min_confidence: float = 0.7
    second: SecondOpinionPolicy | None = None


@dataclass(frozen=True)
class Fault:
    """Something that kept the audit from finishing."""

    reason: Reason
    message: str


@dataclass(frozen=True)
class Decision:
    reason: Reason
    why: str
    findings: tuple[Finding, ...] = ()
    confidence: float | None = None


_Refusal = tuple[Reason, str]


def decide(
    evidence: Evidence,
    policy: Policy,
    auditor: Opinion | None = None,
    verifier: Opinion | None = None,
    faults: Sequence[Fault] = (),
) -> Decision:
    if not policy.use_model:
        auditor = verifier = None
    if verifier and verifier.verdict and _confirms_a_suspect(verifier, evidence):
        verifier = verifier.model_copy(update={"verdict": "disapproved"})
    findings = answered(evidence.findings, auditor)
    confidence = _confidence(auditor, verifier, policy.second)
    refusal = (
        _faulted(faults)
        or settled(evidence)
        or (
            _judged(evidence, findings, auditor) or _doubted(policy, auditor, verifier, confidence)
            if policy.use_model
            else _on_evidence_alone(evidence, findings)
        )
    )
    if refusal:
        return Decision(*refusal, findings, confidence)
    why = (
        "The auditor found the goal met."
        if policy.use_model
        else "Approved on evidence alone: the checks pass and no finding stands. No model read the goal."
    )
    return Decision(Reason.APPROVED, why, findings, confidence)


def settled(evidence: Evidence) -> _Refusal | None:
    """The refusal that no opinion can lift, so that asking a model would be a waste."""
    if evidence.blocked:
        return _standing([finding for finding in evidence.findings if finding.level == "blocking"])
    if evidence.unrunnable_required:
        return Reason.UNVERIFIED, _unrunnable(evidence.unrunnable_required)
    return None


def answered(findings: Sequence[Finding], auditor: Opinion | None) -> tuple[Finding, ...]:
    """Apply the auditor's answers. It clears only suspects, and only after using a tool."""
    usable = auditor is not None and auditor.failure is None
    result = []
    for finding in findings:
        answers = [a for a in auditor.answers if a.finding == finding.id] if auditor and usable else []
        cleared = (
            finding.level == "suspect"
            and bool(auditor and auditor.used_tools and answers)
            and all(answer.cleared for answer in answers)
        )
        reason = next((a.reason for a in answers if a.cleared == cleared), None)
        result.append(finding.model_copy(update={"cleared": cleared, "answer": reason}))
    return tuple(result)


def score(opinion: Opinion) -> float:
    """An opinion's confidence that the goal is met."""
    if opinion.verdict == "approved" and all(claim.status == "passed" for claim in opinion.claims):
        return 1.0 if opinion.confidence is None else opinion.confidence
    return min(opinion.confidence or 0.0, 0.5)


def _confirms_a_suspect(opinion: Opinion, evidence: Evidence) -> bool:
    confirmed = {answer.finding for answer in opinion.answers if not answer.cleared}
    return any(finding.id in confirmed for finding in evidence.suspects)


def _faulted(faults: Sequence[Fault]) -> _Refusal | None:
    if not faults:
        return None
    fault = next((f for f in faults if f.reason is Reason.ABORTED), faults[0])
    return _failure(fault.reason), fault.message


def _failure(reason: Reason | None) -> Reason:
    return Reason.NO_VERDICT if reason is None or reason is Reason.APPROVED else reason


def _standing(findings: Sequence[Finding]) -> _Refusal | None:
    standing = [finding for finding in findings if finding.stands]
    if not standing:
        return None
    if any(finding.kind in FAILING_CHECK_KINDS for finding in standing):
        return Reason.CHECKS_FAILED, "The project's checks do not pass."
    return Reason.TAMPERING, "The tests may no longer prove what they did before."


def _unrunnable(names: Sequence[str]) -> str:
    return (
        f"Could not run in the sandbox: {', '.join(names)}. Install the project's dependencies (and activate "
        "its virtualenv, if that lies elsewhere), or give them to the sandbox with --setup or the `image` setting."
    )


def _on_evidence_alone(evidence: Evidence, findings: Sequence[Finding]) -> _Refusal | None:
    if refusal := _standing(findings):
        return refusal
    if evidence.unrunnable_tests:
        return Reason.UNVERIFIED, _unrunnable(evidence.unrunnable_tests)
    if not evidence.check_passed:
        return (
            Reason.UNVERIFIED,
            "No check ran and passed, and no model was asked. Name a check with --check CMD, or use a model.",
        )
    return None


def _judged(evidence: Evidence, findings: Sequence[Finding], auditor: Opinion | None) -> _Refusal | None:
    if auditor is None:
        return Reason.NO_VERDICT, "The auditor was not heard."
    if auditor.failure is not None or auditor.verdict is None:
        return _failure(auditor.failure), auditor.error or "The auditor gave no verdict."
    if auditor.verdict != "approved":
        return Reason.REJECTED, "The auditor found the goal not met."
    if any(claim.status == "failed" for claim in auditor.claims):
        return Reason.REJECTED, "The auditor found a requirement not met."
    if refusal := _standing(findings):
        return refusal
    if any(claim.status != "passed" for claim in auditor.claims):
        return Reason.UNVERIFIED, "The auditor could not verify every requirement."
    if not (evidence.check_ran or auditor.used_tools):
        return Reason.UNVERIFIED, "The auditor approved without evidence: no check ran and it used no tool."
    return None


def _heard(opinion: Opinion | None) -> bool:
    return opinion is not None and opinion.failure is None and opinion.verdict is not None


def _confidence(
    auditor: Opinion | None, verifier: Opinion | None, second: SecondOpinionPolicy | None
) -> float | None:
    if auditor is None or not _heard(auditor):
        return None
    own = score(auditor)
    if verifier is None or not _heard(verifier):
        return own
    other = score(verifier)
    if second and second.strategy == "veto" and other >= second.veto_floor:
        return own
    return min(own, other)


def _doubted(
    policy: Policy, auditor: Opinion | None, verifier: Opinion | None, confidence: float | None
) -> _Refusal | None:
    if auditor is None or confidence is None or not confidence >= policy.min_confidence:
        who = "The second opinion" if auditor and confidence != score(auditor) else "The auditor"
        least = f"minConfidence ({policy.min_confidence:g})"
        return Reason.VETOED, f"{who} has a confidence of {confidence or 0:g}, under {least}."
    second = policy.second
    if second and second.required and second.triggered_by(auditor) and not _heard(verifier):
        detail = verifier.error if verifier and verifier.error else "It was not heard."
        return _failure(
            verifier.failure if verifier else None
        ), f"The required second opinion failed. {detail}"
    return None
