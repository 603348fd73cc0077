"""The verifier's persona: `personas/verifier.yaml` in pi's agent directory, over the shipped one."""

import os
import re
import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from goal_auditor.auditor import TOOL_NAMES
from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import decode, one_line
from goal_auditor.settings import agent_dir
from goal_auditor.system.paths import is_inside

MAX_FILE_BYTES = 256 * 1024
MAX_LOOPS = 100
PROMPT_TOOL = "verifier_prompt"

_OPENING = re.compile(r"(?:[ \t]*(?:#.*)?\n)*---[ \t]*(?:\n|\Z)")
_FENCED = re.compile(r"\s*```\w*(\n.*)\n```", re.DOTALL)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_SETTING = re.compile(r"^[ \t\"']*(?:max_loops|tools)[ \t\"']*[:=]", re.MULTILINE | re.IGNORECASE)

Complain = Callable[[str], None]


@dataclass(frozen=True)
class Persona:
    prompt: str = ""
    max_loops: int = 0
    tools: tuple[str, ...] = ()


def load_persona(root: Path, *, strict: bool = False) -> tuple[Persona, list[str]]:
    """With its warnings. What is wrong is ignored alone; with `strict`, it is an error."""
    problems: list[str] = []
    shipped = files(__package__).joinpath("verifier.yaml").read_text("utf-8")
    persona = _parse(shipped, Persona(), problems.append)
    directory = agent_dir(None)
    assert directory is not None
    path = directory / "personas" / "verifier.yaml"
    if not os.path.lexists(path):
        return persona, []
    if is_inside(path, root):
        return persona, [f"{path} lies inside the audited project, so it is not read. Keep it outside."]
    try:
        persona = _parse(_read(path), persona, problems.append)
    except ValueError as error:
        problems.append(f"the whole file: {error}")
    if strict and problems:
        raise UsageError(
            f"A bad persona is an error under --untrusted. Correct {path}: {'; '.join(problems)}."
        )
    return persona, [f"Ignored in {path}: {problem}." for problem in problems]


def _read(path: Path) -> str:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise ValueError("it is over the limit of 256 KiB")
        text = decode(path.read_bytes())
    except OSError as error:
        raise ValueError(f"it cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(f"line {line} is not UTF-8 text. Save it as UTF-8") from error
    if "\0" in text:
        raise ValueError("it holds a NUL byte, so it is not text")
    return text


def _parse(text: str, persona: Persona, complain: Complain) -> Persona:
    front, prompt = _split(text)
    persona = replace(persona, prompt=prompt.strip() or persona.prompt)
    for key, value in _mapping(front).items():
        if key == "tools":
            persona = replace(persona, tools=_tools(value, complain) or persona.tools)
        elif key != "max_loops":
            complain(f'the key "{one_line(key, 60)}"; only max_loops and tools are read')
        elif isinstance(value, str) and re.fullmatch(r"[0-9]{1,3}", value) and int(value) <= MAX_LOOPS:
            persona = replace(persona, max_loops=int(value))
        else:
            shown = f'"{one_line(value, 60)}"' if isinstance(value, str) else "not one value"
            complain(f"max_loops is {shown}, but should be a whole number from 0 to {MAX_LOOPS}")
    return persona


def _split(text: str) -> tuple[str, str]:
    """The front matter, with its lines where they were, and the prompt. A file may be all one or the other."""
    if pasted := _FENCED.fullmatch(text.rstrip()):
        text = pasted[1]
    opening = _OPENING.match(text)
    start = opening.end() if opening else 0
    closing = _CLOSING.search(text, start)
    front = text[start : closing.start() if closing else None]
    if not opening and not _SETTING.search(front):
        return "", text
    return "\n" * text.count("\n", 0, start) + front, text[closing.end() :] if closing else ""


def _mapping(front: str) -> Mapping[str, object]:
    import yaml

    hint = "Put the settings between two lines of ---, as `key: value`, and the prompt after them"
    # YAML takes neither for a space, and both come with pasted text.
    front = front.replace("\t", " ").replace("\u00a0", " ")
    try:
        # This loader builds only strings, lists and mappings, so `no` and `010` stay as they were typed.
        data = yaml.load(front, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise ValueError(f"{place}{one_line(str(error.problem))}. {hint}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"its front matter is not YAML. {hint}") from error
    if data and not isinstance(data, dict):
        raise ValueError(f"its front matter holds no keys. {hint}")
    for key in ("max_loops", "tools"):
        if again := list(re.finditer(rf"^{key} *:", front, re.MULTILINE))[1:]:
            line = front.count("\n", 0, again[0].start()) + 1
            raise ValueError(f"line {line}: {key} is set twice. Keep one")
    return data or {}


def _tools(value: object, complain: Complain) -> tuple[str, ...]:
    known = ", ".join(TOOL_NAMES)
    names = re.findall(r"[^\s,]+", value) if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        complain(f"tools, which should be a list of names from {known}")
        return ()
    names = list(dict.fromkeys(name.lower() for name in names))
    for name in names:
        if name in ("edit", "write"):
            complain(f"the tool {name}; the verifier never changes the project")
        elif name not in (*TOOL_NAMES, PROMPT_TOOL):
            complain(f'the tool "{one_line(name, 60)}"; the tools are {known}')
    usable = tuple(name for name in TOOL_NAMES if name in names)
    if not usable:
        complain(f"tools, which names none of {known}")
    return usable
