"""Each requirement of a report with the proofs that were run for it, as every format shows them.

A report keeps its proofs in one list. Here they are sorted into four groups: the contract's checks, each
with the proofs that replaced it; the auditor's requirements; the counterexamples of earlier audits; and
whatever is left, such as the second opinion's. No proof is left out, and none is shown twice.

A report that was stripped for the agent goes through here too, so a proof may have no runs.
"""

from dataclasses import dataclass, field

from goal_auditor.core import proofs as rules
from goal_auditor.core.report import Backing, Claim, Proof, ProofRun, Report, Waiver
from goal_auditor.core.text import count, line_ranges
from goal_auditor.reports.label import Label

BACKING_MEANS: dict[Backing, str] = {
    "contract": "Every check of the contract passes, and one at least fails on the old code.",
    "proofs": "Each requirement has a valid proof, and one at least fails on the old code.",
    "tests": "A test or check fails on the old code and passes now.",
    "none": "Nothing that ran tells the new code from the old.",
}

CLAIM_LABELS = {
    "passed": Label("good", "passed"),
    "failed": Label("bad", "failed"),
    "unverified": Label("warn", "not verified"),
}


@dataclass
class Requirement:
    text: str
    label: Label
    remark: str = ""
    """What the auditor saw, or its reason for a dismissal."""
    proofs: list[Proof] = field(default_factory=list)


def requirement_groups(report: Report) -> dict[str, list[Requirement]]:
    """By title, in the order of the page. No group is empty."""
    contract, earlier, own, second = [], [], [], []
    for index, proof in enumerate(report.proofs):
        if proof.from_contract:
            contract.append(index)
        elif proof.rerun:
            earlier.append(Requirement(proof.requirement, _label_by_proofs([proof]), proofs=[proof]))
        elif proof.second_opinion:
            second.append(proof)
        else:
            own.append(proof)
    groups = {
        "Contract": [_contract_check(index, report, own) for index in contract],
        "Requirements": [_claim(claim, own) for claim in report.claims],
        "Earlier counterexamples, run again": earlier,
        "Other proofs": _by_requirement(own, report),
        "Proofs of the second opinion": _by_requirement(second, report),
    }
    return {title: group for title, group in groups.items() if group}


def proof_label(proof: Proof) -> Label:
    """Its `detail` says what the runs showed."""
    runs = _runs_in_words(proof)
    if proof.replaced:
        return Label("warn", "dismissed" if proof.from_contract else "replaced", runs)
    if proof.status == "fails":
        return Label("bad", "fails" if proof.from_contract else "counterexample", runs)
    if proof.status == "flaky":
        return Label("bad" if proof.from_contract else "warn", "flaky", "two runs on the new code disagree")
    if proof.from_contract:
        return Label("good", "holds", runs)
    if proof.status == "vacuous":
        return Label("quiet", "vacuous", f"{runs}, which shows nothing about the change")
    if proof.status == "idle":
        return Label("quiet", "idle", "it ran none of the changed code")
    return Label("good", "valid", runs)


def run_in_words(run: ProofRun) -> str:
    if run.timed_out:
        return "timed out"
    return f"exit {run.exit_code}"


def waiver_in_words(waiver: Waiver) -> str:
    return f"Waived by the user on {waiver.given_at:%Y-%m-%d}, in audit {waiver.audit}: {waiver.reason}"


def leads_of(report: Report) -> list[tuple[str, str]]:
    """The place and the text of each, with the changed lines that nothing ran."""
    leads = []
    for lines in report.lines:
        if lines.not_run:
            how_many = count(len(lines.not_run), "changed line")
            leads.append((lines.file, f"No test or proof ran {how_many}: {line_ranges(lines.not_run)}."))
    for lead in report.leads:
        leads.append((lead.place, lead.message))
    return leads


def _contract_check(index: int, report: Report, unplaced: list[Proof]) -> Requirement:
    check = report.proofs[index]
    label = proof_label(check)
    shown = Requirement(check.requirement, Label(label.tone, label.text), proofs=[check])
    for finding in report.findings:
        if finding.proof == index:
            shown.proofs += _take(unplaced, finding.id)
            if finding.answer and check.replaced:
                shown.remark = f"Dismissed by the auditor: {finding.answer}"
            if finding.waiver:
                shown.label = Label("warn", "waived")
                shown.remark = waiver_in_words(finding.waiver)
    return shown


def _claim(claim: Claim, unplaced: list[Proof]) -> Requirement:
    shown = Requirement(claim.text, CLAIM_LABELS[claim.status], proofs=_take(unplaced, claim.id, claim.text))
    if claim.evidence not in claim.text:
        shown.remark = claim.evidence
    if claim.status == "passed" and any(proof.is_counterexample for proof in shown.proofs):
        shown.label = Label("bad", "disproved")
    return shown


def _take(unplaced: list[Proof], *names: str) -> list[Proof]:
    """Remove the proofs about one requirement from the list, and return them."""
    taken = [proof for proof in unplaced if rules.is_about(proof, *names)]
    for proof in taken:
        unplaced.remove(proof)
    return taken


def _by_requirement(proofs: list[Proof], report: Report) -> list[Requirement]:
    by_text: dict[str, list[Proof]] = {}
    for proof in proofs:
        text = rules.requirement_of(proof, report)
        if text == rules.NOTHING_BROKEN:
            text = "Nothing that worked is broken"
        by_text.setdefault(text, []).append(proof)
    return [Requirement(text, _label_by_proofs(its), proofs=its) for text, its in by_text.items()]


def _label_by_proofs(proofs: list[Proof]) -> Label:
    if any(proof.is_counterexample for proof in proofs):
        return CLAIM_LABELS["failed"]
    if any(proof.status == "valid" for proof in proofs):
        return CLAIM_LABELS["passed"]
    return Label("quiet", "not shown")


def _runs_in_words(proof: Proof) -> str:
    words = []
    for run, when in ((proof.before, "before"), (proof.after, "now")):
        if run is None:
            continue
        if run.timed_out:
            words.append(f"times out {when}")
        elif run.passed:
            words.append(f"passes {when}")
        else:
            words.append(f"fails {when}")
    return ", ".join(words)
