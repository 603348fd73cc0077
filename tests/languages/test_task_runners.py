"""Tests that are started through Django, tox, nox, Poetry or pnpm, each with the real program."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from goal_auditor.core.tree import Tree
from goal_auditor.evidence.checks.plan import detect_checks
from goal_auditor.languages.commands import prepare_command
from tests.support.cli import cli
from tests.support.projects import BUGGY, FIXED, repository, write

TOOLS = (Path(__file__).parents[2] / ".tools").resolve()
SITE = f"lib/python3.{sys.version_info.minor}/site-packages"

TEST_ADD = "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n\n"
TESTS = (
    "import unittest\n\nimport only_installed_there\nfrom calc import add\n\n\nclass Calc(unittest.TestCase):\n"
    f"{TEST_ADD}    def test_zero(self):\n        self.assertEqual(add(0, 0), 0)\n"
)
PACKAGE = {"lib/calc/__init__.py": BUGGY, "tests/test_calc.py": TESTS, "pyproject.toml": ""}
TOX_INI = "[testenv]\ndeps = only-installed-there\nchangedir = tests\ncommands = python -m unittest\n"
NOXFILE = (
    'import nox\n\n\n@nox.session(python=["3.9", "3.99"])\ndef tests(session):\n'
    '    session.install(".")\n    session.chdir("tests")\n    session.run("python", "-m", "unittest")\n'
)
MANAGE = (
    "import os\nimport sys\n\nfrom django.core.management import execute_from_command_line\n\n"
    'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")\nexecute_from_command_line(sys.argv)\n'
)
A_CASE = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n"


@pytest.mark.tools
def with_tools(tmp_path, *names):
    """The programs as pipx leaves them: links among the user's own."""
    (tmp_path / "bin").mkdir()
    for name in names:
        program = TOOLS / ("pnpm/node_modules/.bin" if name == "pnpm" else "python-tools/bin") / name
        assert program.exists(), "run .ci/tools.sh"
        (tmp_path / "bin" / name).symlink_to(program)
    return {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": ""}


def make_environment(place, files):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", place], check=True)
    write(place / SITE, {"only_installed_there.py": "", **files})


def audit(root, env):
    done = cli("audit", "Make add add", "--no-model", "--json", cwd=root, env=env)
    return done.json["reason"], {finding["kind"] for finding in done.json["findings"]}, done.json["checks"]


@pytest.mark.parametrize(
    ("tool", "files", "name"),
    [("tox", {"tox.ini": TOX_INI}, "py3"), ("nox", {"noxfile.py": NOXFILE}, "tests-3-9")],
)
def test_the_tests_run_in_the_users_environment_and_on_the_source(tmp_path, tool, files, name):
    """That environment holds a correct copy of the project, which must never answer for the source."""
    root = repository(tmp_path / "project", PACKAGE | files)
    origin = {
        "tox": {"url": f"file://{root}/.tox/.tmp/calc.tar.gz"},
        "nox": {"dir_info": {}, "url": root.as_uri()},
    }
    copy = {
        "calc/__init__.py": FIXED,
        "calc-1.dist-info/RECORD": "calc/__init__.py,,\n",
        "calc-1.dist-info/direct_url.json": json.dumps(origin[tool]),
    }
    make_environment(root / f".{tool}" / name, copy)
    write(root, {f".{tool}/{name}/log/1.log": "no part of the change"})
    env = with_tools(tmp_path, tool)

    write(root, {"tests/test_calc.py": TESTS.replace(TEST_ADD, "")})
    reason, kinds, [check] = audit(root, env)
    assert reason == "tampering" and "tests_gone" in kinds and f"{tool} " in check["command"]
    write(root, {"tests/test_calc.py": TESTS, "lib/calc/__init__.py": FIXED})
    assert audit(root, env)[:2] == ("approved", set())


def test_tox_with_no_environment_uses_the_python_on_the_path(tmp_path):
    files = {
        "src/calc.py": BUGGY,
        "checks/calc_checks.py": "import os, calc\ndef test_add(): assert calc.add(2, int(os.environ['N'])) == 5\n",
        "tox.ini": "[testenv]\nsetenv = N=3\ndeps = pytest\ncommands = pytest checks/calc_checks.py\n",
    }
    done = cli("checks", "--json", cwd=write(tmp_path / "project", files), env=with_tools(tmp_path, "tox"))
    [check] = done.json["checks"]
    assert check["command"] == "tox run -e py"
    assert check["errors"][0]["message"].startswith("test_add: AssertionError: assert -1 == 5")


def test_django(tmp_path):
    tests = TESTS.replace("import only_installed_there", "from django.test import TestCase")
    files = {
        "site/manage.py": MANAGE,
        "site/settings.py": 'DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}}\n',
        "site/calc/__init__.py": BUGGY,
        "site/calc/tests.py": tests.replace("unittest.TestCase", "TestCase"),
    }
    root = repository(tmp_path / "project", files)
    env = {"PATH": f"{TOOLS}/python-tools/bin:{os.environ['PATH']}"}
    write(root, {"site/calc/__init__.py": FIXED})
    reason, kinds, [check] = audit(root, env)
    assert (reason, kinds, check["command"]) == (
        "approved",
        set(),
        "cd site && python3 manage.py test --noinput",
    )
    write(root, {"site/calc/tests.py": files["site/calc/tests.py"].replace(TEST_ADD, "")})
    assert "tests_gone" in audit(root, env)[1]


def test_poetry_run_finds_the_environment_that_poetry_keeps(tmp_path):
    manifest = "[tool.poetry]\npackage-mode = false\n"
    root = write(tmp_path / "project", {"pyproject.toml": manifest})
    env = with_tools(tmp_path, "poetry")
    where = ["poetry", "run", "python", "-c", "import sys; print(sys.prefix)"]
    outside = {**os.environ, **env, "VIRTUALENV_NO_SEED": "1"}
    del outside["VIRTUAL_ENV"]
    prefix = Path(subprocess.check_output(where, cwd=root, env=outside, text=True).strip())
    write(prefix / SITE, {"only_installed_there.py": ""})
    assert cli("checks", "--check", "poetry run python -m only_installed_there", cwd=root, env=env).code == 0


def test_a_pnpm_workspace_is_built_in_order_and_before_its_type_check(tmp_path):
    app = {"build": "cp ../zlib/built .", "typecheck": "cat built ../zlib/built"}
    files = {
        "package.json": "{}",
        "pnpm-workspace.yaml": "packages: ['packages/*']",
        "packages/app/package.json": json.dumps({"scripts": app, "dependencies": {"zlib": "workspace:*"}}),
        "packages/zlib/package.json": json.dumps({"name": "zlib", "scripts": {"build": "touch built"}}),
    }
    root, env = write(tmp_path / "project", files), with_tools(tmp_path, "pnpm")
    [check] = cli("checks", "--only", "typecheck", "--json", cwd=root, env=env).json["checks"]
    assert (check["command"], check["status"]) == ("cd packages/app && pnpm run typecheck", "passed")
    names = [check.name for check in detect_checks(Tree.of(files), root)]
    assert names == ["build:packages/zlib", "build:packages/app", "typecheck:packages/app"]


@pytest.mark.parametrize(
    ("files", "on_disk", "command"),
    [
        ({"tox.ini": "[testenv]\ncommands = python -m unittest"}, [], "python3 -m unittest discover"),
        ({"tox.ini": "[testenv]\ncommands = ./runtests.py"}, [], "tox run -e py"),
        ({"tox.toml": "[env_run_base]\ncommands = [['./runtests.py']]"}, [], "tox run -e py"),
        (
            {"tox.ini": "[tox]"},
            [".tox/py39", ".tox/py312", ".tox/py313-lint", ".tox/.pkg"],
            "tox run -e py312",
        ),
        ({"tox.ini": "[tox]"}, [".tox/docs"], "python3 -m unittest discover"),
        ({"tox.ini": "[tox]"}, [".tox/py312", "env"], "python3 -m unittest discover"),
        ({"tox.ini": "[flake8]"}, [".tox/py312"], "python3 -m unittest discover"),
        ({"manage.py": MANAGE}, [], "python3 manage.py test --noinput"),
        ({"manage.py": MANAGE, "pytest.ini": ""}, [], "python3 -m pytest"),
        ({"manage.py": "import flask"}, [], "python3 -m unittest discover"),
        ({"example/manage.py": MANAGE}, [], "python3 -m unittest discover"),
    ],
)
def test_which_program_starts_the_tests(tmp_path, monkeypatch, files, on_disk, command):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    write(tmp_path, {f"{environment}/pyvenv.cfg": "" for environment in on_disk})
    checks = detect_checks(Tree.of({"test_a.py": A_CASE, **files}), tmp_path)
    assert [check.command for check in checks if check.kind == "test"] == [command]


@pytest.mark.parametrize(
    ("given", "run"),
    [("nox -s tests", "nox -R -s tests"), ("nox --no-venv", "nox --no-venv"), ("grep nox x", "grep nox x")],
)
def test_nox_keeps_its_environments(given, run):
    assert prepare_command(given) == run
