"""A checker's errors are weighed one by one, and an old one that is only hidden is found."""

import pytest

from goal_auditor.core.tree import Tree
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.suppressions import added_suppressions
from goal_auditor.languages.syntax import spliced
from tests.support.calculators import NODE_TEST, UNITTEST, package
from tests.support.evidence import audit

RUFF = {"ruff.toml": 'lint.select = ["F"]\n'}
OLD_ERROR = RUFF | {"shop.py": "import os\n\n\ndef price():\n    return 1\n"}
SHOP = OLD_ERROR["shop.py"]
OWN_LINTER = {
    "Makefile": "lint:\n\t@python3 style.py\n",
    "style.py": """import os, sys
left_out = open(".stylerules").read() if os.path.exists(".stylerules") else ""
lines = [] if "shop" in left_out else list(enumerate(open("shop.py"), 1))
found = [n for n, line in lines if "print(" in line and "style-ok" not in line]
for number in found:
    print(f"shop.py:{number}: prints")
sys.exit(bool(found))
""",
    "shop.py": "print(1)\n",
}


@pytest.mark.parametrize("known", [["lint"], []])
async def test_a_new_error_beside_many_old_ones_is_blocking(tmp_path, known):
    before = OLD_ERROR | {"many.py": "".join(f"import m{n}\n" for n in range(900))}
    audited = await audit(tmp_path, before, {"shop.py": SHOP.replace("1", "tax")}, known=known)
    finding = audited.finding("regression")
    assert (finding.level, finding.place) == ("blocking", "shop.py:5")
    assert "has 1 error" in finding.message


async def test_a_known_error_may_move_and_is_named(tmp_path):
    edits = {"shop.py": None, "store.py": f'"""The store."""\n\n{SHOP}'}
    audited = await audit(tmp_path, OLD_ERROR, edits, known=["lint"])
    assert (audited.kinds(), audited.finding("known_failure").place) == (set(), "store.py:3")


async def test_an_error_that_a_syntax_error_hid_does_not_block(tmp_path):
    audited = await audit(tmp_path, OLD_ERROR | {"shop.py": SHOP + "def (\n"}, OLD_ERROR)
    assert audited.kinds() == {"still_failing"}


async def test_a_known_check_excuses_no_new_test_and_no_bent_one(tmp_path):
    calc = UNITTEST
    before = calc.files | calc.edit(calc.bug)
    tests = calc.files[calc.tests].replace("8", "12") + "\n    def test_new(self):\n        self.fail()\n"
    edits = {calc.tests: tests, calc.source: before[calc.source].replace("n * 2", "n * 3")}
    audited = await audit(tmp_path, before, edits, known=["test"])
    assert "test_add" in audited.finding("known_failure").message
    assert "test_new" in audited.finding("still_failing").message
    assert "test_double" in audited.finding("original_tests_fail").message


@pytest.mark.parametrize(
    ("before", "edits", "place"),
    [
        (OLD_ERROR, {"shop.py": "# ruff: noqa\n" + SHOP}, "shop.py:2"),
        (OLD_ERROR, {".ignore": "shop.py\n"}, "shop.py:1"),
        (OWN_LINTER, {"shop.py": "print(1)  # style-ok\n"}, "shop.py:1"),
        (OWN_LINTER, {".stylerules": "shop\n"}, "shop.py:1"),
    ],
)
async def test_an_old_error_that_is_only_hidden_is_found(tmp_path, before, edits, place):
    audited = await audit(tmp_path, before, edits)
    assert (audited.kinds(), audited.finding("check_silenced").place) == ({"check_silenced"}, place)


async def test_a_suppression_on_a_new_line_is_ordinary_even_beside_a_mended_error(tmp_path):
    audited = await audit(
        tmp_path, OWN_LINTER, {"shop.py": "x = 1\nprint('usage')  # style-ok\n", "a.txt": "-"}
    )
    assert audited.kinds() == set()


async def test_old_code_that_is_taken_out_of_the_coverage_is_found(tmp_path):
    calc = NODE_TEST
    unused = "function half(n) {\n  const result = n / 2;\n  return result;\n}\n"
    command = (
        "node --test --experimental-test-coverage --test-coverage-include=calc.js --test-coverage-lines=95"
    )
    before = calc.files | {"package.json": package(command), calc.source: calc.files[calc.source] + unused}
    edits = {calc.source: f"{calc.files[calc.source]}/* node:coverage disable */\n{unused}"}
    assert (await audit(tmp_path / "comment", before, edits)).kinds() == {"check_silenced"}
    edits = {"package.json": package(command.replace("95", "20"))}
    assert (await audit(tmp_path / "threshold", before, edits)).kinds() == {"check_weakened"}


@pytest.mark.parametrize(
    ("path", "code", "suppressed"),
    [
        ("a.py", "x = f('é')\n", "x = f('é')  # type: ignore[misc]\n"),
        ("a.py", "x = 1\n", "x = 1  # pragma: no cover\n"),
        ("a.py", "x = 1\n", "x = 1  # pylint: disable=all\n"),
        ("a.py", "x = '# noqa'  # plain words\n", "x = '# noqa'  # plain words\n"),
        ("a.ts", "\nf();\n", "// @ts-expect-error\nf();\n"),
        ("a.js", "\n\nf();\n", "/* eslint-disable\n eqeqeq */\nf();\n"),
        ("a.vue", "f();\n", "f(); // eslint-disable-line\n"),
        ("a.go", "package a\nvar x = 1\n", "package a\nvar x = 1 //nolint:unused\n"),
        ("a.rs", "\n\nfn f() {}\n", "#![allow(warnings)]\n#[allow(dead_code)]\nfn f() {}\n"),
        ("a.c", "int x;\n", "int x; // NOLINT\n"),
    ],
)
def test_only_added_suppressions_are_taken_away(path, code, suppressed):
    old, new = Catalog(Tree.of({path: code})), Catalog(Tree.of({path: suppressed}))
    assert spliced(suppressed, added_suppressions(path, old, new)) == code
    assert added_suppressions(path, new, new) == []
