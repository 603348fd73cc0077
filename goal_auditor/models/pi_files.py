"""pi's global `models.json`, `auth.json` and `settings.json`. They are only ever read."""

import json
import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, ValidationError

from goal_auditor.core.events import Emit, Event, ignore
from goal_auditor.core.text import decode, one_line
from goal_auditor.models.protocol import ModelChoice
from goal_auditor.models.spec import LEVELS, ModelSpec, PiRecord

MAX_FILE_BYTES = 8 * 1024 * 1024

_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*+[}\]])")

_R = TypeVar("_R", bound=PiRecord)


class PiProvider(PiRecord):
    api: str | None = None
    base_url: str | None = Field(default=None, repr=False)
    api_key: str | None = Field(default=None, repr=False)
    oauth: str | None = None
    headers: dict[str, str] = Field(default={}, repr=False)
    compat: dict[str, Any] = Field(default={})
    models: tuple[ModelSpec, ...] = ()
    model_overrides: dict[str, ModelSpec] = Field(default={})


class PiCredential(PiRecord):
    type: str = "api_key"
    key: str | None = Field(default=None, repr=False)
    env: dict[str, str] = Field(default={}, repr=False)


def pi_providers(agent_dir: Path | None, emit: Emit) -> dict[str, PiProvider]:
    providers = _read(agent_dir, "models.json", emit).get("providers", {})
    if not isinstance(providers, dict):
        emit(Event("warning", "Ignoring pi's models.json: `providers` must be an object."))
        return {}
    return _records(PiProvider, providers, "models.json", emit)


def pi_credentials(agent_dir: Path | None, emit: Emit) -> dict[str, PiCredential]:
    entries = {
        name: entry for name, entry in _read(agent_dir, "auth.json", emit).items() if name != "$schema"
    }
    return _records(PiCredential, entries, "auth.json", emit)


def pi_defaults(agent_dir: Path | None, emit: Emit = ignore) -> ModelChoice:
    """The model and thinking level that pi starts with."""
    settings = _read(agent_dir, "settings.json", emit)
    provider, model = _name(settings.get("defaultProvider")), _name(settings.get("defaultModel"))
    by_model = settings.get("modelThinkingLevels")
    own = by_model.get(f"{provider}/{model}") if isinstance(by_model, dict) else None
    stated = (own, settings.get("defaultThinkingLevel"))
    return ModelChoice(provider, model, next((level for level in stated if level in LEVELS), None))


def _name(value: object) -> str | None:
    return value.strip() or None if isinstance(value, str) else None


def _records(kind: type[_R], entries: dict[str, Any], file: str, emit: Emit) -> dict[str, _R]:
    """One bad entry costs only itself. Its value is never shown: it may be a key."""
    records = {}
    for name, entry in entries.items():
        try:
            records[name] = kind.model_validate(entry)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, (name, *first["loc"])))
            emit(
                Event("warning", one_line(f"Ignoring `{name}` in pi's {file}. {place}: {first['msg']}.", 400))
            )
    return records


def _read(agent_dir: Path | None, name: str, emit: Emit) -> dict[str, Any]:
    if agent_dir is None:
        return {}
    path = agent_dir / name
    try:
        return _parse(path) if path.exists() else {}
    except json.JSONDecodeError as error:
        problem = f"{error.msg} at line {error.lineno}, column {error.colno}"
    except UnicodeDecodeError:
        problem = "it is neither UTF-8 nor UTF-16"
    except OSError as error:
        problem = error.strerror or "it cannot be read"
    except (ValueError, RecursionError) as error:
        problem = str(error)
    emit(Event("warning", f"Ignoring {path}: {problem}."))
    return {}


def _parse(path: Path) -> dict[str, Any]:
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is not a regular file of at most {MAX_FILE_BYTES // 2**20} MiB")
    text = decode(path.read_bytes())
    for extra in (_COMMENT, _TRAILING_COMMA):
        # Blanking them out keeps the line and column of an error true.
        text = extra.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    value = json.loads(text) if text.strip() else {}
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value
