"""`--acp`, with an agent that we know nothing special about."""

import json
import sys
from pathlib import Path

from tests.support.cli import cli, finish, start
from tests.support.model_server import ModelServer, Reply, call

REFERENCE = (sys.executable, Path(__file__).with_name("acp_reference.py"))
EVIDENCE = ("--no-model", "--check", "test -f done.txt")


def notes(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_it_gets_our_tools_and_permission_for_those_alone(root, tmp_path):
    log = tmp_path / "log"
    done = cli("run", "Create done.txt", *EVIDENCE, "--acp", "--", *REFERENCE, log, "ask", cwd=root)

    assert done.code == 0
    assert notes(log)[1:] == [
        ["tools", ["get_goal", "update_goal"]],
        ["goal_update_goal", "other", "allow_once"],
        ["goal_update_goal", "execute", "reject_once"],
        ["evil_update_goal", "other", "reject_once"],
    ]
    assert "asked for permission to run a command" in done.stderr
    assert "Finished." in done.stderr


def test_an_agent_that_exits_mid_audit_gets_the_verdict_in_its_next_turn(root, tmp_path):
    log = tmp_path / "log"

    def rejection(request):
        Path(f"{log}.auditing").touch()
        return Reply("R1: FAILED There is no done.txt.\n<disapproved/>", hang="before")

    with ModelServer([rejection, call("ls"), "<approved/>"]) as auditor:
        words = (
            "run",
            "Create done.txt",
            "--json",
            "--check",
            "true",
            "--acp",
            "--",
            *REFERENCE,
            log,
            "exit",
        )
        process = start(*words, cwd=root, env=auditor.env())
        assert any("stopped mid-audit" in line for line in process.stderr)
        auditor.release()
        done = finish(process)

    assert [audit["reason"] for audit in done.json["audits"]] == ["rejected", "approved"]
    assert "There is no done.txt." in [text for kind, text in notes(log) if kind == "prompt"][1]
    assert "could not reopen its conversation" in done.stderr


def test_a_program_that_does_not_speak_it_fails_its_turns(root):
    program = ("sh", "-c", "echo 'Not JSON'; echo 'unknown option' >&2; exit 9")
    done = cli("run", "Anything", "--json", *EVIDENCE, "--acp", "--", *program, cwd=root)

    assert done.json["pause_reason"] == "agent_error"
    assert "sh exited with status 9. unknown option" in done.json["message"]
