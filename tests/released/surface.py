"""Describes the public interface of the installed goal-auditor as a flat table.

Each row has a role, a name and the values or types that go with that name:

    takes   Something that a user may give: a command, a flag, a setting, an argument.
    needs   Something that a user must give.
    gives   Something that a program reads: a JSON key, an exit code, an output of the Action.
    has     Names without types, such as a class's bases or a document's keys.

To record a release, run this file with that release's Python, at the top of its checkout:

    python -P /path/to/surface.py > /path/to/0.1.txt
"""

import asyncio
import inspect
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import mcp
import typer
import yaml
from pydantic import TypeAdapter

import goal_auditor
from goal_auditor.batch.jobs import Job
from goal_auditor.cli.app import build_app
from goal_auditor.reports.schemas import schemas
from goal_auditor.settings.schema import Settings, variable

COMMAND = [sys.executable, "-P", "-m", "goal_auditor"]
# These print documents that have no schema, so their keys are read from a real run.
# `show` has nothing to show there, so it prints the document of an error.
WITHOUT_A_SCHEMA = ("checks", "config", "doctor", "goal", "show")


def describe(checkout):
    """Maps (role, name) to a set of words."""
    table = defaultdict(set)
    with tempfile.TemporaryDirectory() as project:
        parts = [
            command_line(typer.main.get_command(build_app()), "goal-auditor"),
            documents(),
            variables(),
            python_interface(),
            action(checkout),
            mcp_tools(project),
            printed_keys(project),
        ]
        for part in parts:
            for role, name, word in part:
                table[role, name].add(word)
    return dict(table)


def command_line(command, path):
    yield "takes", path, "command"
    position = 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            position += 1
            names = [f"argument {position}"]
        else:
            names = [*parameter.opts, *parameter.secondary_opts]
        for name in names:
            yield from _type_rows(f"{path} {name}", parameter.type_descriptor.annotation)
            if parameter.required:
                yield "needs", f"{path} {name}", "always"
    for name, child in getattr(command, "commands", {}).items():
        yield from command_line(child, f"{path} {name}")


def _type_rows(name, annotation):
    return _schema_rows("takes", name, TypeAdapter(annotation).json_schema())


def documents():
    for file, text in schemas().items():
        name = file.removesuffix(".schema.json")
        role = "takes" if name == "settings" else "gives"
        yield from _schema_rows(role, name, json.loads(text))
    yield from _schema_rows("takes", "batch job", Job.model_json_schema())


def _schema_rows(role, path, schema, definitions=None):
    if definitions is None:
        definitions = schema.get("$defs", {})
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        if name == "Report":  # It has rows of its own.
            yield role, path, "report"
            return
        schema = definitions[name]
    for alternative in schema.get("anyOf", []):
        yield from _schema_rows(role, path, alternative, definitions)
    if "enum" in schema:
        for value in schema["enum"]:
            yield role, path, json.dumps(value)
    elif "const" in schema:
        yield role, path, json.dumps(schema["const"])
    elif "type" in schema:
        yield role, path, schema["type"]
    for key, child in schema.get("properties", {}).items():
        yield from _schema_rows(role, f"{path}.{key}", child, definitions)
        if role == "takes" and key in schema.get("required", []):
            yield "needs", f"{path}.{key}", "always"
    for keyword, step in [("items", "[]"), ("additionalProperties", ".*")]:
        if isinstance(schema.get(keyword), dict):
            yield from _schema_rows(role, path + step, schema[keyword], definitions)
    for child in schema.get("patternProperties", {}).values():
        yield from _schema_rows(role, f"{path}.*", child, definitions)


def variables():
    for name, field in Settings.model_fields.items():
        if variable(name):
            yield "takes", variable(name), field.alias


def python_interface():
    for name in goal_auditor.__all__:
        value = getattr(goal_auditor, name)
        if inspect.isfunction(value):
            yield from _signature_rows(f"goal_auditor.{name}", value)
            continue
        for base in value.__mro__:
            if base.__module__ == "builtins" or base.__name__ in goal_auditor.__all__:
                yield "has", f"class goal_auditor.{name}", base.__name__
    for reason in goal_auditor.Reason:
        yield "gives", f"Reason.{reason.name}", f"{reason.value}:exit-{reason.exit_code}"
    for name in goal_auditor.Report.model_fields:
        yield "has", "attributes of Report", name
    for name, value in vars(goal_auditor.Report).items():
        if isinstance(value, property):
            yield "has", "attributes of Report", name


def _signature_rows(path, function):
    signature = inspect.signature(function)
    returned = signature.return_annotation.__name__
    yield "gives", path, f"awaitable-{returned}" if inspect.iscoroutinefunction(function) else returned
    for position, parameter in enumerate(signature.parameters.values()):
        name = f"{path}({parameter.name})"
        yield from _type_rows(name, parameter.annotation)
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield "takes", name, f"position-{position}"
        if parameter.default is parameter.empty:
            yield "needs", name, "always"
        else:
            yield "takes", name, f"default={parameter.default!r}"


def action(checkout):
    declared = yaml.safe_load((checkout / "action.yml").read_text())
    for name, details in declared["inputs"].items():
        yield "takes", f"action input {name}", f"default={details.get('default', '')}"
        if details.get("required"):
            yield "needs", f"action input {name}", "always"
    for name in declared["outputs"]:
        yield "gives", f"action output {name}", "string"
    for hook in yaml.safe_load((checkout / ".pre-commit-hooks.yaml").read_text()):
        yield "has", "pre-commit hooks", hook["id"]


def mcp_tools(project):
    async def listed():
        server = mcp.StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], cwd=project)
        async with mcp.Client(server) as client:
            return await client.list_tools()

    for tool in asyncio.run(listed()).tools:
        yield from _schema_rows("takes", f"mcp {tool.name}", tool.input_schema)


def printed_keys(project):
    for command in WITHOUT_A_SCHEMA:
        words = [*COMMAND, command, "--json"]
        if command in ("checks", "doctor"):
            words += ["--check", "true", "--no-model", "--sandbox", "bubblewrap"]
        printed = subprocess.run(words, cwd=project, capture_output=True, text=True).stdout
        for key in _keys_in(json.loads(printed), ""):
            yield "has", f"keys of {command} --json", key


def _keys_in(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _keys_in(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys_in(item, f"{path}.{key}")


def to_text(table):
    return "".join(f"{role} {name}: {' '.join(sorted(table[role, name]))}\n" for role, name in sorted(table))


def from_text(text):
    table = {}
    for line in text.splitlines():
        head, words = line.split(": ", 1)
        role, name = head.split(" ", 1)
        table[role, name] = set(words.split())
    return table


if __name__ == "__main__":
    print(to_text(describe(Path.cwd())), end="")
