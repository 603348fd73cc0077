"""Which checks a project's files call for."""

import json
import random

import pytest

from goal_auditor.core.errors import UsageError
from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence import EvidenceOptions, list_checks
from goal_auditor.evidence.checks.plan import detect_checks, plan_for
from goal_auditor.languages import lacks_something
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.roles import tests_among as among
from tests.support.calculators import CARGO, GO, PYTEST, UNITTEST, package

A_TEST = "def test_it(): pass"
A_TEST_CASE = UNITTEST.files["test_calc.py"]
WORKSPACE = {
    "package.json": '{"workspaces": ["packages/*", "!packages/old"]}',
    "packages/core/package.json": json.dumps({"name": "core", "scripts": {"test": "jest"}}),
    "packages/app/package.json": json.dumps({"scripts": {"test": "jest"}, "dependencies": {"core": "*"}}),
    "packages/old/package.json": package("jest"),
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"README.md": ""}, {}),
        (PYTEST.files, {"test": "python3 -m pytest"}),
        (UNITTEST.files, {"test": "python3 -m unittest discover"}),
        ({"tests/test_a.py": A_TEST_CASE}, {"test": "python3 -m unittest discover -s tests"}),
        ({"tests/test_a.py": A_TEST_CASE, "tests/test_b.py": A_TEST}, {"test": "python3 -m pytest"}),
        ({"src/a.py": "", "tests/test_a.py": A_TEST}, {"test": "PYTHONPATH=src python3 -m pytest"}),
        (
            {"pyproject.toml": "[tool.mypy]\n[tool.ruff]\n", "setup.cfg": "[flake8]\n"},
            {
                "typecheck": "python3 -m mypy .",
                "lint": "python3 -m ruff check --no-fix --output-format json-lines .",
                "lint:flake8": "python3 -m flake8 --extend-exclude .venv,venv,node_modules",
            },
        ),
        ({"pyproject.toml": "[not toml", "package.json": "[1", "Cargo.toml/x": ""}, {}),
        ({"package.json": package('echo "Error: no test specified" && exit 1')}, {}),
        (
            {"package.json": package("jest"), "tsconfig.json": "{}", "yarn.lock": ""},
            {"typecheck": "node_modules/.bin/tsc --noEmit", "test": "yarn test"},
        ),
        ({"package.json": package("x"), "bun.lock": ""}, {"test": "bun run test"}),
        (
            WORKSPACE,
            {
                "test:packages/app": "cd packages/app && npm test",
                "test:packages/core": "cd packages/core && npm test",
            },
        ),
        (
            {
                "package.json": "{}",
                "pnpm-workspace.yaml": "packages: ['a/**']",
                "a/b/c/package.json": package("x"),
            },
            {"test:a/b/c": "cd a/b/c && pnpm test"},
        ),
        (GO.files, {"lint": "go vet ./...", "build": "go build -o /dev/null ./...", "test": "go test ./..."}),
        (CARGO.files, {"build": "cargo build", "test": "cargo test"}),
        (
            {"Cargo.toml": "[workspace]", "a/Cargo.toml": ""},
            {"build": "cargo build --workspace", "test": "cargo test --workspace"},
        ),
        (
            {"Makefile": "lint := x\nall check: a\n\t./t\nbuild:\n"},
            {"build": "make build", "test": "make check"},
        ),
        ({**PYTEST.files, "Makefile": "test:\n"}, {"test": "make test"}),
        ({**PYTEST.files, "pytest.ini": "", "Makefile": "test:\nbuild:\n"}, {"test": "python3 -m pytest"}),
        (
            {"api/pyproject.toml": "", "api/test_a.py": A_TEST, "web/package.json": package("x")},
            {"test:web": "cd web && npm test", "test:api": "cd api && python3 -m pytest"},
        ),
        (
            {"package.json": '{"scripts": {"format": "x"}}', "frontend/package.json": package("x")},
            {"test:frontend": "cd frontend && npm test"},
        ),
        (
            {"package.json": '{"scripts": {"test": "x"}}', "web/package.json": package("x")},
            {"test": "npm test", "test:web": "cd web && npm test"},
        ),
        (
            {
                "package.json": '{"scripts": {"test": "npm test --prefix web"}}',
                "web/package.json": package("x"),
            },
            {"test": "npm test"},
        ),
        ({"package.json": package("x"), "dist/package.json": package("x")}, {"test": "npm test"}),
        ({"_examples/a/go.mod": "module a", "_examples/a/a.go": ""}, {}),
        ({"examples/a/package.json": package("x"), "tests/fixture/go.mod": "", "tests/fixture/a.go": ""}, {}),
    ],
)
def test_detection(tmp_path, files, expected):
    assert {check.name: check.shown() for check in detect_checks(Tree.of(files), tmp_path)} == expected


def test_the_projects_own_environment_is_used(tmp_path):
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/python").symlink_to("/nowhere")
    [check] = detect_checks(Tree.of(PYTEST.files), tmp_path)
    assert check.command == ".venv/bin/python -m pytest"


def test_a_change_adds_checks_but_cannot_drop_the_one_that_runs_its_tests(tmp_path):
    before = {"package.json": '{"scripts": {"test": "jest", "lint": "eslint"}}', "a.test.js": "test()"}
    after = {"package.json": '{"scripts": {"build": "tsc"}}', "a.test.js": "test()"}
    planned = plan_for(Change(Tree.of(before), Tree.of(after)), tmp_path, ())
    names = [[check.name for check in group] for group in (planned.checks, planned.old, planned.retired)]
    assert names == [["build", "test"], ["test"], ["lint"]]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("packages/core/a.js", ["test:packages/app", "test:packages/core"]),
        ("packages/app/a.js", ["test:packages/app"]),
        ("package-lock.json", ["test:packages/app", "test:packages/core"]),
        ("packages/app/README.md", []),
        ("tool.py", []),
    ],
)
def test_changed_follows_the_workspaces_dependencies(tmp_path, path, expected):
    change = Change(Tree.of(WORKSPACE), Tree.of({**WORKSPACE, path: ""}))
    assert [c.name for c in list_checks(change, tmp_path, EvidenceOptions(), changed=True).checks] == expected


def test_only_takes_kinds_and_names(tmp_path):
    change = Change(None, Tree.of(WORKSPACE))
    assert len(list_checks(change, tmp_path, EvidenceOptions(), only=["test"]).checks) == 2
    assert len(list_checks(change, tmp_path, EvidenceOptions(), only=["test:packages/app"]).checks) == 1
    with pytest.raises(UsageError, match=r"'tset'.*test:packages/app"):
        list_checks(change, tmp_path, EvidenceOptions(), only=["tset"])


@pytest.mark.parametrize(
    ("role", "paths"),
    [
        ("test", "fixtures/a.json data/expected_out.txt"),
        ("test", "tests/data.json a/test_x.py a/x_test.go a.spec.tsx a/__mocks__/fs.js src/tests.rs test.js"),
        (
            "harness",
            "tests/conftest.py pytest.py unittest/__init__.py jest.setup.js a/Makefile .cargo/config.toml",
        ),
        ("source", "src/click/testing.py numpy/testing/x.py contest.py src/lib.rs latest.js"),
        ("other", "README.md data/table.csv unexpected.txt"),
    ],
)
def test_roles(role, paths):
    assert {path: role_of(path) for path in paths.split()} == dict.fromkeys(paths.split(), role)


def test_the_quick_search_for_tests_agrees_with_the_roles():
    names = "a src test Test tests spec e2e __mocks__ fixtures golden expected cases conftest x_test a.spec"
    endings = ".py .js .ts .tsx .go .rs .c .java .json .snap .bats .expected .txt"
    chance = random.Random(1)
    paths = [
        "/".join(chance.choices(names.split(), k=chance.randint(1, 3))) + chance.choice(endings.split())
        for _ in range(5000)
    ]
    assert among(paths) == [path for path in paths if role_of(path) == "test"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("dev-requirements.txt", "left-pad"),
        ("pyproject.toml", "[project]\ndependencies = ['left-pad>1']"),
        ("pyproject.toml", "[tool.poetry.group.test.dependencies]\nleft-pad = '*'"),
        ("pyproject.toml", "[tool.uv]\ndev-dependencies = ['left-pad']"),
        ("Pipfile", "[dev-packages]\nleft-pad = '*'"),
        ("setup.py", 'setup(install_requires=["a", "left-pad"])'),
        ("setup.cfg", "[options]\ninstall_requires =\n  a\n  left-pad\n"),
        ("tox.ini", "[testenv]\ndeps = left-pad\ncommands = unwritten\n"),
    ],
)
def test_a_declared_dependency_is_told_from_an_unwritten_module(path, text):
    tree = Tree.of({path: text})
    assert lacks_something("No module named 'left_pad'", tree)
    assert not lacks_something("No module named 'unwritten'", tree)
    assert lacks_something('Cannot find implementation or library stub for module named "left_pad"', tree)
    assert not lacks_something(
        'Cannot find implementation or library stub for module named "unwritten"', tree
    )
