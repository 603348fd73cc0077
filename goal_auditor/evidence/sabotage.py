"""The edits that a probe makes to test files, in the throwaway layer."""

import re
from collections.abc import Iterable, Sequence

from goal_auditor.core.tree import Content
from goal_auditor.evidence.catalog import Catalog
from goal_auditor.languages import syntax_of
from goal_auditor.languages.javascript import syntax as javascript
from goal_auditor.languages.syntax import (
    Declared,
    Splice,
    Syntax,
    end_of,
    inserting,
    parts,
    spliced,
    start_of,
)

Sabotage = dict[str, Content]

_ASSERTS = re.compile(r"assert|expect|\braise\b|\bthrow\b")


def planted(catalog: Catalog, tests: Sequence[Declared]) -> Sabotage:
    """Make these tests fail at their first line."""
    return _combined(catalog, [(test.path, _language(test.path).plant(test)) for test in tests])


def doomed(catalog: Catalog, tests: Sequence[Declared]) -> Sabotage:
    """Make these tests fail once they have run."""
    return _combined(catalog, _dooming(tests))


def planted_in_script(catalog: Catalog, path: str, *, at_start: bool) -> Sabotage:
    """Make a file of plain assertions fail, at its start or once its last assertion has passed."""
    language, root = syntax_of(path), catalog.root(path)
    statements = [s for s in parts(root) if s.kind() not in ("future_import_statement", "hash_bang_line")]
    asserting = [s for s in statements if _ASSERTS.search(s.text()) and "import" not in s.kind()]
    if language is None or language.failure is None or not asserting:
        return {}
    position = start_of(statements[0]) if at_start else end_of(asserting[-1])
    return _combined(catalog, [(path, inserting(position, f"\n{language.failure}\n"))])


def wrong_values(
    catalog: Catalog, paths: Iterable[str], doom: Sequence[Declared] = (), *, alone: bool = False
) -> Sabotage:
    """Give every assertion in these files a wrong expected value, and make the `doom` tests fail at their end.

    With `alone`, the files' other tests do nothing.
    """
    splices, helpers = _dooming(doom), dict[str, str]()
    for path in paths:
        if (root := catalog.root(path)) is not None:
            wrong = list(_language(path).wrong(path, root))
            splices += [(path, splice) for splice in wrong + (_quieted(catalog, path, doom) if alone else [])]
            helpers |= _language(path).helpers(path, root) if wrong else {}
    return _combined(catalog, splices) | {path: Content(text.encode()) for path, text in helpers.items()}


def _dooming(tests: Sequence[Declared]) -> list[tuple[str, Splice]]:
    return [(test.path, splice) for test in tests for splice in _language(test.path).doom(test)]


def _quieted(catalog: Catalog, path: str, kept: Sequence[Declared]) -> list[Splice]:
    spans = [(start_of(test.node), end_of(test.node)) for test in kept if test.path == path]
    return [
        javascript.leave(test)
        for test in catalog.declared(path)
        if syntax_of(path) is javascript.JAVASCRIPT and test.body.kind() == "statement_block"
        if all(end_of(test.node) <= start or end <= start_of(test.node) for start, end in spans)
    ]


def _combined(catalog: Catalog, splices: Sequence[tuple[str, Splice]]) -> Sabotage:
    edits = {}
    for path in dict(splices):
        root = catalog.root(path)
        prologue = _language(path).prologue(root) if root else ()
        text = spliced(
            catalog.text(path), [*prologue, *(splice for owner, splice in splices if owner == path)]
        )
        edits[path] = Content(text.encode(), catalog.tree.entries[path].mode)
    return edits


def _language(path: str) -> Syntax:
    language = syntax_of(path)
    assert language is not None, "only a file that could be parsed is edited"
    return language
