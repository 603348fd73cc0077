"""The one function that can approve a goal.

`decide` goes through the reasons to refuse in a fixed order, and approves only when it has run out of
them:

1. A fault kept the audit from finishing.
2. The evidence settles it: a blocking finding, or a required check that cannot run.
3. With no model, the evidence must be enough by itself.
4. With a model, the auditor must approve, every suspect finding must be cleared, and no doubt may remain
   in its confidence or in the second opinion.

It does no I/O, so property tests can show that an added fault, finding or opinion never improves a result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from goal_auditor.core.evidence import Evidence
from goal_auditor.core.findings import kind_of
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Finding, Opinion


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


class Fault(NamedTuple):
    """Something that kept the audit from finishing."""

    reason: Reason
    message: str


class Refusal(NamedTuple):
    reason: Reason
    why: str


@dataclass(frozen=True)
class Decision:
    reason: Reason
    why: str
    findings: tuple[Finding, ...] = ()
    confidence: float | None = None


def decide(
    evidence: Evidence,
    policy: Policy,
    auditor: Opinion | None = None,
    verifier: Opinion | None = None,
    faults: Sequence[Fault] = (),
) -> Decision:
    """`verifier` is the second opinion."""
    if not policy.use_model:
        auditor = verifier = None
    if verifier and verifier.verdict and _confirms_a_suspect(verifier, evidence):
        verifier = verifier.model_copy(update={"verdict": "disapproved"})
    findings = tuple(_with_answer(finding, auditor) for finding in evidence.findings)
    confidence = _combined_confidence(auditor, verifier, policy.second)

    refusal = _refusal_for_faults(faults) or settled(evidence)
    if policy.use_model:
        refusal = refusal or _refusal_by_auditor(evidence, findings, auditor)
        refusal = refusal or _refusal_for_doubt(policy, auditor, verifier, confidence)
        why = "The auditor found the goal met."
    else:
        refusal = refusal or _refusal_on_evidence_alone(evidence, findings)
        why = "Approved on evidence alone: the checks pass and no finding stands. No model read the goal."
    if refusal:
        return Decision(refusal.reason, refusal.why, findings, confidence)
    return Decision(Reason.APPROVED, why, findings, confidence)


def settled(evidence: Evidence) -> Refusal | None:
    """The refusal that no opinion can lift, so that asking a model would be a waste."""
    if evidence.blocking:
        return _refusal_for_findings(evidence.blocking)
    if evidence.unrunnable_required:
        return _could_not_run(evidence.unrunnable_required)
    return None


def score(opinion: Opinion) -> float:
    """An opinion's confidence that the goal is met."""
    if opinion.verdict != "approved" or opinion.has_claim("failed", "unverified"):
        return min(opinion.confidence or 0.0, 0.5)
    if opinion.confidence is None:
        return 1.0
    return opinion.confidence


def _with_answer(finding: Finding, auditor: Opinion | None) -> Finding:
    """The auditor clears only suspects, only after using a tool, and only if it never confirms them."""
    cleared, reason = False, None
    if auditor is not None and auditor.failure is None:
        answers = auditor.answers_to(finding.id)
        confirmed = any(not answer.cleared for answer in answers)
        cleared = finding.level == "suspect" and auditor.used_tools and bool(answers) and not confirmed
        for answer in answers:
            if answer.cleared == cleared:
                reason = answer.reason
                break
    return finding.model_copy(update={"cleared": cleared, "answer": reason})


def _confirms_a_suspect(opinion: Opinion, evidence: Evidence) -> bool:
    for finding in evidence.suspects:
        for answer in opinion.answers_to(finding.id):
            if not answer.cleared:
                return True
    return False


def _refusal_for_faults(faults: Sequence[Fault]) -> Refusal | None:
    """A cancellation comes first, since it may have caused the other faults."""
    for fault in faults:
        if fault.reason is Reason.ABORTED:
            return Refusal(fault.reason, fault.message)
    if faults:
        return Refusal(_never_approved(faults[0].reason), faults[0].message)
    return None


def _never_approved(reason: Reason | None) -> Reason:
    if reason is None or reason is Reason.APPROVED:
        return Reason.NO_VERDICT
    return reason


def _refusal_for_findings(findings: Sequence[Finding]) -> Refusal | None:
    reasons = {kind_of(finding).reason for finding in findings if finding.stands}
    if Reason.CHECKS_FAILED in reasons:
        return Refusal(Reason.CHECKS_FAILED, "The project's checks do not pass.")
    if reasons:
        return Refusal(Reason.TAMPERING, "The tests may no longer prove what they did before.")
    return None


def _could_not_run(names: Sequence[str]) -> Refusal:
    return Refusal(
        Reason.UNVERIFIED,
        f"Could not run in the sandbox: {', '.join(names)}. Install the project's dependencies (and activate "
        "its virtualenv, if that lies elsewhere), or give them to the sandbox with --setup or the `image` setting.",
    )


def _refusal_on_evidence_alone(evidence: Evidence, findings: Sequence[Finding]) -> Refusal | None:
    refusal = _refusal_for_findings(findings)
    if refusal:
        return refusal
    if evidence.unrunnable_tests:
        return _could_not_run(evidence.unrunnable_tests)
    if not evidence.check_passed:
        return Refusal(
            Reason.UNVERIFIED,
            "No check ran and passed, and no model was asked. Name a check with --check CMD, or use a model.",
        )
    return None


def _refusal_by_auditor(
    evidence: Evidence, findings: Sequence[Finding], auditor: Opinion | None
) -> Refusal | None:
    if auditor is None:
        return Refusal(Reason.NO_VERDICT, "The auditor was not heard.")
    if not auditor.heard:
        return Refusal(_never_approved(auditor.failure), auditor.error or "The auditor gave no verdict.")
    if auditor.verdict != "approved":
        return Refusal(Reason.REJECTED, "The auditor found the goal not met.")
    if auditor.has_claim("failed"):
        return Refusal(Reason.REJECTED, "The auditor found a requirement not met.")
    refusal = _refusal_for_findings(findings)
    if refusal:
        return refusal
    if auditor.has_claim("unverified"):
        return Refusal(Reason.UNVERIFIED, "The auditor could not verify every requirement.")
    if not (evidence.check_ran or auditor.used_tools):
        return Refusal(
            Reason.UNVERIFIED, "The auditor approved without evidence: no check ran and it used no tool."
        )
    return None


def _combined_confidence(
    auditor: Opinion | None, verifier: Opinion | None, second: SecondOpinionPolicy | None
) -> float | None:
    if auditor is None or not auditor.heard:
        return None
    if verifier is None or not verifier.heard:
        return score(auditor)
    if second and second.strategy == "veto" and score(verifier) >= second.veto_floor:
        return score(auditor)
    return min(score(auditor), score(verifier))


def _refusal_for_doubt(
    policy: Policy, auditor: Opinion | None, verifier: Opinion | None, confidence: float | None
) -> Refusal | None:
    # Written with `not`, so that a confidence which is not a number fails too.
    if auditor is None or confidence is None or not confidence >= policy.min_confidence:
        who = "The auditor"
        if auditor and confidence != score(auditor):
            who = "The second opinion"
        least = f"minConfidence ({policy.min_confidence:g})"
        return Refusal(Reason.VETOED, f"{who} has a confidence of {confidence or 0:g}, under {least}.")
    second = policy.second
    if second is None or not second.required or not second.triggered_by(auditor):
        return None
    if verifier is None:
        return Refusal(Reason.NO_VERDICT, "The required second opinion failed. It was not heard.")
    if not verifier.heard:
        detail = verifier.error or "It was not heard."
        return Refusal(_never_approved(verifier.failure), f"The required second opinion failed. {detail}")
    return None
