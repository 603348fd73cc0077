"""Reads from a failure what the sandbox lacks: a server, a variable, a file of the host's, or the network.

A check that passes on the user's machine may fail in a box, which has none of these until the settings
give them. Nobody should go looking for that fault in the code. The words of the failure are the only
evidence, and the project writes them, so a lack never lets a check pass: it changes what is said, and turns
"failed" into "could not run" where no test got anywhere.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Tree
from goal_auditor.evidence.checks.hints import SERVERS, Hints, Server, read_hints
from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.results import Case
from goal_auditor.system.paths import real

_MAX_LINES = 4000
_MAX_LINE = 1000
_LINES_OF_A_TRACE = 60

_NO_HOST = (
    r"Name or service not known|failure in name resolution|EAI_AGAIN|ENOTFOUND|could not translate host name"
    r"|failed to resolve host|no such host|UnknownHostException|Could not resolve host|Network is unreachable"
    r"|Unknown (?:MySQL )?server host|dial tcp: lookup|ENETUNREACH"
)
_NO_ANSWER = re.compile(
    rf"{_NO_HOST}|[Cc]onnection refused|ECONNREFUSED|Connect call failed|Cannot assign requested address"
    r"|connection to server on socket .* failed|Can't (?:connect to|reach) .*server|Connection to \S+ refused"
)
_VARIABLE = r"(?P<name>[A-Z][A-Z0-9_]+)"
_UNSET = [
    re.compile(rf"Set the {_VARIABLE} environment variable"),
    re.compile(rf"{_VARIABLE} not found\. Declare it as envvar"),
    re.compile(rf"Environment variable not found: {_VARIABLE}"),
    re.compile(rf"EnvError: Environment variable \W{_VARIABLE}\W not set"),
    re.compile(rf"\b{_VARIABLE}: (?:unbound variable|parameter (?:null or )?not set)$"),
]
_NO_KEY = re.compile(rf"""(?:KeyError: |key not found: )['"]{_VARIABLE}['"]""")
_READS_VARIABLES = re.compile(r"environ|<frozen os>|/os\.py|\bENV\b")
_SAYS_MISSING = re.compile(
    r"not (?:be )?(?:set|defined|found|empty|provided|configured)|must be (?:set|defined|provided)|\bunset\b"
    r"|required?s?\b|missing|undefined|\bneeds\b|\bset (?:the )?\$?[A-Z]",
    re.IGNORECASE,
)
_ABOUT_A_NAME_IN_CODE = re.compile(r"(?:Name|Import|Attribute|Reference|Type)Error|\.\w+[:(]\d+[:,]")
_QUOTES_CODE = re.compile(r"^(?:>|\s{4}|\s*\d+ *\|)|\bassert\b|AssertionError")
_NO_FILE = re.compile(r"No such file or directory|ENOENT|not found|does not exist|Cannot find module", re.I)
_PATH = re.compile(r"""(?<=['"])[\w./][^'"\0]*(?=['"])|(?<![\w./'"])[\w.@+-]*(?:/[\w.@+-]+)+""")
# What a box has of its own, and where people keep their keys.
_NOT_TO_MOUNT = re.compile(
    r"^/(?:proc|sys|dev|run|var/run)/|^/etc/(?:shadow|ssh|ssl/private)|goal-auditor(?:/|\.json)"
    r"|/\.(?:ssh|gnupg|aws|azure|kube|docker|pi|claude|codex|gemini|netrc|npmrc|pypirc|pgpass|git-\w+|env|config)\b"
)


@dataclass(frozen=True)
class Lack:
    kind: Literal["service", "variable", "mount", "network"]
    name: str
    quote: str
    """The line that shows it."""

    @property
    def sentence(self) -> str:
        if self.kind == "service":
            [title] = [server.title for server in SERVERS if server.name == self.name]
            return f"The sandbox has no {title} server at that address."
        if self.kind == "variable":
            return f"The sandbox lacks the variable {self.name}."
        if self.kind == "mount":
            return f"The sandbox does not show {one_line(self.name)}."
        return "The sandbox has no network."

    @property
    def stops_a_check(self) -> bool:
        return self.kind in ("service", "variable")


def lacks_in(output: str, cases: Sequence[Case], tree: Tree, root: Path) -> list[Lack]:
    """For a run that failed. Each lack is named once."""
    hints = read_hints(tree)
    lines = [line[:_MAX_LINE].rstrip() for line in output.splitlines()[-_MAX_LINES:]]
    messages = list(dict.fromkeys(case.message for case in cases if case.outcome == "failed"))
    found: dict[tuple[str, str], Lack] = {}
    lines += messages[:_MAX_LINES]
    for number, line in enumerate(lines):
        above = lines[max(0, number - _LINES_OF_A_TRACE) : number]
        if not _QUOTES_CODE.search(line):
            for lack in _lacks_on(line, above, hints, root):
                found.setdefault((lack.kind, lack.name), lack)
    # A server's name that does not resolve is no wish for the network.
    if any(lack.kind == "service" for lack in found.values()):
        found.pop(("network", ""), None)
    return list(found.values())


def explains(lacks: Sequence[Lack], case: Case) -> bool:
    """Whether the test failed for one of these servers or variables."""
    for lack in lacks:
        if lack.kind == "service" and _NO_ANSWER.search(case.message):
            return True
        if lack.kind == "variable" and lack.name in case.message:
            return True
    return False


def about_lacks(lacks: Sequence[Lack]) -> str:
    """For the agent, which would otherwise search the code for the cause."""
    sentences = [lack.sentence for lack in lacks[:5]]
    if any(lack.kind != "network" for lack in lacks):
        sentences.append(
            "If the tests rightly need that, only the user can provide it: `goal-auditor doctor` prints the setting."
        )
    return " ".join(sentences)


def _lacks_on(line: str, above: Sequence[str], hints: Hints, root: Path) -> Iterator[Lack]:
    quote = one_line(line.removeprefix("E "), 300)
    if _NO_ANSWER.search(line):
        server = _server_named(line, above, hints)
        if server:
            yield Lack("service", server.name, quote)
        elif re.search(_NO_HOST, line):
            yield Lack("network", "", quote)
        return
    for name in _unset_variables(line, above, hints):
        yield Lack("variable", name, quote)
    places = [language.linked_package(line, root) for language in LANGUAGES]
    if _NO_FILE.search(line):
        # A program names itself at the start of its message.
        for path in _PATH.findall(re.sub(r"^/\S+: (?=.*: )", "", line)):
            places.append(_where_it_leads(Path(os.path.normpath(root / path)), root))
    for place in places:
        if place and may_be_mounted(place, root):
            yield Lack("mount", str(place), quote)


def _where_it_leads(path: Path, root: Path) -> Path:
    """A path in the project may pass through a link to something outside."""
    if path.is_relative_to(root):
        for part in (*reversed(path.parents), path):
            if part.is_relative_to(root) and not real(part).is_relative_to(root):
                return real(part)
    return path


def _server_named(line: str, above: Sequence[str], hints: Hints) -> Server | None:
    """By the line itself, or else by a port or a client's module in the nearest line of the trace."""
    for text in (line, *reversed(above)):
        for server in SERVERS:
            signs = [rf"(?<![\d.])(?<!line )(?<!py:){server.port}\b", rf"/(?:{server.words})\w*/"]
            if text is line:
                signs.append(server.words)
            for service in hints.services:
                if service.server == server and text is line:
                    signs.append(rf"""(?:['"]|AGAIN |FOUND |lookup ){re.escape(service.name)}(?![\w.-])""")
                if service.server == server and service.published_port:
                    signs.append(rf"(?:port |:|', ){service.published_port}\b")
            if re.search("|".join(signs), text):
                return server
    return None


def _unset_variables(line: str, above: Sequence[str], hints: Hints) -> Iterator[str]:
    for pattern in _UNSET:
        for match in pattern.finditer(line):
            yield match["name"]
    no_key = _NO_KEY.search(line)
    if no_key and (no_key["name"] in hints.variables or any(map(_READS_VARIABLES.search, above[-25:]))):
        yield no_key["name"]
    # Projects say it in words of their own, so the name must be known for a variable's.
    if _SAYS_MISSING.search(line) and not _ABOUT_A_NAME_IN_CODE.search(line):
        for name in re.findall(rf"\b{_VARIABLE}\b", line):
            if name in hints.variables or ("_" in name and name in os.environ):
                yield name
    # pydantic names each missing field on the line above, in small letters.
    if "Field required" in line and above:
        name = above[-1].removeprefix("E ").strip().upper()
        if name in hints.variables:
            yield name


def may_be_mounted(path: Path, root: Path) -> bool:
    """Whether the host has it outside the project, and proposing it would not lay the user's keys open."""
    place = real(path) if len(str(path)) < 1000 and os.path.exists(path) else None
    if place is None or path.is_relative_to(root) or place.is_relative_to(root) or root.is_relative_to(place):
        return False
    is_shown_anyway = re.match(r"/(?:usr/(?:local/)?)?(?:s?bin|lib\w*|share|include)/", str(path))
    if is_shown_anyway or real(Path.home()).is_relative_to(place):
        return False
    return not (_NOT_TO_MOUNT.search(str(path)) or _NOT_TO_MOUNT.search(str(place)))
