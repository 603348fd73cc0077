"""Taking the tests out of a CMake file, for the replay.

One file lists the product's sources and declares its tests. The replay needs the first as it is now, or
the new code would not build, and the second as it was: an old test must run in its old way, and a new
test's file is gone. So both versions are split into statements, each a command or a whole block such as
`if` … `endif`, and compared. Where they differ, a statement about tests comes from the baseline, and any
other from the new file. A statement that both have, with other contents, is merged in the same way.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from goal_auditor.core.tree import Change
from goal_auditor.languages.paths import in_test_folder

COMPILED = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp")

_STRING = r'"(?:\\.|[^"\\])*"|\[(=*)\[.*?\]\1\]'
_COMMENT = r"#\[(=*)\[.*?\]\2\]|#[^\n]*"
_TOKEN = re.compile(rf'{_STRING}|{_COMMENT}|[()]|(?:\\.|"(?:\\.|[^"\\])*"|[^\s()#"\\])+', re.DOTALL)
_TEST_WORD = re.compile(
    r"(?<![A-Za-z])(?i:(?:c|g|doc|unit|google)?test(?:s|ing)?)(?![a-z])|[a-z]Tests?(?![a-z])"
)
_BLOCKS = ("if", "foreach", "while", "function", "macro", "block")
_MAX_DEPTH = 50
# What these say of a test is what it needs of the product.
_FOLLOW_THE_PRODUCT = ("target_link_libraries", "target_include_directories", "add_dependencies")


@dataclass
class _Statement:
    name: str
    arguments: list[str]
    inside: list["_Statement"] = field(default_factory=list)
    """For a block: its statements, with the one that ends it."""

    @property
    def key(self) -> tuple[str, ...]:
        """What it keeps when it is edited."""
        if self.name in ("add_test", "list", *_BLOCKS):
            return self.name, *self.arguments[:2]
        return self.name, *self.arguments[:1]

    def __str__(self) -> str:
        return f"{self.name}({' '.join(self.arguments)})\n" + "".join(map(str, self.inside))


def is_cmake_file(path: str) -> bool:
    return path.endswith(".cmake") or posixpath.basename(path) == "CMakeLists.txt"


def without_comments(text: str) -> str:
    return "".join(map(str, _commands(text)))


def with_old_tests(change: Change, path: str) -> str | None:
    """The file as the replay needs it; None if that is as it is now."""
    old = change.before.text(path) if change.before else None
    new = change.after.text(path)
    if old is None or new is None:
        # The new tests of an added file are gone. A deleted file does no harm where nothing includes it.
        return "" if new and in_test_folder(path) else old
    merged = "".join(map(str, _Merge(change, path, old + "\n" + new).of(_statements(old), _statements(new))))
    return None if merged == without_comments(new) else merged


def _commands(text: str) -> Iterator[_Statement]:
    command, depth = _Statement("", []), 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token.startswith("#"):
            continue
        if token == ")":
            depth = max(depth - 1, 0)
            if depth == 0:
                yield command
                command = _Statement("", [])
                continue
        if depth:
            command.arguments.append(token)
        elif token != "(":
            command.name = token.lower()
        if token == "(":
            depth += 1


def _statements(text: str) -> list[_Statement]:
    open_blocks = [_Statement("", [])]
    for command in _commands(text):
        open_blocks[-1].inside.append(command)
        if command.name in _BLOCKS and len(open_blocks) < _MAX_DEPTH:
            open_blocks.append(command)
        elif command.name == f"end{open_blocks[-1].name}" and len(open_blocks) > 1:
            open_blocks.pop()
    return open_blocks[0].inside


class _Merge:
    def __init__(self, change: Change, path: str, both_texts: str) -> None:
        self._only_tests = in_test_folder(path)
        self._sources = {}
        """The names of the product's files that came or went."""
        for source, status in change.paths.items():
            is_test = in_test_folder(source) or _TEST_WORD.search(posixpath.basename(source))
            if status != "modified" and source.endswith(COMPILED) and not is_test:
                self._sources[posixpath.basename(source)] = status
        self._test_targets = set()
        for command in _commands(both_texts):
            if command.name == "add_executable" and _TEST_WORD.search(str(command)):
                self._test_targets.update(command.arguments[:1])

    def of(self, old: list[_Statement], new: list[_Statement]) -> list[_Statement]:
        merged: list[_Statement] = []
        matcher = SequenceMatcher(
            None, [each.key for each in old], [each.key for each in new], autojunk=False
        )
        for action, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            was, now = old[old_start:old_end], new[new_start:new_end]
            if action == "equal":
                merged += map(self._edited, was, now)
            else:
                merged += [each for each in now if not self._is_about_tests(each)]
                merged += filter(self._is_about_tests, was)
        return merged

    def _edited(self, old: _Statement, new: _Statement) -> _Statement:
        if new.inside:
            return _Statement(new.name, new.arguments, self.of(old.inside, new.inside))
        if new.name in _FOLLOW_THE_PRODUCT or not (self._is_about_tests(old) or self._is_about_tests(new)):
            return new
        # A test may compile the product's sources itself.
        kept = [word for word in old.arguments if self._status(word) != "deleted"]
        return _Statement(old.name, kept + [word for word in new.arguments if self._status(word) == "added"])

    def _status(self, argument: str) -> str | None:
        return self._sources.get(posixpath.basename(argument.strip('"')))

    def _is_about_tests(self, statement: _Statement) -> bool:
        if statement.name in ("find_package", "include_directories", "project"):
            return False
        if self._only_tests or statement.name == "return" or _TEST_WORD.search(str(statement)):
            return True
        return not self._test_targets.isdisjoint(statement.arguments[:1])
