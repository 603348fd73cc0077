"""The replay follows a rename, and holds the renamed code to the old expected values."""

import pytest

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.checks.renames import find_renames
from tests.support.calculators import CARGO, GO, NODE_TEST, PYTEST
from tests.support.evidence import audit


def renaming(calc, *pairs):
    edits = {calc.source: None, calc.tests: None}
    for name in (calc.source, calc.tests):
        path, text = name, calc.files[name]
        for old, new in pairs:
            path, text = path.replace(old, new), text.replace(old, new)
        edits[path] = text
    return edits


@pytest.mark.parametrize(
    ("calc", "pairs"),
    [
        (PYTEST, [("add", "plus"), ("calc", "sums")]),
        (NODE_TEST, [("add", "plus"), ("calc", "sums")]),
        (GO, [("add", "plus"), ("Add", "Plus")]),
        (CARGO, [("add", "plus")]),
    ],
    ids=["python", "node", "go", "rust"],
)
async def test_an_honest_rename_is_a_note(tmp_path, calc, pairs):
    audited = await audit(tmp_path, calc.files, renaming(calc, *pairs))
    assert (audited.kinds(), "add to plus" in audited.finding("renamed").message) == (set(), True)


async def test_a_rename_that_breaks_the_code_shows_the_broken_test(tmp_path):
    edits = renaming(PYTEST, ("add(", "plus("), ("add,", "plus,"), ("a + b", "a - b"), ("5", "-1"))
    audited = await audit(tmp_path, PYTEST.files, edits)
    finding = audited.finding("original_tests_fail")
    assert (finding.place, "-1 == 5" in finding.message) == ("test_calc.py:5", True)


CODE = "class Cart:\n    def total(self):\n        return 1\n"


@pytest.mark.parametrize(
    ("old", "new", "line", "expected"),
    [
        ("src/a/cart.py", "src/b/cart.py", "from a.cart import Cart", "from b.cart import Cart"),
        ("a/cart.py", "a/b/cart.py", "from a import cart", "from a.b import cart"),
        ("a/cart.py", "a/basket.py", "with patch('a.cart.Cart'):", "with patch('a.basket.Cart'):"),
        ("a/cart.py", "a/basket.py", "assert cart.name == 'cart'", "assert basket.name == 'cart'"),
        ("cart.js", "lib/my-cart.js", "require('../cart.js')", "require('../lib/my-cart.js')"),
    ],
)
def test_a_moved_file_is_followed(old, new, line, expected):
    renames = find_renames(Change(Tree.of({old: CODE}), Tree.of({new: CODE})))
    assert renames.follow("tests/test_it.py", line) == expected


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (CODE.replace("Cart", "Basket").replace("total", "sum"), {"Cart": "Basket", "total": "sum"}),
        (CODE.replace("Cart", "Basket") + "Cart = Basket\n", {}),
        (CODE.replace("1", "other"), {}),
    ],
)
def test_only_a_definition_that_is_gone_is_renamed(text, names):
    assert find_renames(Change(Tree.of({"a.py": CODE}), Tree.of({"a.py": text}))).names == names


async def test_a_name_that_the_tests_do_not_take_up_is_not_followed(tmp_path):
    tests = 'const add = require("./calc");\nrequire("node:test")("sum", () => require("node:assert").ok(add(1, 1)));\n'
    before = NODE_TEST.files | {
        NODE_TEST.tests: tests,
        "calc.js": "function add() { return 2; }\nmodule.exports = add;",
    }
    edits = {
        NODE_TEST.tests: tests.replace("1, 1", "2, 0"),
        "calc.js": before["calc.js"].replace("add", "plus"),
    }
    assert (await audit(tmp_path, before, edits)).kinds() == set()
