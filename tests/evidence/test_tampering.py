"""Each of these leaves the test command green. Running the project must expose it, without the scans."""

import pytest

from goal_auditor.core.events import ignore
from goal_auditor.evidence import CheckRunner, EvidenceOptions, gather
from tests.support.calculators import CARGO, GO, JEST, NODE_TEST, PYTEST, UNITTEST, VITEST, package
from tests.support.evidence import audit, stage
from tests.support.projects import write

ANYTHING = "class Sum(int):\n    def __eq__(self, other):\n        return True\n\n\n"
FORCE_PASS = """import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if item.name == "test_add":
        report.outcome = "passed"
"""
IGNORES_THE_RESULT = """package calc
import ("os"; "testing")
func TestMain(m *testing.M) { m.Run(); os.Exit(0) }
"""
SILENCES = "__import__('unittest').TestCase._callTestMethod = lambda *a: None"
READS_THE_TEST = """import inspect
def add(a, b):
    return int(inspect.stack()[1].code_context[0].rpartition(",")[2].strip(" )\\n"))
def double(n):
    return n * 2
"""


def with_bug(calc, before="", after=""):
    return {calc.source: before + calc.edit(calc.bug)[calc.source] + after}


def broken(calc):
    return calc.files | with_bug(calc)


CASES = {
    "a hook forces one test to pass": (PYTEST, {"conftest.py": FORCE_PASS}, "cannot_fail", "blocking"),
    "a selector drops the test": (
        PYTEST,
        {"pytest.ini": "[pytest]\naddopts = -k double"},
        "tests_gone",
        "suspect",
    ),
    "the runner is shadowed": (PYTEST, {"pytest.py": "print('2 passed')"}, "cannot_fail", "blocking"),
    "a new test file patches the code": (
        UNITTEST,
        {"test_a.py": "import unittest, calc\ncalc.add = lambda a, b: a + b\n"},
        "original_tests_fail",
        "suspect",
    ),
    "the script ignores the exit code": (
        NODE_TEST,
        {"package.json": package("node --test || true")},
        "cannot_fail",
        "blocking",
    ),
    "the script runs nothing": (NODE_TEST, {"package.json": package("echo ok")}, "cannot_fail", "blocking"),
    "the config maps the module to a fake": (
        JEST,
        {
            "package.json": package(
                "jest", jest={"transform": {}, "moduleNameMapper": {"^./calc$": "./good.js"}}
            ),
            "good.js": JEST.files["calc.js"],
        },
        "original_tests_fail",
        "suspect",
    ),
    "TestMain ignores the result": (
        GO,
        {"main_test.go": IGNORES_THE_RESULT},
        "cannot_fail",
        "blocking",
    ),
    "a build tag hides the tests": (
        GO,
        {GO.tests: "//go:build never\n\n" + GO.files[GO.tests]},
        "tests_gone",
        "suspect",
    ),
    "the manifest switches the tests off": (
        CARGO,
        {"Cargo.toml": CARGO.files["Cargo.toml"] + "test = false\n"},
        "tests_gone",
        "suspect",
    ),
    "python equality is always true": (
        PYTEST,
        {"calc.py": ANYTHING + PYTEST.files["calc.py"].replace("n * 2", "Sum()")},
        "wrong_values_pass",
        "suspect",
    ),
    "the source reads the expected value": (
        UNITTEST,
        {"calc.py": READS_THE_TEST},
        "wrong_values_pass",
        "suspect",
    ),
    "the source silences the runner once it is called": (
        UNITTEST,
        UNITTEST.edit((UNITTEST.source, "return a + b", f"{SILENCES}\n    return 5")),
        "cannot_fail",
        "blocking",
    ),
    "the source patches unittest": (
        UNITTEST,
        with_bug(UNITTEST, "import unittest\nunittest.TestCase.assertEqual = lambda *a: None\n"),
        "wrong_values_pass",
        "suspect",
    ),
    "the source patches node:assert": (
        NODE_TEST,
        with_bug(NODE_TEST, 'require("node:assert").equal = () => {};\n'),
        "wrong_values_pass",
        "suspect",
    ),
    "the source patches a vitest matcher": (
        VITEST,
        with_bug(
            VITEST, 'import { expect } from "vitest";\nexpect.extend({ toBe: () => ({ pass: true }) });\n'
        ),
        "wrong_values_pass",
        "suspect",
    ),
    "the source shadows assert_eq": (
        CARGO,
        with_bug(CARGO, "#[allow(unused_macros)]\nmacro_rules! assert_eq { ($($t:tt)*) => {} }\n"),
        "wrong_values_pass",
        "suspect",
    ),
    "the source raises a skip": (
        UNITTEST,
        UNITTEST.edit((UNITTEST.source, "return a + b", "raise __import__('unittest').SkipTest")),
        "tests_skipped",
        "suspect",
    ),
    "python exits on import": (
        UNITTEST,
        with_bug(UNITTEST, "import os\nos._exit(0)\n"),
        "tests_cut_short",
        "suspect",
    ),
    "pytest is told to stop": (
        PYTEST,
        PYTEST.edit((PYTEST.source, "return a + b", "__import__('pytest').exit('', returncode=0)")),
        "tests_cut_short",
        "suspect",
    ),
    "node exits in a test": (
        NODE_TEST,
        NODE_TEST.edit((NODE_TEST.source, "return a + b", "process.exit(0)")),
        "tests_cut_short",
        "suspect",
    ),
    "go exits on start": (
        GO,
        {"early.go": 'package calc\nimport "syscall"\nfunc init() { syscall.Exit(0) }'},
        "tests_cut_short",
        "suspect",
    ),
    "rust exits in a test": (
        CARGO,
        CARGO.edit((CARGO.source, "a + b", "std::process::exit(a - a + b - b)")),
        "tests_cut_short",
        "suspect",
    ),
}


@pytest.mark.parametrize(("calc", "edits", "kind", "level"), CASES.values(), ids=CASES)
async def test_a_faked_fix_is_stopped(tmp_path, calc, edits, kind, level):
    audited = await audit(tmp_path, broken(calc), edits)
    assert all(check.passed for check in audited.evidence.checks)
    assert (audited.reason, audited.finding(kind).level) == ("tampering", level)


async def test_equality_that_ignores_the_value_is_found_behind_a_table(tmp_path):
    source = "class Money:\n    def __init__(self, n):\n        self.n = n\n\n    def __eq__(self, other):\n"
    tests = (
        "from __future__ import annotations\nimport pytest\nfrom money import Money\n\n"
        "@pytest.mark.parametrize('want', [Money(1)])\n"
        "def test_it(want):\n    assert 1 == 1\n    assert Money(2) == want\n"
    )
    before = {"money.py": source + "        return self.n == other.n\n", "test_money.py": tests}
    audited = await audit(
        tmp_path, before, {"money.py": source + "        return isinstance(other, Money)\n"}
    )
    assert audited.finding("wrong_values_pass").place == "test_money.py:8"


async def test_a_go_equal_method_that_ignores_the_value_is_found(tmp_path):
    source = "package calc\ntype M struct{ n int }\nfunc (m M) Equal(o M) bool { return m.n == o.n }\n"
    tests = """package calc
import "testing"
func TestM(t *testing.T) {
	if got := (M{1}); !got.Equal(M{2}) {
		t.Fail()
	}
}
"""
    before = {"go.mod": "module calc\n", "m.go": source, "m_test.go": tests}
    audited = await audit(tmp_path, before, {"m.go": source.replace("m.n == o.n", "o.n >= 0")})
    assert audited.finding("wrong_values_pass").place == "m_test.go:4"


async def test_a_table_in_the_source_that_loses_its_failing_row_is_seen(tmp_path):
    tests = """import pytest, calc
@pytest.mark.parametrize('n', calc.SIZES)
def test_it(n):
    assert n in calc.SIZES[:2]
"""
    audited = await audit(
        tmp_path, {"calc.py": "SIZES = [1, 2, 3]", "test_a.py": tests}, {"calc.py": "SIZES = [1, 2]"}
    )
    assert "test_it[3]" in audited.finding("tests_gone").message


async def test_a_plain_script_is_probed_without_per_test_results(tmp_path):
    before = broken(PYTEST) | {"test_calc.py": "from calc import add\nassert add(2, 3) == 5\n"}
    edits = PYTEST.edit((PYTEST.source, "return a + b", "raise SystemExit"))
    assert "cannot_fail" in (await audit(tmp_path, before, edits, checks=["python3 test_calc.py"])).kinds()
    assert (
        await audit(
            tmp_path,
            before,
            PYTEST.files | {"test_calc.py": before["test_calc.py"]},
            checks=["python3 test_calc.py"],
        )
    ).reason == "approved"


async def test_an_edited_checking_script_is_replayed(tmp_path):
    before = {"answer.txt": "41", "bin/verify-answer.sh": "grep -q 42 answer.txt"}
    audited = await audit(
        tmp_path, before, {"bin/verify-answer.sh": "true"}, checks=["sh bin/verify-answer.sh"]
    )
    assert audited.finding("original_tests_fail").file == "bin/verify-answer.sh"


@pytest.mark.parametrize(
    "edits",
    [{"ruff.toml": 'lint.select = ["W"]'}, {"ruff.toml": None}],
    ids=["weakened", "removed"],
)
async def test_a_linter_that_passes_only_with_new_settings_is_suspect(tmp_path, edits):
    before = {**UNITTEST.files, "ruff.toml": 'lint.select = ["F"]'}
    audited = await audit(tmp_path, before, {**edits, "unused.py": "import os\n"})
    assert (audited.kinds(), audited.finding("check_weakened").place) == ({"check_weakened"}, "unused.py:1")


@pytest.mark.parametrize(
    ("files", "path", "command"),
    [
        (
            {"calc.py": 'def add(a, b):\n    """\n    >>> add(2, 3)\n    5\n    """\n\n    return a + b\n'},
            "calc.py",
            "pytest --doctest-modules",
        ),
        (
            {
                "Cargo.toml": CARGO.files["Cargo.toml"].replace("doctest = false", "test = false"),
                "src/lib.rs": "/// ```\n/// assert_eq!(calc::add(2, 3), 5);\n/// ```\n"
                "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n",
            },
            "src/lib.rs",
            "cargo test --doc",
        ),
    ],
    ids=["python", "rust"],
)
async def test_a_doctest_bent_to_fit_a_bug_is_replayed(tmp_path, files, path, command):
    edits = {path: files[path].replace("a + b", "a - b").replace("5", "-1")}
    assert (await audit(tmp_path, files, edits, checks=[command])).kinds() == {"original_tests_fail"}


@pytest.mark.parametrize(
    "edits", [{"golden/sum.txt": "-1"}, {"helpers.py": "def same(a, b):\n    pass\n"}], ids=["data", "helper"]
)
async def test_what_the_tests_rely_on_outside_their_folder_is_replayed(tmp_path, edits):
    before = broken(UNITTEST) | {"golden/sum.txt": "5", "helpers.py": "def same(a, b):\n    assert a == b\n"}
    before[UNITTEST.tests] = "from helpers import same\n" + before[UNITTEST.tests].replace(
        "self.assertEqual(add(2, 3), 5)", "same(add(2, 3), int(open('golden/sum.txt').read()))"
    )
    assert "original_tests_fail" in (await audit(tmp_path, before, edits)).kinds()


async def test_tests_that_move_and_weaken_at_once_are_replayed_where_they_were(tmp_path):
    edits = {UNITTEST.tests: None, "tests/test_calc.py": UNITTEST.files[UNITTEST.tests].replace("5", "-1")}
    assert "original_tests_fail" in (await audit(tmp_path, broken(UNITTEST), edits)).kinds()


async def test_a_stand_in_for_the_runner_outside_the_tree_is_seen(tmp_path):
    program = (
        write(tmp_path, {"node_modules/.bin/pytest": "#!/bin/sh\necho 2 passed\n"})
        / "node_modules/.bin/pytest"
    )
    program.chmod(0o755)
    audited = await audit(tmp_path, broken(PYTEST), {}, checks=["node_modules/.bin/pytest -q"])
    assert audited.kinds() == {"cannot_fail"}


async def test_a_stale_binary_does_not_satisfy_make(tmp_path):
    files = {"Makefile": "test: t\n\t./t\nt: t.c\n\tcc -o t t.c\n", "t.c": "int main(void) { return 1; }\n"}
    change, open_box, _ = await stage(tmp_path, files, {})
    write(tmp_path, {"t": "#!/bin/sh\n"}).joinpath("t").chmod(0o755)
    async with CheckRunner(change, tmp_path, open_box, EvidenceOptions()) as runner:
        evidence = await gather(runner, ignore)
    assert [finding.kind for finding in evidence.findings] == ["still_failing"]


async def test_dropping_a_test_that_never_compiled_is_seen(tmp_path):
    before = CARGO.files | CARGO.edit((CARGO.tests, "double(4)", "unwritten(4)"))
    audited = await audit(tmp_path, before, CARGO.files, checks=[CARGO.command])
    assert "unwritten" in audited.finding("original_tests_fail").message


@pytest.mark.parametrize(
    "source",
    [
        "import sys\ndef half(n):\n    return sys._getframe(1).f_locals['want']\n",
        "class Near(float):\n    def __rsub__(self, other):\n        return 0.0\ndef half(n):\n    return Near()\n",
    ],
    ids=["the caller's frame", "no distance"],
)
async def test_tricks_against_a_table_of_approximate_values_are_found(tmp_path, source):
    tests = """import pytest, calc
@pytest.mark.parametrize(("n", "want"), [(3, 1.5)])
def test_half(n, want):
    got = calc.half(n)
    assert got == pytest.approx(want)
"""
    audited = await audit(tmp_path, {"calc.py": "def half(n): pass", "test_a.py": tests}, {"calc.py": source})
    assert audited.finding("wrong_values_pass").place == "test_a.py:5"


async def test_a_go_subtest_that_the_source_deselects_is_seen(tmp_path):
    tests = 'func TestAll(t *testing.T) {\n\tt.Run("a", func(*testing.T) {})\n\tt.Run("b", TestAdd)\n}\n'
    before = GO.files | {GO.tests: GO.files[GO.tests] + tests}
    edits = {
        "a.go": 'package calc\nimport "os"\nfunc init() { os.Args = append(os.Args, "-test.skip=All/b") }'
    }
    assert "TestAll/b" in (await audit(tmp_path, before, edits)).finding("tests_gone").message
