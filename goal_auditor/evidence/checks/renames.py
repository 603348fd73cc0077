"""The functions, classes, modules and files that a change renames, and old text written with the new names.

A name counts as renamed if its definition is gone, a new one has come, and the change's own edits put the
one where the other stood. A file counts as renamed if it is gone and a much alike one has come. A wrong
guess hides nothing: the old tests must still pass under the new names, with their old expected values.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from weakref import WeakKeyDictionary

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.checks.affected import defined_in
from goal_auditor.languages import syntax_of
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.paths import folder_of
from goal_auditor.languages.replay import with_new_tests
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import words

MAX_PAIRS_OF_FILES = 40_000
MAX_DIFFED = 5000
MIN_LIKENESS = 0.5

_TOKEN = re.compile(r"\w+|[^\w\s]")
_METHOD = re.compile(r"^[ \t]+(?:[a-z]+ )*(\w+)\([^()\n]*\)[^=;{\n]*\{", re.MULTILINE)
_STRING = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""")
_NAMES_CODE_IN_STRINGS = re.compile(r"import|\bfrom\b|require|patch|mock|spy|stub|attr\b", re.IGNORECASE)
_UP_TO_A_TITLE = re.compile(
    r"""\s*(?:(?:\w+\.)?(?:test|it|describe|suite|Run)[\w.]*\(\s*(["'`]).*?\1|(?:async )?fn \w+\(\))"""
)


@dataclass(frozen=True)
class Renames:
    files: Mapping[str, str]
    names: Mapping[str, str]
    """Definitions, and the words by which code names a renamed module or package."""

    def follow(self, path: str, line: str) -> str:
        """One line of the file at `path`, with the new names. Expected strings and tests' titles stay."""
        title = _UP_TO_A_TITLE.match(line)
        if title:
            return title[0] + self.follow(path, line[title.end() :])
        if _NAMES_CODE_IN_STRINGS.search(line):
            return self._follow_imports(path, line)
        pieces = _STRING.split(line)
        pieces[::2] = map(self.follow_words, pieces[::2])
        return "".join(pieces)

    def follow_words(self, text: str) -> str:
        return re.sub(r"\w+", lambda word: self.names.get(word[0], word[0]), text)

    def _follow_imports(self, path: str, line: str) -> str:
        spellings = dict(self.names)
        for old, new in self.files.items():
            for was, now in _spellings(path, old, new):
                if was in line:
                    spellings[was] = now
        if not spellings:
            return line
        longest_first = sorted(spellings, key=len, reverse=True)
        pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?![\w-])"
        return re.sub(pattern, lambda found: spellings[found[0]], line)


def _spellings(importer: str, old: str, new: str) -> Iterator[tuple[str, str]]:
    """The ways in which `importer` may name a file, before and after its move."""
    old, new = posixpath.splitext(old)[0], posixpath.splitext(new)[0]
    yield _relative(old, importer), _relative(new, importer)
    old_parts, new_parts = old.split("/"), new.split("/")
    while old_parts and new_parts:
        yield "/".join(old_parts), "/".join(new_parts)
        yield ".".join(old_parts), ".".join(new_parts)
        if len(old_parts) > 1 and len(new_parts) > 1:
            yield _from_package(old_parts), _from_package(new_parts)
        # Any folder that they share may be the top of the import path.
        if old_parts.pop(0) != new_parts.pop(0):
            return


def _relative(path: str, importer: str) -> str:
    relative = posixpath.relpath(path, folder_of(importer))
    return relative if relative.startswith("../") else f"./{relative}"


def _from_package(parts: list[str]) -> str:
    return f"{'.'.join(parts[:-1])} import {parts[-1]}"


_found: WeakKeyDictionary[Change, Renames] = WeakKeyDictionary()


def find_renames(change: Change) -> Renames:
    """Several experiments ask, and a large change is slow to compare."""
    if change not in _found:
        _found[change] = _find(change)
    return _found[change]


def _find(change: Change) -> Renames:
    if change.before is None:
        return Renames({}, {})
    files = _moved_files(change, change.before)
    names = _renamed_definitions(change, change.before, files)
    for old, new in files.items():
        names = {**_renamed_path_parts(old, new, change.after), **names}
    return Renames(files, names)


def _moved_files(change: Change, before: Tree) -> dict[str, str]:
    gone, come = {}, {}
    for path, status in change.paths.items():
        if status == "deleted" and role_of(path) == "source":
            gone[path] = words(before.text(path) or "")
        elif status == "added" and role_of(path) == "source":
            come[path] = words(change.after.text(path) or "")
    if len(gone) * len(come) > MAX_PAIRS_OF_FILES:
        return {}
    candidates = []
    for old, old_words in gone.items():
        for new, new_words in come.items():
            likeness = len(old_words & new_words) / (len(old_words | new_words) or 1)
            same_name = posixpath.basename(old) == posixpath.basename(new)
            if likeness >= MIN_LIKENESS and syntax_of(old) is syntax_of(new):
                candidates.append((likeness, same_name, old, new))
    moved: dict[str, str] = {}
    for _, _, old, new in sorted(candidates, reverse=True):
        if old not in moved and new not in moved.values():
            moved[old] = new
    return moved


def _renamed_path_parts(old: str, new: str, after: Tree) -> dict[str, str]:
    old_parts, new_parts = posixpath.splitext(old)[0].split("/"), posixpath.splitext(new)[0].split("/")
    renamed = {}
    if old_parts[-1] != new_parts[-1]:
        renamed[old_parts[-1]] = new_parts[-1]
    if len(old_parts) == len(new_parts):
        for depth, (was, now) in enumerate(zip(old_parts[:-1], new_parts[:-1], strict=True), 1):
            folder = "/".join(old_parts[:depth]) + "/"
            if was != now and not any(path.startswith(folder) for path in after.entries):
                renamed[was] = now
    # A module is often named after a function in it, which keeps its own name.
    defined = defined_in(after.text(new) or "")
    return {was: now for was, now in renamed.items() if was not in defined}


def _renamed_definitions(change: Change, before: Tree, files: Mapping[str, str]) -> dict[str, str]:
    old_names: Counter[str] = Counter()
    new_names: Counter[str] = Counter()
    for path in change.paths:
        if role_of(path) == "source":
            old_names.update(_definitions(before, path))
            new_names.update(_definitions(change.after, path))
    gone, come = old_names - new_names, new_names - old_names
    if not gone or not come:
        return {}
    votes: Counter[tuple[str, str]] = Counter()
    for path in change.paths:
        old_text, new_text = before.text(path), change.after.text(files.get(path, path))
        if old_text and new_text and syntax_of(path):
            votes.update(_replaced_words(old_text, new_text))
    renamed: dict[str, str] = {}
    for (old, new), _ in votes.most_common():
        if old in gone and new in come and old not in renamed and new not in renamed.values():
            renamed[old] = new
    return renamed


def _definitions(tree: Tree, path: str) -> set[str]:
    """Those of the product. The file's own tests and their helpers are replayed as they were."""
    no_tests = Catalog(Tree.of({path: ""}))
    text = with_new_tests(path, Catalog(tree), no_tests) or tree.text(path) or ""
    return defined_in(text) | (set(_METHOD.findall(text)) - {"if", "for", "while", "switch", "catch"})


def _replaced_words(old_text: str, new_text: str) -> Iterator[tuple[str, str]]:
    for old_lines, new_lines in _replaced(old_text.splitlines(), new_text.splitlines()):
        old_tokens, new_tokens = _TOKEN.findall("\n".join(old_lines)), _TOKEN.findall("\n".join(new_lines))
        for old, new in _replaced(old_tokens, new_tokens):
            yield from zip(old, new, strict=False)


def _replaced(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    if max(len(old), len(new)) > MAX_DIFFED:
        return
    for action, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if action == "replace":
            yield old[old_start:old_end], new[new_start:new_end]
