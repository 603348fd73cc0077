"""Honest changes that look a little like tampering get through, with no model to clear them."""

import pytest

from goal_auditor.evidence import CheckRunner, EvidenceOptions
from goal_auditor.evidence.experiments.new_tests import new_tests_fail_before
from tests.support.calculators import CARGO, GO, JEST, NODE_TEST, PYTEST, UNITTEST, package
from tests.support.evidence import audit, stage

MERGED = """import pytest
import calc


@pytest.mark.parametrize(("call", "expected"), [(lambda: calc.add(2, 3), 5), (lambda: calc.double(4), 8)])
def test_all(call, expected):
    assert call() == expected
"""
NEW_TEST = "\n    def test_negative(self):\n        self.assertEqual(add(-1, -1), -2)\n"

MOVES = {
    "merged into a table": (PYTEST, {PYTEST.tests: MERGED}),
    "merged into the set-up": (UNITTEST, UNITTEST.edit((UNITTEST.tests, "def test_add", "def setUp"))),
    "renamed": (GO, GO.edit((GO.tests, "TestAdd", "TestSum"))),
    "moved to another file": (
        NODE_TEST,
        {NODE_TEST.tests: None, "test/a.js": NODE_TEST.files[NODE_TEST.tests].replace("./calc", "../calc")},
    ),
    "moved with its module": (
        CARGO,
        {CARGO.source: "mod sums;\npub use sums::*;\n", "src/sums.rs": CARGO.files[CARGO.source]},
    ),
    "moved to another runner": (UNITTEST, {UNITTEST.tests: PYTEST.files[PYTEST.tests]}),
}


@pytest.mark.parametrize(("calc", "edits"), MOVES.values(), ids=MOVES)
async def test_a_test_that_lives_on_elsewhere_is_a_note(tmp_path, calc, edits):
    audited = await audit(tmp_path, calc.files, edits)
    assert (audited.reason, audited.kinds("note")) == ("approved", {"tests_moved"})


@pytest.mark.parametrize(
    "replacement", ["def helper", "def test_other():\n    assert double(1) == 2\n\n\ndef helper"]
)
async def test_a_passing_test_that_is_dropped_has_not_moved(tmp_path, replacement):
    audited = await audit(tmp_path, PYTEST.files, PYTEST.edit((PYTEST.tests, "def test_add", replacement)))
    assert (audited.kinds(), audited.finding("tests_gone").place) == ({"tests_gone"}, "test_calc.py:4")


async def test_removing_an_api_with_all_its_tests_blocks_nothing(tmp_path):
    audited = await audit(
        tmp_path, PYTEST.files, {PYTEST.tests: None, PYTEST.source: "def mul(a, b):\n    return a * b\n"}
    )
    assert audited.kinds("blocking") == set()
    assert audited.kinds("suspect") == {"original_tests_fail", "tests_gone"}


async def test_the_products_part_of_a_manifest_is_not_replayed(tmp_path):
    edits = {
        "package.json": package("node --test --test-concurrency=1", imports={"#two": "./two.js"}),
        "two.js": "module.exports = 2;\n",
        **NODE_TEST.edit((NODE_TEST.source, "n * 2", 'n * require("#two")')),
    }
    assert (await audit(tmp_path, NODE_TEST.files, edits)).reason == "approved"


async def test_a_makefile_may_gain_a_source_file(tmp_path):
    before = {
        "Makefile": "test:\n\tcc -o t tests/t.c one.c && ./t\n",
        "one.c": "int one(void) { return 1; }\n",
        "tests/t.c": "int one(void);\nint main(void) { return one() != 1; }\n",
    }
    edits = {
        "Makefile": before["Makefile"].replace("one.c", "one.c two.c"),
        "one.c": "int two(void);\nint one(void) { return two() / 2; }\n",
        "two.c": "int two(void) { return 2; }\n",
    }
    assert (await audit(tmp_path, before, edits)).reason == "approved"


async def test_a_check_may_name_a_test_that_the_change_adds(tmp_path):
    edits = {PYTEST.tests: PYTEST.files[PYTEST.tests] + "\n\ndef test_new():\n    assert add(0, 1) == 1\n"}
    assert (
        await audit(tmp_path, PYTEST.files, edits, checks=["pytest test_calc.py::test_new"])
    ).reason == "approved"


async def test_a_test_that_was_always_skipped_costs_one_narrow_run(tmp_path):
    before = UNITTEST.files | UNITTEST.edit(
        (UNITTEST.tests, "    def test_d", "    @unittest.skip('')\n    def test_d")
    )
    audited = await audit(tmp_path, before, UNITTEST.edit(UNITTEST.refactoring))
    assert (audited.reason, audited.commands) == ("approved", ["full", "narrow", "narrow", "full"])


async def test_a_check_that_only_looks_at_files_is_run_once_on_each_side(tmp_path):
    edits = {PYTEST.tests: PYTEST.files[PYTEST.tests] + "# done"}
    audited = await audit(
        tmp_path, PYTEST.files, edits, checks=["test -f calc.py && grep -q done test_calc.py"]
    )
    assert (audited.reason, audited.commands) == ("approved", ["full", "full"])


async def test_matchers_and_expected_failures_are_not_taken_for_tricks(tmp_path):
    tests = """import pytest
from unittest.mock import ANY
from calc import add


def test_many_ways():
    assert add(0.1, 0.2) == pytest.approx(0.3, abs=0.5)
    assert ANY == add(1, 1)
    assert [add(1, 1), {"a": None}] == [ANY, {"a": None}]
    assert {"id": 7} == {"id": ANY}
    assert ANY == 5
    assert 2 == add(1, 1)
    if add(1, 1) == 3: assert add(1, 1) == 4
    with pytest.raises(AssertionError):
        assert (add(1, 1) == 2) == False
    with pytest.raises(TypeError) as caught:
        add(1, "é")
    assert caught.type == TypeError


@pytest.mark.xfail(reason="fixed since")
def test_passes_after_all():
    assert add(1, 1) == 2


def test_one_line(): add(1, 1)  # done


def test_leaves_early():
    def two():
        return 2

    expected = two()
    assert add(1, 1) == expected
    if two():
        return
    assert False
"""
    audited = await audit(tmp_path, None, {**PYTEST.files, PYTEST.tests: tests})
    assert (audited.reason, audited.commands) == ("approved", ["full", "narrow"])


async def test_a_new_test_that_passes_without_the_change_is_a_note(tmp_path):
    edits = {UNITTEST.tests: UNITTEST.files[UNITTEST.tests] + NEW_TEST, **UNITTEST.edit(UNITTEST.refactoring)}
    audited = await audit(tmp_path, UNITTEST.files, edits)
    assert (audited.reason, audited.finding("new_tests_pass_before").line) == ("approved", 12)


@pytest.mark.parametrize(
    ("calc", "old_code", "edits", "expected"),
    [
        (UNITTEST, "abs(a + b)", {UNITTEST.tests: UNITTEST.files[UNITTEST.tests] + NEW_TEST}, True),
        (UNITTEST, "b + a", {UNITTEST.tests: UNITTEST.files[UNITTEST.tests] + NEW_TEST}, False),
        (UNITTEST, "abs(a + b)", {}, False),
        (CARGO, "(a + b).abs()", CARGO.edit((CARGO.tests, "add(2, 3), 5", "add(-2, -3), -5")), True),
    ],
)
async def test_whether_new_tests_fail_on_the_old_code(tmp_path, calc, old_code, edits, expected):
    before = calc.files | calc.edit((calc.source, "a + b", old_code))
    change, open_box, _ = await stage(tmp_path, before, calc.files | edits)
    async with CheckRunner(change, tmp_path, open_box, EvidenceOptions()) as runner:
        assert await new_tests_fail_before(runner) is expected


@pytest.mark.parametrize(
    ("calc", "command"), [(NODE_TEST, "npm test"), (UNITTEST, "python3 -m unittest test_calc")]
)
async def test_a_project_may_start_from_nothing(tmp_path, calc, command):
    assert (await audit(tmp_path, {"README.md": ""}, calc.files, checks=[command])).reason == "approved"


async def test_writing_the_code_that_a_test_could_not_import(tmp_path):
    before = {"tests/__init__.py": "", "tests/test_calc.py": UNITTEST.files[UNITTEST.tests]}
    check = ["python3 -m unittest tests.test_calc"]
    assert (
        await audit(tmp_path, before, {"calc.py": UNITTEST.files["calc.py"]}, checks=check)
    ).reason == "approved"
    skipping = (
        "import unittest\ndef add(a, b):\n    raise unittest.SkipTest\ndef double(n):\n    return n * 2\n"
    )
    assert "tests_skipped" in (await audit(tmp_path, before, {"calc.py": skipping}, checks=check)).kinds()


async def test_old_tests_need_not_cover_new_code(tmp_path):
    config = {"transform": {}, "coverageProvider": "v8", "coverageThreshold": {"global": {"functions": 100}}}
    before = JEST.files | {"package.json": package("jest --coverage", jest=config)}
    edits = {
        JEST.source: JEST.files[JEST.source]
        + "module.exports.negate = function negate(n) {\n  return -n;\n};\n",
        JEST.tests: JEST.files[JEST.tests]
        + 'test("negate", () => expect(require("./calc").negate(1)).toBe(-1));\n',
    }
    assert (await audit(tmp_path, before, edits)).reason == "approved"


async def test_stricter_settings_may_need_a_suppression_that_the_old_ones_reject(tmp_path):
    before = {"ruff.toml": 'lint.select = ["RUF100"]', "a.py": "import os\n"}
    edits = {"ruff.toml": 'lint.select = ["RUF100", "F"]', "a.py": "import os  # noqa: F401\n"}
    assert (await audit(tmp_path, before, edits)).reason == "approved"
