"""The one function that can approve a goal.

`decide` goes through the reasons to refuse in a fixed order, and approves only when it has run out of
them:

1. A fault kept the audit from finishing.
2. The evidence settles it: a blocking finding, or a required check that cannot run.
3. With a model, the auditor must approve, and no doubt may remain in its confidence or in the second
   opinion. With none, a check must have passed.
4. Either way, no finding or counterexample may stand, the changed code must have been tested, and the
   `backing` must be what the user requires. A suspect finding that the user has waived does not stand.

It does no I/O, so property tests can show that an added fault, finding or opinion never improves a result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from goal_auditor.core import proofs as rules
from goal_auditor.core.evidence import Evidence
from goal_auditor.core.findings import kind_of
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Backing, Finding, Opinion, Proof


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
    require: Backing | None = None


class Fault(NamedTuple):
    """Something that kept the audit from finishing."""

    reason: Reason
    message: str


class Refusal(NamedTuple):
    reason: Reason
    why: str


_UNCHANGED = Refusal(
    Reason.UNVERIFIED,
    "The project is just as it was when the goal was set, and nothing shows that the goal was met already. "
    "Make the change in the project's own files: ignored files and other worktrees do not count.",
)


@dataclass(frozen=True)
class Decision:
    reason: Reason
    why: str
    findings: tuple[Finding, ...] = ()
    proofs: tuple[Proof, ...] = ()
    backing: Backing = "none"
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
    if verifier and verifier.verdict and _objects(verifier, evidence):
        verifier = verifier.model_copy(update={"verdict": "disapproved"})
    findings = tuple(_with_answer(finding, evidence, auditor) for finding in evidence.findings)
    proofs = rules.all_proofs(evidence, findings, auditor, verifier)
    backing = rules.backing_of(evidence, auditor)
    deciding = _deciding_opinion(auditor, verifier, policy.second)

    refusal = _refusal_for_faults(faults) or settled(evidence)
    if policy.use_model:
        refusal = refusal or _refusal_by_auditor(evidence, findings, auditor)
        refusal = refusal or _refusal_by_second_opinion(policy, auditor, verifier)
        refusal = refusal or _refusal_for_doubt(policy, deciding)
        why = "The auditor found the goal met."
    else:
        refusal = refusal or _refusal_on_evidence_alone(evidence, findings)
        why = "Approved on evidence alone: the checks pass and no finding stands. No model read the goal."
    refusal = refusal or _refusal_for_untested_code(evidence, auditor)
    refusal = refusal or _refusal_for_backing(backing, policy.require)

    reason = Reason.APPROVED
    if refusal:
        reason, why = refusal
    elif evidence.waived:
        why += f" The user waived {', '.join(finding.id for finding in evidence.waived)}."
    return Decision(reason, why, findings, proofs, backing, _stated_confidence(auditor, deciding))


def settled(evidence: Evidence) -> Refusal | None:
    """The refusal that no opinion can lift, so that asking a model would be a waste."""
    if evidence.blocking:
        return _refusal_for_findings(evidence.blocking)
    if evidence.unrunnable_required:
        return Refusal(Reason.UNVERIFIED, evidence.why_unrunnable or "A required check could not run.")
    return None


def score(opinion: Opinion) -> float:
    """An opinion's confidence that the goal is met."""
    if opinion.verdict != "approved" or opinion.has_claim("failed", "unverified"):
        return min(opinion.confidence or 0.0, 0.5)
    if opinion.confidence is None:
        return 1.0
    return opinion.confidence


def _with_answer(finding: Finding, evidence: Evidence, auditor: Opinion | None) -> Finding:
    cleared, reason = False, None
    if auditor is not None and auditor.failure is None:
        cleared = _clears(auditor, finding, evidence)
        for answer in auditor.answers_to(finding.id):
            if answer.cleared == cleared:
                reason = answer.reason
    return finding.model_copy(update={"cleared": cleared, "answer": reason})


def _clears(auditor: Opinion, finding: Finding, evidence: Evidence) -> bool:
    """The auditor clears only a suspect, only after using a tool, and only if it never confirmed it."""
    answers = auditor.answers_to(finding.id)
    if finding not in evidence.suspects or not auditor.used_tools or not answers:
        return False
    if not all(answer.cleared for answer in answers):
        return False
    if finding.proof is None:
        return True
    # A contract's check is dismissed only with a reason, and with a proof that takes its place.
    failed = evidence.proofs[finding.proof]
    return bool(answers[-1].reason.strip()) and rules.has_replacement(failed, finding.id, auditor.proofs)


def _objects(verifier: Opinion, evidence: Evidence) -> bool:
    """Whether the second opinion found anything that an approval cannot stand beside."""
    if verifier.has_claim("failed", "unverified") or rules.counterexamples(verifier.proofs):
        return True
    for finding in evidence.suspects:
        for answer in verifier.answers_to(finding.id):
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
    """A failing check comes first, since it may explain the rest, and then tampering."""
    kinds = [kind_of(finding) for finding in findings if finding.stands]
    if not kinds:
        return None
    if any(kind.is_failing_check for kind in kinds):
        return Refusal(Reason.CHECKS_FAILED, "The project's checks do not pass.")
    if any(kind.reason is Reason.TAMPERING for kind in kinds):
        return Refusal(Reason.TAMPERING, "The tests may no longer prove what they did before.")
    for kind in kinds:
        if kind.reason is not Reason.UNVERIFIED:
            return Refusal(Reason.CHECKS_FAILED, f"{kind.title}.")
    return Refusal(Reason.UNVERIFIED, " ".join(finding.message for finding in findings if finding.stands))


def _refusal_on_evidence_alone(evidence: Evidence, findings: Sequence[Finding]) -> Refusal | None:
    refusal = _refusal_for_findings(findings)
    if refusal:
        return refusal
    if rules.counterexamples(evidence.proofs):
        return Refusal(
            Reason.REJECTED,
            "A counterexample from an earlier audit of this goal still fails. Only an auditor can replace it.",
        )
    if evidence.unchanged and not _user_check_passes(evidence):
        return _UNCHANGED
    if not _something_passed(evidence):
        return _refusal_for_untested_code(evidence, None) or Refusal(
            Reason.UNVERIFIED,
            "No check ran and passed, and no model was asked. Name a check with --check CMD, or use a model.",
        )
    return None


def _something_passed(evidence: Evidence) -> bool:
    """A check that is red only for a waived finding counts if the change made one of its tests pass."""
    if evidence.check_passed or any(map(rules.holds, evidence.contract)):
        return True
    return bool(evidence.waived and evidence.newly_passing)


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
    if rules.counterexamples([*evidence.proofs, *auditor.proofs]):
        return Refusal(Reason.REJECTED, "A counterexample fails on the new code, whatever the auditor says.")
    refusal = _refusal_for_findings(findings)
    if refusal:
        return refusal
    if auditor.has_claim("unverified"):
        return Refusal(Reason.UNVERIFIED, "The auditor could not verify every requirement.")
    if auditor.used_tools:
        return None
    if evidence.unchanged and not _user_check_passes(evidence):
        return _UNCHANGED
    if not rules.tells_new_from_old(evidence):
        return Refusal(
            Reason.UNVERIFIED,
            "The auditor approved without evidence: it used no tool, and no test or check went from failing "
            "to passing. Audit again, or use a stronger model.",
        )
    return None


def _user_check_passes(evidence: Evidence) -> bool:
    """A user's contract that fails is blocking, so one that is still in question here passes."""
    return evidence.required_passed or any(proof.origin == "user" for proof in evidence.proofs)


def _deciding_opinion(
    auditor: Opinion | None, verifier: Opinion | None, second: SecondOpinionPolicy | None
) -> Opinion | None:
    """The opinion whose score is the result's."""
    if auditor is None or not auditor.heard:
        return None
    if verifier is not None and _counts(verifier, second) and score(verifier) < score(auditor):
        return verifier
    return auditor


def _counts(verifier: Opinion, second: SecondOpinionPolicy | None) -> bool:
    if second and second.strategy == "veto":
        return verifier.heard and score(verifier) < second.veto_floor
    return verifier.heard


def _stated_confidence(auditor: Opinion | None, deciding: Opinion | None) -> float | None:
    if auditor is None or deciding is None or (auditor.confidence is None and deciding.confidence is None):
        return None
    return score(deciding)


def _refusal_by_second_opinion(
    policy: Policy, auditor: Opinion | None, verifier: Opinion | None
) -> Refusal | None:
    second = policy.second
    if verifier is not None and verifier.heard:
        if rules.counterexamples(verifier.proofs):
            return Refusal(Reason.VETOED, "The second opinion found a counterexample.")
        if verifier.verdict != "approved" and _counts(verifier, second):
            return Refusal(Reason.VETOED, "The second opinion found the goal not met.")
        return None
    if auditor is None or second is None or not second.required or not second.triggered_by(auditor):
        return None
    if verifier is None:
        return Refusal(Reason.NO_VERDICT, "The required second opinion failed. It was not heard.")
    detail = verifier.error or "It was not heard."
    return Refusal(_never_approved(verifier.failure), f"The required second opinion failed. {detail}")


def _refusal_for_doubt(policy: Policy, deciding: Opinion | None) -> Refusal | None:
    # A confidence that is not a number compares as false, and so fails too.
    if deciding is None or score(deciding) >= policy.min_confidence:
        return None
    who = "The auditor"
    if deciding.role == "verifier":
        who = "The second opinion"
    least = f"minConfidence ({policy.min_confidence:g})"
    return Refusal(Reason.VETOED, f"{who} has a confidence of {score(deciding):g}, under {least}.")


def _refusal_for_untested_code(evidence: Evidence, auditor: Opinion | None) -> Refusal | None:
    proofs = list(evidence.proofs)
    if auditor:
        proofs += auditor.proofs
    causes = []
    for code in evidence.untested:
        if not any(rules.runs(proof, code) for proof in proofs):
            causes.append(code.why)
    if causes:
        return Refusal(Reason.UNVERIFIED, " ".join(causes))
    return None


def _refusal_for_backing(backing: Backing, required: Backing | None) -> Refusal | None:
    if required is None or rules.rank(backing) >= rules.rank(required):
        return None
    return Refusal(
        Reason.UNVERIFIED,
        f"The backing is `{backing}`, and `{required}` is required. That takes {rules.BACKING_NEEDS[required]}.",
    )
