"""`goal-auditor checks`, with the real tools."""

import json

import pytest

from goal_auditor.core.events import ignore
from goal_auditor.evidence import EvidenceOptions, run_checks
from tests.support.calculators import CARGO, GO, PYTEST, package
from tests.support.cli import cli
from tests.support.evidence import stage
from tests.support.projects import contents, repository, write

ESLINT = {
    "package.json": json.dumps({"scripts": {"lint": "eslint ."}}),
    "eslint.config.js": 'module.exports = [{ rules: { "no-debugger": "error", "no-empty": "warn" } }];',
    "src/a.js": "if (1) {}\ndebugger;\n",
}


async def report(root, files, checks=(), **options):
    change, open_box, _ = await stage(root, None, files)
    return await run_checks(change, root, open_box, EvidenceOptions(checks, (), 300), ignore, **options)


@pytest.mark.parametrize(
    ("name", "files", "place", "says"),
    [
        (
            "typecheck",
            {"mypy.ini": "[mypy]\n", "a/b.py": "\nx: int = ''\n"},
            ("a/b.py", 2),
            "Incompatible types",
        ),
        ("lint", {"ruff.toml": 'lint.select = ["F"]', "a/b.py": "\nimport os\n"}, ("a/b.py", 2), "F401"),
        ("lint", {".flake8": "[flake8]\n", "a/b.py": "\nimport os\n"}, ("a/b.py", 2), "F401"),
        ("lint", ESLINT, ("src/a.js", 2), "no-debugger"),
        (
            "typecheck:web",
            {"package.json": '{"workspaces": ["web"]}', "web/package.json": "{}", "web/tsconfig.json": "{}"}
            | {"web/a.ts": "\nexport const x: number = '';\n"},
            ("web/a.ts", 2),
            "TS2322",
        ),
        ("lint", GO.files | GO.edit((GO.tests, "%d", "%s")), (GO.tests, 7), "wrong type"),
        ("build", GO.files | GO.edit((GO.source, "a + b", "c")), (GO.source, 3), "undefined: c"),
        (
            "build",
            CARGO.files | CARGO.edit((CARGO.source, "a + b", "c")),
            (CARGO.source, 2),
            "cannot find value",
        ),
        (
            "test",
            {"Makefile": "test:\n\tcc a.c\n", "a.c": "int main() {\n  return x;\n}\n"},
            ("a.c", 2),
            "undeclared",
        ),
        (
            "test",
            {"Makefile": "test:\n\tpython3 a.py\n", "a.py": "\n1 / 0\n"},
            ("a.py", 2),
            "ZeroDivisionError",
        ),
        ("test", {"package.json": package("node a.js"), "a.js": "\nnull.x;\n"}, ("a.js", 2), "TypeError"),
    ],
    ids=["mypy", "ruff", "flake8", "eslint", "tsc", "vet", "go", "cargo", "cc", "python", "node"],
)
async def test_errors_have_a_file_a_line_and_a_message(tmp_path, name, files, place, says):
    result = await report(tmp_path, files, only=[name])
    [check] = result.checks
    assert (result.ok, check.status) == (False, "failed"), check.output_tail
    assert (check.errors[0].file, check.errors[0].line) == place, check.output_tail
    assert says in check.errors[0].message and says in check.output_tail


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"package.json": package("no-such-runner")}, "unavailable"),
        (
            {"package.json": package("node a.js", dependencies={"left": "1"}), "a.js": "require('left')"},
            "unavailable",
        ),
        ({"package.json": package("node a.js"), "a.js": "require('./unwritten')"}, "failed"),
        ({"Makefile": "test:\n\tno-such-runner\n"}, "unavailable"),
        ({"test_a.py": "import unittest, left_pad", "requirements.txt": "left-pad==1"}, "unavailable"),
        ({"test_a.py": "import unittest, unwritten"}, "failed"),
        (
            {**CARGO.files, "Cargo.toml": CARGO.files["Cargo.toml"] + '[dependencies]\nleft = "1"\n'},
            "unavailable",
        ),
    ],
)
async def test_could_not_run_differs_from_failed(tmp_path, files, status):
    [check] = (await report(tmp_path, files, only=["test"])).checks
    assert (check.status, check.passed) == (status, False), check.output_tail


def test_the_command_lists_runs_and_leaves_the_project_alone(tmp_path):
    root = repository(tmp_path / "p", PYTEST.files | PYTEST.edit(PYTEST.bug))
    before = contents(root)
    listed = cli("checks", "--list", "--json", cwd=root)
    assert (listed.code, listed.json) == (0, {"checks": [{"name": "test", "command": "python3 -m pytest"}]})
    ran = cli("checks", "--sandbox", "bubblewrap", cwd=root)
    assert ran.code == 1 and "test_calc.py:5: test_add: assert -1 == 5" in ran.stdout
    assert contents(root) == before
    assert cli("checks", "--only", "tset", cwd=root).code == 2


def test_changed_runs_only_the_tests_that_the_change_reaches(tmp_path):
    files = {
        **PYTEST.files,
        "api.py": "import calc\n",
        "test_api.py": "import api\n\n\ndef test_api(): pass\n",
    }
    root = repository(tmp_path / "p", {**files, "test_other.py": "def test_other():\n    assert False\n"})
    write(root, PYTEST.edit(PYTEST.refactoring))
    ran = cli("checks", "--changed", "--json", "--sandbox", "bubblewrap", cwd=root)
    assert (ran.code, ran.json["ok"]) == (0, True)
    assert "3 passed" in ran.json["checks"][0]["output_tail"]


def test_a_time_limit_and_no_checks_are_never_ok(tmp_path):
    root = write(tmp_path / "p", {"README.md": ""})
    ran = cli(
        "checks", "--check", "sleep 500", "--timeout-ms", "200", "--json", "--sandbox", "bubblewrap", cwd=root
    )
    assert (ran.code, ran.json["ok"], ran.json["checks"][0]["status"]) == (1, False, "timeout")
    ran = cli("checks", "--json", "--sandbox", "bubblewrap", cwd=root)
    assert (ran.code, ran.json) == (3, {"ok": False, "checks": []})
