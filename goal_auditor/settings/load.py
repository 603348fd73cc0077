"""Read the settings once, and remember where each value came from."""

import json
import os
import re
import stat
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_origin

from pydantic.alias_generators import to_camel
from pydantic_settings import EnvSettingsSource

from goal_auditor.core.errors import UsageError
from goal_auditor.core.run import contract_choice
from goal_auditor.core.text import decode
from goal_auditor.settings.places import settings_files
from goal_auditor.settings.schema import Settings, variable
from goal_auditor.settings.validation import Complain, nearest, problem_with, shown, valid_part
from goal_auditor.system.paths import is_inside

MAX_FILE_BYTES = 1024 * 1024
_SWITCHES = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)

Source = Literal["flag", "env", "file", "default"]


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    sources: Mapping[str, Source]
    """By key as written in the file."""
    file: Path | None
    warnings: tuple[str, ...]
    in_file: Settings
    """What the file alone says, over the defaults."""


def load_settings(
    root: Path | None, flags: Mapping[str, object] | None = None, *, strict: bool = False
) -> Loaded:
    """`flags` is by field name, None meaning not given. With `strict`, a bad setting is an error."""
    problems: list[str] = []
    notices: list[str] = []
    file = _find_file(root, notices.append)
    from_file = _read_file(file, problems.append) if file else {}
    layers: list[tuple[Source, Mapping[str, Any]]] = [
        ("file", from_file),
        ("file", _project_layer(from_file, root)),
        ("env", _Environment(problems.append)()),
        ("flag", _flag_layer(flags or {})),
    ]
    if strict and problems:
        raise UsageError(f"A bad setting is an error under --untrusted: {'; '.join(problems)}. Correct it.")
    values: dict[str, Any] = {}
    sources: dict[str, Source] = {to_camel(name): "default" for name in Settings.model_fields}
    for source, layer in layers:
        _lay_over(values, layer, source)
        if "contract" in layer:
            start = file.parent if file and source == "file" else "."
            values["contract"] = contract_choice(layer["contract"], start)
        sources.update(dict.fromkeys(layer, source))
    warnings = (*notices, *(f"Ignored {problem}." for problem in problems))
    return Loaded(Settings(**values), sources, file, warnings, Settings(**from_file))


def _lay_over(values: dict[str, Any], layer: Mapping[str, Any], source: Source) -> None:
    """Variables and services add up, as do the file's general mounts and a project's. Any other is replaced."""
    added: dict[str, Any] = {}
    if "env" in layer or "passEnv" in layer:
        env, passed = layer.get("env", {}), layer.get("passEnv", [])
        added["env"] = {
            name: text for name, text in values.get("env", {}).items() if name not in passed
        } | env
        added["passEnv"] = [
            name for name in values.get("passEnv", []) if name not in (*env, *passed)
        ] + passed
    if "services" in layer:
        added["services"] = dict(values.get("services", {}))
        for name, service in layer["services"].items():
            # A name alone keeps what an earlier source said of that service.
            added["services"][name] = service or added["services"].get(name, {})
    if "mounts" in layer and source == "file":
        added["mounts"] = list(dict.fromkeys([*values.get("mounts", []), *layer["mounts"]]))
    values.update({**layer, **added})


def _flag_layer(flags: Mapping[str, object]) -> dict[str, object]:
    given = {name: value for name, value in flags.items() if value is not None}
    for name, value in given.items():
        if problem := problem_with(Settings, name, value):
            raise UsageError(f"--{name.replace('_', '-')} is {shown(value)}, but {problem}.")
    return {to_camel(name): value for name, value in given.items()}


def _project_layer(from_file: Mapping[str, Any], root: Path | None) -> dict[str, Any]:
    if root is None or not from_file.get("projects"):
        return {}
    project = Settings(projects=from_file["projects"]).project(root)
    return project.model_dump(by_alias=True, exclude={"checks", "known_failures"}, exclude_defaults=True)


class _Environment(EnvSettingsSource):
    """The `PI_GOAL_…` variables, each parsed strictly and dropped alone when it is bad."""

    def __init__(self, complain: Complain) -> None:
        super().__init__(Settings)
        self._complain = complain

    def __call__(self) -> dict[str, Any]:
        fields = {name: field for field in Settings.model_fields if (name := variable(field))}
        values = {}
        for name, raw in sorted(self.env_vars.items()):
            # Other programs have PI_GOAL_… variables too.
            half_named = name.replace("PI_GOAL_", "PI_GOAL_AUDITOR_", 1)
            ours = name.startswith(("PI_GOAL_AUDITOR_", "PI_GOAL_MAX_")) or half_named in fields
            if not ours or not (text := (raw or "").strip()):
                continue
            if name not in fields:
                meant = half_named if half_named in fields else nearest(name, fields)
                self._complain(f"unknown variable {name}; the nearest is {meant}")
                continue
            value = self._parse(fields[name], text)
            if problem := problem_with(Settings, fields[name], value):
                self._complain(f"{name}: it is {shown(text)}, but {problem}")
            else:
                values[to_camel(fields[name])] = value
        return values

    @staticmethod
    def _parse(field: str, text: str) -> object:
        if get_origin(Settings.model_fields[field].annotation) is list:
            return [part for part in text.split(os.pathsep) if part]
        if Settings.model_fields[field].annotation is bool:
            return _SWITCHES.get(text.lower(), text)
        numeric = problem_with(Settings, field, 1) is None
        if numeric and re.fullmatch(r"-?([0-9]{1,18}(\.[0-9]+)?|\.[0-9]+)", text):
            return float(text) if "." in text else int(text)
        return text


def _find_file(root: Path | None, notice: Complain) -> Path | None:
    for path in settings_files():
        if not os.path.lexists(path) or _is_reserved(path):
            continue
        if not is_inside(path, root):
            return path
        notice(f"{path} lies inside the audited project, so it is not read. Keep settings outside it.")
    return None


def _is_reserved(path: Path) -> bool:
    """A confined run keeps an empty folder here, so that its agent cannot create the file."""
    try:
        return not os.listdir(path)
    except OSError:
        return False


def _read_file(path: Path, complain: Complain) -> dict[str, Any]:
    repeated: list[str] = []
    try:
        data = _parse_file(path, repeated.append)
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}, column {error.colno}: {_slip(error)}. It should be one JSON object"
    except UnicodeDecodeError as error:
        before = error.object[: error.start].split(b"\n")
        problem = f"line {len(before)}, column {len(before[-1]) + 1}: not UTF-8 text. Save it as UTF-8"
    except OSError as error:
        problem = f"it cannot be read ({error.strerror})"
    except RecursionError:
        problem = "it is nested too deeply"
    except ValueError as error:
        problem = str(error)
    else:
        for key in repeated:
            complain(f"a setting in {path}: {shown(key)} is there more than once, and only the last counts")
        return valid_part(Settings, data, "", lambda problem: complain(f"a setting in {path}: {problem}"))
    complain(f"{path}: {problem}")
    return {}


def _slip(error: json.JSONDecodeError) -> str:
    """The usual slips by name, since the parser only says what it expected."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "the file is empty"
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if "trailing comma" in error.msg or (before.endswith(",") and after.startswith(("}", "]"))):
        return "there is a comma after the last item"
    if after.startswith(("'", "“", "‘")):
        return 'JSON takes only "straight double quotes"'
    return error.msg.removesuffix(" at")


def _parse_file(path: Path, repeated: Complain) -> dict[str, Any]:
    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1:
                repeated(key)
        return dict(pairs)

    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a regular file")
    if status.st_size > MAX_FILE_BYTES:
        raise ValueError("it is over the limit of 1 MiB")
    text = decode(path.read_bytes())
    data = json.loads(text, object_pairs_hook=as_object)
    if not isinstance(data, dict):
        raise json.JSONDecodeError("Expecting '{'", text, len(text) - len(text.lstrip()))
    return data
