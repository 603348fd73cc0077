from functools import partial

import pytest

from goal_auditor.auditor import Prover, consult
from goal_auditor.core.brief import Brief, Budget
from goal_auditor.core.evidence import Evidence, numbered
from goal_auditor.core.report import CheckResult, Finding
from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence import CheckRunner, EvidenceOptions, ProofRunner
from goal_auditor.models import ModelChoice, resolve_model
from tests.support.model_server import ModelServer
from tests.support.projects import CALC, write
from tests.support.sandboxes import open_box


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "project", CALC)


@pytest.fixture
async def box(project):
    async with open_box(project) as opened:
        yield opened


@pytest.fixture
async def prover(project):
    """The project is its own old code, but for a file that the change adds."""
    before = Tree.of(CALC)
    change = Change(before, Tree.of({**CALC, "NEWS": "Nothing yet."}))
    async with CheckRunner(change, project, partial(open_box, project), EvidenceOptions()) as runner:
        yield Prover(ProofRunner(runner, 60).prove, partial(runner.box, "old"))


@pytest.fixture
def events():
    return []


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started


@pytest.fixture
def api():
    return "anthropic-messages"


@pytest.fixture
async def model(server, api, user_dirs, events):
    server.add_to_pi(user_dirs / "pi", api=api)
    return await resolve_model(ModelChoice("mock", "m"), None, agent_dir=user_dirs / "pi", emit=events.append)


@pytest.fixture
def brief(project):
    def make(*, checked=True, suspects=(), goal="Make add() add.", **fields):
        check = CheckResult(name="test", command="pytest", passed=True, status="passed", duration_ms=1)
        findings = numbered(Finding(kind=kind, level="suspect", message=f"Saw {kind}.") for kind in suspects)
        evidence = Evidence(checks=[check] * checked, findings=findings, newly_passing=["test_add"] * checked)
        return Brief(goal, str(project), evidence, **fields)

    return make


@pytest.fixture
def audit(server, model, box, prover, brief, events):
    def run(script, given=None, **limits):
        server.script = script
        return consult(model, box, prover, given or brief(), Budget(**limits), events.append)

    return run
