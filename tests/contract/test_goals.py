"""A goal's contract under `run`, `resume` and an interactive host, with a shell script for the agent."""

import json

import pytest
import yaml

from tests.contract.support import CHECK, GOAL, NEGATIVE, OLD, RIGHT, WRONG, YES, propose
from tests.support.cli import cli, eventually, finish, start
from tests.support.model_server import Call, ModelServer, Reply
from tests.support.projects import repository, write

REQUIREMENT = "Negative numbers round down too"
CONTRACT = yaml.safe_dump({"checks": [{"requirement": REQUIREMENT, "command": NEGATIVE}]})
CLAIM = "goal-auditor update-goal complete"
PRICED = "claude-sonnet-4-5"


@pytest.fixture
def project(tmp_path):
    write(tmp_path, {"right.py": RIGHT, "wrong.py": WRONG})
    return repository(tmp_path / "project", {"calc.py": OLD})


def run_words(script, *flags):
    return ["run", GOAL, "--json", *CHECK, *flags, "--", "sh", "-c", script]


def outcomes(done):
    return [(audit["reason"], audit["backing"]) for audit in done.json["audits"]]


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_it_is_written_while_the_agent_works_and_holds_after_a_kill(project, provider):
    def look_once_the_work_is_there(request):
        eventually((project.parent / "worked").exists)
        return Reply(calls=[Call("bash", {"command": "cat calc.py"}), propose(NEGATIVE, REQUIREMENT)])

    script = (
        f"if [ -e ../said ]; then cp ../right.py calc.py; {CLAIM}; exit; fi; "
        f"cp ../wrong.py calc.py; touch ../worked; {CLAIM} >../saying; mv ../saying ../said; sleep 600"
    )
    with ModelServer(lambda request: YES, writer=[look_once_the_work_is_there, "Done."]) as server:
        host = start(*run_words(script), cwd=project, env=server.env(provider))
        eventually((project.parent / "said").exists)
        host.kill()
        finish(host)
        done = cli("resume", "--json", cwd=project, env=server.env(provider))

    assert (done.code, outcomes(done)) == (0, [("checks_failed", "none"), ("approved", "contract")])
    assert REQUIREMENT in (project.parent / "said").read_text()
    _, last = server.writer_requests
    assert "return n / 2" in last.text and "int(n" not in last.text
    assert done.json["usage"]["input_tokens"] == 100 * (len(server.requests) + 2)


def test_a_writing_that_is_cut_short_is_paid_for_and_begun_again_from_the_baseline(project):
    def hang_until_the_agent_gives_up(request):
        write(project.parent, {"asked": ""})
        return Reply(hang="before")

    script = (
        "[ -e ../asked ] && sleep 600; cp ../wrong.py calc.py; "
        "until [ -e ../asked ]; do sleep 0.1; done; goal-auditor update-goal blocked"
    )
    look = Reply(calls=[Call("bash", {"command": "cat calc.py"})], input_tokens=100_000)
    with ModelServer(models=[PRICED], writer=[look, hang_until_the_agent_gives_up, look, "None."]) as server:
        env = server.env(model=PRICED) | {"PI_GOAL_MAX_COST_USD": "0.1"}
        blocked = cli(*run_words(script), cwd=project, env=env).json
        assert server.dropped.wait(30)
        capped = cli("resume", "--json", cwd=project, env=env).json

    assert (blocked["pause_reason"], blocked["audits"]) == ("blocked", [])
    assert blocked["usage"]["cost_usd"] == pytest.approx(0.3, abs=0.01)
    assert capped["pause_reason"] == "limit" and "maxCostUsd" in capped["message"]
    assert capped["usage"]["cost_usd"] == pytest.approx(0.6, abs=0.01)
    assert "return n / 2" in server.writer_requests[-1].text


def test_a_file_is_read_once_and_outlasts_its_loss_and_the_settings(project, user_dirs):
    projects = {str(project): {"contract": "done.yaml", "require": "contract"}}
    settings = write(user_dirs / "pi", {"done.yaml": CONTRACT}) / "goal-auditor.json"
    settings.write_text(json.dumps({"projects": projects}))
    script = f"if [ -e ../go ]; then cp ../wrong.py calc.py; {CLAIM}; fi; goal-auditor update-goal blocked"
    assert cli(*run_words(script, "--no-model"), cwd=project).json["pause_reason"] == "blocked"

    write(user_dirs / "pi", {"done.yaml": None})
    write(project.parent, {"go": ""})
    (audit,) = cli("resume", "--json", "--root", project, cwd="/").json["audits"]
    assert [(found["kind"], found["level"]) for found in audit["findings"]] == [
        ("contract_failed", "blocking")
    ]


@pytest.mark.parametrize(
    ("flags", "said"),
    [(["--contract", "../bad.yaml"], "bad.yaml, line 3: "), (["--require", "contract"], "would have none")],
)
def test_no_agent_starts_on_a_contract_that_cannot_be_used(project, flags, said):
    write(project.parent, {"bad.yaml": "checks:\n  - requirement: r\n    comand: x\n"})
    done = cli(*run_words("touch ../started", "--no-model", *flags), cwd=project)
    assert done.code == 2 and said in done.stderr and not (project.parent / "started").exists()
    assert cli("history", "--runs", "--json").json["entries"] == []


def test_a_contract_that_blocked_goes_first_and_the_checks_follow_once_it_holds(project):
    write(project.parent, {"done.yaml": CONTRACT})
    script = f"cp ../wrong.py calc.py; {CLAIM}; echo >>calc.py; {CLAIM}; cp ../right.py calc.py; {CLAIM}"
    done = cli(*run_words(script, "--no-model", "--contract", "../done.yaml"), cwd=project)
    assert outcomes(done) == [("checks_failed", "none")] * 2 + [("approved", "contract")]
    assert [(len(audit["checks"]), len(audit["proofs"])) for audit in done.json["audits"]] == [
        (1, 1),
        (0, 1),
        (1, 1),
    ]
