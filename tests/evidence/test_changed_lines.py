"""Which lines of a change count as code, when a proof is idle, and what the project's tests are seen to run."""

import pytest

from goal_auditor.core.events import ignore
from goal_auditor.core.report import FileLines
from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence import CheckRunner, EvidenceOptions, gather, with_tested_lines
from goal_auditor.evidence.experiments import tested_lines
from goal_auditor.evidence.experiments.programs import programs_in
from goal_auditor.evidence.experiments.tracing import Tracing
from tests.languages.test_tracing import PYTHON, PYTHON_EDIT, proving
from tests.support.cli import cli
from tests.support.evidence import stage
from tests.support.model_server import ModelServer
from tests.support.projects import repository, write


def tracing_of(before, after):
    return Tracing(Change(Tree.of(before), Tree.of(after)), "/project")


@pytest.mark.parametrize(
    ("path", "old", "new", "lines"),
    [
        ("a.py", "def f(x):\n    return x\n", 'def f(x):\n    """Doc."""\n\n    return x  # same\n', []),
        (
            "a.py",
            "def f(x=1):\n    pass\n",
            "from typing import Any\ndef f(x: Any = 1) -> None:\n    pass\n",
            [],
        ),
        ("a.py", "x = 1\n", "x = 1\r\n", []),
        ("a.py", "x = 'a b'\n", "x = 'ab'\n", [1]),
        ("a.py", "x = [\n    1,\n]\n", "x = [\n    1,\n    2,\n]\n", [3]),
        ("a.py", "class A:\n    x: int\n", "class A:\n    x: str\n", [2]),
        ("a.ts", "let f = (x) => x;\n", "export type T = 1;\n// note\nlet f = (x: T): T => x as T;\n", []),
        ("a.py", "x = 1\nif a:\n    f()\ng()\n", "x = 2\nif a:\n    f()\nif b:\n    f()\ng()\n", [1, 4, 5]),
        ("a.js", "f(1);\n", "/* é */\nf(2);\n", [2]),
        ("a.go", "package a\n", "package a\n\n// I is new.\ntype I interface{ F() }\n", []),
        ("a.go", "package a\n\nconst N = 1\n", "package a\n\nconst N = 2\n", [3]),
    ],
)
def test_only_code_counts(path, old, new, lines):
    tracing = tracing_of({path: old}, {path: new})
    assert [line for file in tracing.code.files for line in file.lines] == lines
    assert tracing.adds_code == bool(lines)


@pytest.mark.parametrize(
    ("edits", "adds_code", "grep_is_idle"),
    [
        ({"a.py": "x = 2\n"}, True, True),
        ({"test_a.py": "assert 1\n"}, True, True),
        ({"a.py": "", "test_a.py": "assert 1\n"}, True, False),
        ({"a.py": ""}, False, False),
        ({"a.py": "def broken(:\n  x ="}, True, False),
        ({"a.lua": "print(1)\n", "test_a.py": "assert 1\n"}, True, False),
        ({"run": "#!/bin/sh\necho\n"}, True, False),
        ({"README.md": "Hello.", "settings.yaml": "a: 1\n"}, False, False),
    ],
)
def test_what_a_change_adds(edits, adds_code, grep_is_idle):
    before = {"a.py": "x = 1\n"}
    tracing = tracing_of(before, before | edits)
    assert (tracing.adds_code, tracing.without_running("grep x a.py").idle) == (adds_code, grep_is_idle)


def test_the_programs_of_a_command():
    assert programs_in("cd a && ! grep -q x b | wc -l; [ -f c ]") == []
    assert programs_in('test "$(A=1 ./tool x)" = 1') == ["./tool x"]
    assert programs_in("find . -exec tool {} +") == ["find . -exec tool {} +"]


OLD = "def a():\n    print(1)\n    return 1\n\n\ndef b(x=1):\n    return 2\n"
NEW_FUNCTION = "\n\ndef c():\n    return 3\n"


@pytest.mark.parametrize(
    ("edits", "code", "status"),
    [
        ({"m.py": OLD + NEW_FUNCTION}, "import m", "idle"),
        ({"m.py": OLD + "N = 1\n"}, "import m", "valid"),
        ({"m.py": OLD.replace("x=1", "x=2")}, "import m", "valid"),
        ({"m.py": OLD.replace("    print(1)\n", "") + NEW_FUNCTION}, "import m; m.a()", "valid"),
        ({"m.py": OLD + NEW_FUNCTION, "table.json": "[]"}, "import m", "valid"),
    ],
)
async def test_a_proof_that_meets_the_change_in_any_way_is_not_idle(tmp_path, edits, code, status):
    async with proving(tmp_path, {"m.py": OLD}, edits) as prove:
        assert (await prove(f"python3 -c '{code}'"))[0] == status


async def test_a_proof_that_a_statement_no_longer_runs_is_not_idle(tmp_path):
    old = "def f(x):\n    if x:\n        print(1)\n    print(2)\n"
    async with proving(tmp_path, {"m.py": old}, {"m.py": old.replace("print(2)", "    print(2)")}) as prove:
        assert await prove("python3 -c 'import m; m.f(0)'") == ("valid", {"m.py": ((), (4,))})
        assert (await prove("python3 -c 'import m'"))[0] == "idle"


async def test_only_a_whole_run_of_the_tests_shows_that_a_line_is_not_run(tmp_path, monkeypatch):
    change, open_box, commands = await stage(tmp_path, PYTHON, PYTHON_EDIT)
    options = EvidenceOptions(["python3 -m pytest -q"])
    async with CheckRunner(change, tmp_path.resolve(), open_box, options) as runner:
        evidence = await gather(runner, ignore)
        commands.clear()
        monkeypatch.setattr(tested_lines, "WHOLE_RUN_S", 600)
        whole = await with_tested_lines(runner, evidence)
        monkeypatch.setattr(tested_lines, "WHOLE_RUN_S", 0)
        narrow = await with_tested_lines(runner, evidence)
    assert commands[0] == "full" and set(commands[1:]) == {"narrow"}
    assert whole.lines == (FileLines(file="calc.py", ran=[2, 4], not_run=[3]),)
    assert not any(lines.not_run for lines in narrow.lines)
    assert [(lead.file, lead.message) for lead in whole.leads] == [
        ("calc.py", "No test ran these changed lines: 3.")
    ]


def test_the_tests_are_traced_only_for_an_auditor(tmp_path):
    root = write(repository(tmp_path / "project", PYTHON), PYTHON_EDIT)
    words = ("audit", "Double None too", "--check", "python3 -m pytest -q", "--json")
    alone = cli(*words, "--no-model", cwd=root).json
    with ModelServer(lambda request: "<disapproved/>") as server:
        judged = cli(*words, cwd=root, env=server.env()).json

    assert (alone["lines"], alone["leads"]) == ([], [])
    assert judged["lines"][0]["ran"] == [2, 4]
    [lead] = judged["leads"]
    assert (lead["kind"], lead["file"]) == ("lines_not_reached", "calc.py")
    assert lead["message"] in server.requests[0].text
