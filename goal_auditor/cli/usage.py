"""What to say about a command line that does not parse."""

import difflib
from typing import Any

from goal_auditor.cli.help import choices, label
from goal_auditor.core.text import one_line


def explain(error: Any, words: list[str]) -> str:
    """`error` is a TyperException, whose subclasses Typer keeps private."""
    context = getattr(error, "ctx", None)
    named = [word for word in words[: 2 if words[0] in ("goal", "image") else 1] if word[:1].isalpha()]
    path = context.command_path if context else " ".join(["goal-auditor", *named])
    if hasattr(error, "possibilities"):
        problem = _unknown_option(error.option_name, error.possibilities or [], path)
    elif parameter := getattr(error, "param", None):
        problem = _bad_value(parameter, error.message)
    elif error.message == "Missing command." and context:
        problem = f"Name a command: {_either(list(context.command.commands))}."
    elif error.message.startswith("No such command") and "Did you mean" not in error.message:
        problem = f"{one_line(error.message, 100)} {_GOAL_GOES.get(path, '')}".strip()
    else:
        problem = one_line(error.format_message(), 300)
    return f"{problem}{'' if problem.endswith(('.', '?')) else '.'} See `{path} --help`."


_GOAL_GOES = {
    "goal-auditor": "A goal goes after `run` or `audit`.",
    "goal-auditor goal": "A new goal goes after `goal set`.",
}


def _unknown_option(option: str, similar: list[str], path: str) -> str:
    from goal_auditor.settings.schema import Settings, variable

    problem = f"There is no option {one_line(option, 60)}"
    field = option.removeprefix("--").replace("-", "_")
    if field in Settings.model_fields and field not in ("sandbox", "setup") and (name := variable(field)):
        return f"{problem}. It is a setting: use {name}, or goal-auditor.json."
    if path == "goal-auditor" and not option.lstrip("-").lower().startswith(("v", "h")):
        return f"{problem} here. A command's options go after its name."
    similar = sorted(set(similar) - {"--help"})
    similar = sorted(difflib.get_close_matches(option, similar, cutoff=0.75)) or similar
    return f"{problem}. Did you mean {_either(similar)}?" if similar else problem


def _bad_value(parameter: Any, message: str) -> str:
    is_option, allowed = parameter.param_type_name == "option", choices(parameter)
    if not message:
        return f"Add {_either(allowed) if allowed else label(parameter)} to the command."
    if allowed:
        given = message.removeprefix("Value error, ").rpartition(" is not one of")[0]
        subject = parameter.opts[0] if is_option else f"The {parameter.name}"
        return f"{subject} must be {_either(allowed)}, not {one_line(given, 60)}."
    name = parameter.opts[0] if is_option else label(parameter)
    if parameter.min is not None:
        kind = "a number" if parameter.type_descriptor.annotation is float else "a whole number"
        most = f" to {parameter.max:,}" if parameter.max is not None else " up"
        return f"{name} must be {kind} from {parameter.min:g}{most}."
    return f"{name} is not valid: {one_line(message, 200)}"


def _either(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
