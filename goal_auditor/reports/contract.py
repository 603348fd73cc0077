"""A contract that has just been written, for the user to read over."""

import shlex
from pathlib import Path

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from goal_auditor.core.contract import Contract, ContractCheck
from goal_auditor.core.text import count, one_line
from goal_auditor.reports.text import plain, spending


def contract_summary(contract: Contract, path: Path) -> RenderableType:
    parts: list[RenderableType] = [Text(f"Done will mean {count(len(contract.checks), 'check')}", "bold")]
    for number, check in enumerate(contract.checks, 1):
        parts += [Text(), plain(f"{number}. {check.requirement}", "bold")]
        parts.append(_indented(plain(f"From the goal: {one_line(check.quote or '')}", "dim")))
        parts.append(_indented(plain(check.command.strip(), "cyan")))
        parts.append(_indented(_today(check)))
    if contract.remarks:
        parts += [Text(), Text("What the goal leaves open", "bold"), _indented(plain(contract.remarks))]
    footer = " · ".join(filter(None, [f"Saved as {path}", spending(contract.usage)]))
    advice = f"Read it over, since a failing check will block approval. Then use --contract {shlex.quote(str(path))}"
    return Group(*parts, Text(), plain(footer, "dim"), plain(advice))


def _today(check: ContractCheck) -> Text:
    assert check.before is not None
    if check.before.passed:
        return Text("It passes today, and must go on passing.", "green")
    last_line = check.before.output.strip().rpartition("\n")[2]
    why = one_line(check.fails_with or last_line) or f"exit {check.before.exit_code}"
    return plain(f"It fails today: {why}", "red")


def _indented(text: Text) -> Padding:
    return Padding(text, (0, 0, 0, 3), expand=False)
