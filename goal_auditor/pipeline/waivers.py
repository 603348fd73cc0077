"""Keeps a goal's waivers, and lays them on the findings of its audits.

A goal that `run` or an interactive agent works on has an id. For `audit`, the same goal means the same text,
in the same project, against the same baseline: "Make the tests pass" is another goal next week.
"""

import hashlib
from collections.abc import Sequence

from goal_auditor.core.errors import UsageError
from goal_auditor.core.identity import now
from goal_auditor.core.report import Finding, Record, Report, Text, Waiver
from goal_auditor.core.text import one_line, well_formed
from goal_auditor.core.waivers import is_in_the_tree, seal_of, with_waivers
from goal_auditor.pipeline.examination import Examination
from goal_auditor.pipeline.progress import AuditProgress
from goal_auditor.store import Store
from goal_auditor.workspace.files import combined
from goal_auditor.workspace.snapshot.surroundings import stamps

STORED_AS = "waivers"
MAX_KEPT = 100
MAX_REASON_CHARS = 2000


class Waivers(Record):
    root: Text
    given: tuple[Waiver, ...]


def stored_waivers(store: Store, key: str) -> tuple[Waiver, ...]:
    stored = store.get(STORED_AS, key, Waivers)
    if stored is None:
        return ()
    return stored.given


def waive(store: Store, report: Report, names: Sequence[str], reason: str) -> tuple[Finding, ...]:
    """Waive all of these findings or none, and return them with their waivers."""
    reason = reason.strip()
    if not reason:
        raise UsageError("--reason is empty. Say why the finding is harmless: the report will show it.")
    if len(reason) > MAX_REASON_CHARS:
        raise UsageError(f"--reason is over the limit of {MAX_REASON_CHARS:,} characters. Shorten it.")
    findings = list(dict.fromkeys(_waivable(report, name) for name in names))
    key = store.goal_of(report.id) or _key_of_one_audit(report.root, report.goal, report.baseline)
    by_seal = {waiver.seal: waiver for waiver in stored_waivers(store, key)}
    for finding in findings:
        assert finding.seal is not None
        by_seal[finding.seal] = Waiver(seal=finding.seal, reason=reason, audit=report.id, given_at=now())
    waivers = tuple(by_seal.values())[-MAX_KEPT:]
    store.put(STORED_AS, key, Waivers(root=report.root, given=waivers))
    return with_waivers(findings, waivers)


def apply_waivers(examination: Examination, progress: AuditProgress) -> None:
    """Seal each suspect finding, and mark those that the user has waived."""
    if not progress.evidence.suspects:
        return
    context, submission = examination.context, progress.submission
    sealed = []
    for finding in progress.evidence.findings:
        if finding.level == "suspect":
            beyond = _beyond_the_tree(finding, examination, progress)
            sealed.append(
                finding.model_copy(update={"seal": seal_of(finding, examination.runner.change, beyond)})
            )
        else:
            sealed.append(finding)
    root = submission.source or str(context.root)
    key = submission.goal_id or _key_of_one_audit(root, submission.goal, context.baseline.id)
    progress.add_evidence(findings=with_waivers(sealed, stored_waivers(context.store, key)))


def _beyond_the_tree(finding: Finding, examination: Examination, progress: AuditProgress) -> str:
    if finding.proof is not None:
        return progress.evidence.proofs[finding.proof].command
    lies_outside = finding.file is not None and not is_in_the_tree(finding.file, examination.runner.change)
    if not lies_outside and finding.kind != "dependency_edited":
        return ""
    snapshot = examination.snapshot
    if snapshot.surroundings:
        return snapshot.surroundings.stamp_without_logs
    return combined(stamps(examination.context.root, snapshot.listing.ignored_files).values())


def _waivable(report: Report, name: str) -> Finding:
    by_id = {finding.id: finding for finding in report.findings}
    finding = by_id.get("F" + name.upper().removeprefix("F"))
    if finding is None:
        suspects = ", ".join(each.id for each in report.findings if each.level == "suspect") or "none"
        raise UsageError(
            f"Audit {report.id} has no finding {one_line(name, 40)}. Its suspect findings: {suspects}. "
            "For another audit, give --audit ID."
        )
    if finding.level == "blocking":
        raise UsageError(
            f"{finding.id} is blocking, and only a suspect finding can be accepted. "
            f"It has to be fixed: {one_line(finding.message, 400)}"
        )
    if finding.level == "note":
        raise UsageError(f"{finding.id} is a note, which stops no approval. Leave it out.")
    if finding.seal is None:
        raise UsageError(
            f"Audit {report.id} did not record what {finding.id} is about: it was cut short, or an earlier "
            "release made it. Audit again, or resume the run, and accept the new audit's finding."
        )
    return finding


def _key_of_one_audit(root: str, goal: str, baseline: str | None) -> str:
    facts = [root, " ".join(goal.split()), baseline or ""]
    return hashlib.sha256("\0".join(map(well_formed, facts)).encode()).hexdigest()
