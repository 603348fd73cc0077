"""A report for a terminal: the verdict, why, and what to do next."""

from collections.abc import Iterator
from typing import IO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from goal_auditor.core.objections import objections
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import STATUS_WORDS, Backing, CheckResult, Finding, Proof, Report, Usage
from goal_auditor.core.run import RunResult
from goal_auditor.core.secrecy import WITHHELD
from goal_auditor.core.text import count, cut, for_log, one_line, printable
from goal_auditor.reports.label import finding_label
from goal_auditor.reports.requirements import (
    BACKING_MEANS,
    Requirement,
    leads_of,
    proof_label,
    requirement_groups,
    run_in_words,
    waiver_in_words,
)

PIPED_WIDTH = 100_000
MAX_LEADS = 8
OUTPUT_LINES = 8

STYLES = {"good": "green", "bad": "red", "warn": "yellow", "quiet": ""}
_SIGNS = {"good": "✓", "bad": "✗", "warn": "?", "quiet": "·"}
_MARKS = {
    "passed": ("✓", "green"),
    "failed": ("✗", "red"),
    "timeout": ("✗", "red"),
    "unavailable": ("?", "yellow"),
    "unverified": ("?", "yellow"),
}


def console_on(stream: IO[str]) -> Console:
    """Nothing printed is read as markup, and piped lines are never wrapped."""
    terminal = stream.isatty()
    return Console(
        file=stream,
        force_terminal=terminal,
        width=None if terminal else PIPED_WIDTH,
        markup=False,
        emoji=False,
        highlight=False,
    )


def show(console: Console, renderable: RenderableType) -> None:
    if console.is_terminal:
        console.print(renderable)
        return
    with console.capture() as captured:
        console.print(renderable)
    console.file.write("".join(f"{for_log(line.rstrip())}\n" for line in captured.get().splitlines()))
    console.file.flush()


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{int(seconds) // 60}m {int(seconds) % 60:02d}s"


def dollars(cost: float) -> str:
    return f"${cost:,.{2 if cost >= 1 else 4}f}"


def spending(usage: Usage) -> str:
    """Empty when no tokens were used."""
    tokens = usage.input_tokens + usage.output_tokens
    cost = "cost unknown" if usage.cost_usd is None else dollars(usage.cost_usd)
    return f"{tokens:,} tokens, {cost}" if tokens else ""


def headline(reason: Reason) -> Text:
    if reason is Reason.APPROVED:
        return Text("✓ APPROVED", "bold green")
    if reason.not_done:
        return Text.assemble(("✗ NOT DONE", "bold red"), f" ({reason})")
    return Text.assemble(("? NOT APPROVED", "bold yellow"), f", could not audit ({reason})")


def report_text(report: Report) -> RenderableType:
    parts: list[RenderableType] = [_with_backing(headline(report.reason), report.backing)]
    parts.append(_indented(plain(report.message)))
    if report.approved and report.backing:
        parts.append(_indented(Text(BACKING_MEANS[report.backing], "dim")))
    sections = {}
    for title, group in requirement_groups(report).items():
        sections[title] = [_requirement(requirement) for requirement in group]
    sections |= {
        "Findings": [_finding(finding) for finding in report.findings],
        "Checks": [_check(check) for check in report.checks],
        "Opinions": list(_opinions(report)),
        "Leads": _leads(report),
        "Not checked": [(Text("·", "dim"), plain(notice)) for notice in report.notices],
    }
    for title, rows in sections.items():
        if rows:
            parts += [Text(), _indented(Text(title, "bold")), _indented(_rows(rows))]
    return Group(*parts, Text(), _indented(Text(_footer(report), "dim")))


def outcome_heading(complete: bool, pause_reason: str | None) -> Text:
    if complete:
        return Text("✓ GOAL COMPLETE", "bold green")
    return Text.assemble(("‖ PAUSED", "bold yellow"), f", not complete ({pause_reason or 'unfinished'})")


def run_text(result: RunResult) -> RenderableType:
    head = outcome_heading(result.status == "complete", result.pause_reason)
    facts = [f"run {result.id}", count(result.turns, "turn"), count(len(result.audits), "audit")]
    if result.confined:
        facts.append("agent confined")
    footer = " · ".join(filter(None, [*facts, spending(result.usage)]))
    head = _with_backing(head, result.backing)
    message = result.message
    if result.pause_reason == "blocked" and message.endswith(f"resume {result.id}"):
        message += "\nAdd --message TEXT to answer the agent."
    return Group(head, _indented(plain(message)), _indented(Text(footer, "dim")))


def _with_backing(head: Text, backing: Backing | None) -> Text:
    line = Text.assemble(head)
    if backing:
        line.append(f" · backing: {backing}")
    return line


def _requirement(requirement: Requirement) -> tuple[Text, Text]:
    lines = [plain(requirement.text)]
    if requirement.remark:
        lines.append(plain(requirement.remark, "dim"))
    for proof in requirement.proofs:
        lines += _proof(proof)
    tone = requirement.label.tone
    return Text(_SIGNS[tone], STYLES[tone]), Text("\n").join(lines)


def _proof(proof: Proof) -> Iterator[Text]:
    """One line, unless it stands against the work: then the reader needs its command and its output."""
    if proof.after is None or proof.command == WITHHELD:
        return
    label = proof_label(proof)
    head = Text.assemble((label.text, STYLES[label.tone]), (f" ({label.detail})", "dim"))
    if label.tone != "bad":
        yield head.append(f" $ {one_line(proof.command, 80)}", "dim")
        return
    yield head
    yield plain("$ " + cut(proof.command.strip(), 2000).replace("\n", "\n  "), "cyan")
    ending = proof.after.output.strip().splitlines()[-OUTPUT_LINES:]
    for line in [*ending, f"({run_in_words(proof.after)})"]:
        yield plain(f"│ {line[:400]}", "dim")


def _leads(report: Report) -> list[tuple[Text, Text]]:
    leads = leads_of(report)
    lines = []
    for place, message in leads[:MAX_LEADS]:
        lines.append(Text.assemble((place and f"{one_line(place)} ", "cyan"), plain(message)))
    if len(leads) > MAX_LEADS:
        lines.append(Text(f"And {len(leads) - MAX_LEADS} more, which `show --format html` marks.", "dim"))
    return [(Text("·", "dim"), line) for line in lines]


def _finding(finding: Finding) -> tuple[Text, Text]:
    label = finding_label(finding)
    level = (label.text, STYLES[label.tone] or "dim")
    place = f" {one_line(finding.place)}" if finding.place else ""
    body = Text.assemble(level, (place, "cyan"), "\n", plain(finding.message))
    if finding.answer:
        body.append(f"\nThe auditor: {printable(finding.answer)}", "italic")
    if finding.waiver:
        body.append(f"\n{printable(waiver_in_words(finding.waiver))}", "italic")
    return Text(finding.id, "bold"), body


def _check(check: CheckResult) -> tuple[Text, Text]:
    command = "" if check.command == check.name else f" · {one_line(check.command, 100)}"
    facts = f" {STATUS_WORDS[check.status]}, {duration(check.duration_ms / 1000)}{command}"
    return Text(*_MARKS[check.status]), Text.assemble(one_line(check.name), (facts, "dim"))


def _opinions(report: Report) -> Iterator[tuple[Text, Text]]:
    """What the requirement lines do not already say: a bare disapproval's words, and any second opinion."""
    for opinion in report.opinions:
        said = objections(report.model_copy(update={"findings": (), "proofs": (), "opinions": (opinion,)}))
        mark = "unverified" if opinion.failure else "passed" if opinion.verdict == "approved" else "failed"
        if opinion.role == "verifier":
            who = f"{opinion.provider}/{opinion.model}, as {opinion.mode}"
            yield Text(*_MARKS[mark]), plain("\n".join([f"{who}: {opinion.error or opinion.verdict}", *said]))
        elif said and all(claim.status == "passed" for claim in opinion.claims):
            yield Text(*_MARKS[mark]), plain("\n".join(said))


def _footer(report: Report) -> str:
    facts = [
        f"audit {report.id}",
        report.sandbox,
        str(report.auditor or "no model asked"),
        None if report.confidence is None else f"confidence {report.confidence:g}",
        spending(report.usage),
        f"repeats {report.repeats}" if report.repeats else duration(report.duration_ms / 1000),
    ]
    return one_line(" · ".join(filter(None, facts)), 400)


def _rows(rows: list[tuple[Text, Text]]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _indented(renderable: RenderableType) -> Padding:
    return Padding(renderable, (0, 0, 0, 2), expand=False)
