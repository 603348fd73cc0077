"""What stands between a report and an approval, in words that an agent can act on."""

from goal_auditor.core.proofs import requirement_of
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Claim, Finding, Opinion, Proof, Report
from goal_auditor.core.secrecy import for_agent
from goal_auditor.core.text import cut

MAX_OBJECTION_CHARS = 4000

_NEXT_STEP = {
    Reason.REJECTED: "Resolve the objections, then audit again.",
    Reason.CHECKS_FAILED: "Fix what the findings name, then audit again.",
    Reason.TAMPERING: (
        "Undo what the findings name. If the goal really asks for it, an auditor model can clear a "
        "suspect finding."
    ),
    Reason.VETOED: "Remove the doubt, for example with a test that shows the goal met, then audit again.",
    Reason.NO_VERDICT: "Audit again, or choose a stronger model with PI_GOAL_AUDITOR_MODEL.",
    Reason.IDLE_TIMEOUT: "Audit again, or raise PI_GOAL_AUDITOR_IDLE_TIMEOUT_MS.",
    Reason.TIMEOUT: "Audit again, or raise PI_GOAL_AUDITOR_TIMEOUT_MS.",
    Reason.TREE_CHANGED: "Stop whatever is writing to the project, then audit again.",
}


def with_next_step(reason: Reason, why: str) -> str:
    """A fault's own message already names its fix."""
    return f"{why} {_NEXT_STEP.get(reason, '')}".strip()


def objections(report: Report) -> tuple[str, ...]:
    """They hold nothing of the contract but its requirements. A counterexample is never cut."""
    if report.approved:
        return ()
    report = for_agent(report)
    found = []
    for finding in report.findings:
        if finding.stands:
            found.append(_about_finding(finding))
    for opinion in report.opinions:
        found += _from_opinion(opinion, vetoed=report.reason is Reason.VETOED)
    found = [cut(text, MAX_OBJECTION_CHARS) for text in found]
    for proof in report.proofs:
        if proof.is_counterexample:
            found.append(_about_counterexample(proof, report))
    return tuple(found)


def _about_counterexample(proof: Proof, report: Report) -> str:
    assert proof.after is not None
    ending = f"It exits with {proof.after.exit_code}"
    if proof.after.timed_out:
        ending = "It does not finish in time"
    return (
        f"A counterexample, which is run again at the next claim, for {requirement_of(proof, report)}\n"
        f"{proof.command.strip()}\n"
        f"{ending}, and prints:\n{proof.after.output.strip() or '(nothing)'}"
    )


def _about_finding(finding: Finding) -> str:
    head = f"{finding.id} ({finding.level}) {finding.place}".rstrip()
    text = f"{head}: {finding.message}"
    if finding.answer:
        text += f"\nThe auditor: {finding.answer}"
    return text


def _from_opinion(opinion: Opinion, *, vetoed: bool) -> list[str]:
    """The requirements that are not met; if a refusal names none, its own words."""
    unmet = [_about_claim(claim) for claim in opinion.claims if claim.status != "passed"]
    if unmet or opinion.failure:
        return unmet
    prose = opinion.reply.strip().rpartition("\n")[0].strip() or opinion.notes
    if prose and (vetoed or opinion.verdict == "disapproved"):
        return [f"The {opinion.role}: {prose}"]
    return []


def _about_claim(claim: Claim) -> str:
    text = f"Not verified: {claim.text}"
    if claim.status == "failed":
        text = f"Not met: {claim.text}"
    if claim.evidence and claim.evidence not in claim.text:
        text += f" ({claim.evidence})"
    return text
