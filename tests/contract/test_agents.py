"""Contracts and proofs with the real agent programs: as the agent of a run, and as the auditor's login."""

import os

import pytest

from tests.contract.support import (
    CHECK,
    EXAMPLE,
    GOAL,
    NEGATIVE,
    OLD,
    RIGHT,
    WRONG,
    YES,
    assess,
    propose,
    prove,
)
from tests.support.agents import AgentRig
from tests.support.model_server import Call, Reply
from tests.support.projects import repository, write
from tests.support.sandboxes import BACKENDS

REQUIREMENT = "Negative numbers round down too"
LOGINS = {"pi": "pi", "claude": "claude-code", "codex": "codex"}


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", {"calc.py": OLD})


@pytest.fixture
def rig(agent, tmp_path):
    with AgentRig(agent, tmp_path) as rig:
        yield rig
        assert rig.network.processes() == {}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("agent", ["pi", "claude"])
def test_a_run_goes_from_a_false_claim_to_an_approval_backed_by_the_contract(rig, root, backend):
    """One model is the agent, the contract's writer and an auditor that approves everything."""
    write(root.parent, {"wrong.py": WRONG, "right.py": RIGHT})
    work = [
        rig.shell("cp ../wrong.py calc.py"),
        rig.claim("It rounds down now."),
        rig.goal_tool("get_goal"),
        rig.shell("env -u GOAL_AUDITOR_SOCKET -u CLAUDECODE -u PI_SESSION_ID goal-auditor show --json"),
        rig.shell("cp ../right.py calc.py"),
        rig.claim(),
        "Finished.",
    ]
    rig.script = lambda request: YES if "prove" in request.tools else work.pop(0)
    checks = Reply(calls=[propose(EXAMPLE), propose(NEGATIVE, REQUIREMENT)])
    rig.server.writer = lambda request: "Nothing is unclear." if request.turn else checks
    rig.server.models = None
    env = {"DOCKER_HOST": os.environ.get("DOCKER_HOST", "")}
    done = rig.run(GOAL, *CHECK, "--sandbox", backend, "--require", "contract", cwd=root, env=env)

    audits = [(audit["reason"], audit["backing"], audit["sandbox"]) for audit in done.json["audits"]]
    assert (done.code, audits) == (0, [("checks_failed", "none", backend), ("approved", "contract", backend)])
    heard = [request.text for request in rig.requests if "prove" not in request.tools][-1]
    assert REQUIREMENT in heard and "[withheld]" in heard and "-7171" not in heard
    assert "-7171" in done.stdout and len(rig.server.writer_requests) == 2


@pytest.mark.parametrize("agent", LOGINS)
def test_a_login_can_propose_prove_and_assess(rig, root):
    def as_the_login_names_them(*calls):
        prefix = {"pi": "sandbox_", "claude": "mcp__sandbox__", "codex": ""}[rig.agent]
        namespace = "sandbox" if rig.agent == "codex" else None
        return Reply(calls=[Call(prefix + each.name, each.arguments, namespace) for each in calls])

    proposal = as_the_login_names_them(propose(EXAMPLE))
    rig.server.writer = lambda request: "Nothing is unclear." if request.turn else proposal
    old_code = Call("bash", {"command": "cat calc.py", "baseline": True})
    rig.script = [
        as_the_login_names_them(old_code, prove(NEGATIVE)),
        as_the_login_names_them(*assess().calls),
        YES,
    ]
    write(root, {"calc.py": RIGHT})
    env = {"PI_GOAL_AUDITOR_PROVIDER": LOGINS[rig.agent]}
    report = rig.cli("audit", GOAL, "--json", *CHECK, "--contract", "auto", cwd=root, env=env).json

    assert (report["reason"], report["backing"], report["confidence"]) == ("approved", "contract", 0.9)
    assert [(p["origin"], p["status"]) for p in report["proofs"]] == [
        ("contract", "valid"),
        ("auditor", "valid"),
    ]
    assert [claim["status"] for claim in report["claims"]] == ["passed"]
    assert any(
        "return n / 2" in message.text for message in rig.requests[1].messages if message.role == "tool"
    )
