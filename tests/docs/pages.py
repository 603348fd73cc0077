"""The manual's pages, and what their code blocks hold."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", TOP / "SECURITY.md", *sorted((TOP / "docs").glob("*.md"))]
NOT_SHELL = ("json", "jsonc", "jsonl", "yaml", "toml", "python")

_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.M | re.S)


@dataclass
class Command:
    line: str
    typed: str = ""
    """What the user then types into the program: the lines after it that start with `> `."""

    @property
    def exit_code(self):
        stated = re.search(r"# exit (\d+)$", self.line)
        return int(stated[1]) if stated else 0


def blocks(page, language):
    return [body for _, kind, body in _BLOCK.findall((TOP / page).read_text()) if kind == language]


def commands(text):
    """A `console` block marks its commands with `$ `. One in a `text` block is known by its program."""
    found = []
    for _, kind, body in _BLOCK.findall(text):
        for line in filter(None, map(str.strip, body.replace("\\\n", "").splitlines())):
            if kind == "console" and line.startswith("> "):
                found[-1].typed += f"{line[2:]}\n"
            elif _is_command(kind, line):
                found.append(Command(line.removeprefix("$ ")))
    return found


def _is_command(kind, line):
    if kind in NOT_SHELL or line.startswith("#"):
        return False
    if line.startswith("$ ") or kind not in ("console", "text", ""):
        return True
    return kind != "console" and bool(
        re.match(r"\w+=|\./|goal-auditor ", line) or shutil.which(line.split()[0])
    )
