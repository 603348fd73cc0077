"""The words that an auditor is sent."""

from collections.abc import Iterable, Sequence
from importlib.resources import files
from string import Template

from goal_auditor.core.brief import Brief
from goal_auditor.core.evidence import Evidence
from goal_auditor.core.report import CheckResult, Finding, Opinion, ToolUse
from goal_auditor.core.text import cut, one_line
from goal_auditor.core.verdict import read_replies
from goal_auditor.models.fencing import as_data

MAX_DIFF = 120_000
MAX_SECTION = 20_000
MAX_ERRORS = 10
TAIL = {True: 400, False: 3000}
"""How much of a check's output is shown, by whether it passed."""


def prompt(name: str, **values: str) -> str:
    text = files(__package__).joinpath("prompts", f"{name}.txt").read_text(encoding="utf-8")
    return Template(text.strip()).substitute(values)


DATA_RULE = prompt("data")


def briefing(brief: Brief) -> str:
    evidence = brief.evidence
    suspects = "\n".join(map(_finding, evidence.suspects))
    notes = [_finding(finding) for finding in evidence.findings if finding.level != "suspect"]
    changes = [f"{change.status} {one_line(change.file, 400)}" for change in brief.changes]
    unchanged = "There is no baseline, so no diff." if brief.diff is None else "The diff is empty."
    sections = [
        f"The goal:\n{as_data('goal', brief.goal)}",
        _section("The agent's claim, which is not evidence", "claim", [brief.claim or ""]),
        _section(
            "Objections to its last claim; see whether each still holds", "objections", brief.objections
        ),
        _section("Your tools start in the project's directory", "directory", [brief.root]),
        _section("Changed files", "changes", changes),
        _section("What the agent changed", "diff", [brief.diff or ""], MAX_DIFF) or unchanged,
        _section("Check results", "checks", map(_check, evidence.checks)) or "No check was run.",
        _section("What could not be checked", "notices", evidence.notices),
        _section("Notes, which need no answer", "notes", notes),
        f"Suspect findings:\n{as_data('findings', suspects)}" if suspects else "",
        # Small models answer findings that do not exist if they are told how to.
        prompt("suspects") if suspects else "",
        prompt("begin"),
    ]
    return "\n\n".join(filter(None, sections))


def first_audit(first: Opinion, max_trace_chars: int) -> str:
    """What a critic is shown of the auditor's work."""
    trace = "\n\n".join(map(_traced, first.commands))
    calls = _section("The first auditor's tool calls", "trace", [trace], max_trace_chars)
    reply = _section("The first auditor's reply", "reply", [first.reply])
    return f"{calls or 'The first auditor used no tool.'}\n\n{reply}"


def reminder(evidence: Evidence, reply: str, commands: Sequence[ToolUse]) -> str | None:
    """What a reply still lacks. All of it is named at once, since there is no second reminder."""
    reading = read_replies([reply])
    problems = [] if reading.verdict else [prompt("no_verdict")]
    answered = {answer.finding for answer in reading.answers}
    unanswered = [finding.id for finding in evidence.suspects if finding.id not in answered]
    unproven = not any(use.ok for use in commands) and (evidence.suspects or not evidence.check_ran)
    if reading.verdict != "disapproved":
        if unanswered:
            problems.append(prompt("unanswered", ids=", ".join(unanswered), first=unanswered[0]))
        if unproven:
            problems.append(prompt("no_evidence"))
    return prompt("reminder", problems="\n".join(problems)) if problems else None


def _section(title: str, label: str, lines: Iterable[str], limit: int = MAX_SECTION) -> str:
    text = "\n".join(lines).strip("\n")
    return f"{title}:\n{as_data(label, cut(text, limit))}" if text.strip() else ""


def _finding(finding: Finding) -> str:
    place = f" at {finding.place}" if finding.place else ""
    return one_line(f"{finding.id} ({finding.kind}){place}: {finding.message}", 2000)


def _check(check: CheckResult) -> str:
    lines = [f"{check.name}: {check.status}: {one_line(check.command, 500)}"]
    for error in check.errors[:MAX_ERRORS]:
        place = ":".join(str(part) for part in (error.file, error.line) if part)
        lines.append(one_line(f"{place} {error.message}", 300))
    tail, limit = check.output_tail.strip(), TAIL[check.passed]
    lines += ["[… earlier output cut …]"] * (len(tail) > limit) + tail[-limit:].splitlines()
    # Indented, so that what a check prints cannot pass for another check's result.
    return "\n    ".join(lines)


def _traced(use: ToolUse) -> str:
    return f"{use.tool}{'' if use.ok else ' (failed)'}: {use.input}\n{use.output}"
