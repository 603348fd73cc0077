"""Writes the parts of the docs that come from the code: `make docs`. A test keeps them current."""

import inspect
import json
import re
from pathlib import Path

import typer
from pydantic.alias_generators import to_camel

from goal_auditor.cli.app import build_app
from goal_auditor.core.findings import KINDS
from goal_auditor.settings import Settings
from goal_auditor.settings.schema import variable

DOCS = Path(__file__).parents[2] / "docs"
TYPE = re.compile(r" <(str|list\[str\]|path)>$")


def commands(command=None, path="goal-auditor"):
    command = command or typer.main.get_command(build_app())
    children = [child for child in getattr(command, "commands", {}).values() if not child.hidden]
    context = typer.Context(command)
    records = [record for parameter in command.params if (record := parameter.get_help_record(context))]
    lines = [f"## `{path}`", "", inspect.cleandoc(command.help or ""), ""]
    if records:
        rows = [f"| `{cell(TYPE.sub('', name))}` | {cell(meaning)} |" for name, meaning in records]
        lines += ["| Argument | Meaning |", "|---|---|", *rows, ""]
    return "\n".join([*lines, *(commands(child, f"{path} {child.name}") for child in children)])


def cell(text):
    return text.replace("|", "\\|")


def settings():
    lines = ["| Key | Variable | Default | Meaning |", "|---|---|---|---|"]
    for name, field in Settings.model_fields.items():
        env = f"`{variable(name)}`" if variable(name) else ""
        default = f"`{json.dumps(field.default)}`" if field.default else ""
        lines.append(f"| `{to_camel(name)}` | {env} | {default} | {field.description} |")
    return "\n".join(lines) + "\n"


def findings():
    lines = ["| Kind | Level | `reason` | What was seen |", "|---|---|---|---|"]
    for name, kind in KINDS.items():
        reason = "" if kind.level == "note" else f"`{kind.reason}`"
        lines.append(f"| `{name}` | {kind.level} | {reason} | {cell(kind.help)} |")
    return "\n".join(lines) + "\n"


def pages():
    for name, body in (("commands.md", commands()), ("settings.md", settings()), ("evidence.md", findings())):
        marked = re.compile(r"(?<=<!-- make docs -->\n).*(?=<!-- end -->)", re.S)
        before, after = marked.split((DOCS / name).read_text())
        yield DOCS / name, f"{before}\n{body}\n{after}"


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text)
