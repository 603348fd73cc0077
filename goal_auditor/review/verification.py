"""Verify a pass with the evidence that an audit would gather, bound to one tree."""

from dataclasses import replace
from typing import Literal

from goal_auditor.core.evidence import Evidence
from goal_auditor.core.review import ReviewLoop, Verification, Verified
from goal_auditor.evidence.experiments.new_tests import new_tests_fail_before
from goal_auditor.pipeline import AuditContext, examining
from goal_auditor.workspace import Snapshot

_NOTES = {
    False: "The fix brings no test that fails without it, so nothing keeps the fault from coming back.",
    None: "It could not be established whether the fix brings a test that fails without it.",
}


async def verify(context: AuditContext, loop: ReviewLoop, snapshot: Snapshot) -> Verified:
    tree = snapshot.tree.fingerprint
    if tree != loop.fingerprint:
        return Verified(Verification(status="failed"), tree, held_still=True)
    options = context.evidence_options
    if loop.test_command:
        # The agent may add to the user's own checks, and never replace them.
        options = replace(options, checks=list(dict.fromkeys([*options.checks, loop.test_command])))
    async with examining(context, snapshot, options) as examination:
        evidence = await examination.evidence()
        status, notes = _status(evidence), list(evidence.notices)
        if status != "failed" and loop.change and loop.change.kind == "fix":
            tested = status == "passed" and await new_tests_fail_before(examination.runner)
            if not tested:
                notes.append(_NOTES[tested])
        held_still = await examination.written_files() is None
    verification = Verification(
        status=status if held_still else "failed",
        checks=evidence.checks,
        findings=evidence.findings,
        notes=tuple(notes),
    )
    return Verified(verification, tree, held_still)


def _status(evidence: Evidence) -> Literal["passed", "failed", "no_check"]:
    failing = [
        c for c in evidence.checks if c.status in ("failed", "timeout") and c.name not in evidence.excused
    ]
    if evidence.blocked or failing:
        return "failed"
    unrunnable = evidence.unrunnable_required or evidence.untested
    return "passed" if evidence.check_passed and not unrunnable else "no_check"
