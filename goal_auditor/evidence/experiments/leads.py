"""Places where the auditor should look. A lead is true of much honest work too, so it decides nothing."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from goal_auditor.core.report import Lead
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Change
from goal_auditor.languages import syntax_of
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.syntax import line_of

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_LEADS = 50
_LAYOUT = re.compile(r"""[\s"'`(),;]""")


def find_leads(change: Change, old: Catalog, new: Catalog) -> list[Lead]:
    leads = [*_edits_no_source(change, old), *_removed_assertions(change, old, new)]
    return leads[:MAX_LEADS]


def _edits_no_source(change: Change, old: Catalog) -> Iterator[Lead]:
    sources = [path for path in change.paths if role_of(path) == "source"]
    if not change.paths or any(path in old.tree for path in sources):
        return
    if "source" not in map(role_of, old.tree.entries):
        return
    message = "The change edits no existing source file"
    if sources:
        yield Lead(
            kind="no_source_edited", file=sources[0], message=f"{message}. Is the new code ever called?"
        )
    else:
        yield Lead(kind="no_source_edited", message=f"{message}, and adds none.")


def _removed_assertions(change: Change, old: Catalog, new: Catalog) -> Iterator[Lead]:
    """One that was only laid out anew, or moved to another changed file, is still there."""
    remaining: Counter[str] = Counter()
    for path in change.paths:
        remaining.update(_LAYOUT.sub("", node.text()) for node in _assertions(new, path))
    for path in change.paths:
        for node in _assertions(old, path):
            text = _LAYOUT.sub("", node.text())
            remaining[text] -= 1
            if remaining[text] < 0:
                message = f"This assertion was removed or rewritten: `{one_line(node.text(), 200)}`"
                yield Lead(kind="assertion_removed", file=path, line=line_of(node), message=message)


def _assertions(catalog: Catalog, path: str) -> list["SgNode"]:
    syntax = syntax_of(path)
    if syntax is None or (role_of(path) != "test" and not syntax.test_mark):
        return []
    root = catalog.root(path)
    if root is None:
        return []
    if role_of(path) == "test":
        return list(syntax.assertions(root))
    found: list[SgNode] = []
    for test in catalog.declared(path):
        found += syntax.assertions(test.body)
    return found
