"""The auditor's tools. Each runs in the sandbox, and asks no more of its image than POSIX does."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from shlex import quote
from typing import Any, NamedTuple

from goal_auditor.core.text import cut, one_line, well_formed
from goal_auditor.isolation.protocol import Box
from goal_auditor.models.protocol import Tool, ToolCall

MAX_OUTPUT = 24_000
MAX_ARGUMENT = 30_000
MAX_FILE_BYTES = 8 * 1024 * 1024
MAX_LINE = 2000
READ_LINES = 500

_NOT_SEARCHED = (".git", "node_modules", ".venv", "venv", "__pycache__", ".mypy_cache", ".tox")
_STRING, _INTEGER, _BOOLEAN = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}


def _tool(name: str, description: str, required: Sequence[str], **properties: Mapping[str, str]) -> Tool:
    return Tool(name, description, {"type": "object", "properties": properties, "required": list(required)})


TOOLS = {
    tool.name: tool
    for tool in (
        _tool(
            "bash",
            "Run a shell command in the project. Files last between calls; processes, variables and cd do not.",
            ["command"],
            command=_STRING,
        ),
        _tool(
            "read",
            "Read a text file, `limit` lines from line `offset`.",
            ["path"],
            path=_STRING,
            offset=_INTEGER,
            limit=_INTEGER,
        ),
        _tool(
            "grep",
            "Search files for a regular expression.",
            ["pattern"],
            pattern=_STRING,
            path=_STRING,
            glob=_STRING,
            ignore_case=_BOOLEAN,
        ),
        _tool("find", "List the files that match a glob.", ["pattern"], pattern=_STRING, path=_STRING),
        _tool("ls", "List a directory.", [], path=_STRING),
    )
}
TOOL_NAMES = tuple(TOOLS)


class Outcome(NamedTuple):
    ok: bool
    output: str = ""
    """What came from the project."""
    remark: str = ""
    """What the host says about it."""


class _Misuse(Exception):
    """A call that the model can put right."""


def summary(call: ToolCall) -> str:
    """A call's input, for the record: the one argument itself, or all of them as JSON."""
    values = list((call.arguments or {}).values())
    if len(values) == 1 and isinstance(values[0], str):
        return cut(values[0], MAX_ARGUMENT)
    return cut(json.dumps(call.arguments, ensure_ascii=False), MAX_ARGUMENT) if values else ""


@dataclass(frozen=True)
class Workbench:
    box: Box
    offered: Sequence[str]
    timeout_s: float | None

    async def use(self, call: ToolCall) -> Outcome:
        try:
            if call.name not in self.offered:
                raise _Misuse(f"There is no such tool. The tools are: {', '.join(self.offered)}.")
            arguments = _checked(TOOLS[call.name], call.arguments)
        except _Misuse as misuse:
            return Outcome(False, remark=str(misuse))
        match call.name:
            case "read":
                return await self._read(**arguments)
            case "grep":
                return await self._run(_grep(**arguments), nothing="No match.")
            case "find":
                return await self._run(_find(**arguments), nothing="No match.")
            case "ls":
                return await self._run(f"ls -Ap {_operand(**arguments)}", nothing="It is empty.")
        return await self._run(arguments["command"], nothing="It succeeded and printed nothing.")

    async def _run(self, command: str, nothing: str) -> Outcome:
        result = await self.box.run(
            command, timeout_s=self.timeout_s, env={"NO_COLOR": "1"}, max_output=MAX_OUTPUT
        )
        output, remarks = result.output.rstrip("\n"), []
        if result.truncated:
            remarks.append("The output was cut in the middle; ask for less.")
        if result.timed_out:
            remarks.append(f"Stopped at the time limit of {self.timeout_s:g} s.")
        elif result.exit_code:
            remarks.append(f"Exit code {result.exit_code}.")
        return Outcome(result.ok, output, " ".join(remarks) or ("" if output else nothing))

    async def _read(self, path: str, offset: int = 1, limit: int = READ_LINES) -> Outcome:
        data = await self.box.read(path, max_bytes=MAX_FILE_BYTES + 1)
        if data is None:
            return Outcome(False, remark="There is no such file, or it is not a regular file.")
        if b"\0" in data[:8192]:
            return Outcome(False, remark="It is not a text file. Use bash to examine it.")
        if not data:
            return Outcome(True, remark="The file is empty.")
        lines = data[:MAX_FILE_BYTES].decode("utf-8-sig", "replace").removesuffix("\n").split("\n")
        first = max(offset, 1)
        shown = _numbered(lines, first, limit if limit > 0 else READ_LINES)
        last, remarks = first + len(shown) - 1, []
        if not shown or last < len(lines):
            remarks.append(f"The file has {len(lines)} lines.")
        if shown and last < len(lines):
            remarks.append(f"It was cut after line {last}; go on with offset {last + 1}.")
        if len(data) > MAX_FILE_BYTES:
            remarks.append(
                f"That counts only its first {MAX_FILE_BYTES // 2**20} MiB; use bash for the rest."
            )
        return Outcome(bool(shown), "\n".join(shown), " ".join(remarks))


def _numbered(lines: Sequence[str], first: int, limit: int) -> list[str]:
    shown, room = [], MAX_OUTPUT
    for number, line in enumerate(lines[first - 1 : first - 1 + limit], first):
        rest = f" [… {len(line) - MAX_LINE} characters cut …]" if len(line) > MAX_LINE else ""
        text = f"{number}\t{line[:MAX_LINE].rstrip(chr(13))}{rest}"
        if (room := room - len(text) - 1) < 0:
            break
        shown.append(text)
    return shown


def _checked(tool: Tool, given: Mapping[str, Any] | None) -> dict[str, Any]:
    """Models leave options null, add ones of their own and quote numbers; none of that is an error."""
    if given is None:
        raise _Misuse("The arguments were not a JSON object. Send the call again.")
    arguments = {
        name: _value(name, given[name], kind["type"])
        for name, kind in tool.schema["properties"].items()
        if given.get(name) not in (None, "")
    }
    if missing := [name for name in tool.schema["required"] if name not in arguments]:
        raise _Misuse(f"`{missing[0]}` is required.")
    return arguments


def _value(name: str, value: object, kind: str) -> object:
    word = str(value).lower()
    if kind == "string" and isinstance(value, str):
        if "\0" in value or len(value) > MAX_ARGUMENT:
            raise _Misuse(f"`{name}` must hold no NUL and at most {MAX_ARGUMENT} characters.")
        return well_formed(value)
    if kind == "integer" and (digits := word.removesuffix(".0")).isdecimal() and len(digits) < 10:
        return int(digits)
    if kind == "boolean" and word in ("true", "false"):
        return word == "true"
    raise _Misuse(f"`{name}` must be of type {kind}, and not {one_line(json.dumps(value), 40)}.")


def _operand(path: str = ".") -> str:
    """Quoted, and never mistaken for an option."""
    return quote(path if path.startswith(("/", "./")) or path == "." else f"./{path}")


def _files(path: str, glob: str | None) -> str:
    """A `find` command that fails on a missing path. It enters a skipped directory only if started in it."""
    start = path.rstrip("/") or "/"
    skipped = " -o ".join(f"-name {name}" for name in _NOT_SEARCHED if name != start.rpartition("/")[2])
    tests = ""
    if glob:
        # In `-path`, a star also matches a slash.
        flat = glob.removeprefix("./").removeprefix("**/").replace("**/*", "*").replace("**/", "*")
        head, brace, rest = flat.partition("{")
        options, _, tail = rest.partition("}")
        patterns = [f"{head}{option}{tail}" for option in options.split(",")[:20]] if brace else [flat]
        each = [f"-path {quote('*/' + p.lstrip('/'))}" if "/" in p else f"-name {quote(p)}" for p in patterns]
        tests = f"\\( {' -o '.join(each)} \\)"
    operand = _operand(start)
    return f"ls -d {operand} >/dev/null || exit; find -H {operand} \\( {skipped} \\) -prune -o {tests}"


def _find(pattern: str, path: str = ".") -> str:
    return f"{_files(path, pattern)} -print | sort"


def _grep(pattern: str, path: str = ".", glob: str | None = None, ignore_case: bool = False) -> str:
    search = f"grep $syntax -n{'i' * ignore_case} -e {quote(pattern)}"
    return (
        # Models write `\d` and `(?i)`, which only Perl syntax has.
        "syntax=-E; echo x | grep -qP x 2>/dev/null && syntax=-P; "
        # A bad pattern must not look like no match.
        f"echo x | {search} >/dev/null; [ $? -le 1 ] || exit 2; "
        f"{_files(path, glob)} -type f -exec {search} /dev/null {{}} +; exit 0"
    )
