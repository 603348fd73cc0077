"""The edits that a probe makes to test files, in the throwaway layer."""

import re
from collections.abc import Iterable, Sequence

from goal_auditor.core.tree import Content
from goal_auditor.evidence.catalog import Catalog
from goal_auditor.evidence.languages import javascript, language_of
from goal_auditor.evidence.languages.protocol import (
    Declared,
    Splice,
    end_of,
    inserting,
    parts,
    spliced,
    start_of,
)

Sabotage = dict[str, Content]

_ASSERTS = re.compile(r"assert|expect|\braise\b|\bthrow\b")


def planted(catalog: Catalog, tests: Sequence[Declared], *, alone: bool = False) -> Sabotage:
    """Make these tests fail at their first line. With `alone`, the files' other tests do nothing."""
    edits: Sabotage = {}
    for path in dict.fromkeys(test.path for test in tests):
        if language := language_of(path):
            splices = [language.plant(test) for test in tests if test.path == path]
            edits |= _edited(catalog, path, splices + (_quieted(catalog, path, tests) if alone else []))
    return edits


def planted_in_script(catalog: Catalog, path: str, *, at_start: bool) -> Sabotage:
    """Make a file of plain assertions fail, at its start or once its last assertion has passed."""
    language, root = language_of(path), catalog.root(path)
    statements = [s for s in parts(root) if s.kind() not in ("future_import_statement", "hash_bang_line")]
    asserting = [s for s in statements if _ASSERTS.search(s.text()) and "import" not in s.kind()]
    if language is None or language.failure is None or not asserting:
        return {}
    if at_start:
        return _edited(catalog, path, [inserting(start_of(statements[0]), f"\n{language.failure}\n")])
    return _edited(catalog, path, [inserting(end_of(asserting[-1]), f"\n{language.failure}\n")])


def wrong_values(catalog: Catalog, paths: Iterable[str], only: Sequence[Declared] = ()) -> Sabotage:
    """Give every assertion in these files a wrong expected value. Tests beyond `only` do nothing."""
    edits: Sabotage = {}
    for path in paths:
        language, root = language_of(path), catalog.root(path)
        if language and root and (splices := list(language.wrong(path, root))):
            edits |= _edited(catalog, path, splices + (_quieted(catalog, path, only) if only else []))
            edits |= {name: Content(text.encode()) for name, text in language.helpers(path, root).items()}
    return edits


def _quieted(catalog: Catalog, path: str, kept: Sequence[Declared]) -> list[Splice]:
    spans = [(start_of(test.node), end_of(test.node)) for test in kept if test.path == path]
    return [
        javascript.leave(test)
        for test in catalog.declared(path)
        if language_of(path) is javascript.JAVASCRIPT and test.body.kind() == "statement_block"
        if all(end_of(test.node) <= start or end <= start_of(test.node) for start, end in spans)
    ]


def _edited(catalog: Catalog, path: str, splices: list[Splice]) -> Sabotage:
    language, root = language_of(path), catalog.root(path)
    if language is None or root is None:
        return {}
    text = spliced(catalog.text(path), [*language.prologue(root), *splices])
    return {path: Content(text.encode(), catalog.tree.entries[path].mode)}
