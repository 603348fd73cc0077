"""Writes the parts of the docs that come from the code: `make docs`. A test keeps them current."""

import json
import re
from collections import Counter
from pathlib import Path

import typer
from pydantic.alias_generators import to_camel

from goal_auditor.cli.app import build_app
from goal_auditor.core.findings import KINDS
from goal_auditor.settings import Settings
from goal_auditor.settings.schema import variable

DOCS = Path(__file__).parents[2] / "docs"
SHARED_FROM = 4
"""An option of `audit` counts as shared once this many commands have it."""


def commands():
    """Each command in one row. An option that several commands share is explained once, below them."""
    found = dict(walk(typer.main.get_command(build_app())))
    uses = Counter(option.opts[0] for command in found.values() for option in options(command))
    shared = {}
    for option in options(found["audit"]):
        if uses[option.opts[0]] >= SHARED_FROM:
            shared[option.opts[0]] = option.get_help_record(typer.Context(found["audit"]))

    lines = ["## Commands", "", "| Command | Does | Its own options |", "|---|---|---|"]
    for name, command in found.items():
        arguments = [p.metavar or p.name.upper() for p in command.params if p.param_type_name == "argument"]
        summary = command.help.splitlines()[0]
        own = [f"`{option.opts[0]}`" for option in options(command) if option.opts[0] not in shared]
        lines.append(f"| `{cell(' '.join([name, *arguments]))}` | {summary} | {', '.join(own)} |")

    lines += [
        "",
        "## Shared options",
        "",
        "`audit` takes all of these, and other commands those that apply.",
        "",
    ]
    lines += ["| Option | Meaning |", "|---|---|"]
    lines += [f"| `{cell(name)}` | {cell(meaning)} |" for name, meaning in shared.values()]
    return "\n".join(lines) + "\n"


def walk(group, prefix=""):
    for command in group.commands.values():
        is_group = hasattr(command, "commands")
        if not command.hidden and (not is_group or command.invoke_without_command):
            yield prefix + command.name, command
        if is_group:
            yield from walk(command, f"{prefix}{command.name} ")


def options(command):
    return [option for option in command.params if option.param_type_name == "option" and not option.hidden]


def cell(text):
    return text.replace("|", "\\|")


def settings():
    lines = ["| Key | Default | Meaning |", "|---|---|---|"]
    file_only = []
    for name, field in Settings.model_fields.items():
        key = f"`{to_camel(name)}`"
        default = f"`{json.dumps(field.default)}`" if field.default else ""
        lines.append(f"| {key} | {default} | {field.description} |")
        if not variable(name):
            file_only.append(key)
    lines += ["", f"These keys have no variable: {', '.join(file_only)}."]
    return "\n".join(lines) + "\n"


def findings():
    """One table for each level and `reason`, the gravest first."""
    groups = {}
    for level in ("blocking", "suspect", "note"):
        for name, kind in KINDS.items():
            if kind.level == level:
                title = (
                    "Notes" if level == "note" else f"{level.capitalize()}, with the reason `{kind.reason}`"
                )
                groups.setdefault(title, []).append(f"| `{name}` | {cell(kind.help)} |")
    tables = []
    for title, rows in groups.items():
        tables.append("\n".join([f"### {title}", "", "| Kind | What was seen |", "|---|---|", *rows, ""]))
    return "\n".join(tables)


def pages():
    for name, body in (("commands.md", commands()), ("settings.md", settings()), ("evidence.md", findings())):
        marked = re.compile(r"(?<=<!-- make docs -->\n).*(?=<!-- end -->)", re.S)
        before, after = marked.split((DOCS / name).read_text())
        yield DOCS / name, f"{before}\n{body}\n{after}"


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text)
