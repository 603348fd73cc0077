"""Keeps a goal's counterexamples, so that each later audit of it runs them again.

One that passes again is kept too, until the goal is approved, so that the next fix cannot undo the last.
"""

import hashlib

from goal_auditor.core.proofs import ProofRequest, replaces_a_contract_check, requirement_of
from goal_auditor.core.report import Record, Report
from goal_auditor.core.text import well_formed
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.progress import Submission

STORED_AS = "counterexamples"
MAX_KEPT = 20


class Counterexamples(Record):
    requests: tuple[ProofRequest, ...]


def earlier_counterexamples(context: AuditContext, submission: Submission) -> tuple[ProofRequest, ...]:
    key = _key(context, submission)
    stored = key and context.store.get(STORED_AS, key, Counterexamples)
    if not stored:
        return ()
    return stored.requests


def keep_counterexamples(context: AuditContext, submission: Submission, report: Report) -> None:
    """Only an audit that reached a judgement counts: an auditor that was cut off had no time to mend a proof."""
    key = _key(context, submission)
    own_proofs = [proof for proof in report.proofs if not proof.from_contract]
    if key is None or not own_proofs or not (report.approved or report.reason.not_done):
        return
    requests = {}
    for proof in own_proofs:
        wanted = proof.is_counterexample or (proof.rerun and not proof.replaced)
        if wanted and not report.approved and not replaces_a_contract_check(proof, report):
            requests[proof.command] = ProofRequest(
                requirement=requirement_of(proof, report),
                command=proof.command,
                expect=proof.expect,
                fails_with=proof.fails_with,
            )
    kept = None
    if requests:
        kept = Counterexamples(requests=tuple(requests.values())[-MAX_KEPT:])
    context.store.put(STORED_AS, key, kept)


def _key(context: AuditContext, submission: Submission) -> str | None:
    """A temporary copy, such as a batch job's, is judged by itself, so that no job depends on another."""
    if submission.goal_id or submission.source:
        return submission.goal_id
    return hashlib.sha256(well_formed(f"{context.root}\0{submission.goal}").encode()).hexdigest()
