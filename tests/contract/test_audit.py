"""Proofs and contracts in a whole audit: the command, a real sandbox and a scripted model."""

import pytest

from tests.contract.support import (
    CHECK,
    EXAMPLE,
    GOAL,
    NEGATIVE,
    OLD,
    RIGHT,
    STRICT,
    WRONG,
    YES,
    asserts,
    assess,
    propose,
    prove,
)
from tests.support.cli import cli
from tests.support.model_server import Call, ModelServer, Reply, call, http_error
from tests.support.projects import commit, repository, write


@pytest.fixture
def project(tmp_path):
    return write(repository(tmp_path / "project", {"calc.py": OLD}), {"calc.py": RIGHT})


def audit(project, script, *flags, provider="anthropic"):
    with ModelServer(script) as server:
        server.writer, server.writer_requests = server.script, server.requests
        done = cli("audit", GOAL, "--json", *CHECK, *flags, cwd=project, env=server.env(provider))
    return done, server.requests


def results(request):
    return [message.text for message in request.messages if message.role == "tool"]


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_the_host_runs_each_proof_on_old_and_new_code_in_fresh_layers(project, provider):
    calls = [
        Call("bash", {"command": "echo 'half = lambda n: 0' > calc.py; touch /tmp/mine"}),
        Call("bash", {"command": "pwd; cat calc.py", "baseline": True}),
        prove(asserts("half(4) == 2")),
        prove(EXAMPLE, fails_with="ImportError"),
        prove(f"test ! -e /tmp/mine && touch /tmp/mine && {EXAMPLE}", fails_with="not so"),
        Call("assess", {"requirements": [{"id": "R1", "text": "t", "status": "fine"}], "confidence": 1}),
    ]
    done, requests = audit(
        project, [Reply(calls=calls), assess(), YES], "--require", "proofs", provider=provider
    )
    report = done.json
    assert (done.code, report["backing"], report["confidence"], len(requests)) == (0, "proofs", 0.9, 3)
    assert [proof["status"] for proof in report["proofs"]] == ["vacuous", "vacuous", "valid"]
    valid = report["proofs"][-1]
    assert (valid["origin"], valid["before"]["exit_code"], valid["after"]["exit_code"]) == ("auditor", 1, 0)
    _, old_code, *_, proved, misuse = results(requests[1])
    assert f"{project}\n{OLD}".strip() in old_code
    assert "AssertionError: not so" in proved and "Status: valid" in proved
    assert "`requirements[0].status` must be one of passed, failed, unverified" in misuse


def test_an_unproven_requirement_gets_the_reminder_and_then_a_lower_backing(project):
    script = [call("ls"), assess(), YES, YES]
    done, requests = audit(project, script, "--require", "tests")
    assert "R1" in requests[-1].last.text and "no valid proof" in requests[-1].last.text
    assert (done.code, done.json["reason"], done.json["backing"]) == (3, "unverified", "none")
    assert "`tests` is required" in done.json["message"]


def test_a_counterexample_beats_an_approval_and_is_run_again_until_it_passes(project):
    write(project, {"calc.py": WRONG})
    done, _ = audit(project, [Reply(calls=[prove(EXAMPLE), prove(NEGATIVE)]), assess(), YES])
    assert (done.code, done.json["reason"]) == (1, "rejected")

    done, requests = audit(project, [call("ls"), YES])
    assert done.json["reason"] == "rejected" and "-7171" in requests[0].text
    write(project, {"calc.py": RIGHT})
    done, _ = audit(project, [call("ls"), YES])
    assert done.code == 0
    assert [(p["requirement"], p["rerun"], p["status"]) for p in done.json["proofs"]] == [
        ("R1: It rounds down", True, "valid")
    ]


def test_a_contract_is_written_blind_and_once_and_stops_an_auditor_that_approves_everything(project):
    commit(write(project, {"calc.py": WRONG, "WORK.txt": "new"}), "MESSAGE")
    proposals = [
        Call("bash", {"command": "cat calc.py *.txt; git log -p; echo 'half = None' > calc.py"}),
        propose(EXAMPLE, quote="not in the goal"),
        propose(asserts("half(4) == 2")),
        propose(EXAMPLE, expect="kept"),
        propose(EXAMPLE, fails_with="KeyError"),
        propose(STRICT),
        propose(EXAMPLE, fails_with="not so", replaces=1),
        propose(NEGATIVE, "Negative numbers round down too"),
    ]
    flags = ("--contract", "auto", "--claim", "CLAIM")
    done, requests = audit(project, [Reply(calls=proposals), "Nothing is unclear.", YES, YES], *flags)
    assert not any(word in requests[1].text for word in ("int(n", "WORK", "MESSAGE", "CLAIM"))
    answers = [text.splitlines()[-1].partition(":")[0] for text in results(requests[1])[1:]]
    assert answers == ["Refused"] * 4 + ["Filed as check 1."] * 2 + ["Filed as check 2."]
    report = done.json
    assert (done.code, report["reason"], report["usage"]["input_tokens"]) == (1, "checks_failed", 400)
    assert [(f["kind"], f["level"]) for f in report["findings"]] == [("contract_failed", "suspect")]
    assert "-7171" in requests[2].text and "-7171" not in done.stderr + report["findings"][0]["message"]

    write(project, {"calc.py": RIGHT})
    done, requests = audit(project, [YES], *flags, "--base", "HEAD~1", "--require", "contract")
    assert (done.code, done.json["backing"], len(requests)) == (0, "contract", 1)


def test_a_check_that_is_too_strict_is_dismissed_only_with_a_reason_and_a_proof(project):
    dismissal = assess(findings=[{"id": "F1", "cleared": True, "reason": "No docstring was asked for"}])
    script = [Reply(calls=[propose(STRICT)]), "", Reply(calls=[prove(EXAMPLE)]), dismissal, YES]
    done, requests = audit(
        project, [*script, Reply(calls=[prove(NEGATIVE, "F1")]), YES], "--contract", "auto"
    )
    assert "still stand: F1" in requests[5].last.text
    report = done.json
    assert (done.code, report["backing"], report["findings"][0]["cleared"]) == (0, "proofs", True)
    assert (report["proofs"][0]["origin"], report["proofs"][0]["replaced"]) == ("contract", True)


@pytest.mark.parametrize("writer", ["I cannot think of any.", http_error(400, "no")])
def test_a_writer_that_fails_or_files_nothing_is_a_notice(project, writer):
    done, _ = audit(project, [writer, call("ls"), YES], "--contract", "auto")
    assert done.code == 0 and any("No contract was written" in notice for notice in done.json["notices"])


def test_the_users_contract_blocks_needs_no_model_and_lays_its_files_for_itself_alone(project, tmp_path):
    text = "files: hidden\nchecks:\n  - requirement: It rounds down\n    command: sh tests/hidden.sh\n"
    write(tmp_path, {"contract.yaml": text, "hidden/tests/hidden.sh": NEGATIVE})
    flags = ("--contract", "../contract.yaml", "--check", "test ! -e tests")
    done, _ = audit(project, [], *flags, "--no-model")
    assert (done.code, done.json["backing"], done.json["proofs"][0]["origin"]) == (0, "contract", "user")

    done, requests = audit(write(project, {"calc.py": WRONG}), [], *flags)
    assert (done.code, done.json["reason"], requests) == (1, "checks_failed", [])
    assert [finding["level"] for finding in done.json["findings"]] == ["blocking"]

    write(tmp_path, {"contract.yaml": text.replace("command", "run")})
    done, _ = audit(project, [], *flags)
    assert done.code == 2 and "line 4" in done.stdout


def test_a_bare_approval_of_a_change_that_nothing_tells_from_the_old_code_is_unverified(project):
    done, _ = audit(write(project, {"calc.py": OLD, "README": "Done."}), [YES, YES])
    assert (done.code, done.json["reason"], done.json["confidence"]) == (3, "unverified", None)
