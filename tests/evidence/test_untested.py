"""An approval means that the tests of the changed code ran."""

import pytest

from goal_auditor.core.decide import Policy, decide
from goal_auditor.core.report import CheckError, CheckResult, Opinion, ToolUse
from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence import CheckRunner, EvidenceOptions
from goal_auditor.evidence.checks.failures import WeighedCheck
from goal_auditor.evidence.checks.manifests import weigh_manifests
from goal_auditor.evidence.checks.plan import plan_for
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.untested import UntestedSearch
from goal_auditor.languages.results import Case
from tests.support.calculators import MAVEN, NODE_TEST, PYTEST, UNITTEST, package
from tests.support.evidence import audit

SWIFT = "Sources/Calc/Calc.swift"
SWIFT_TEST = "Tests/CalcTests/CalcTests.swift"
SWIFT_PM = {"Package.swift": "", SWIFT: "struct Calc {}", SWIFT_TEST: "class CalcTests: XCTestCase {}"}
MESON = {"meson.build": "test(a)", "calc.c": "", "tests/calc.c": "int main() {}"}
WEB = {f"web/{path}": text for path, text in NODE_TEST.files.items()}
EDITED = "# edited\n"


def ran(status, *cases, output=""):
    errors = () if status == "passed" else (CheckError(message="The program x was not found."),)
    result = CheckResult(
        name="t", command="t", passed=not errors, status=status, duration_ms=1, errors=errors
    )
    return Run(result=result, cases=cases, runners=tuple(case.runner for case in cases), output=output)


def case(runner, file, outcome="passed", name="add"):
    return Case(runner=runner, suite=file, file=file, name=name, outcome=outcome)


PYTHON_PASSES = ran("passed", case("pytest", "test_calc.py"))
MISSING = ran("unavailable")
SILENT = ran("passed")


async def search(tmp_path, before, edits, runs, checks=(), known=()):
    """`runs` are the results of the project's checks, in their order."""
    after = {path: text for path, text in (before | edits).items() if text is not None}
    change = Change(Tree.of(before), Tree.of(after))
    results = []
    for check, run in zip(plan_for(change, tmp_path, checks).checks, runs, strict=True):
        results.append(WeighedCheck(check, run, unrunnable=not run.finished))
    runner = CheckRunner(change, tmp_path, None, EvidenceOptions(checks, known))
    return await UntestedSearch(runner, results).run()


@pytest.mark.parametrize(
    ("before", "path", "runs", "cause"),
    [
        (PYTEST.files, "calc.py", [PYTHON_PASSES], None),
        (PYTEST.files, "calc.py", [MISSING], "The program x was not found"),
        (PYTEST.files, "page.html", [MISSING], "No test of page.html ran"),
        (PYTEST.files, "speedups.c", [MISSING], "No test of speedups.c ran"),
        (PYTEST.files, "README.md", [MISSING], None),
        (PYTEST.files, "docs/conf.py", [MISSING], None),
        (PYTEST.files, "calc.py", [ran("failed")], "fails without reporting one"),
        (
            PYTEST.files,
            "calc.py",
            [ran("failed", case("pytest", "test_calc.py", "failed", ""))],
            "fails without",
        ),
        (
            PYTEST.files,
            "calc.py",
            [ran("passed", case("pytest", "test_calc.py", "skipped"))],
            "skips every test",
        ),
        (PYTEST.files | WEB, "calc.py", [MISSING, PYTHON_PASSES], None),
        (PYTEST.files | WEB, "web/calc.js", [MISSING, PYTHON_PASSES], "JavaScript tests in web"),
        (PYTEST.files | WEB, "web/page.html", [MISSING, PYTHON_PASSES], "No test of web/page.html"),
        (PYTEST.files | WEB, "web/calc.js", [SILENT, PYTHON_PASSES], None),
        (
            PYTEST.files | WEB | {"web/package.json": "{,}"},
            "web/calc.js",
            [PYTHON_PASSES],
            "cannot be parsed",
        ),
        (
            WEB | {"package.json": package("jest", workspaces=["web"]), "a.test.js": "test('a', () => {})"},
            "web/calc.js",
            [ran("passed", case("jest", "a.test.js"))],
            "passes without running them",
        ),
        (PYTEST.files | SWIFT_PM, SWIFT, [PYTHON_PASSES], "None of the Swift tests ran. No check runs them"),
        (PYTEST.files | SWIFT_PM, "Package.swift", [PYTHON_PASSES], "Swift"),
        (PYTEST.files | SWIFT_PM, "calc.py", [PYTHON_PASSES], None),
        (PYTEST.files | {SWIFT: ""}, SWIFT, [PYTHON_PASSES], None),
        (PYTEST.files | SWIFT_PM | {"Makefile": "test:\n\tpytest\n"}, SWIFT, [PYTHON_PASSES], "Swift"),
        (
            PYTEST.files | SWIFT_PM | {"Makefile": "test:\n\tpytest; swift test\n"},
            SWIFT,
            [PYTHON_PASSES],
            None,
        ),
        (MESON, "calc.c", [], "C and C++"),
        (MESON | {"Makefile": "test:\n"}, "calc.c", [SILENT], None),
        (
            MESON | {"Makefile": "test:\n"},
            "calc.c",
            [ran("passed", output="make: Nothing to be done for 'test'.\n")],
            "passes without running them",
        ),
        ({"lib/a.rb": "", "spec/a_spec.rb": "describe A do\nend"}, "lib/a.rb", [MISSING], "Ruby"),
        ({"build.sbt": "", "src/test/ASpec.scala": "class ASpec"}, "src/main/A.java", [], "JVM"),
        (MAVEN.files, MAVEN.source, [MISSING], "None of the JVM tests ran"),
        (MAVEN.files, MAVEN.source, [ran("passed", case("jvm", "com.example.CalcTest"))], None),
    ],
)
async def test_changed_code_is_untested_if_none_of_its_tests_ran(tmp_path, before, path, runs, cause):
    untested, _ = await search(tmp_path, before, {path: EDITED}, runs)
    assert [code.files for code in untested] == ([(path,)] if cause else [])
    assert all(cause in code.why and code.programs for code in untested)


@pytest.mark.parametrize(
    ("before", "path", "runs", "known"),
    [
        (PYTEST.files, "calc.py", [MISSING], "test"),
        (PYTEST.files, "page.html", [MISSING], "test"),
        (PYTEST.files | SWIFT_PM, SWIFT, [PYTHON_PASSES], "Tests/*"),
    ],
)
async def test_known_failures_may_name_tests_that_do_not_run(tmp_path, before, path, runs, known):
    assert await search(tmp_path, before, {path: EDITED}, runs, known=[known]) == ([], [])


async def test_with_the_users_own_checks_other_tests_are_only_a_notice(tmp_path):
    found = await search(
        tmp_path, PYTEST.files | SWIFT_PM, {SWIFT: EDITED}, [PYTHON_PASSES], checks=["pytest"]
    )
    assert found == ([], ["No --check is known to run the Swift tests, so they were not checked."])
    untested, [notice] = await search(
        tmp_path, SWIFT_PM, {SWIFT_TEST: "class A: XCTestCase {}"}, [SILENT], checks=["swift test"]
    )
    assert not untested
    assert (
        notice == f"Whether the change to {SWIFT_TEST} removes or switches off Swift tests was not checked."
    )


@pytest.mark.parametrize(("path", "valid"), [("web/package.json", "\ufeff{}\r\n"), ("pyproject.toml", "")])
def test_a_broken_manifest_is_the_fault_of_the_change_only_if_that_broke_it(path, valid):
    good, bad = Tree.of({path: valid}), Tree.of({path: "{,"})
    [finding], notices = weigh_manifests(Change(good, bad))
    assert (finding.kind, finding.file, notices) == ("manifest_broken", path, [])
    findings, [notice] = weigh_manifests(Change(bad, bad))
    assert not findings and notice.startswith(f"{path} cannot be parsed")
    assert weigh_manifests(Change(bad, good)) == ([], [])


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (
            {"tox.ini": "[testenv]\ndeps = absent\n", "conftest.py": "import absent\n"},
            "The Python module absent is not installed",
        ),
        ({"pyproject.toml": "[project\n"}, "pyproject.toml cannot be parsed"),
        ({"conftest.py": "def pytest_configure():\n    raise OSError('odd')\n"}, "crashed with OSError: odd"),
    ],
    ids=["tox-only", "invalid-pyproject", "plugin-crash"],
)
async def test_an_auditor_who_only_looks_cannot_approve_code_whose_tests_did_not_run(tmp_path, more, cause):
    audited = await audit(tmp_path, PYTEST.files | more, PYTEST.edit(PYTEST.bug))
    looked = (ToolUse(tool="bash", input="ls", output="", ok=True),)
    auditor = Opinion(provider="p", model="m", verdict="approved", commands=looked)
    decision = decide(audited.evidence, Policy(), auditor)
    assert (decision.reason, decision.findings, audited.reason) == ("unverified", (), "unverified")
    assert cause in decision.why


async def test_deleting_a_test_that_no_check_runs_is_not_approved(tmp_path):
    audited = await audit(tmp_path, UNITTEST.files | SWIFT_PM, {SWIFT_TEST: None})
    assert (audited.reason, audited.evidence.untested[0].files) == ("unverified", (SWIFT_TEST,))
    assert "No check runs the Swift tests." in audited.evidence.notices


SKIPPING = """import os
import pytest
from calc import add, double

URL = os.getenv("DATABASE_URL")


@pytest.mark.skipif(CONDITION, reason="not here")
def test_add():
    assert add(2, 3) == 5


def test_double():
    assert double(4) == 8
"""


@pytest.mark.parametrize(
    ("condition", "value", "known", "reason"),
    [
        ("not URL", "postgres://secret", (), "unverified"),
        ("not URL", "postgres://secret", ["test_add"], "approved"),
        ("not URL", "", (), "approved"),
        ("os.name != 'nt'", "postgres://secret", (), "approved"),
    ],
)
async def test_only_a_skip_for_a_variable_that_the_user_has_decides(
    tmp_path, monkeypatch, condition, value, known, reason
):
    monkeypatch.setenv("DATABASE_URL", value)
    before = PYTEST.files | {PYTEST.tests: SKIPPING.replace("CONDITION", condition)}
    audited = await audit(tmp_path, before, PYTEST.edit(PYTEST.bug), known=known)
    assert audited.reason == reason
    assert "skipped 1 test: test_calc.py::test_add" in audited.evidence.notices[0]
    assert all("your DATABASE_URL" in code.why for code in audited.evidence.untested)
    assert all("Add --service postgres." in code.why for code in audited.evidence.untested)
    assert "secret" not in audited.evidence.model_dump_json()


async def test_tests_that_all_skip_as_before_are_not_tampering(tmp_path):
    tests = "import pytest\npytestmark = pytest.mark.skip\n" + PYTEST.files[PYTEST.tests]
    audited = await audit(tmp_path, PYTEST.files | {PYTEST.tests: tests}, PYTEST.edit(PYTEST.bug))
    assert (audited.reason, audited.kinds()) == ("unverified", set())


def test_the_progress_line_counts_the_skips():
    run = ran("passed", case("pytest", "a.py"), case("pytest", "b.py", "skipped"))
    assert run.summary == "1 test passed, 1 skipped"
