"""Bad input gets one message with the fix: no traceback, no approval, and no agent started."""

import os
import sys

import pytest

from tests.support.cli import cli
from tests.support.model_server import ModelServer
from tests.support.projects import CALC, repository

AGENT = ("--", "touch", "started")


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "project", CALC)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["audit", "g", "--root", "nowhere"], "nowhere does not exist"),
        (["audit", "g", "--root", "calc.py"], "is a file"),
        (["audit", "g", "--root", "https://example.invalid/a.git"], "--untrusted"),
        (["audit", "  "], "goal is empty"),
        (["audit"], "There is no goal"),
        (["audit", "fix", "the", "bug"], "quotes"),
        (["audit", "g", "--goal-file", "calc.py"], "given twice"),
        (["audit", "--goal-file", "missing.md"], "missing.md"),
        (["audit", "--goal-file", "/dev/zero"], "1 MiB"),
        (["audit", "g" * 100_001], "100,000 characters"),
        (["audit", "g", "--base", "nope"], "nope"),
        (["audit", "g", "--check", ""], "--check is empty"),
        (["audit", "g", "--sandbox", "none"], "bubblewrap"),
        (["audit", "g", "--bogus"], "audit --help"),
        (["run", "g"], "no agent"),
        (["run", *AGENT], "There is no goal"),
        (["run", "", *AGENT], "goal is empty"),
        (["run", "g", "--", "no-such-agent"], "`no-such-agent` was not found"),
        (["run", "g", "--", "./calc.py"], "chmod +x"),
        (["resume"], "no paused run"),
        (["resume", "abc"], "no run abc"),
        (["update-goal", "complete"], "no goal here"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_usage(project, words, said):
    done = cli(words[0], "--json", *words[1:], cwd=project)
    assert done.code == 2 and said in done.json["message"] and done.json["verdict"] == "disapproved"
    assert done.stderr.strip() == f"goal-auditor: {done.json['message']}"


def test_no_key(project):
    done = cli("run", "g", "--json", *AGENT, cwd=project)
    assert (done.code, done.json["reason"], done.json["status"]) == (3, "model_unresolved", "paused")
    assert "ANTHROPIC_API_KEY" in done.stderr and "--no-model" in done.stderr
    assert not (project / "started").exists()


def test_a_wrong_key_is_found_before_the_agent_starts(project):
    with ModelServer([], key="right") as server:
        done = cli("run", "g", *AGENT, cwd=project, env=server.env() | {"ANTHROPIC_API_KEY": "sk-mistaken"})
    assert done.code == 3 and "401" in done.stderr and "sk-mistaken" not in done.stderr
    assert not (project / "started").exists()


def test_no_sandbox(project):
    env = {"PI_GOAL_AUDITOR_SANDBOX": "docker", "DOCKER_HOST": f"unix://{project}/none.sock"}
    done = cli("run", "g", "--no-model", "--json", *AGENT, cwd=project, env=env)
    assert (done.code, done.json["reason"]) == (3, "sandbox_error")
    assert not (project / "started").exists()
    doctor = cli("doctor", "--no-model", cwd=project, env=env)
    assert doctor.code == 3 and "Fix:" in doctor.stdout


def test_doctor_is_ready_only_with_a_model_or_no_need_of_one(project):
    assert cli("doctor", "--no-model", "--json", cwd=project).json["ok"]
    done = cli("doctor", cwd=project)
    assert done.code == 3 and "ANTHROPIC_API_KEY" in done.stdout


def test_an_unusable_state_directory(project):
    env = {"XDG_STATE_HOME": str(project / "calc.py")}
    done = cli("audit", "g", "--no-model", "--check", "true", "--json", cwd=project, env=env)
    assert done.code == 3 and "XDG_STATE_HOME" in done.json["message"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_goal_files_as_people_save_them(project, tmp_path, encoding):
    (tmp_path / "goal.md").write_bytes("Add café\r\n\r\n- and $more\r\n".encode(encoding))
    done = cli("audit", "--goal-file", tmp_path / "goal.md", "--json", cwd=project)
    assert done.json["goal"] == "Add café\n\n- and $more"


def test_a_goal_on_stdin_and_arguments_that_are_not_utf8(project):
    claim = os.fsdecode(b"caf\xe9")
    done = cli("audit", "--goal-file", "-", "--claim", claim, "--json", stdin="From stdin\n", cwd=project)
    assert (done.json["goal"], done.json["summary"]) == ("From stdin", "caf\\udce9")


def test_version_help_and_completion(project):
    assert cli("--version").stdout.startswith("goal-auditor 0.")
    assert "update-goal" in cli("--help").stdout
    env = {"_GOAL_AUDITOR_COMPLETE": "complete_bash", "COMP_WORDS": "goal-auditor au", "COMP_CWORD": "1"}
    script = [os.path.join(os.path.dirname(sys.executable), "goal-auditor")]
    assert cli(env=env, command=script).stdout.split() == ["audit"]
