"""`show --exit-code` and `show --commit`, as the gate before a push."""

from tests.support.cli import cli
from tests.support.projects import commit, repository, write

GOAL = "Write 42 to answer.txt"
STRICT = ("--no-model", "--check", "grep -qx 42 answer.txt")
WEAK = ("--no-model", "--check", "true")


def test_only_the_user_s_audit_on_the_run_s_terms_stands_in_for_the_run(tmp_path):
    root = repository(tmp_path / "project", {"answer.txt": "0\n"})
    script = "echo 1 > answer.txt; goal-auditor audit done --no-model --check true && goal-auditor update-goal blocked"
    assert (
        cli("run", GOAL, *STRICT, "--json", "--", "sh", "-c", script, cwd=root).json["pause_reason"]
        == "blocked"
    )
    gate = cli("show", "--exit-code", cwd=root)
    assert gate.code == 3 and "inside an agent" in " ".join(gate.stdout.split())

    assert cli("audit", GOAL, *WEAK, cwd=root).code == 0
    gate = cli("show", "--exit-code", cwd=root)
    assert gate.code == 3 and "other checks" in " ".join(gate.stdout.split())

    write(root, {"answer.txt": "42\n", ".git/info/exclude": ".DS_Store\n", ".DS_Store": ""})
    assert cli("audit", GOAL, *STRICT, cwd=root).code == 0
    assert cli("show", "--exit-code", cwd=root).code == 0
    gate = cli("show", "--commit", "--json", cwd=root)
    assert gate.code == 3 and "differs in answer.txt." in gate.stderr
    commit(root)
    assert cli("show", "--commit", cwd=root).code == 0


def test_an_approval_that_the_run_dropped_is_listed_as_void(tmp_path):
    root = write(tmp_path / "project", {"answer.txt": "0\n"})
    script = (
        "echo 42 > answer.txt; goal-auditor update-goal complete; mkdir ../once && echo 0 > answer.txt; true"
    )
    assert cli("run", GOAL, *STRICT, "--", "sh", "-c", script, cwd=root).code == 0
    history = cli("history", "--json").json
    assert [entry["reason"] for entry in history["entries"]] == ["approved", "void"]
    assert (
        history["totals"]["approved"]
        == cli("history", "--verdict=disapproved", "--json").json["totals"]["count"]
        == 1
    )
    assert [cli("show", flag, cwd=root).code for flag in ("--exit-code", "--commit")] == [0, 3]
