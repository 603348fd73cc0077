"""What a proof is worth, and what an approval rests on.

A model's word that it saw something is worth little, so a model only proposes a command. The host runs it
on the old and on the new code, and `status_of` says what the runs show. A proof that fails on the new code
is a counterexample. It stands until a later, valid proof of the same requirement replaces it, since the
command itself may have been at fault. `backing_of` sums up all that tells the new code from the old.

Like the decision that uses them, these rules do no I/O.
"""

import re
from collections.abc import Iterable, Sequence
from typing import get_args

from goal_auditor.core.evidence import Evidence, UntestedCode
from goal_auditor.core.report import (
    Backing,
    Claim,
    Expect,
    FileLines,
    Finding,
    Opinion,
    Proof,
    ProofRun,
    ProofStatus,
    Record,
    Report,
    Text,
)

NOTHING_BROKEN = "R0"
"""The id of the implied requirement that nothing which worked is broken. It needs no proof."""

BACKING_NEEDS: dict[Backing, str] = {
    "contract": "a contract whose checks all pass, with none dismissed and one at least failing on the old code",
    "proofs": "a valid proof by the auditor for each requirement, one at least of which fails on the old code",
    "tests": "a test or --check that fails on the old code and passes now",
    "none": "nothing",
}

_ID = re.compile(r"\W*([RF]\d+[a-z]?(?:\.\d+)?)(?!\w)", re.IGNORECASE)


class ProofRequest(Record):
    """A proof before it is run, or a check of a contract."""

    requirement: Text
    command: Text
    expect: Expect = "changed"
    fails_with: Text | None = None
    """Text that the output must hold when it fails on the old code, to show that it fails for the right reason."""


def as_expected_before(request: ProofRequest | Proof, before: ProofRun | None) -> bool:
    """Whether the old code behaves as the proof says. With no old code, only `kept` can be asked."""
    if request.expect == "kept":
        return before is None or before.passed
    return _fails_before(request, before)


def _fails_before(request: ProofRequest | Proof, before: ProofRun | None) -> bool:
    return before is not None and not before.passed and (request.fails_with or "").strip() in before.output


def status_of(
    request: ProofRequest, before: ProofRun | None, after: Sequence[ProofRun], *, idle: bool
) -> ProofStatus:
    """`after` has the runs on the new code. `idle` says that they surely ran none of the changed code."""
    if len({run.passed for run in after}) > 1:
        return "flaky"
    if not after[0].passed:
        return "fails"
    if not as_expected_before(request, before):
        return "vacuous"
    if idle and request.expect != "text":
        return "idle"
    return "valid"


def holds(check: Proof) -> bool:
    """A contract's check holds when it passes on the new code, whatever it does on the old."""
    return check.status not in ("fails", "flaky")


def is_about(proof: Proof, *names: str) -> bool:
    """Models name a requirement by its id, by its id and text, or by its text."""
    return any(name and _key(name) == _key(proof.requirement) for name in names)


def _key(requirement: str) -> str:
    numbered = _ID.match(requirement)
    if numbered:
        return numbered[1].casefold()
    return " ".join(requirement.casefold().split()).rstrip(".")


def has_replacement(failed: Proof, requirement: str, later: Iterable[Proof]) -> bool:
    """A proof that replaces another is valid, is the auditor's own work in this audit, and is no weaker."""
    for proof in later:
        as_strong = proof.expect == "changed" or failed.expect != "changed"
        if proof.status == "valid" and as_strong and not proof.rerun and is_about(proof, requirement):
            return True
    return False


def _with_replacements(proofs: Sequence[Proof]) -> list[Proof]:
    marked = []
    for index, proof in enumerate(proofs):
        if proof.is_counterexample and has_replacement(proof, proof.requirement, proofs[index + 1 :]):
            marked.append(proof.model_copy(update={"replaced": True}))
        else:
            marked.append(proof)
    return marked


def counterexamples(proofs: Sequence[Proof]) -> list[Proof]:
    """Those that stand, of proofs in the order in which they were filed."""
    return [proof for proof in _with_replacements(proofs) if proof.is_counterexample]


def all_proofs(
    evidence: Evidence, findings: Sequence[Finding], auditor: Opinion | None, verifier: Opinion | None
) -> tuple[Proof, ...]:
    """The report's list, with what was replaced or dismissed marked as such."""
    proofs = list(evidence.proofs)
    if auditor:
        proofs = _with_replacements([*proofs, *auditor.proofs])
    for finding in findings:
        if finding.cleared and finding.proof is not None:
            proofs[finding.proof] = proofs[finding.proof].model_copy(update={"replaced": True})
    if verifier:
        for proof in _with_replacements(verifier.proofs):
            proofs.append(proof.model_copy(update={"second_opinion": True}))
    return tuple(proofs)


def valid_proofs(claim: Claim, proofs: Sequence[Proof]) -> list[Proof]:
    return [proof for proof in proofs if proof.status == "valid" and is_about(proof, claim.id, claim.text)]


def unproven(claims: Sequence[Claim], proofs: Sequence[Proof]) -> list[Claim]:
    """The requirements that are said to pass, and have no valid proof."""
    lacking = []
    for claim in claims:
        implied = _key(claim.id) == _key(NOTHING_BROKEN)
        if claim.status == "passed" and not implied and not valid_proofs(claim, proofs):
            lacking.append(claim)
    return lacking


def backing_of(evidence: Evidence, auditor: Opinion | None) -> Backing:
    """The highest that holds. A second opinion has no part in it, since it may never improve a result."""
    if _contract_tells(evidence) and all(map(holds, evidence.contract)):
        return "contract"
    if auditor is not None and _proves_everything(auditor, evidence):
        return "proofs"
    if evidence.newly_passing:
        return "tests"
    return "none"


def rank(backing: Backing) -> int:
    return get_args(Backing).index(backing)


def tells_new_from_old(evidence: Evidence) -> bool:
    """Whether a test, a `--check` or a check of the contract went from failing to passing."""
    return bool(evidence.newly_passing) or _contract_tells(evidence)


def _contract_tells(evidence: Evidence) -> bool:
    return any(holds(check) and _fails_before(check, check.before) for check in evidence.contract)


def _proves_everything(auditor: Opinion, evidence: Evidence) -> bool:
    if auditor.has_claim("failed", "unverified") or unproven(auditor.claims, auditor.proofs):
        return False
    kinds = set()
    for claim in auditor.claims:
        for proof in valid_proofs(claim, auditor.proofs):
            kinds.add(proof.expect)
    differs = "changed" in kinds or "text" in kinds
    runs_code = "changed" in kinds or "kept" in kinds
    return differs and (runs_code or not evidence.changes_code)


def runs(proof: Proof, code: UntestedCode) -> bool:
    """Whether this is a valid proof that runs that code. Where no trace tells, it must name a program for it."""
    if proof.status != "valid" or proof.expect == "text":
        return False
    traced = [lines for lines in proof.lines if lines.file in code.files]
    if traced:
        return any(lines.ran for lines in traced)
    words = re.findall(r"[\w.+-]+", proof.command)
    return not set(words).isdisjoint(code.programs)


def merged_lines(traces: Iterable[Sequence[FileLines]]) -> tuple[FileLines, ...]:
    """A line counts as not run only if every trace says so: one that leaves it out may have run it."""
    ran: dict[str, set[int]] = {}
    not_run_by_trace = []
    for trace in traces:
        not_run_by_trace.append({lines.file: set(lines.not_run) for lines in trace})
        for lines in trace:
            ran.setdefault(lines.file, set()).update(lines.ran)
    merged = []
    for file in sorted(ran):
        never = set.intersection(*(not_run.get(file, set()) for not_run in not_run_by_trace))
        if ran[file] or never:
            merged.append(FileLines(file=file, ran=tuple(sorted(ran[file])), not_run=tuple(sorted(never))))
    return tuple(merged)


def replaces_a_contract_check(proof: Proof, report: Report) -> bool:
    """Such a proof is a mended copy of the check, and as secret."""
    return any(finding.proof is not None and is_about(proof, finding.id) for finding in report.findings)


def requirement_of(proof: Proof, report: Report) -> str:
    """A proof's requirement in words, where the proof has only an id."""
    if proof.from_contract or proof.rerun:
        return proof.requirement
    for opinion in report.opinions:
        if (opinion.role == "verifier") != proof.second_opinion:
            continue
        for claim in opinion.claims:
            if claim.id and is_about(proof, claim.id):
                return f"{claim.id}: {claim.text}"
    for finding in report.findings:
        if finding.proof is not None and is_about(proof, finding.id):
            return report.proofs[finding.proof].requirement
    return proof.requirement
