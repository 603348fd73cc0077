"""The turn check's persona: `personas/verifier.yaml` in pi's agent directory, over the shipped one.

The file is YAML front matter and then a prompt; either part may be missing. A wrong setting is ignored
alone, with a warning, and the shipped value stays.
"""

import os
import re
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from goal_auditor.auditor import TOOL_NAMES
from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import decode, one_line
from goal_auditor.settings import agent_dir
from goal_auditor.system.installation import shipped_text
from goal_auditor.system.paths import is_inside

MAX_FILE_BYTES = 256 * 1024
PROMPT_TOOL = "verifier_prompt"

_CODE_FENCE = re.compile(r"\A\s*```\w*(\n.*)\n```\s*\Z", re.DOTALL)
_OPENING = re.compile(r"(?:[ \t]*(?:#.*)?\n)*---[ \t]*(?:\n|\Z)")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$|\Z", re.MULTILINE)
_SETTING = re.compile(r"^[ \t\"']*(?:max_loops|tools)[ \t\"']*[:=]", re.MULTILINE | re.IGNORECASE)
_REPEATED = re.compile(r"^(max_loops|tools) *:.*?^(\1) *:", re.MULTILINE | re.DOTALL)
_HINT = "Put the settings between two lines of ---, as `key: value`, and the prompt after them"


class Persona(BaseModel, validate_assignment=True):
    prompt: str = ""
    max_loops: int = Field(default=0, ge=0, le=100)
    tools: tuple[str, ...] = ()


def load_persona(root: Path, *, strict: bool = False) -> tuple[Persona, list[str]]:
    """With its warnings. With `strict`, what would be ignored is an error."""
    persona = Persona()
    _apply(shipped_text(Path(__file__).with_name("verifier.yaml")), persona)
    directory = agent_dir(None)
    assert directory is not None
    path = directory / "personas" / "verifier.yaml"
    if not os.path.lexists(path):
        return persona, []
    if is_inside(path, root):
        return persona, [f"{path} lies inside the audited project, so it is not read. Keep it outside."]
    try:
        problems = _apply(_read(path), persona)
    except (OSError, ValueError) as error:
        problems = [f"the whole file: {error}"]
    if strict and problems:
        listed = "; ".join(problems)
        raise UsageError(f"A bad persona is an error under --untrusted. Correct {path}: {listed}.")
    return persona, [f"Ignored in {path}: {problem}." for problem in problems]


def _read(path: Path) -> str:
    if not path.is_file():
        raise ValueError("it is not a regular file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError("it is over the limit of 256 KiB")
    try:
        text = decode(path.read_bytes())
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8 text. Save it as UTF-8") from error
    if "\0" in text:
        raise ValueError("it holds a NUL byte, so it is not text")
    return text


def _apply(text: str, persona: Persona) -> list[str]:
    """Set what the text sets, and return what is wrong with it."""
    settings, prompt = _parse(_CODE_FENCE.sub(r"\1", text))
    persona.prompt = prompt.strip() or persona.prompt
    problems: list[str] = []
    for key, value in settings.items():
        if key == "tools":
            persona.tools = _tools(value, problems) or persona.tools
        elif key == "max_loops":
            try:
                setattr(persona, key, value)
            except ValidationError:
                problems.append(f"max_loops is {value!r:.60}, but should be a whole number from 0 to 100")
        else:
            problems.append(f'the key "{one_line(key, 60)}"; only max_loops and tools are read')
    return problems


def _parse(text: str) -> tuple[dict[str, object], str]:
    import yaml

    start = 0
    opening = _OPENING.match(text)
    if opening:
        start = opening.end()
    closing = _CLOSING.search(text, start)
    assert closing is not None
    if not opening and not _SETTING.search(text, 0, closing.start()):
        return {}, text
    # YAML takes neither a tab nor a no-break space for a space, and both come with pasted text.
    front = re.sub("[\t\u00a0]", " ", text[: closing.start()])
    try:
        # This loader builds only strings, lists and mappings, so `no` and `010` stay as they were typed.
        settings = yaml.load(front, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        complaint = str(error).replace('in "<unicode string>",', "at")
        raise ValueError(f"{one_line(complaint, 300)}. {_HINT}") from error
    if not isinstance(settings, dict):
        raise ValueError(f"its front matter holds no keys. {_HINT}")
    repeated = _REPEATED.search(front)
    if repeated:
        line = front.count("\n", 0, repeated.start(2)) + 1
        raise ValueError(f"line {line}: {repeated[1]} is set twice. Keep one")
    return settings, text[closing.end() :]


def _tools(value: object, problems: list[str]) -> tuple[str, ...]:
    known = ", ".join(TOOL_NAMES)
    if isinstance(value, str):
        value = re.findall(r"[^\s,]+", value)
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        problems.append(f"tools, which should be a list of names from {known}")
        return ()
    names = dict.fromkeys(map(str.lower, value))
    for name in names:
        if name in ("edit", "write"):
            problems.append(f"the tool {name}; the verifier never changes the project")
        elif name not in (*TOOL_NAMES, PROMPT_TOOL):
            problems.append(f'the tool "{one_line(name, 60)}"; the tools are {known}')
    usable = tuple(name for name in TOOL_NAMES if name in names)
    if not usable:
        problems.append(f"tools, which names none of {known}")
    return usable
