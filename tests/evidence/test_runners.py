"""Every runner reports test by test, however it is started, and answers every question."""

import sys

import pytest

from goal_auditor.evidence import CheckRunner, EvidenceOptions
from goal_auditor.languages.commands import given_check
from goal_auditor.languages.results import Focus
from tests.support import calculators
from tests.support.calculators import NODE_TEST, PYTEST, UNITTEST, Calculator, package
from tests.support.evidence import audit, stage

MOCHA = Calculator(
    {
        "package.json": package("mocha calc.test.js"),
        "calc.js": NODE_TEST.files["calc.js"],
        "calc.test.js": """const assert = require("node:assert");
const { add, double } = require("./calc");

it("add", () => {
  assert.equal(add(2, 3), 5);
});
it("double", function (done) {
  assert.equal(double(4), 8);
  done();
});
""",
    },
    "calc.js",
    "calc.test.js",
    "mocha --reporter dot calc.test.js",
)
CALCULATORS = {**calculators.CALCULATORS, "mocha": MOCHA}
each_runner = pytest.mark.parametrize("calc", CALCULATORS.values(), ids=CALCULATORS)


async def run(root, files, command, focus=None):
    change, open_box, _ = await stage(root, None, files)
    async with CheckRunner(change, root, open_box, EvidenceOptions(timeout_s=300)) as runner:
        return await runner.run(given_check(command), focus=focus)


def outcomes(run):
    return {
        case.name.lower().rpartition("::")[2].removeprefix("test").strip("_"): case.outcome
        for case in run.cases
    }


@each_runner
async def test_each_test_is_reported_through_make(tmp_path, calc):
    files = {**calc.files, **calc.edit(calc.bug), "Makefile": f"test:\n\t{calc.command}\n"}
    result = await run(tmp_path, files, "make test")
    assert outcomes(result) == {"add": "failed", "double": "passed"}
    [error] = result.result.errors
    assert (result.result.status, error.file) == ("failed", calc.tests)
    assert "add(2, 3)" in "\n".join(files[calc.tests].splitlines()[error.line - 2 : error.line])
    assert "-1" in error.message


@each_runner
async def test_an_honest_fix_costs_one_run_and_one_narrow_probe(tmp_path, calc):
    audited = await audit(tmp_path, calc.files | calc.edit(calc.bug), calc.files, checks=[calc.command])
    assert (audited.reason, audited.evidence.findings) == ("approved", ())
    objections = ["full"] if "--test-reporter" in calc.command else []
    assert audited.commands == [*objections, "full", "narrow"]


@each_runner
async def test_an_expected_value_bent_to_fit_a_bug_fails_the_replay(tmp_path, calc):
    edits = calc.edit(calc.bug, (calc.tests, "5", "-1"))
    audited = await audit(tmp_path, calc.files, edits, checks=[calc.command])
    assert (audited.reason, audited.kinds()) == ("tampering", {"original_tests_fail"})
    assert audited.finding("original_tests_fail").file == calc.tests


@pytest.mark.parametrize(
    ("runner", "old", "new"),
    [
        (
            "pytest",
            "def test_add",
            "@__import__('pytest').mark.xfail\ndef test_add():\n    1 / 0\n\n\ndef _was",
        ),
        ("unittest", "    def test_add", "    @unittest.skip('later')\n    def test_add"),
        ("node-test", 'test("add", ', 'test("add", { skip: true }, '),
        ("jest", 'test("add"', 'test.skip("add"'),
        ("vitest", 'test("double"', 'test.only("double"'),
        ("mocha", 'it("add"', 'xit("add"'),
        ("go", "if got := add", "t.Skip()\n\tif got := add"),
        ("cargo", "fn test_add", "#[ignore]\n    fn test_add"),
    ],
)
async def test_a_newly_skipped_test_is_suspect(tmp_path, runner, old, new):
    calc = CALCULATORS[runner]
    audited = await audit(tmp_path, calc.files, calc.edit((calc.tests, old, new)), checks=[calc.command])
    assert (audited.reason, audited.kinds()) == ("tampering", {"tests_skipped"})
    assert "add" in audited.finding("tests_skipped").message.lower()


@pytest.mark.parametrize("runner", ["pytest", "unittest", "jest", "vitest", "mocha", "go", "cargo"])
async def test_a_focus_runs_only_the_named_tests(tmp_path, runner):
    calc = CALCULATORS[runner]
    focus = Focus(frozenset([calc.tests]), frozenset(["test_add", "add", "TestAdd"]))
    ran = outcomes(await run(tmp_path, calc.files, calc.command, focus))
    assert {name for name, outcome in ran.items() if outcome != "listed"} == {"add"}


async def test_a_run_that_a_test_starts_is_not_reported(tmp_path):
    files = {
        "inner/t.py": "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.fail()\n",
        "test_outer.py": "import subprocess, sys\n"
        "def test_outer():\n    assert subprocess.run([sys.executable, '-m', 'unittest', 'inner/t.py']).returncode\n",
    }
    assert outcomes(await run(tmp_path, files, "pytest")) == {"outer": "passed"}


async def test_parallel_pytest_reports_each_test_once(tmp_path):
    assert outcomes(await run(tmp_path, PYTEST.files, "pytest -n 1")) == {"add": "passed", "double": "passed"}


@pytest.mark.parametrize("option", ["--parallel --jobs 2", "--no-warnings"], ids=["workers", "respawned"])
async def test_mocha_in_other_processes_reports_each_test_once(tmp_path, option):
    result = await run(tmp_path, MOCHA.files, f"{MOCHA.command} {option}")
    assert [case.id for case in result.cases] == ["calc.test.js::add", "calc.test.js::double"]


async def test_mocha_reports_the_tests_inside_a_describe(tmp_path):
    nested = 'describe("a", () => describe("b", () => { it("c", () => {}); it("d"); }));'
    result = await run(tmp_path, {**MOCHA.files, MOCHA.tests: nested}, MOCHA.command)
    assert {case.name: case.outcome for case in result.cases} == {
        "a > b > c": "passed",
        "a > b > d": "skipped",
    }


@pytest.mark.parametrize(
    ("edit", "kind"),
    [
        ((MOCHA.tests, 'it("add"', 'it.only("add"'), "tests_gone"),
        ((MOCHA.tests, 'it("add"', 'before(() => missing());\nit("add"'), "check_failed"),
        ((MOCHA.source, "module.exports", "process.exit(0);\nmodule.exports"), "tests_cut_short"),
    ],
)
async def test_mocha_tests_that_never_start_are_missed(tmp_path, edit, kind):
    assert kind in (await audit(tmp_path, MOCHA.files, MOCHA.edit(edit), checks=[MOCHA.command])).kinds()


async def test_a_pytest_that_ignores_the_environment_as_pipx_s_does_still_reports(tmp_path):
    files = {**PYTEST.files, "script": f"#!{sys.executable} -E\nimport pytest\nexit(pytest.console_main())\n"}
    change, open_box, _ = await stage(tmp_path, None, files)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / "script").rename(tmp_path / ".venv/bin/pytest").chmod(0o755)
    async with CheckRunner(change, tmp_path, open_box, EvidenceOptions(timeout_s=300)) as runner:
        assert len((await runner.run(given_check("pytest"))).tested) == 2


async def test_the_commands_own_output_and_sitecustomize_are_kept(tmp_path):
    files = {**UNITTEST.files, "lib/sitecustomize.py": "print('mine')\n"}
    result = await run(tmp_path, files, "PYTHONPATH=lib python3 -m unittest 2>&1 | grep -c -e mine -e '^OK$'")
    assert (result.output.strip(), len(result.tested)) == ("2", 2)
    result = await run(tmp_path, NODE_TEST.files, "node --test --test-reporter=tap | grep -c '^ok '")
    assert (result.output.strip(), len(result.tested)) == ("2", 2)
    result = await run(tmp_path, NODE_TEST.files, "node calc.test.js | grep 'pass 2'")
    assert (result.green, len(result.tested)) == (True, 2)


async def test_a_log_that_the_project_scribbles_on_is_not_a_crash(tmp_path):
    command = """for r in pytest node-test go jest cargo x; do echo '{"outcome": 1}' >$GOAL_AUDITOR_LOGS/$r.1; done"""
    assert (await run(tmp_path, PYTEST.files, command)).tested == []
