"""Keep the good values of a settings object, and say what was wrong with each of the others."""

import difflib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from goal_auditor.core.text import one_line
from goal_auditor.settings.schema import (
    AbsolutePath,
    ProjectSettings,
    ServiceSettings,
    Trigger,
    Value,
    VerifierSettings,
    services_by_name,
)

Complain = Callable[[str], None]

_BARE = re.compile(r"[\d.]+|true|false")
_SECTIONS: dict[str, type[BaseModel]] = {"verifier": VerifierSettings, "trigger": Trigger}


def valid_part(
    model: type[BaseModel], data: Mapping[str, Any], prefix: str, complain: Complain
) -> dict[str, Any]:
    """The valid part of `data`, by key as written in the file."""
    fields = {to_camel(name): name for name in model.model_fields}
    kept: dict[str, Any] = {}
    for key, value in data.items():
        label = prefix + key
        if key == "$schema" or (key in fields and value is None):
            continue
        if key not in fields:
            complain(f'unknown key "{one_line(label)}"; the nearest is "{nearest(key, fields)}"')
        elif key == "services":
            kept[key] = _services(value, label, complain)
        elif key in _SECTIONS or key in ("projects", "env"):
            if not isinstance(value, dict):
                complain(f"{label} is {shown(value)}, but should be a JSON object")
            elif key == "projects":
                kept[key] = _projects(value, complain)
            elif key == "env":
                kept[key] = _env(value, label, complain)
            else:
                kept[key] = valid_part(_SECTIONS[key], value, f"{label}.", complain)
        elif problem := problem_with(model, fields[key], value):
            quoted = isinstance(value, str) and _BARE.fullmatch(value)
            advice = ", without quotes" if quoted and re.search("number|true or false", problem) else ""
            complain(f"{label} is {shown(value)}, but {problem}{advice}")
        else:
            kept[key] = value
    return kept


def _projects(data: Mapping[str, Any], complain: Complain) -> dict[str, Any]:
    kept = {}
    for path, value in data.items():
        label = f"projects[{shown(path)}]"
        if problem := _problem(AbsolutePath, path):
            complain(f"the key of {label} {problem}")
        elif not isinstance(value, dict):
            complain(f"{label} is {shown(value)}, but should be a JSON object")
        else:
            kept[path] = valid_part(ProjectSettings, value, f"{label}.", complain)
    return kept


def _env(data: Mapping[str, Any], label: str, complain: Complain) -> dict[str, Any]:
    kept = {}
    for name, value in data.items():
        if problem := _problem(Value, value):
            complain(f"{label}[{shown(name)}] {problem}")
        else:
            kept[name] = value
    return kept


def _services(data: object, label: str, complain: Complain) -> dict[str, Any]:
    by_name = services_by_name(data)
    if not isinstance(by_name, dict):
        complain(
            f'{label} is {shown(data)}, but should be a list of names, as in ["postgres"], or a JSON object'
        )
        return {}
    kept = {}
    for name, value in by_name.items():
        own_label = f"{label}[{shown(name)}]"
        if isinstance(value, dict):
            kept[name] = valid_part(ServiceSettings, value, f"{own_label}.", complain)
        else:
            complain(f"{own_label} is {shown(value)}, but should be a JSON object")
    return kept


def problem_with(model: type[BaseModel], field: str, value: object) -> str | None:
    info = model.model_fields[field]
    problem = _problem(Annotated[info.annotation, None, *info.metadata], value)
    return f"{problem} of milliseconds" if problem == _WHOLE and field.endswith("_ms") else problem


_WHOLE = "should be a whole number"
_PLAINER = {
    "int_type": _WHOLE,
    "float_type": "should be a number",
    "bool_type": "should be true or false",
    "string_type": "should be text in quotes",
    "string_too_short": "should not be empty",
    "string_pattern_mismatch": "should not hold a NUL character",
    "list_type": 'should be a list, in the form ["…"]',
    "greater_than_equal": "should be at least {ge:,g}",
    "less_than_equal": "should be at most {le:,.0f}",
}


def _problem(annotation: Any, value: object) -> str | None:
    try:
        TypeAdapter(annotation).validate_python(value, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        _, should, rest = first["msg"].partition("should")
        problem = _PLAINER.get(first["type"], "").format_map(first.get("ctx", {})) or should + rest
        return ("each item " if first["loc"] else "") + (problem or "should be valid text")
    return None


def nearest(name: str, known: Iterable[str]) -> str:
    by_lower = {candidate.lower(): candidate for candidate in known}
    return by_lower[difflib.get_close_matches(name[:100].lower(), by_lower, n=1, cutoff=0)[0]]


def shown(value: object, limit: int = 60) -> str:
    if isinstance(value, dict):
        return "an object"
    return one_line(json.dumps(redacted(value), ensure_ascii=False), limit)


_NAME = r"(?:key|token|secret|pass(?:word|wd)?|auth)"
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s"']+)"""
_SECRET = re.compile(
    rf"(://)[^/\s]+(?=@)|({_NAME}=|--[\w-]{{0,40}}{_NAME} +|authorization: *(?:\w+ +)?|{_NAME}: +){_VALUE}",
    re.IGNORECASE,
)


def redacted(value: Any) -> Any:
    """A setup command or a check may carry a password or a token. It is never shown."""
    if isinstance(value, dict):
        return {key: _redacted_env(item) if key == "env" else redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redacted(item) for item in value]
    return _SECRET.sub(r"\1\2***", value) if isinstance(value, str) else value


def _redacted_env(variables: Any) -> Any:
    if not isinstance(variables, dict):
        return "***"
    safe = {}
    for name, value in variables.items():
        is_secret = re.search(rf"{_NAME}|credential|private|salt|dsn", name, re.IGNORECASE)
        safe[name] = "***" if is_secret else redacted(value)
    return safe
