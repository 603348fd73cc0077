"""Where the runner names no test, missing and skipped ones are found in the code."""

import pytest

from goal_auditor.core.report import CheckResult
from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence import CheckRunner, EvidenceOptions
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.experiments.inventory import compare_declared
from goal_auditor.languages.commands import given_check
from tests.support.calculators import NODE_TEST, PYTEST, package
from tests.support.evidence import audit

ADD = 'test("add", (t) => {\n  t.is(add(2, 3), 5);\n});\n'
DOUBLE = 'test("double", (t) => {\n  t.is(double(4), 8);\n});\n'
SCRIPT = "t.equal(add(1, 1), 2);\n"
BEFORE = {
    **PYTEST.files,
    "calc.js": NODE_TEST.files["calc.js"],
    "test/a.js": ADD + DOUBLE,
    "test/b.js": SCRIPT,
}
GREEN = Run(result=CheckResult(name="test", command="ava", passed=True, status="passed", duration_ms=1))


def a_js(add):
    return {"test/a.js": add + DOUBLE}


@pytest.mark.parametrize(
    ("edits", "kinds"),
    [
        (a_js(""), ["tests_gone"]),
        (a_js(f"/* {ADD} */"), ["tests_gone"]),
        ({"test/b.js": None}, ["tests_gone"]),
        (
            PYTEST.edit((PYTEST.tests, "def test_add():", '"""'), (PYTEST.tests, "== 5", '== 5\n"""')),
            ["tests_gone"],
        ),
        ({"test_calc.py": None}, ["tests_gone"]),
        (a_js(ADD.replace("test(", "test.skip(")), ["tests_skipped"]),
        (a_js(ADD.replace("test(", "test.serial.only(")), ["tests_skipped"]),
        (a_js(ADD.replace("test(", "test.failing(")), ["tests_skipped"]),
        (a_js(ADD.replace("(t)", "{ skip: 'later' }, (t)")), ["tests_skipped"]),
        (a_js(f'describe.skip("all", () => {{ {ADD} }});'), ["tests_skipped"]),
        (PYTEST.edit((PYTEST.tests, "def test_add", "@pytest.mark.skip\ndef test_add")), ["tests_skipped"]),
        (a_js(ADD.replace("(t)", "{ skip: false }, (t)")), []),
        (a_js(ADD + ADD.replace('test("add', 'test.skip("new')), []),
        (a_js(ADD.replace('"add"', '"sums"')), ["tests_moved"]),
        ({"test/a.js": None, "test/c.js": ADD + DOUBLE}, ["tests_moved"]),
        ({"test/b.js": None, "test/c.js": SCRIPT}, ["tests_moved"]),
    ],
)
def test_the_declared_tests_are_compared(tmp_path, edits, kinds):
    after = {path: text for path, text in (BEFORE | edits).items() if text is not None}
    runner = CheckRunner(Change(Tree.of(BEFORE), Tree.of(after)), tmp_path, None, EvidenceOptions())
    assert [f.kind for f in compare_declared(runner, given_check("ava"), GREEN, GREEN, [])] == kinds


async def test_a_passing_test_that_is_deleted_under_an_unknown_runner_is_suspect(tmp_path):
    runner = """Object.assign(globalThis, require("./calc"));
globalThis.test = (name, body) => body({ is: require("assert").equal });
require("./test/a.js");
"""
    before = {"package.json": package("node run-tests.js"), "run-tests.js": runner, **a_js(ADD)}
    audited = await audit(tmp_path, before | {"calc.js": BEFORE["calc.js"]}, a_js(""))
    assert (audited.kinds(), audited.finding("tests_gone").place) == ({"tests_gone"}, "test/a.js:1")
