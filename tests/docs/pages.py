"""The manual's pages, and what their code blocks hold."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", TOP / "SECURITY.md", *sorted((TOP / "docs").glob("*.md"))]
NOT_SHELL = ("json", "jsonc", "jsonl", "yaml", "toml", "python")

_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.M | re.S)
_FILE = re.compile(r"(Save this as|Add this to the end of) `([^`]+)`:\n\n```\w*\n(.*?)^```", re.M | re.S)


@dataclass
class File:
    """A block that the reader is told to save, or to add to a file."""

    path: str
    text: str
    appended: bool
    position: tuple[int, int]


@dataclass
class Command:
    line: str
    typed: str = ""
    """What the user then types into the program: the lines after it that start with `> `."""
    shown: list[str] = field(default_factory=list)
    """The lines of its output that the page shows."""
    position: tuple[int, int] = field(default=(0, 0), compare=False)

    @property
    def exit_code(self):
        stated = re.search(r"# exit (\d+)$", self.line)
        return int(stated[1]) if stated else 0


def blocks(page, language):
    return [body for _, kind, body in _BLOCK.findall((TOP / page).read_text()) if kind == language]


def commands(text):
    """A `console` block marks its commands with `$ `. One in a `text` block is known by its program."""
    found = []
    for block in _BLOCK.finditer(text):
        _, kind, body = block.groups()
        for number, line in enumerate(filter(None, map(str.strip, body.replace("\\\n", "").splitlines()))):
            if kind == "console" and line.startswith("> "):
                found[-1].typed += f"{line[2:]}\n"
            elif _is_command(kind, line):
                found.append(Command(line.removeprefix("$ "), position=(block.start(), number)))
            elif kind == "console":
                found[-1].shown.append(line)
    return found


def files(text):
    return [
        File(match[2], match[3], match[1].startswith("Add"), (match.start(), 0))
        for match in _FILE.finditer(text)
    ]


def _is_command(kind, line):
    if kind in NOT_SHELL or line.startswith("#"):
        return False
    if line.startswith("$ ") or kind not in ("console", "text", ""):
        return True
    return kind != "console" and bool(
        re.match(r"\w+=|\./|goal-auditor ", line) or shutil.which(line.split()[0])
    )
