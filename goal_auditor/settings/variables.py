"""The variables that the user gives the sandbox: `env`, `passEnv`, `--env` and `--env-file`.

They are read once, before any agent starts, and a wrong one is an error: checks that ran without it would
blame the work. A value that comes from the host or a file may be a secret, so it is marked for hiding. One
that the user typed into a flag or the settings is not.
"""

import hashlib
import io
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from dotenv.parser import parse_stream
from dotenv.variables import parse_variables

from goal_auditor.core.errors import UsageError
from goal_auditor.core.hiding import is_secret
from goal_auditor.core.run import AuditOptions
from goal_auditor.core.services import Service
from goal_auditor.core.text import decode, one_line
from goal_auditor.settings.schema import Settings
from goal_auditor.system.paths import is_inside

MAX_FILE_BYTES = 1024 * 1024
# Linux starts no program with a longer one.
MAX_VALUE_BYTES = 100_000

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SANDBOX_OWN = ("PATH", "HOME", "TMPDIR")


@dataclass(frozen=True)
class Variables:
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    from_outside: frozenset[str] = frozenset()
    """The names whose values came from the host or a file."""

    @property
    def secrets(self) -> dict[str, str]:
        """The values to hide, by name."""
        secrets = {}
        for name in sorted(self.from_outside):
            if is_secret(self.values[name]):
                secrets[name] = self.values[name]
        return secrets


def environment_digest(variables: Variables, services: Sequence[Service]) -> str | None:
    """Tells results that were had with other variables or services. None if there are neither."""
    if not (variables.values or services):
        return None
    facts = [dict(variables.values), {service.name: asdict(service) for service in services}]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def read_variables(
    settings: Settings, options: AuditOptions, root: Path | None, contents: Mapping[str, bytes] | None = None
) -> Variables:
    """The settings first, then each file in turn, then `--env`. A later value replaces an earlier one.

    `contents` stand in for those of the files that they name.
    """
    for word in options.env:
        check_name(word.partition("=")[0], "--env")
    given: dict[str, tuple[str | None, bool]] = {}
    for name, text in settings.env.items():
        given[check_name(name, "`env`")] = text, False
    for name in settings.pass_env:
        given[check_name(name, "`passEnv`")] = os.environ.get(name), True
    for file in options.env_files:
        if options.untrusted and is_inside(Path(file), root):
            raise UsageError(
                f"--env-file {file} lies in the project, which under --untrusted configures nothing. "
                "Give a file outside it."
            )
        data = contents[file] if contents and file in contents else read_env_file(file)
        for name, text in parse_env_file(data, file).items():
            given[name] = text, True
    for word in options.env:
        name, equals, text = word.partition("=")
        given[name] = (text, False) if equals else (os.environ.get(name), True)

    values, from_outside = {}, set()
    for name, (value, is_from_outside) in given.items():
        if value is None:
            raise UsageError(
                f"The variable {name} is to be passed to the sandbox, but is not set here. "
                f"Set it, or give it a value, as in --env {name}=VALUE."
            )
        values[name] = check_value(name, value)
        if is_from_outside:
            from_outside.add(name)
    return Variables(values, frozenset(from_outside))


def check_name(name: str, where: str) -> str:
    if not _NAME.fullmatch(name):
        # Whatever follows an equals sign may be a secret.
        shown = one_line(name.partition("=")[0], 60) + "=…" * ("=" in name)
        raise UsageError(
            f'"{shown}" in {where} is not the name of a variable. '
            "A name has only letters, digits and _, and does not start with a digit."
        )
    if name in _SANDBOX_OWN or name.startswith("GOAL_AUDITOR_"):
        raise UsageError(f"The sandbox sets {name} itself. Remove it from {where}.")
    return name


def check_value(name: str, value: str) -> str:
    if "\0" in value:
        raise UsageError(f"The value of {name} holds a NUL character, which no variable can. Remove it.")
    if len(value.encode(errors="replace")) > MAX_VALUE_BYTES:
        raise UsageError(
            f"The value of {name} is over {MAX_VALUE_BYTES:,} bytes. Put it in a file, and add that to `mounts`."
        )
    return value


def read_env_file(file: str) -> bytes:
    if os.path.exists(file) and not os.path.isfile(file):
        raise UsageError(f"--env-file {file} is not a regular file. Give a file of NAME=VALUE lines.")
    try:
        with open(file, "rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read --env-file {file}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"--env-file {file} is over the limit of 1 MiB. Is it the right file?")
    return data


def parse_env_file(data: bytes, file: str) -> dict[str, str]:
    """The dotenv format. `${NAME}` stands for an earlier line's value, and never for the host's.

    A message gives a line's number and never its text, which may hold a secret.
    """
    try:
        text = decode(data)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"Line {line} of --env-file {file} is not UTF-8 text. Save it as UTF-8.") from error
    values: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(text, newline=None)):
        source = binding.original.string
        blank_lines = source[: len(source) - len(source.lstrip())].count("\n")
        where = f"line {binding.original.line + blank_lines} of --env-file {file}"
        if binding.key is None and not binding.error:
            continue
        if binding.key is None or binding.value is None:
            raise UsageError(
                f"Cannot read {where}. Write NAME=VALUE, close each quote, and start a comment with #."
            )
        value = binding.value
        if not source.partition("=")[2].lstrip().startswith("'"):
            value = _expanded(value, values, where)
        values[check_name(binding.key, where)] = check_value(binding.key, value)
    return values


def _expanded(value: str, earlier: Mapping[str, str], where: str) -> str:
    for name in re.findall(r"\$\{(\w+)\}", value):
        if name not in earlier:
            raise UsageError(
                f"${{{name}}} in {where} is not set by an earlier line. "
                "Set it there, or put the value in single quotes to keep it as it is."
            )
    return "".join(atom.resolve(earlier) for atom in parse_variables(value))
