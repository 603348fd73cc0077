"""Errors as file, line and message, from whatever a check printed.

A check may run any tool, so every language's formats are tried on every line. Some formats spread an
error over several lines: a heading gives the file or the message for the lines below it, and a stack
trace gives places before or after its exception.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.report import CheckError
from goal_auditor.core.text import one_line
from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.paths import relative
from goal_auditor.languages.protocol import PRINTED_FILE

MAX_ERRORS = 100
_MAX_LINE = 2000

_FORMATS = [(re.compile(rf"\s*--> {PRINTED_FILE}:(?P<line>\d+):\d+"), "error")]  # under its message
for _language in LANGUAGES:
    _FORMATS += [(re.compile(form.pattern), form.kind) for form in _language.error_formats]
_COMPILER_LINE = re.compile(rf"\s*{PRINTED_FILE}:(?P<line>\d+)(?::\d+)?(?::| -) (?P<message>.+)")
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception)\b.*")
# An exception's name need not end in Error. In a trace, it is the first such line after the frames.
_RAISED = re.compile(r"(?:E +)?((?:\w+\.)*[A-Za-z_]\w*(?:: .*)?)")
_TRACE_END = re.compile(r'^  File ".*\n(?:[ \t].*\n)*(\w[\w.]*(?:: .*)?)$', re.MULTILINE)
_THROWN = re.compile(r"^(?:E +|Uncaught )?([\w.]*(?:Error|Exception)\b(?: \[\w+\])?: .*)$", re.MULTILINE)
_COMPLAINT = re.compile(r"error|fail|not (?:found|met)|no such|no module|cannot|missing", re.IGNORECASE)
_ADVICE = re.compile(r"(?:note|warning|help|hint)\b")
_INSTALLED = re.compile("|".join(language.dependency_paths for language in LANGUAGES))
_NO_PROGRAM = (
    r"(?:: line \d+: (\S+): No such file or directory|([^\s:]+): (?:command )?not found)$",
    r"The program \1\2 was not found",
)


def readable(output: str) -> str:
    """The output without what our hooks and options added to it."""
    for language in LANGUAGES:
        output = language.readable(output)
    return output


def errors_in(output: str, root: Path, cwd: str, limit: int | None = MAX_ERRORS) -> list[CheckError]:
    errors: dict[CheckError, None] = {}
    for printed, line, message in _places(output, root):
        file = relative(printed, root, cwd)
        if file and not _INSTALLED.search(file) and not _ADVICE.match(message):
            errors[CheckError(file=file, line=int(line[:9]), message=one_line(message, 400))] = None
            if len(errors) == limit:
                break
    return list(errors)


def _places(output: str, root: Path) -> Iterator[tuple[str, str, str]]:
    heading = ""
    last_frame = None  # in the project's own code, of a trace whose exception is still to come
    for line in output.splitlines():
        text = line[:_MAX_LINE].rstrip()
        kind, place = _place_in(text)
        raised = _RAISED.fullmatch(text)
        if kind == "frame above exception":
            if relative(place["file"], root) and not _INSTALLED.search(place["file"]):
                last_frame = place
        elif kind == "frame below exception":
            if _EXCEPTION.match(heading):
                yield place["file"], place["line"], heading
        elif last_frame and raised:
            yield last_frame["file"], last_frame["line"], raised[1]
            last_frame = None
        elif kind == "error":
            yield place.get("file", heading or "."), place["line"], place.get("message", heading)
        elif text[:1].strip():
            # Between an exception and its frames may stand a diff of the compared values.
            is_diff = _EXCEPTION.match(heading) and text[0] in "+-0123456789"
            if not is_diff:
                heading = text


def _place_in(text: str) -> tuple[str | None, dict[str, str]]:
    """The kind of the first format that fits the line, and its groups."""
    for pattern, kind in (*_FORMATS, (_COMPILER_LINE, "error")):
        match = pattern.fullmatch(text)
        if match:
            return kind, match.groupdict()
    return None, {}


def last_words(output: str) -> str:
    """The likeliest cause, in output that names no file and line."""
    exceptions = _TRACE_END.findall(output[-20_000:]) or _THROWN.findall(output[-20_000:])
    if exceptions:
        return one_line(exceptions[-1], 400)
    lines = list(filter(str.strip, output.splitlines()))
    complaints = list(filter(_COMPLAINT.search, lines[-30:]))
    return one_line(" ".join((complaints or lines)[-3:]), 400)


def what_is_absent(output: str) -> str | None:
    """In plain words, for a check that could not run."""
    absences = [absence for language in LANGUAGES for absence in language.absences]
    for pattern, sentence in (*absences, _NO_PROGRAM):
        match = re.search(pattern, output[-20_000:], re.MULTILINE)
        if match:
            return f"{one_line(match.expand(sentence), 400)}."
    return None
