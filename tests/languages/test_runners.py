"""What is particular to one runner. What holds for all is in test_conformance.py."""

import json
import sys

import pytest

from goal_auditor.evidence import CheckRunner, EvidenceOptions
from goal_auditor.languages.commands import given_check
from tests.languages.samples import MOCHA, outcomes, run
from tests.support.calculators import GO, JEST, NODE_TEST, PYTEST, UNITTEST, VITEST, package
from tests.support.evidence import audit, stage


async def test_a_run_that_a_test_starts_is_not_reported(tmp_path):
    files = {
        "inner/t.py": "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.fail()\n",
        "test_outer.py": "import subprocess, sys\n"
        "def test_outer():\n    assert subprocess.run([sys.executable, '-m', 'unittest', 'inner/t.py']).returncode\n",
    }
    assert outcomes(await run(tmp_path, files, "pytest")) == {"outer": "passed"}


async def test_a_unittest_runner_with_a_run_of_its_own_reports_each_test(tmp_path):
    runner = (
        "import unittest\nclass Own(unittest.TextTestRunner):\n"
        "    def run(self, suite): return suite(unittest.TestResult())\n"
        "unittest.main('test_calc', testRunner=Own)\n"
    )
    result = await run(tmp_path, {**UNITTEST.files, "own.py": runner}, "python3 own.py")
    assert outcomes(result) == {"add": "passed", "double": "passed"}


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


BOTH_PASS = {"add": "passed", "double": "passed"}
# As react-scripts starts jest: from a script of its own, and watching unless it is told not to.
REACT_SCRIPTS = """const argv = process.argv.slice(2);
if (!argv.includes("--watchAll=false")) argv.push("--watchAll");
require("jest").run(argv);
"""


@pytest.mark.parametrize(
    ("calc", "script"),
    [
        (JEST, "NODE_OPTIONS=--experimental-vm-modules jest --watchAll"),
        (JEST, "node tools/react-scripts/scripts/test.js calc"),
        (NODE_TEST, "env -i PATH=$PATH NODE_OPTIONS=--no-warnings node --test --watch"),
        (VITEST, "vitest watch"),
        (MOCHA, "mocha -w calc.test.js"),
    ],
    ids=["jest", "react-scripts", "node-test", "vitest", "mocha"],
)
async def test_a_script_that_watches_or_replaces_the_options_runs_once_and_reports(tmp_path, calc, script):
    manifest = json.loads(calc.files["package.json"]) | {"scripts": {"test": script}}
    files = {"package.json": json.dumps(manifest)}
    if "react-scripts" in script:
        files["tools/react-scripts/scripts/test.js"] = REACT_SCRIPTS
    result = await run(tmp_path, calc.files | files, "npm test")
    assert (result.green, outcomes(result)) == (True, BOTH_PASS)


@pytest.mark.parametrize(
    ("calc", "command"),
    [
        (GO, "GOFLAGS=-mod=mod go test -vet=off ."),
        (UNITTEST, f"env -i {sys.executable} -m unittest"),
        (PYTEST, "pytest -p no:legacypath"),
    ],
    ids=["GOFLAGS", "env-i", "no-legacypath"],
)
async def test_the_hook_survives_the_commands_own_settings(tmp_path, calc, command):
    result = await run(tmp_path, calc.files, command)
    assert (result.green, outcomes(result)) == (True, BOTH_PASS)


async def test_an_early_failure_does_not_hide_the_tests_after_it(tmp_path):
    result = await run(tmp_path, PYTEST.files | PYTEST.edit(PYTEST.bug), "pytest -x")
    assert outcomes(result) == {"add": "failed", "double": "passed"}


async def test_the_hooks_do_not_count_in_the_projects_coverage(tmp_path):
    files = NODE_TEST.files | {
        "package.json": package("node --test --experimental-test-coverage --test-coverage-lines=100")
    }
    result = await run(tmp_path, files, "npm test")
    assert (result.green, "calc.js" in result.output, ".cjs" in result.output) == (True, True, False)


async def test_a_make_target_runs_beside_a_folder_of_its_name(tmp_path):
    files = {**UNITTEST.files, "Makefile": "test:\n\tpython3 -m unittest\n", "test/data.txt": ""}
    assert outcomes(await run(tmp_path, files, "make test")) == BOTH_PASS


# What coverage.py would count: the code that runs, if it has a real file's name.
MEASURING = """import os, sys, unittest.loader
files = set()
sys.setprofile(lambda frame, event, value: files.add(frame.f_code.co_filename))
unittest.main(None, argv=["unittest"], exit=False)
sys.setprofile(None)
print([os.path.basename(file) for file in files if os.path.isfile(file)])
"""


async def test_the_python_hooks_do_not_count_in_the_projects_coverage(tmp_path):
    result = await run(tmp_path, UNITTEST.files | {"measure.py": MEASURING}, "python3 measure.py")
    assert outcomes(result) == BOTH_PASS
    assert "'calc.py'" in result.output and "goal_auditor" not in result.output


async def test_the_shims_pass_on_variables_of_any_name(tmp_path):
    command = """env A-B=kept env node -p 'process.env["A-B"]'"""
    assert (await run(tmp_path, PYTEST.files, command)).output.strip() == "kept"
