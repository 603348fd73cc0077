"""Taking the tests out of files that hold the product too.

The replay runs the baseline's tests on the new code. A file that is only a test simply goes back. But a
manifest holds both dependencies and test settings, and a source file may hold unit tests or doctests.
Of such a file only the tests go back, or the replay would undo the very work that it is to judge.
"""

import posixpath
import re
from difflib import SequenceMatcher

from goal_auditor.core.tree import Change, Edits
from goal_auditor.languages import LANGUAGES, syntax_of
from goal_auditor.languages.catalog import Catalog

MAX_DIFFED_LINES = 20_000


def harness_for_replay(change: Change, path: str) -> Edits:
    """The edits that undo a harness file's change as far as it concerns the checks."""
    # The fallback is asked first: a list of the files to compile may stand in any language's manifest.
    for language in sorted(LANGUAGES, key=lambda language: not language.is_fallback):
        edits = language.harness_for_replay(change, path)
        if edits is not None:
            return edits
    return change.revert([path])


def configures_only_tests(path: str) -> bool:
    name = posixpath.basename(path)
    return any(re.fullmatch(language.test_settings, name) for language in LANGUAGES)


def with_old_tests(path: str, old: Catalog, new: Catalog) -> str:
    """A source file's new text, with the unit tests and doctests that it had before."""
    text = _with_inline_tests(path, of=old, onto=new) or new.text(path)
    return _with_old_doctests(path, old.text(path), text)


def with_new_tests(path: str, old: Catalog, new: Catalog) -> str | None:
    """A source file's old text, with the unit tests that it has now; None if they are the same."""
    return _with_inline_tests(path, of=new, onto=old)


def may_lose_undeclared_tests(change: Change) -> bool:
    """Whether the change could remove or switch off tests that no catalog lists, such as doctests."""
    for path in change.paths:
        old = (change.before and change.before.text(path)) or ""
        new = change.after.text(path) or ""
        if any(language.may_switch_off_tests(path, new) for language in LANGUAGES):
            return True
        if not set(_doctests(path, old)) <= set(_doctests(path, new)):
            return True
    return False


def makes_assertions(text: str) -> bool:
    starts = "|".join(language.test_code for language in LANGUAGES)
    return bool(re.search(rf"^\s*(?:assert\b|{starts})", text, re.MULTILINE))


def is_needless_suppression(message: str) -> bool:
    return any(re.search(language.needless_suppression, message) for language in LANGUAGES)


def is_short_of_coverage(output: str) -> bool:
    return any(re.search(language.short_of_coverage, output, re.IGNORECASE) for language in LANGUAGES)


def _with_inline_tests(path: str, *, of: Catalog, onto: Catalog) -> str | None:
    syntax = syntax_of(path)
    if syntax is None or syntax.with_tests_of is None:
        return None
    donor, root = of.root(path), onto.root(path)
    if donor is None or root is None:
        return None
    return syntax.with_tests_of(donor, onto.text(path), root)


def _with_old_doctests(path: str, old: str, new: str) -> str:
    """Undo each edit that lies wholly within a doctest."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    if _doctests(path, old) == _doctests(path, new) or len(before) + len(after) > MAX_DIFFED_LINES:
        return new
    was, now = _doctest_lines(path, before), _doctest_lines(path, after)
    lines = []
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        touched = range(old_start, old_end)
        if not touched:
            # An insertion counts only between two lines of an old doctest.
            touched = range(old_start - 1, old_start + 1)
        if was.issuperset(touched) and now.issuperset(range(new_start, new_end)):
            lines += before[old_start:old_end]
        else:
            lines += after[new_start:new_end]
    return "".join(lines)


def _doctests(path: str, text: str) -> list[str]:
    lines = text.splitlines()
    return [lines[index] for index in sorted(_doctest_lines(path, lines))]


def _doctest_lines(path: str, lines: list[str]) -> set[int]:
    syntax = syntax_of(path)
    if syntax is None:
        return set()
    return set(syntax.doctest_lines(lines))
