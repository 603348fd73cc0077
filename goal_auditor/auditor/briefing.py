"""The words that an auditor is sent. Whatever comes from the project, the agent or a model is marked as data."""

from collections.abc import Iterable
from pathlib import Path
from string import Template
from textwrap import indent

from goal_auditor.core.brief import Brief
from goal_auditor.core.evidence import Evidence
from goal_auditor.core.proofs import holds
from goal_auditor.core.report import CheckResult, Finding, Opinion, Proof, ProofRun, place_of
from goal_auditor.core.text import cut, one_line
from goal_auditor.models.fencing import as_data
from goal_auditor.system.installation import shipped_text

MAX_DIFF = 120_000
MAX_SECTION = 20_000
MAX_PROOF_SECTION = 60_000
MAX_ERRORS = 10
TAIL = {True: 400, False: 3000}
"""How much of a check's output is shown, by whether it passed."""


def prompt(name: str, **values: str) -> str:
    text = shipped_text(Path(__file__).parent / "prompts" / f"{name}.txt")
    return Template(text.strip()).substitute(values)


DATA_RULE = prompt("data")
_WAIVED = (
    "The user has read these findings and accepted them, so they need no answer and are no reason to refuse"
)


def briefing(brief: Brief) -> str:
    evidence = brief.evidence
    notes = [_finding(finding) for finding in evidence.findings if finding.level != "suspect"]
    sections = [
        f"The goal:\n{as_data('goal', brief.goal)}",
        _section("The agent's claim, which is not evidence", "claim", [brief.claim or ""]),
        _section(
            "Objections to its last claim; see whether each still holds", "objections", brief.objections
        ),
        _section("Your tools start in the project's directory", "directory", [brief.root]),
        *_about_the_change(brief),
        _section("Check results", "checks", map(_check, evidence.checks)) or "No check was run.",
        _section("These fail on the old code and pass now", "newly_passing", evidence.newly_passing),
        _section("What could not be checked", "notices", evidence.notices),
        _section("Notes, which need no answer", "notes", notes),
        _section("Leads, which decide nothing but are worth a look", "leads", _leads(evidence)),
        _section(_WAIVED, "waived", map(_waived, evidence.waived)),
        *_about_untested_code(evidence),
        *_about_earlier_counterexamples(evidence),
        *_about_the_contract(evidence),
        *_about_suspects(evidence),
        prompt("begin"),
    ]
    return "\n\n".join(filter(None, sections))


def _about_the_change(brief: Brief) -> list[str]:
    if brief.diff is None:
        return [prompt("no_baseline")]
    changes = [f"{change.status} {one_line(change.file, 400)}" for change in brief.changes]
    sections = [
        _section("The old code, or baseline", "baseline", [brief.baseline or ""]),
        _section("Changed files", "changes", changes),
        _section("What the agent changed", "diff", [brief.diff], MAX_DIFF) or "The diff is empty.",
    ]
    if brief.evidence.unchanged:
        sections.append(prompt("unchanged"))
    return sections


def _leads(evidence: Evidence) -> list[str]:
    return [one_line(f"{lead.place} {lead.message}", 600) for lead in evidence.leads]


def _about_untested_code(evidence: Evidence) -> list[str]:
    lines = [f"{one_line(', '.join(code.files), 400)}: {code.why}" for code in evidence.untested]
    if not lines:
        return []
    return [_section("Changed code whose tests did not run", "untested", lines), prompt("untested")]


def _about_earlier_counterexamples(evidence: Evidence) -> list[str]:
    lines, failing = [], False
    for proof in evidence.proofs:
        if proof.is_counterexample:
            failing = True
            lines.append(_failed_proof(f"Still fails, for {one_line(proof.requirement, 400)}", proof))
        elif proof.rerun:
            lines.append(f"No longer fails ({proof.status}), for {one_line(proof.requirement, 400)}")
    sections = [
        _section("Earlier audits' counterexamples, run again", "counterexamples", lines, MAX_PROOF_SECTION)
    ]
    if failing:
        sections.append(prompt("counterexamples"))
    return sections


def _about_the_contract(evidence: Evidence) -> list[str]:
    """A check that passes is only named, so that the auditor tests with inputs of its own."""
    lines = []
    for check in evidence.contract:
        if holds(check):
            lines.append(f"Passes: {one_line(check.requirement, 400)}")
    failures = []
    for finding in evidence.suspects:
        if finding.proof is not None:
            check = evidence.proofs[finding.proof]
            failures.append(_failed_proof(f"{finding.id} fails: {one_line(check.requirement, 400)}", check))
    title = "The contract: checks that were written from the goal alone, without sight of the work"
    sections = [_section(title, "contract", lines + failures, MAX_PROOF_SECTION)]
    if failures:
        sections.append(prompt("contract_failed"))
    return sections


def _about_suspects(evidence: Evidence) -> list[str]:
    """Small models answer findings that do not exist, if they are told how to."""
    if not evidence.suspects:
        return []
    suspects = "\n".join(map(_finding, evidence.suspects))
    return [f"Suspect findings:\n{as_data('findings', suspects)}", prompt("suspects")]


def first_audit(first: Opinion, max_trace_chars: int) -> str:
    """What a critic is shown of the auditor's work."""
    trace = []
    for use in first.commands:
        failed = "" if use.ok else " (failed)"
        trace.append(f"{use.tool}{failed}: {use.input}\n{use.output}\n")
    assessment = []
    for claim in first.claims:
        assessment.append(f"{claim.id} {claim.status}: {claim.text}. {claim.evidence}")
    for answer in first.answers:
        assessment.append(f"{answer.finding} cleared={answer.cleared}: {answer.reason}")
    sections = [
        _section("The first auditor's tool calls", "trace", trace, max_trace_chars)
        or "The first auditor used no tool.",
        _section("The first auditor's assessment", "assessment", [*assessment, first.notes]),
        _section("The first auditor's reply", "reply", [first.reply]),
    ]
    return "\n\n".join(filter(None, sections))


def shown_run(title: str, run: ProofRun | None) -> str:
    """The output is indented, so that what a command prints cannot pass for another run's result."""
    if run is None:
        return f"{title}: not run."
    ending = f"exit code {run.exit_code}"
    if run.timed_out:
        ending = "stopped at the time limit"
    return f"{title}: {ending}\n{indent(run.output, '    ')}".rstrip()


def _section(title: str, label: str, lines: Iterable[str], limit: int = MAX_SECTION) -> str:
    text = "\n".join(lines).strip("\n")
    if not text.strip():
        return ""
    return f"{title}:\n{as_data(label, cut(text, limit))}"


def _finding(finding: Finding) -> str:
    head = f"{finding.id} ({finding.kind})"
    if finding.place:
        head += f" at {finding.place}"
    return one_line(f"{head}: {finding.message}", 2000)


def _waived(finding: Finding) -> str:
    assert finding.waiver is not None
    return f"{_finding(finding)}\n    The user's reason: {one_line(finding.waiver.reason, 2000)}"


def _failed_proof(title: str, proof: Proof) -> str:
    command = indent(proof.command.strip(), "    ")
    return f"{title}\nCommand (expect: {proof.expect}):\n{command}\n{shown_run('New code', proof.after)}"


def _check(check: CheckResult) -> str:
    lines = [f"{check.name}: {check.status}: {one_line(check.command, 500)}"]
    for error in check.errors[:MAX_ERRORS]:
        lines.append(one_line(f"{place_of(error.file, error.line)} {error.message}", 300))
    tail, limit = check.output_tail.strip(), TAIL[check.passed]
    if len(tail) > limit:
        lines.append("[… earlier output cut …]")
    lines += tail[-limit:].splitlines()
    # Indented, so that what a check prints cannot pass for another check's result.
    return "\n    ".join(lines)
