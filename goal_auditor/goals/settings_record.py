"""What a goal's audits rely on and its agent can write, so that no change slips in when the goal is taken up again.

When a goal is opened, the values in the user's files are recorded: the settings, whatever leads to the
auditor's model, the persona, and goal-auditor itself. A file that appears, vanishes or is broken shows as the
values that it changes. A file's value is recorded even where a variable overrides it, since the next shell
may lack that variable. Flags and variables are the user's own: a change there is named, and never questioned.

When `run` has ended the agent's processes, it notes which values differ by then. Any later change is the
user's. There is no such note after a killed host, nor for an interactive agent, which outlives the pause. Then
every change may be the agent's.

A value may hold a password, so the record has only salted digests, apart from numbers and a model's name.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from goal_auditor.agents.registry import logins
from goal_auditor.core.errors import SettingsChanged, UsageError
from goal_auditor.core.events import Event, ignore
from goal_auditor.core.report import Record, Text
from goal_auditor.core.run import ACCEPT_ALL, Goal
from goal_auditor.core.text import one_line
from goal_auditor.models.pi_files import PiCredential, pi_credentials, pi_defaults
from goal_auditor.pipeline import AuditContext
from goal_auditor.settings import Loaded, Settings, agent_dir, load_settings
from goal_auditor.settings.places import settings_files
from goal_auditor.settings.validation import shown
from goal_auditor.settings.variables import parse_env_file, read_env_file
from goal_auditor.system.files import read_small
from goal_auditor.system.installation import PACKAGE, Installation

STORED_AS = "settings"
_INSTALLATION = "goal-auditor's own files"
_AGENT_MODEL = "the model that the auditor takes from "
_PLAIN_TEXT = ("provider", "model", "thinkingLevel", "sandbox", "require")
_REQUIRE_ORDER = (None, "tests", "proofs", "contract")


class Value(Record):
    digests: tuple[str, ...] = ()
    """One for each item of a list, else one. None for a value that is not set."""
    plain: float | Text | None = None
    """The value itself, where it cannot be a secret."""


class SettingsRecord(Record):
    salt: str
    in_files: dict[str, Value]
    overrides: dict[str, Value]
    """From flags and variables."""
    written: tuple[str, ...] | None = None
    """The names in `in_files` that changed while the agent ran. None if that is not known."""


@dataclass(frozen=True)
class _Change:
    name: str
    description: str
    needs_consent: bool


def checked_settings(earlier: Goal | None, context: AuditContext, accepted: str | None) -> SettingsRecord:
    """Today's record. Names what changed since `earlier` was opened, and may raise `SettingsChanged`."""
    if earlier is None:
        return _record_of(context, secrets.token_hex(16))
    before = context.store.get(STORED_AS, earlier.id, SettingsRecord)
    if before is None:
        before = _stand_in_for_a_record(earlier, context)
    today = _record_of(context, before.salt)
    changes = _changes(before, today, context)
    token = _digest(before.salt, today.model_dump(mode="json"))
    if any(change.needs_consent for change in changes) and accepted not in (ACCEPT_ALL, token):
        raise SettingsChanged(_refusal(changes), token)
    for change in changes:
        context.emit(
            Event("warning", f"Changed since goal {earlier.id} was last opened: {change.description}.")
        )
    if changes:
        names = ", ".join(dict.fromkeys(change.name for change in changes))
        context.notices += (f"These settings changed while the goal was unfinished: {names}.",)
    return today


def warn_of_an_earlier_agent(earlier: Goal, context: AuditContext) -> None:
    """A goal that starts anew takes the settings as they are, but the user should know who wrote them."""
    before = context.store.get(STORED_AS, earlier.id, SettingsRecord)
    if before is None or not before.written:
        return
    for change in _changes(before, _record_of(context, before.salt), context):
        if change.needs_consent and change.name in before.written:
            context.emit(
                Event("warning", f"Changed while the agent of {earlier.id} ran: {change.description}.")
            )


def note_agent_stopped(goal: Goal, context: AuditContext) -> None:
    """Call only when none of the agent's processes is left."""
    before = context.store.get(STORED_AS, goal.id, SettingsRecord)
    if before is None:
        return
    values = _in_files(load_settings(context.root), context.root, Installation())
    values |= _in_env_files(context)
    written = []
    for name in _differing(before.in_files, _hidden(values, before.salt)):
        if not name.startswith(_AGENT_MODEL):
            written.append(name)
    context.store.put(STORED_AS, goal.id, before.model_copy(update={"written": tuple(written)}))
    if written:
        context.emit(Event("warning", f"Changed while the agent ran: {', '.join(written)}."))


def _changes(before: SettingsRecord, today: SettingsRecord, context: AuditContext) -> list[_Change]:
    assert context.loaded is not None
    values = _settings_values(context.loaded.in_file, context.root)
    changes = []
    for name in _differing(before.in_files, today.in_files):
        old, new = before.in_files.get(name, Value()), today.in_files.get(name, Value())
        maybe_the_agents = before.written is None or name in before.written
        if name.startswith(_AGENT_MODEL):
            if not (old.digests and new.digests):
                continue  # The user has chosen another agent, or named a model.
            maybe_the_agents = True  # Only the agent can tell its model, so it is not asked again at the end.
        needs_consent = maybe_the_agents and not _is_stricter(name, old, new)
        changes.append(_Change(name, _described(name, old, new, values.get(name)), needs_consent))
    for name in _differing(before.overrides, today.overrides):
        old, new = before.overrides.get(name, Value()), today.overrides.get(name, Value())
        description = _described(f"the flag or variable for {name}", old, new, None)
        changes.append(_Change(name, description, needs_consent=False))
    return changes


def _is_stricter(name: str, old: Value, new: Value) -> bool:
    """Only what surely cannot help the agent. Any other setting, a future one included, may weaken the gate."""
    if name == "checks":
        return bool(old.digests) and set(old.digests) <= set(new.digests)
    if name in ("knownFailures", "mounts", "confineWritable"):
        return set(new.digests) <= set(old.digests)
    if name == "require":
        return _REQUIRE_ORDER.index(new.plain) > _REQUIRE_ORDER.index(old.plain)
    if name in ("verifier", "confine"):
        return not old.digests
    if not isinstance(new.plain, float):
        return False
    if name == "minConfidence":
        return isinstance(old.plain, float) and new.plain > old.plain
    if name.startswith("max"):
        return not isinstance(old.plain, float) or new.plain < old.plain
    return False


def _described(name: str, old: Value, new: Value, value: object) -> str:
    """`value` is today's, where it is a setting's."""
    if not new.digests:
        description = f"{name} is no longer set"
    elif new.plain is not None:
        description = f"{name} is now {_plainly(new)}"
    elif isinstance(value, str | list):
        description = f"{name} is now {shown(value, 400)}"
    else:
        description = f"{name} changed"
    if old.plain is not None:
        return f"{description} (it was {_plainly(old)})"
    if not old.digests:
        return f"{description} (it was not set)"
    return description


def _plainly(value: Value) -> str:
    if isinstance(value.plain, float):
        return f"{value.plain:.15g}"
    return one_line(str(value.plain), 200)


def _refusal(changes: list[_Change]) -> str:
    lines = [
        "Settings have changed. Those marked ! may weaken the gate, and the agent may have changed them:"
    ]
    for change in changes:
        mark = "!" if change.needs_consent else "-"
        lines.append(f"  {mark} {change.description}")
    lines.append("Put them back, or add --accept-settings if they are what you want.")
    return "\n".join(lines)


def _stand_in_for_a_record(goal: Goal, context: AuditContext) -> SettingsRecord:
    """Release 0.1 kept none. The defaults stand in, unless no file has been written since the goal was set."""
    warning = (
        f"Goal {goal.id} has no record of its settings, so a settings file that was removed goes unnoticed."
    )
    context.emit(Event("warning", warning))
    today = _record_of(context, secrets.token_hex(16))
    files = list(settings_files())
    for name in ("models.json", "settings.json", "personas/verifier.yaml"):
        files.append(files[0].parent / name)
    for file in files:
        with suppress(OSError):
            if max(file.lstat().st_ctime, file.stat().st_ctime) > goal.created_at.timestamp():
                defaults = _hidden(_settings_values(Settings(), context.root), today.salt)
                defaults[_INSTALLATION] = today.in_files[_INSTALLATION]
                return today.model_copy(update={"in_files": defaults})
    return today


def _record_of(context: AuditContext, salt: str) -> SettingsRecord:
    loaded = context.loaded
    assert loaded is not None and context.installation is not None
    in_files = _in_files(loaded, context.root, context.installation) | _in_env_files(context)
    if context.agent_model:
        in_files[f"{_AGENT_MODEL}{context.agent}"] = vars(context.agent_model)
    overrides: dict[str, object] = {}
    for name in loaded.settings.pass_env:
        overrides[name] = context.variables.values[name]
    for name, value in loaded.settings.model_dump(mode="json", by_alias=True).items():
        if loaded.sources[name] in ("flag", "env"):
            overrides[name] = value
    return SettingsRecord(salt=salt, in_files=_hidden(in_files, salt), overrides=_hidden(overrides, salt))


def _in_files(loaded: Loaded, root: Path, installation: Installation) -> dict[str, object]:
    values = _settings_values(loaded.in_file, root)
    for login in logins().values():
        values[login.route_name] = login.route()
    directory = agent_dir(root)
    if directory:
        defaults = vars(pi_defaults(directory))
        if any(defaults.values()):
            values["the default model in pi's settings.json"] = defaults
        credentials = pi_credentials(directory, ignore)
        values["the providers in pi's auth.json"] = sorted(credentials)
        values["the commands and variables in pi's auth.json"] = _run_by_the_host(credentials)
        values["personas/verifier.yaml"] = read_small(os.path.realpath(directory / "personas/verifier.yaml"))
    own_files = hashlib.sha256()
    for path, data in sorted(installation.contents.items()):
        own_files.update(os.fsencode(os.path.relpath(path, PACKAGE)) + hashlib.sha256(data).digest())
    values[_INSTALLATION] = own_files.hexdigest()
    return values


def _run_by_the_host(credentials: Mapping[str, PiCredential]) -> list[object]:
    """A key may be a command, which the host runs unconfined. Tokens are left out, as pi renews them."""
    found: list[object] = []
    for name, credential in sorted(credentials.items()):
        if credential.key and credential.key.startswith("!"):
            found.append([name, credential.key])
        if credential.env:
            found.append([name, credential.env])
    return found


def _in_env_files(context: AuditContext) -> dict[str, object]:
    values: dict[str, object] = {}
    for file in context.options.env_files:
        with suppress(UsageError):
            for name, value in parse_env_file(read_env_file(file), file).items():
                values[f"{name} in {file}"] = {name: value}
    return values


def _settings_values(settings: Settings, root: Path) -> dict[str, object]:
    """The file's values for this project, by their keys."""
    values = settings.model_dump(mode="json", by_alias=True, exclude={"projects"})
    for name, value in settings.project(root).model_dump(mode="json", by_alias=True).items():
        if isinstance(value, list | dict) and values.get(name):
            values[f"the project's {name}"] = value
        elif value is not None:
            values[name] = value
    return values


def _hidden(values: Mapping[str, object], salt: str) -> dict[str, Value]:
    hidden = {}
    for name, value in values.items():
        if value is False or value in (None, "", [], {}):
            continue
        items = value if isinstance(value, list) else [value]
        plain: float | str | None = None
        if isinstance(value, int | float):
            plain = float(value)
        elif name in _PLAIN_TEXT:
            plain = str(value)
        hidden[name] = Value(digests=tuple(_digest(salt, item) for item in items), plain=plain)
    return hidden


def _differing(before: Mapping[str, Value], today: Mapping[str, Value]) -> list[str]:
    return [name for name in {**before, **today} if before.get(name) != today.get(name)]


def _digest(salt: str, value: object) -> str:
    return hashlib.sha256(json.dumps([salt, value], sort_keys=True).encode()).hexdigest()
