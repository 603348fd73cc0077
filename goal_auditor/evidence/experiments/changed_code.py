"""Which lines of a change are code, and the edits that put markers on them.

Each version of a file is first reduced to its code: comments, types and spacing are blanked out. The two
are then compared line by line, so a line that differs only in those is unchanged. A changed line belongs
to the spots that own its characters, and has run if one of their markers has.

Code that was removed has no line to mark, and yet a proof may rightly be about it. So the function that
lost it gets a marker too, or the whole file if that function is gone.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, count
from typing import TYPE_CHECKING

from goal_auditor.core.tree import Change, Content
from goal_auditor.evidence.checks.affected import changed_code
from goal_auditor.languages import LANGUAGES, syntax_of
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.tracing import MARKER, Spot, Tracer, nodes_of, span_of
from goal_auditor.workspace.diff import PatienceMatcher

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_PARSED_CHARS = 4_000_000
"""For one change. The files beyond it are not traced."""

_DATA = re.compile(
    r"[^.]*|\.[^.]*|.*\.(?:txt|json[c5l]?|ya?ml|toml|ini|cfg|conf|env|properties|lock|mod|sum|work|xml|[ct]sv"
    r"|html?|s?css|svg|png|jpe?g|gif|ico|pdf|mdx|pot?|in|snap|golden|pyi|d\.[cm]?ts)",
    re.IGNORECASE,
)
_TEST_SETTINGS = re.compile("|".join(language.test_settings for language in LANGUAGES))
_BLANK_OR_COMMENT = re.compile(r"\s*(?:$|//|/\*|\*/|\* |\*$|# |#$)")
_PUNCTUATION = frozenset(" \t\r\n\f{}()[];,")
_NOTHING = "\0"
_SPACE_IN_STRING = str.maketrans(" \t", "\1\2")
_WHOLE_FILE = 0
"""The index of the spot that is reached when the file is loaded."""


@dataclass(frozen=True)
class MarkedFile:
    path: str
    content: Content
    loaded: int
    """The marker that shows that the file was loaded."""
    lines: Mapping[int, frozenset[int]]
    """The markers of each changed line."""
    removals: frozenset[int]
    """The markers of the places that lost code."""


@dataclass
class MarkedCode:
    files: list[MarkedFile] = field(default_factory=list)
    adds_untraced_code: bool = False
    has_other_effects: bool = False
    """A program may meet the change where no marker is: in data, settings, or a file that is gone."""

    @property
    def adds_traced_code(self) -> bool:
        return any(file.lines for file in self.files)

    @property
    def adds_code(self) -> bool:
        return self.adds_traced_code or self.adds_untraced_code


def tracer_of(path: str) -> Tracer | None:
    for language in LANGUAGES:
        if language.syntax and syntax_of(path) is language.syntax:
            return language.tracer
    return None


def mark_change(change: Change) -> tuple[MarkedCode, bool]:
    """The source code that changed or, if none did, the test code. Also whether it adds code of either sort."""
    sources, tests = [], []
    for path in changed_code(change):
        if role_of(path) == "test" or _TEST_SETTINGS.fullmatch(posixpath.basename(path)):
            tests.append(path)
        else:
            sources.append(path)
    source_code = _mark_files(change, sources)
    if source_code.adds_code:
        return source_code, True
    test_code = _mark_files(change, tests)
    if source_code.files:
        return source_code, test_code.adds_code
    for path in sources:
        if path not in change.after and not _is_data(change, path):
            return source_code, test_code.adds_code
    test_code.has_other_effects |= bool(sources)
    return test_code, test_code.adds_code


def _mark_files(change: Change, paths: Iterable[str]) -> MarkedCode:
    code, numbers, room = MarkedCode(), count(1), MAX_PARSED_CHARS
    for path in paths:
        if path not in change.after or _is_data(change, path):
            code.has_other_effects = True
            continue
        room -= len(change.after.text(path) or "")
        versions = None
        if room >= 0:
            versions = _parse_both(change, path)
        if versions is None:
            code.has_other_effects = True
            code.adds_untraced_code |= _adds_lines(change, path)
            continue
        marked = _mark_file(change, path, *versions, numbers)
        if marked:
            code.files.append(marked)
    return code


def _is_data(change: Change, path: str) -> bool:
    if not _DATA.fullmatch(posixpath.basename(path)):
        return False
    return not (change.after.text(path) or "").startswith("#!")


def _adds_lines(change: Change, path: str) -> bool:
    """For a file that is not parsed: whether it gained anything but blank lines and comments."""
    new = change.after.text(path)
    if new is None:
        return role_of(path) == "source"
    old = (change.before and change.before.text(path)) or ""
    for _, _, new_start, new_end in _hunks(_without_comments(old), _without_comments(new)):
        if new_start < new_end:
            return True
    return False


def _without_comments(text: str) -> list[str]:
    return [line for line in text.splitlines() if not _BLANK_OR_COMMENT.match(line)]


class _Version:
    """One version of a file: its lines of code, and the spot that owns each character."""

    def __init__(self, tracer: Tracer, root: "SgNode", text: str) -> None:
        self.tracer, self.root, self.text = tracer, root, text
        self._code = _only_code(tracer, root, text)
        self._starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.lines: dict[int, str] = {}
        for number, line in enumerate(self._code.split("\n"), 1):
            indent = line[: len(line) - len(line.lstrip())]
            if _squeezed(line):
                self.lines[number] = indent + _squeezed(line)

        inner = sorted(tracer.spots(root, text), key=lambda spot: (spot.start, -spot.end))
        self.spots = [Spot(0, len(text), (0, "")), *inner]
        self._owners = [_WHOLE_FILE] * (len(text) + 1)
        self.parents = []
        for index, spot in enumerate(self.spots):
            self.parents.append(self._owners[spot.start])
            self._owners[spot.start : spot.end] = [index] * (spot.end - spot.start)

    def owners(self, line: int) -> set[int]:
        """Empty for a line with only brackets."""
        owners = set()
        for position in range(self._starts[line - 1], self._starts[line] - 1):
            character = self._code[position]
            if character != _NOTHING and character not in _PUNCTUATION:
                owners.add(self._owners[position])
        return owners

    def functions_at(self, lines: Iterable[int]) -> dict[str, int]:
        """The least indentation of these lines in each function. The empty name stands for the file."""
        depths: dict[str, int] = {}
        for line in lines:
            depth = len(self.lines[line]) - len(self.lines[line].lstrip())
            for owner in self.owners(line):
                index = owner
                while index != _WHOLE_FILE and not self.spots[index].function:
                    index = self.parents[index]
                name = self.spots[index].function or ""
                depths[name] = min(depth, depths.get(name, depth))
        return depths

    def signatures(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for spot in self.spots:
            if spot.function:
                found.setdefault(spot.function, set()).add(self.signature(spot))
        return found

    def signature(self, function: Spot) -> str:
        return _squeezed(self._code[function.start : function.opening[0]])


def _only_code(tracer: Tracer, root: "SgNode", text: str) -> str:
    """The text with every character in its place, but with `_NOTHING` for what is not code."""
    characters = list(text)
    for node in nodes_of(root, tracer.string_kinds):
        start, end = span_of(node)
        characters[start:end] = text[start:end].translate(_SPACE_IN_STRING)
    for start, end in tracer.not_code(root):
        characters[start:end] = re.sub(r"[^\n]", _NOTHING, text[start:end])
    return "".join(characters)


def _squeezed(code: str) -> str:
    return "".join(code.replace(_NOTHING, "").split())


def _parse_both(change: Change, path: str) -> tuple[_Version, _Version] | None:
    """None if markers cannot safely be put into this file."""
    from ast_grep_py import SgRoot

    tracer, text = tracer_of(path), change.after.text(path)
    if tracer is None or text is None or not change.after.content(path).data.endswith(text.encode()):
        return None
    root = Catalog(change.after).root(path)
    if root is None or root.find(kind="ERROR"):
        return None
    syntax = syntax_of(path)
    assert syntax is not None, "it was parsed"
    old_text = (change.before and change.before.text(path)) or ""
    old_root = SgRoot(old_text, syntax.grammars[posixpath.splitext(path)[1]]).root()
    try:
        return _Version(tracer, old_root, old_text), _Version(tracer, root, text)
    except IndexError:
        return None  # the parser made up for a missing part, such as a function's body


def _mark_file(
    change: Change, path: str, old: _Version, new: _Version, numbers: Iterator[int]
) -> MarkedFile | None:
    """None if its code is as it was."""
    lines, removals = _compare(old, new)
    if not lines and not removals:
        return None
    markers = {index: next(numbers) for index in sorted({_WHOLE_FILE}.union(removals, *lines.values()))}
    markers_by_line = {}
    for line, owners in lines.items():
        markers_by_line[line] = frozenset(markers[index] for index in owners)
    return MarkedFile(
        path=path,
        content=Content(_with_markers(new, markers).encode(), change.after.entries[path].mode),
        loaded=markers[_WHOLE_FILE],
        lines=markers_by_line,
        removals=frozenset(markers[index] for index in removals),
    )


def _compare(old: _Version, new: _Version) -> tuple[dict[int, set[int]], set[int]]:
    """The spots of each changed line, and those that lost code."""
    old_numbers, new_numbers = list(old.lines), list(new.lines)
    old_signatures = old.signatures()
    lines, shortened = {}, set()
    for old_start, old_end, new_start, new_end in _hunks(list(old.lines.values()), list(new.lines.values())):
        added = new_numbers[new_start:new_end]
        replacements = new.functions_at(added)
        for name, depth in old.functions_at(old_numbers[old_start:old_end]).items():
            # Code that moved into a branch is lost to the calls that do not take it.
            if name not in replacements or replacements[name] > depth:
                shortened.add(name)
        for line in added:
            owners = new.owners(line)
            for index in list(owners):
                spot = new.spots[index]
                # A signature that was altered takes effect when the function is defined.
                known = old_signatures.get(spot.function or "")
                if known and new.signature(spot) not in known:
                    owners.add(new.parents[index])
            if owners:
                lines[line] = owners

    removals = set()
    for index, spot in enumerate(new.spots):
        if spot.function and spot.function in shortened:
            removals.add(index)
    if shortened - new.signatures().keys():
        removals.add(_WHOLE_FILE)
    return lines, removals


def _hunks(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """An insertion that fits in several places is put in the last, where git shows it."""
    opcodes = PatienceMatcher(old, new).get_opcodes()
    for index, (tag, old_start, old_end, new_start, new_end) in enumerate(opcodes):
        if tag == "equal":
            continue
        shift = 0
        if tag == "insert" and index + 1 < len(opcodes):
            next_change = opcodes[index + 1][4]
            while new_end + shift < next_change and new[new_start + shift] == new[new_end + shift]:
                shift += 1
        yield old_start, old_end, new_start + shift, new_end + shift


def _with_markers(version: _Version, markers: Mapping[int, int]) -> str:
    name = f"{version.tracer.recorder_name}{markers[_WHOLE_FILE]}"
    numbers = range(markers[_WHOLE_FILE], max(markers.values()) + 1)
    recorder = version.tracer.recorder(version.root, version.text, name, numbers)
    # At one position, inner spots close before outer ones, and then outer spots open before inner ones.
    insertions = [(position, 0, text) for position, text in recorder]
    for index, number in markers.items():
        spot = version.spots[index]
        position, text = spot.opening
        insertions.append((position, index, text.replace(MARKER, f"{name}({number})")))
        if spot.closing:
            insertions.append((spot.closing[0], -index, spot.closing[1]))
    pieces, copied = [], 0
    for position, _, text in sorted(insertions, key=lambda insertion: insertion[:2]):
        pieces += [version.text[copied:position], text]
        copied = position
    return "".join([*pieces, version.text[copied:]])
