"""Errors as file, line and message, from whatever a check printed."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.report import CheckError
from goal_auditor.core.text import one_line
from goal_auditor.languages.paths import relative

MAX_ERRORS = 100
_MAX_LINE = 2000

_FILE = r"(?P<file>[^\s:()\"'][^:()\"']*\.\w+|[^\s:]*[Mm]akefile)"
_ONE_LINE = (
    re.compile(rf"{_FILE}\((?P<line>\d+),\d+\): (?P<message>.+)"),  # tsc
    re.compile(rf"(?:vet: )?{_FILE}:(?P<line>\d+)(?::\d+)?(?::| -) (?P<message>.+)"),  # most compilers
)
_ARROW = re.compile(rf"\s*--> {_FILE}:(?P<line>\d+):\d+")  # rustc and ruff, under their message
_UNDER_FILE = re.compile(r"\s+(?P<line>\d+):\d+\s+(?P<message>error\s.+)")  # eslint's default
_PYTHON_FRAME = re.compile(r'\s+File "(?P<file>[^"<]+)", line (?P<line>\d+)')
_NODE_FRAME = re.compile(r"\s+at (?:.* \()?(?:file://)?(?P<file>/[^:]+):(?P<line>\d+):\d+\)?")
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception)\b.*")
_ABOUT_OUR_REPORT = re.compile(r"(?:Test results written to:|JSON report written to) \S*/\.goal-auditor-")
_COMPLAINT = re.compile(r"error|fail|not (?:found|met)|no such|no module|cannot|missing", re.IGNORECASE)
_ADVICE = re.compile(r"(?:note|warning|help|hint)\b")
_INSTALLED = re.compile(r"(?:^|/)(?:node_modules|site-packages)/")
_ABSENT = (
    (re.compile(r"^(/\S+): No module named (\w+)$", re.MULTILINE), r"\2 is not installed for \1"),
    (re.compile(r"No module named '(\w+)'"), r"The Python module \1 is not installed"),
    (re.compile(r"Missing required plugins: (.+)"), r"pytest lacks the plugin \1"),
    (re.compile(r"unrecognized arguments: (--?[\w-]+)"), r"pytest lacks the plugin that provides \1"),
    (re.compile(r"Cannot find (?:module|package) '([\w@][^']*)'"), r"The package \1 is not installed"),
    (re.compile(r"([^\s:]+): (?:command )?not found$", re.MULTILINE), r"The program \1 was not found"),
    (
        re.compile(r"^g?make\S*: (\S+): No such file or directory$", re.MULTILINE),
        r"The program \1 was not found",
    ),
    (
        re.compile(r"(\S+@v\S+): module lookup disabled"),
        r"The Go module \1 is not downloaded: run `go mod download`",
    ),
)


def readable(output: str) -> str:
    """The output without mention of our hooks, and with ruff's JSON lines in the form that compilers use."""
    lines = (line for line in output.split("\n") if not _ABOUT_OUR_REPORT.match(line))
    return "\n".join(_from_ruff(line) if line.startswith('{"') else line for line in lines)


def _from_ruff(line: str) -> str:
    try:
        item = json.loads(line)
        place = f"{item['filename']}:{item['location']['row']}:{item['location']['column']}"
        return f"{place}: {item['code']} {item['message']}"
    except (ValueError, KeyError, TypeError, RecursionError):
        return line


def errors_in(output: str, root: Path, cwd: str) -> list[CheckError]:
    errors: dict[CheckError, None] = {}
    for printed, line, message in _places(output, root):
        file = relative(printed, root, cwd)
        if file and not _INSTALLED.search(file) and not _ADVICE.match(message):
            errors[CheckError(file=file, line=int(line[:9]), message=one_line(message, 400))] = None
            if len(errors) == MAX_ERRORS:
                break
    return list(errors)


def _places(output: str, root: Path) -> Iterator[tuple[str, str, str]]:
    heading = ""
    frame: re.Match[str] | None = None
    for text in (line[:_MAX_LINE].rstrip() for line in output.splitlines()):
        if match := _ARROW.fullmatch(text):
            yield match["file"], match["line"], heading
        elif match := _UNDER_FILE.fullmatch(text):
            yield heading or ".", match["line"], match["message"]
        elif match := _PYTHON_FRAME.match(text):
            frame = match if relative(match["file"], root) and not _INSTALLED.search(text) else frame
        elif match := _NODE_FRAME.fullmatch(text):
            if _EXCEPTION.match(heading):
                yield match["file"], match["line"], heading
        elif frame and _EXCEPTION.match(text):
            yield frame["file"], frame["line"], text
            frame = None
        elif match := next(filter(None, (form.fullmatch(text.lstrip()) for form in _ONE_LINE)), None):
            yield match["file"], match["line"], match["message"]
        elif text[:1].strip() and not (_EXCEPTION.match(heading) and text[0] in "+-0123456789"):
            heading = text


def last_words(output: str) -> str:
    """The likeliest cause, in output that names no file and line."""
    lines = [line for line in output.splitlines() if line.strip()]
    return one_line(" ".join(([line for line in lines[-30:] if _COMPLAINT.search(line)] or lines)[-3:]), 400)


def what_is_absent(output: str) -> str | None:
    """In plain words, for a check that could not run."""
    found = (match.expand(words) for form, words in _ABSENT if (match := form.search(output[-20_000:])))
    return next((f"{one_line(sentence, 400)}." for sentence in found), None)
