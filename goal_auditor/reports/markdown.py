"""An audit or a run as a comment on a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from goal_auditor.core.report import Backing, CheckResult, Finding, Opinion, Proof, Report
from goal_auditor.core.run import RunResult
from goal_auditor.core.text import count, cut, for_log, one_line, printable
from goal_auditor.reports import wording
from goal_auditor.reports.label import Label, finding_label
from goal_auditor.reports.requirements import (
    BACKING_MEANS,
    Requirement,
    leads_of,
    proof_label,
    requirement_groups,
    run_in_words,
    waiver_in_words,
)
from goal_auditor.reports.stored import Stored
from goal_auditor.reports.text import spending
from goal_auditor.reports.turn_logs import turn_lines

# GitHub refuses a comment of more than 65,536 characters.
MAX_CHARS = 60_000
_MAX_ITEMS = 30

_ICONS = {"good": "✅", "bad": "❌", "warn": "⚠️", "quiet": "ℹ️"}
_PUNCTUATION = re.compile(r"[\\`*_\[\]<>&|~$#!]")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+=]))(.)")
# GitHub finds mentions, issue numbers and addresses after it has undone the escapes.
_LINKABLE = re.compile(r"(@|#(?=\d)|:(?=//)|www(?=\.)|GH(?=-\d))", re.IGNORECASE)
_JOINER = "\u2060"


def markdown(stored: Stored) -> str:
    record = stored.record
    blocks = [
        f"## {_label(wording.outcome_now(stored))}{_backing(record.backing)}",
        _text(record.message, 2000),
    ]
    if record.backing and record.exit_code == 0:
        blocks.append(BACKING_MEANS[record.backing])
    if stored.standing and not stored.standing.matches:
        blocks.append(f"{_ICONS['warn']} **{_text(stored.standing.message)}**")
    blocks.append(f"**Goal:** {_text(record.goal, 2000)}")
    parts = [_run(stored.run)] if stored.run else []
    parts += [_audit(audit.report) for audit in stored.audits[-1:]]
    parts.append(_turns(stored))
    return _fitted(chain(blocks, *parts), record.id)


def _fitted(blocks: Iterable[str], record_id: str) -> str:
    """Each block is complete in itself, so leaving some out cannot break the rest."""
    text = ""
    for block in map(for_log, blocks):
        if len(text) + len(block) > MAX_CHARS:
            return f"{text}*The rest is cut. See* {_code(f'goal-auditor show {record_id} --format html')}.\n"
        text += f"{block}\n\n"
    return text[:-1]


def _run(run: RunResult) -> Iterator[str]:
    totals = [f"Run {_code(run.id)}", count(run.turns, "turn"), count(len(run.audits), "audit")]
    if run.confined:
        totals.append("agent confined")
    yield " · ".join(filter(None, [*totals, _text(spending(run.usage))]))
    said = [f"- Turn {each.turn_index}: {_label(wording.verification(each))}" for each in run.turn_reports]
    if said:
        yield _details("What the agent said, verified", "\n".join(said[-_MAX_ITEMS:]))
    if run.audits:
        rows = [
            f"| {_code(audit.id)} | {_label(wording.outcome(audit))} | {audit.backing or '–'} "
            f"| {wording.millis(audit.duration_ms)} | {_text(spending(audit.usage))} |"
            for audit in run.audits[-_MAX_ITEMS:]
        ]
        yield "\n".join(["| Audit | Result | Backing | Took | Usage |", "|---|---|---|--:|--:|", *rows])
        yield f"**The last audit:** {_text(run.audits[-1].message, 2000)}"


def _turns(stored: Stored) -> Iterator[str]:
    turns = []
    for log in list(stored.logs.values())[-_MAX_ITEMS:]:
        lines = [line.plain for line in turn_lines(log, stored.record.id, whole=False)]
        turns.append(
            _details(f"Turn {log.index}", _fenced("\n".join(lines) or "It said and changed nothing.", 3000))
        )
    yield from _section("Turns", turns)


def _audit(report: Report) -> Iterator[str]:
    proofs = []
    for title, group in requirement_groups(report).items():
        yield from _section(title, [_requirement(requirement) for requirement in group])
        for requirement in group:
            proofs += [_proof(proof, requirement) for proof in requirement.proofs if proof.after]
    yield from _section("Findings", [_finding(finding) for finding in report.findings])
    yield from _section("Checks", [_check(check) for check in report.checks])
    yield from _section("Leads", [_lead(*lead) for lead in leads_of(report)])
    yield from _section("Not checked", [f"- {_text(notice)}" for notice in report.notices])
    yield from _section("Proofs, before and after", proofs)
    if report.summary:
        yield _details("What the agent claimed", _fenced(report.summary, 3000))
    for check in [check for check in report.checks if not check.passed][:5]:
        if output := wording.check_output(check):
            yield _details(f"Output of {_html(check.name)}", _fenced(output, 3000))
    yield from map(_opinion, report.opinions)
    if report.changes:
        files = [f"- {_code(change.file)} {change.status}" for change in report.changes]
        yield _details(f"{count(len(files), 'file')} changed", "\n".join(_capped(files)))
    facts = " · ".join(f"{name}: {_text(value, 200)}" for name, value in wording.facts(report).items())
    yield f"<sub>goal-auditor · {facts}</sub>"


def _section(title: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        yield f"### {title}"
        yield from _capped(items)


def _capped(items: Sequence[str]) -> list[str]:
    more = [f"- … and {len(items) - _MAX_ITEMS} more"] if len(items) > _MAX_ITEMS else []
    return [*items[:_MAX_ITEMS], *more]


def _backing(backing: Backing | None) -> str:
    return f" · backing: {backing}" if backing else ""


def _requirement(requirement: Requirement) -> str:
    label = requirement.label
    lines = [f"- {_ICONS[label.tone]} **{label.text.capitalize()}:** {_text(requirement.text)}"]
    if requirement.remark:
        lines.append(f"<sub>{_text(requirement.remark)}</sub>")
    for proof in requirement.proofs[-5:]:
        if proof.after:
            lines.append(f"<sub>{_label(proof_label(proof))}</sub>")
    return "<br>".join(lines)


def _proof(proof: Proof, requirement: Requirement) -> str:
    parts = [_fenced(proof.command, 1200)]
    for name, run in (("Before", proof.before), ("After", proof.after)):
        if run:
            parts.append(f"**{name}:** {run_in_words(run)}")
        if run and run.output.strip():
            parts.append(_fenced(run.output, 600))
    label = proof_label(proof)
    return _details(f"{_ICONS[label.tone]} {label.text}: {_html(requirement.text)}", "\n\n".join(parts))


def _lead(place: str, message: str) -> str:
    if place:
        return f"- {_code(place)} {_text(message)}"
    return f"- {_text(message)}"


def _finding(finding: Finding) -> str:
    level = finding_label(finding)
    place = f" {_code(finding.place)}" if finding.place else ""
    answer = f"<br>*The auditor:* {_text(finding.answer)}" if finding.answer else ""
    if finding.waiver:
        answer += f"<br>{_text(waiver_in_words(finding.waiver))}"
    return f"- {_ICONS[level.tone]} **{_text(finding.id)}, {level.text}**{place}<br>{_text(finding.message)}{answer}"


def _check(check: CheckResult) -> str:
    status = wording.STATUSES[check.status]
    name = "" if check.name == check.command else f"{_text(check.name, 100)}: "
    return f"- {_ICONS[status.tone]} {name}{_code(check.command)} {status.text} ({wording.millis(check.duration_ms)})"


def _opinion(opinion: Opinion) -> str:
    commands = "\n".join(f"{use.tool}: {one_line(use.input)}" for use in opinion.commands)
    texts = [_fenced(text, 4000) for text in (opinion.error, opinion.reply, commands) if text]
    title = f"{wording.speaker(opinion)}: {wording.conclusion(opinion).text}"
    return _details(f"{title}, after {count(len(opinion.commands), 'tool call')}", "\n\n".join(texts))


def _label(label: Label) -> str:
    return f"{_ICONS[label.tone]} {label.text}" + (f" ({label.detail})" if label.detail else "")


def _details(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _text(text: str, limit: int = 800) -> str:
    """One line of Markdown that shows `text` as it is, but for its `code spans`."""
    lines = filter(None, (line.strip() for line in printable(cut(text, limit)).split("\n")))
    return "<br>".join(map(_line, lines))


def _line(line: str) -> str:
    parts = re.split(r"`([^`\s][^`]{0,199})`(?!`)", line)
    return "".join(_code(part) if place % 2 else _escaped(part) for place, part in enumerate(parts))


def _escaped(text: str) -> str:
    text = _PUNCTUATION.sub(r"\\\g<0>", _LINKABLE.sub(rf"\1{_JOINER}", text))
    return _BLOCK_START.sub(r"\1\\\2", text)


def _html(text: str) -> str:
    plain = _LINKABLE.sub(rf"\1{_JOINER}", one_line(text))
    return plain.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _code(text: str) -> str:
    line = one_line(text, 300) or " "
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _fenced(text: str, limit: int) -> str:
    body = printable(cut(text, limit)).strip("\n")
    fence = _fence(body, 3)
    return f"{fence}text\n{body}\n{fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
