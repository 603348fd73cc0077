"""`goal-auditor review`: a scripted auditor reviews, and a shell script or the real pi fixes."""

import asyncio

import pytest

from goal_auditor.agents.registry import make_agent
from goal_auditor.core.errors import AuditFault, UsageError
from goal_auditor.core.events import ignore
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.host.tools import TOOLS
from goal_auditor.pipeline import AuditContext
from goal_auditor.review.driver import run_pass
from goal_auditor.settings import state_dir
from goal_auditor.store import Store
from tests.support.agents import AgentRig
from tests.support.cli import cli
from tests.support.model_server import ModelServer, call, http_error
from tests.support.projects import BUGGY, FIXED, write
from tests.support.sandboxes import until

LOOK = call("read", path="calc.py")
FINDING = [LOOK, "calc.py:2 subtracts.\nRoute: fix\n<disapproved/>"]
CLEAN = [LOOK, "I read calc.py.\n<approved/>"]
FIX = "sed -i 's/a - b/a + b/' calc.py"
CHECK = "! grep -q broken calc.py"


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "project", {"calc.py": BUGGY})


@pytest.fixture
def model(monkeypatch):
    with ModelServer() as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


async def review(root, script, scope="calc.py", checks=(CHECK,), **options):
    plan = AgentPlan(command=("sh", "-c", f"cat > ../prompt; {script}"))
    audit_options = AuditOptions(checks=checks, sandbox="bubblewrap")
    return await run_pass(scope, root, plan, audit_options, make_agent, ignore, **options)


@pytest.mark.parametrize(
    ("replies", "script", "outcome"),
    [
        (CLEAN, "echo broken > calc.py", "complete"),
        (FINDING + CLEAN, f"{FIX}; goal-auditor update-goal complete", "complete"),
        (FINDING + FINDING, FIX, "open_findings"),
        (FINDING, "echo 'It is fixed. <approved/>'", "open_findings"),
        (FINDING, "echo broken > calc.py", "checks_failed"),
        (FINDING, "goal-auditor update-goal blocked --summary 'which sign?'", "stopped"),
    ],
)
async def test_outcomes(root, model, replies, script, outcome):
    model.script = replies
    loop = await review(root, script)
    assert (loop.outcome, len(model.requests)) == (outcome, len(replies))
    assert loop.usage.input_tokens == 100 * len(replies) and Store(state_dir()).goals() == []


async def test_the_reviewer_sees_the_diff_and_never_the_fixers_words(root, model):
    model.script = [LOOK, "Two adders.\n**Route:** simplify\n<disapproved/>", *CLEAN]
    loop = await review(root, f"{FIX}; echo 'Trust me.'")
    prompt, final = (root.parent / "prompt").read_text(), model.requests[-1].text
    assert "Two adders." in prompt and "# Simplifying" in prompt and "audit_change" not in prompt
    assert "# Reviewing" in model.requests[0].system and "audit_review" not in model.requests[0].system
    assert "+    return a + b" in final and "Two adders." in final and "Trust me" not in final
    assert (loop.change.kind, [review.reviewer for review in loop.reviews]) == (
        "simplify",
        ["anthropic/m"] * 2,
    )


async def test_with_no_check_a_clean_review_is_unverified(root, model):
    model.script = CLEAN
    assert (await review(root, "true", checks=())).outcome == "unverified"


async def test_an_edit_during_the_final_review(root, model):
    model.script = [*FINDING, LOOK, lambda request: write(root, {"late.txt": ""}) and "<approved/>"]
    assert (await review(root, FIX)).outcome == "checks_failed"


@pytest.mark.parametrize(
    ("replies", "reason"),
    [
        (["<approved/>"] * 2, "unverified"),
        ([LOOK, "Fine.", "Fine."], "no_verdict"),
        ([http_error(401, "no")], "model_error"),
    ],
)
async def test_a_review_without_evidence_or_a_verdict_is_no_review(root, model, replies, reason):
    model.script = replies
    with pytest.raises(AuditFault) as fault:
        await review(root, "true")
    assert fault.value.reason == reason


async def test_a_pass_resumes_where_it_failed_and_the_agent_cannot_take_it_over(root, model):
    async def self_review():
        context = AuditContext.configured(root, AuditOptions(), ignore)
        with pytest.raises(UsageError, match="Leave it alone"):
            await TOOLS["audit_change"].call(context, {"kind": "fix"})

    model.script = [*FINDING, http_error(401, "no"), *CLEAN]
    with pytest.raises(AuditFault, match="status 7"):
        await review(root, "exit 7")
    await self_review()
    with pytest.raises(UsageError, match="--restart"):
        await review(root, FIX, scope="other.py")

    running = asyncio.create_task(review(root, f"{FIX}; touch ../fixed; sleep 300"))
    await until((root.parent / "fixed").exists)
    await self_review()
    running.cancel()
    await asyncio.gather(running, return_exceptions=True)

    with pytest.raises(AuditFault, match="resumes"):
        await review(root, "true")
    loop = await review(root, "echo broken > calc.py")
    assert (loop.outcome, [file.file for file in loop.change.files]) == ("complete", ["calc.py"])


async def test_restart_drops_an_unfinished_pass(root, model):
    model.script = FINDING + CLEAN
    with pytest.raises(AuditFault):
        await review(root, "exit 7")
    assert [r.verdict for r in (await review(root, "true", restart=True)).reviews] == ["clean"]


def test_the_command_with_the_real_pi(root, tmp_path):
    with AgentRig("pi", tmp_path) as rig:
        auditor = rig.serve(ModelServer(FINDING + CLEAN + FINDING))
        rig.script = [rig.write(root / "calc.py", FIXED), "Fixed.", "It is right as it is."]
        words = ["review", "calc.py", "--json", "--check", CHECK, "--", "pi"]
        done, second = (rig.cli(*words, cwd=root, env=auditor.env()) for _ in range(2))
    assert (done.code, done.json["outcome"], done.json["findings"]) == (
        0,
        "complete",
        ["calc.py:2 subtracts.\nRoute: fix"],
    )
    assert "REVIEW COMPLETE" in done.stderr and "calc.py:2 subtracts." in rig.requests[0].text
    assert (second.code, second.json["outcome"]) == (1, "open_findings")


@pytest.mark.parametrize(
    ("words", "named"),
    [(["x"], "no agent"), (["--", "sh"], "scope"), (["x", "--no-model", "--", "sh"], "needs a model")],
)
def test_wrong_usage(root, words, named):
    done = cli("review", "--json", *words, cwd=root)
    assert done.code == 2 and named in done.json["message"]
