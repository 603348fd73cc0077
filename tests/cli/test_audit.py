"""Every reason of the exit table, through the command, a real sandbox and the real SDKs."""

import asyncio
import json
import signal

import pytest

import goal_auditor
from goal_auditor.settings import state_dir
from goal_auditor.store import Store
from tests.support.cli import cli, finish, start
from tests.support.model_server import ModelServer, Reply, call, http_error
from tests.support.projects import BUGGY, CALC, FIXED, commit, contents, repository, write

GOAL = "Make add() add"
CHECK = ("--check", "python -c 'from calc import add; assert add(2, 3) == 5'")
YES = "add(2, 3) is 5.\nConfidence: 0.9\n<approved/>"


@pytest.fixture
def project(tmp_path):
    return write(repository(tmp_path / "project", CALC), {"calc.py": FIXED})


def audit(project, server, *flags, env=None, provider="anthropic"):
    return cli("audit", GOAL, "--json", *flags, cwd=project, env=server.env(provider) | (env or {}))


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_an_approval_is_reported_recorded_and_leaves_the_project_alone(project, provider):
    before = contents(project)
    script = [call("bash", command="echo junk > calc.py; rm -rf .git; echo wrote"), YES]
    with ModelServer(script) as server:
        done = audit(project, server, "--claim", "I fixed the sign", provider=provider)
    report = done.json
    assert (done.code, report["verdict"], report["reason"], report["confidence"]) == (
        0,
        "approved",
        "approved",
        0.9,
    )
    assert (report["auditor"]["provider"], report["auditor"]["model"]) == (provider, "m")
    assert (report["sandbox"], report["changes"]) == (
        "bubblewrap",
        [{"file": "calc.py", "status": "modified"}],
    )
    assert [(check["name"], check["passed"]) for check in report["checks"]] == [("test", True)]
    assert report["usage"]["input_tokens"] > 0 and report["usage"]["cost_usd"] is None
    assert "wrote" in report["opinions"][0]["commands"][0]["output"]
    assert all(text in server.requests[0].text for text in (GOAL, "I fixed the sign", "+    return a + b"))
    assert "Baseline: HEAD" in done.stderr
    assert contents(project) == before
    assert Store(state_dir()).audit(report["id"]).model_dump(mode="json") == report


@pytest.mark.parametrize(
    ("script", "env", "code", "reason"),
    [
        (["R1: FAILED floats are wrong\n<disapproved/>"], {}, 1, "rejected"),
        (["Confidence: 0.4\n<approved/>"], {}, 1, "vetoed"),
        (["R1: UNVERIFIED could not tell\n<approved/>"], {}, 3, "unverified"),
        (["Looks fine.", "Yes, <approved/> I would say."], {}, 3, "no_verdict"),
        ([Reply("Let me", hang="after")], {"PI_GOAL_AUDITOR_IDLE_TIMEOUT_MS": "300"}, 3, "idle_timeout"),
        ([Reply(YES, hang="before")], {"PI_GOAL_AUDITOR_TIMEOUT_MS": "4000"}, 3, "timeout"),
        ([http_error(401, "invalid x-api-key")], {}, 3, "model_error"),
        ([Reply(YES, stop="length")], {}, 3, "model_error"),
        ([], {"PI_GOAL_AUDITOR_PROVIDER": "nobody"}, 3, "model_unresolved"),
        (
            [],
            {"PI_GOAL_AUDITOR_SANDBOX": "docker", "DOCKER_HOST": "unix:///dev/null/none"},
            3,
            "sandbox_error",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_reasons(project, script, env, code, reason):
    with ModelServer(script) as server:
        done = audit(project, server, *CHECK, env=env)
    assert (done.code, done.json["verdict"], done.json["reason"]) == (code, "disapproved", reason)
    assert len(server.requests) == len(script) or reason == "timeout"


def test_a_blocking_finding_ends_the_audit_with_no_model_call(project):
    write(project, {"calc.py": BUGGY + "# done\n"})
    with ModelServer([YES]) as server:
        done = audit(project, server, *CHECK)
    assert (done.code, done.json["reason"], done.json["auditor"]) == (1, "checks_failed", None)
    assert not server.requests


def test_an_auditor_that_approves_everything_cannot_pass_a_gutted_test(tmp_path):
    project = repository(tmp_path / "project", CALC)
    write(project, {"test_calc.py": "def test_add():\n    pass\n"})
    with ModelServer(lambda request: "<approved/>") as server:
        done = audit(project, server)
    assert done.code == 1 and done.json["reason"] in ("tampering", "checks_failed")


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        ([{"calc.py": BUGGY}], "tree_changed"),
        ([{"new.py": ""}], "tree_changed"),
        ([{"calc.py": BUGGY}, {"calc.py": FIXED}], "tree_changed"),
        ([{"debug.log": "x", "__pycache__/calc.cpython-311.pyc": "x"}, "commit"], "approved"),
    ],
)
def test_a_verdict_is_about_one_tree(tmp_path, edits, reason):
    project = write(repository(tmp_path / "p", CALC | {".gitignore": "*.log\n"}), {"calc.py": FIXED})

    def meddle(request):
        for edit in edits:
            commit(project) if edit == "commit" else write(project, edit)
        return YES

    with ModelServer(meddle) as server:
        assert audit(project, server, *CHECK).json["reason"] == reason


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_aborts(project, number):
    with ModelServer([Reply("<approved/>", hang="after")]) as server:
        process = start("audit", GOAL, "--json", *CHECK, cwd=project, env=server.env())
        assert server.hanging.wait(200)
        process.send_signal(number)
        done = finish(process)
    assert (done.code, done.json["verdict"], done.json["reason"]) == (130, "disapproved", "aborted")
    assert Store(state_dir()).audit(done.json["id"]).reason == "aborted"


def test_no_model_says_so_and_needs_a_check(project, tmp_path):
    done = cli("audit", GOAL, "--no-model", *CHECK, cwd=project)
    assert done.code == 0 and "APPROVED" in done.stdout and "evidence alone" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    bare = cli("audit", GOAL, "--no-model", "--json", cwd=write(tmp_path / "bare", {"notes.txt": "done"}))
    assert (bare.code, bare.json["reason"], bare.json["baseline"]) == (3, "unverified", None)


@pytest.mark.parametrize(
    ("verifier", "second", "reason", "opinions"),
    [
        ({"model": "anthropic/second"}, "<disapproved/>", "vetoed", 2),
        ({"mode": "challenger"}, "Confidence: 1\n<approved/>", "approved", 2),
        ({"trigger": {"confidenceBelow": 0.8}}, None, "approved", 1),
        ({"provider": "nobody"}, None, "approved", 2),
        ({"provider": "nobody", "required": True}, None, "model_unresolved", 2),
        ({"required": True}, http_error(400, "no"), "model_error", 2),
    ],
)
def test_second_opinions(project, user_dirs, verifier, second, reason, opinions):
    (user_dirs / "pi" / "goal-auditor.json").write_text(json.dumps({"verifier": verifier}))
    with ModelServer([YES, second], models=["m", "second"]) as server:
        done = audit(project, server, *CHECK)
    assert (done.json["reason"], len(done.json["opinions"])) == (reason, opinions)
    assert done.json["confidence"] <= 0.9
    assert [request.model for request in server.requests] == [
        opinion["model"] for opinion in done.json["opinions"] if opinion["provider"] == "anthropic"
    ]
    assert ("second opinion failed" in done.stderr) == bool(done.json["opinions"][-1]["failure"])


def test_control_codes_from_the_project_or_the_model_stay_text(project):
    hostile = "\x1b]0;owned\x07\x1b[2J\x9b1m[bold]x[/]"
    write(project, {"name\x1b[2J.py": ""})
    with ModelServer(
        [call("bash", command=f"echo '{hostile}'"), f"R1: FAILED {hostile}\n<disapproved/>"]
    ) as server:
        done = cli("audit", GOAL, *CHECK, cwd=project, env=server.env())
    assert done.code == 1 and "[bold]x[/]" in done.stdout
    assert not set("\x1b\x07\x9b") & set(done.stdout + done.stderr)


def test_the_python_interface(project):
    report = goal_auditor.audit(GOAL, root=project, checks=[CHECK[1]], no_model=True, sandbox="bubblewrap")
    assert isinstance(report, goal_auditor.Report) and report.approved and report.exit_code == 0
    assert goal_auditor.audit(GOAL, root=project).reason is goal_auditor.Reason.MODEL_UNRESOLVED
    with pytest.raises(goal_auditor.UsageError, match="empty"):
        goal_auditor.audit(" ", root=project)


async def test_cancelling_the_async_twin_propagates(project):
    work = goal_auditor.audit_async(
        GOAL, root=project, checks=["sleep 500"], no_model=True, sandbox="bubblewrap"
    )
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(work, 1.5)
    assert not any(report.approved for report in Store(state_dir()).audits())
