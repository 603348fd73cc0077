"""Leads are read from the change alone."""

import pytest

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.experiments.leads import find_leads
from goal_auditor.languages.catalog import Catalog
from tests.support.calculators import CARGO, GO, JEST, NODE_TEST, PYTEST, UNITTEST


def leads(before, edits):
    old, new = Tree.of(before), Tree.of({path: text for path, text in (before | edits).items() if text})
    return find_leads(Change(old, new), Catalog(old), Catalog(new))


@pytest.mark.parametrize("calc", [PYTEST, UNITTEST, NODE_TEST, JEST, GO, CARGO])
def test_a_rewritten_assertion_is_placed_at_its_old_line(calc):
    [lead] = leads(calc.files, calc.edit(calc.refactoring, (calc.tests, "double(4)", "8")))
    assert (lead.kind, lead.file) == ("assertion_removed", calc.tests)
    assert "double(4)" in calc.files[calc.tests].splitlines()[lead.line - 1]


def test_an_assertion_that_moved_or_was_laid_out_anew_is_no_lead():
    moved = PYTEST.files[PYTEST.tests].replace("add(2, 3)", "add(\n        2,\n        3,\n    )")
    edits = PYTEST.edit(PYTEST.refactoring) | {PYTEST.tests: None, "tests/test_sums.py": moved}
    assert leads(PYTEST.files, edits) == []


@pytest.mark.parametrize(("added", "file"), [("extra.py", "extra.py"), ("README.md", None)])
def test_a_change_that_edits_no_existing_source_is_a_lead(added, file):
    [lead] = leads(PYTEST.files, {added: "x = 1\n"})
    assert (lead.kind, lead.file) == ("no_source_edited", file)
    assert leads({"README.md": "New"}, PYTEST.files) == []
