"""`goal-auditor contract`, and a contract exported from an audit."""

import pytest

import goal_auditor
from tests.contract.support import (
    CHECK,
    EXAMPLE,
    GOAL,
    NEGATIVE,
    OLD,
    RIGHT,
    WRONG,
    YES,
    asserts,
    assess,
    propose,
    prove,
)
from tests.support.cli import cli
from tests.support.model_server import ModelServer, Reply, http_error
from tests.support.projects import repository, write

REMARK = "The goal does not say what half(-5) is.\nI took -3."


@pytest.fixture
def project(tmp_path):
    """Its code is not committed, so that only the project as it stands has it."""
    return write(repository(tmp_path / "project", {"README": ""}), {"calc.py": OLD})


def contract(project, writer, out, *flags):
    with ModelServer(writer=writer) as server:
        return cli(
            "contract", GOAL, "--out", out, *flags, cwd=project, env=server.env()
        ), server.writer_requests


def test_the_user_reads_it_and_it_then_decides_an_audit_with_no_model(project):
    checks = [
        propose(NEGATIVE, fails_with="not so"),
        propose(asserts("half(4) == 2"), "Even numbers still halve", expect="kept"),
    ]
    done, _ = contract(project, [Reply(calls=checks), REMARK], "../done.yaml")
    assert done.code == 0 and "warning" not in done.stderr
    for text in ("1. It rounds down", NEGATIVE, "It fails today: not so", "It passes today", "half(-5)"):
        assert text in done.stdout
    path = project.parent / "done.yaml"
    assert path.read_text().startswith("# The goal does not say")

    reports = []
    for code in (WRONG, RIGHT):
        write(project, {"calc.py": code})
        options = {"no_model": True, "sandbox": "bubblewrap", "contract": path, "require": "contract"}
        reports.append(goal_auditor.audit(GOAL, root=project, **options))
    assert [(r.reason, r.backing) for r in reports] == [("checks_failed", "none"), ("approved", "contract")]


def test_a_file_in_the_project_and_a_writer_that_fails_late_are_warned_of(project):
    done, _ = contract(project, [Reply(calls=[propose(EXAMPLE)]), http_error(400)], "done.yaml", "--json")
    assert done.code == 0 and "agent can read it" in done.stderr and "may be incomplete" in done.stderr
    (check,) = done.json["checks"]
    assert (done.json["file"], check["before"]["exit_code"]) == (str(project / "done.yaml"), 1)


@pytest.mark.parametrize(
    ("writer", "out", "code", "said"),
    [
        ([], "README", 2, "already exists"),
        ([], "missing/done.yaml", 2, "not a folder"),
        (["It is too vague."], "../done.yaml", 3, "It is too vague."),
        ([http_error(400, "no credit")], "../done.yaml", 3, "no credit"),
    ],
)
def test_no_file_is_lost_and_no_empty_one_is_left(project, writer, out, code, said):
    write(project, {"README": "mine"})
    done, requests = contract(project, writer, out, "--json")
    assert (done.code, len(requests)) == (code, len(writer)) and said in done.json["message"]
    assert (project / "README").read_text() == "mine" and not (project.parent / "done.yaml").exists()


def test_an_approval_is_checked_again_with_no_model(tmp_path):
    project = write(repository(tmp_path / "project", {"calc.py": OLD}), {"calc.py": RIGHT})
    proofs = Reply(calls=[prove(asserts("half(4) == 2")), prove(NEGATIVE)])
    with ModelServer([proofs, assess(), YES], writer=[Reply(calls=[propose(EXAMPLE)]), ""]) as server:
        approval = cli("audit", GOAL, "--json", *CHECK, "--contract", "auto", cwd=project, env=server.env())
    write(tmp_path, {"again.yaml": cli("show", approval.json["id"], "--format", "contract").stdout})
    again = ("audit", GOAL, "--json", "--no-model", "--contract", "../again.yaml")

    same = cli(*again, cwd=project).json
    assert (same["reason"], same["backing"]) == ("approved", "contract")
    assert [proof["command"].strip() for proof in same["proofs"]] == [EXAMPLE, NEGATIVE]
    write(project, {"calc.py": WRONG})
    assert cli(*again, cwd=project).json["reason"] == "checks_failed"
