"""What a change can affect: which checks, and which tests most of all."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from goal_auditor.core.tree import Change
from goal_auditor.languages import LANGUAGES, syntax_of
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.check import Check
from goal_auditor.languages.paths import folder_of, within
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import words

_PROSE = re.compile(
    r"(?:^|/)(?:[^/]*\.(?:md|rst|adoc)|LICEN[CS]E[^/]*|CHANGE[SL][^/.]*|AUTHORS|\.github/.*)$"
)
_NOTES = re.compile(
    r"(?:^|/)(?:(?:readme|notes?|todo|news|history|copying|notice|licen[cs]e)(?:\.txt)?|\.git\w+|\.editorconfig)$"
    r"|\.(?:mdx|markdown|png|jpe?g|gif|svg)$",
    re.IGNORECASE,
)
_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub(?:\(\w+\))?|const|unsafe)\s+)*"
    r"(?:def|class|function\*?|fn|func(?: \([^)]*\))?|struct|enum|trait|type)\s+(\w+)"
    r"|^(?:(?:export|pub)\s+)?(?:const|let|var|static)\s+(\w+)|^(?:(?:module\.)?exports\.)?(\w+)\s*=",
    re.MULTILINE,
)
_NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib", "main", "__main__")
_MIXING = [language for language in LANGUAGES if language.mixes_with_others]
_PACKAGE_FILE = re.compile("|".join(language.package_files for language in LANGUAGES))


def defined_in(text: str) -> set[str]:
    return set(map("".join, _DEFINITION.findall(text)))


def concerns(check: Check, path: str) -> bool:
    """Whether a change to this file can alter the check's result, as far as its place and language tell."""
    if _is_of_another_language(check, path):
        return False
    if within(check.cwd, folder_of(path)):
        return True
    return any(within(path, folder) for folder in (check.cwd, *check.uses))


def _is_of_another_language(check: Check, path: str) -> bool:
    if not check.suffixes or any(check.suffixes == language.suffixes for language in _MIXING):
        return False
    name = posixpath.basename(path)
    for language in LANGUAGES:
        is_its_file = name.endswith(language.suffixes) or name in language.manifests
        if is_its_file and check.suffixes != language.suffixes and language not in _MIXING:
            return role_of(path) != "other"
    return False


def changed_code(change: Change) -> list[str]:
    return [path for path in change.paths if not _PROSE.search(path) or role_of(path) == "test"]


def is_prose(path: str) -> bool:
    """Whether a file is only there to be read or looked at, as far as its name tells."""
    return bool(_PROSE.search(path) or _NOTES.search(path)) and role_of(path) != "test"


def module_names(path: str) -> set[str]:
    """The words by which other files would name this one."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    if stem in _NAMED_BY_FOLDER or _PACKAGE_FILE.fullmatch(name):
        return words(posixpath.basename(folder)) or {stem}
    return words(stem) or {stem}


def touched_names(change: Change) -> set[str]:
    """The definitions in source files that hold a changed line."""
    touched: set[str] = set()
    for path in change.paths:
        if role_of(path) == "source":
            old = (change.before and change.before.text(path)) or ""
            new = change.after.text(path) or ""
            touched.update(_around_new_lines(old, new), _around_new_lines(new, old))
    return touched


def _around_new_lines(old: str, new: str) -> Iterator[str]:
    unchanged = Counter(old.splitlines())
    outer = inner = ""
    for line in new.splitlines():
        definition = _DEFINITION.match(line[:500])
        if definition:
            inner = "".join(definition.groups(""))
            if not line[0].isspace():
                outer = inner
        unchanged[line] -= 1
        if unchanged[line] < 0 and line.strip():
            yield from (outer, inner)


def reachable_tests(change: Change, catalog: Catalog, paths: Sequence[str]) -> frozenset[str] | None:
    """The test files that name a changed file, directly or through others; None if any test may be affected."""
    for path in paths:
        syntax = syntax_of(path)
        # Tests that lie in the source files cannot be chosen by their file.
        if syntax is None or syntax.test_mark or path not in change.after:
            return None
        # In these languages, code seldom names the files that it uses.
        if any(syntax is language.syntax for language in _MIXING):
            return None
    unreached = {}
    for path in change.after.entries:
        if syntax_of(path) and path not in paths:
            unreached[path] = words(catalog.text(path))
    reached = list(paths)
    for path in reached:
        if role_of(path) == "harness":
            return None
        names = module_names(path)
        used_by_folder = _PACKAGE_FILE.fullmatch(posixpath.basename(path))
        for other, used in list(unreached.items()):
            if names <= used or (used_by_folder and within(other, folder_of(path))):
                reached.append(other)
                del unreached[other]
    return frozenset(reached).intersection(catalog.test_files) or None
