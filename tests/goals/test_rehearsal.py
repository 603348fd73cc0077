"""`doctor` and `run` try the checks first, and say whose fault a failure is."""

import json
import os

import pytest

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import ignore
from goal_auditor.core.run import AuditOptions
from goal_auditor.evidence.checks import starting
from goal_auditor.evidence.checks.plan import detect_checks
from goal_auditor.isolation.bubblewrap import Bubblewrap
from goal_auditor.pipeline import AuditContext
from goal_auditor.pipeline.doctor import examine
from goal_auditor.pipeline.examination import examining
from goal_auditor.pipeline.rehearsal import rehearse_for_run
from tests.support.cli import cli
from tests.support.projects import BUGGY, FIXED, write

OPTIONS = AuditOptions(use_model=False, sandbox="bubblewrap")
TESTS = """\
import unittest

from calc import add


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)

    def test_zero(self):
        self.assertEqual(add(0, 0), 0)
"""
CALC = {"calc.py": BUGGY, "test_calc.py": TESTS}
CLAIM = "goal-auditor update-goal complete"


def run(root, script, *flags):
    agent = ["sh", "-c", f"touch ../started; {script}"]
    env = {"PI_GOAL_MAX_TURNS": "1"}
    return cli("run", "Make add add", "--no-model", "--json", *flags, "--", *agent, cwd=root, env=env)


def paste(user_dirs, settings):
    write(user_dirs / "pi", {"goal-auditor.json": json.dumps(settings)})


def test_what_doctor_prints_cures_what_stopped_the_run(tmp_path, user_dirs):
    needs = (
        "import os, socket\nos.environ['SHOP_KEY']\nsocket.create_connection(('localhost', 6379)).close()\n"
    )
    hints = {".env.example": "SHOP_KEY=abc\n", "compose.yaml": "services: {cache: {image: redis}}"}
    root = write(tmp_path / "project", {**CALC, **hints, "test_calc.py": needs + TESTS})
    write(tmp_path, {"fixed.py": FIXED})
    refused = run(root, "true")
    assert (refused.code, refused.json["reason"]) == (3, "sandbox_error")
    assert "KeyError: 'SHOP_KEY'" in refused.json["message"] and not (tmp_path / "started").exists()

    doctor = cli("doctor", "--no-model", cwd=root)
    assert doctor.code == 3 and "The sandbox's fault" in doctor.stdout
    printed = doctor.stdout[doctor.stdout.index("\n{") : doctor.stdout.rindex("}") + 1]
    assert json.loads(printed) == json.loads(refused.json["message"].splitlines()[-1])
    paste(user_dirs, json.loads(printed))
    assert run(root, f"cp ../fixed.py calc.py; {CLAIM}").json["status"] == "complete"


@pytest.mark.tools
async def test_a_value_of_the_users_is_hidden_in_what_doctor_quotes(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "open-sesame")
    options = OPTIONS.model_copy(update={"env": ("SHOP_KEY",), "checks": ("echo bad $SHOP_KEY; false",)})
    health = await examine(tmp_path, options, ignore, full=True)
    assert "bad [hidden:SHOP_KEY]" in health.diagnoses[-1].detail


async def test_a_tool_a_file_a_limit_and_an_old_failure_each_have_their_setting(
    tmp_path, user_dirs, monkeypatch
):
    write(tmp_path, {"bin/frobnicate": f"#!/bin/sh\ncat {tmp_path}/data/rates\n", "data/rates": "1"})
    (tmp_path / "bin/frobnicate").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    makefile = "test:\n\tfrobnicate && head -c 20000000 /dev/zero >big && python3 -m unittest\n"
    root = write(tmp_path / "project", {**CALC, "Makefile": makefile})
    settings = {"diskMb": 8}
    for ready, cure in [
        (False, {"mounts": [f"{tmp_path}/bin/frobnicate"]}),
        (False, {"mounts": [f"{tmp_path}/data/rates"]}),
        (False, {"diskMb": 4096}),
        (True, {"knownFailures": ["test_calc.py::Calc::test_add"]}),
        (True, None),
    ]:
        paste(user_dirs, {"projects": {str(root): settings}})
        health = await examine(root, OPTIONS, ignore, full=True)
        assert (not health.obstacles, health.cure) == (ready, cure and {"projects": {str(root): cure}})
        for key, value in (cure or {}).items():
            settings[key] = settings.get(key, []) + value if isinstance(value, list) else value
    assert "which `knownFailures` excuses" in health.diagnoses[-1].detail


async def test_setup_is_proposed_where_the_hosts_tools_cannot_be_used(tmp_path, monkeypatch):
    root = write(tmp_path, {**CALC, "requirements.txt": "left-pad", "calc.py": "import left_pad"})
    assert (await examine(root, OPTIONS, ignore, full=True)).cure is None
    monkeypatch.setattr(Bubblewrap, "shows_host_tools", False)
    health = await examine(root, OPTIONS, ignore, full=True)
    assert health.obstacles and health.cure == {"projects": {str(root): {"setup": "auto"}}}


def test_what_the_agent_can_write_is_only_a_warning_and_its_shell_has_the_runs_checks(tmp_path):
    root = write(tmp_path / "project", {"a.txt": ""})
    contract = write(
        tmp_path, {"c.yaml": "checks: [{requirement: r, command: test -e verify.sh # hidden\n}]"}
    )
    script = (
        "goal-auditor checks --json >../before; echo 'test $WORD = please' >verify.sh; chmod +x verify.sh; "
        f"goal-auditor checks --json >../after; goal-auditor checks --list --check true >../own; {CLAIM}"
    )
    done = run(
        root, script, "--check", "./verify.sh", "--env", "WORD=please", "--contract", contract / "c.yaml"
    )
    assert done.code == 0 and "warning: ./verify.sh: The project's fault" in done.stderr
    for name, status in (("before", "unavailable"), ("after", "passed")):
        [check] = json.loads((tmp_path / name).read_text())["checks"]
        assert (check["command"], check["status"]) == ("./verify.sh", status)
    assert (tmp_path / "own").read_text() == "true\n"


def test_an_objection_says_what_the_sandbox_lacks(tmp_path):
    root = write(tmp_path / "project", CALC)
    needs = "import socket\nsocket.create_connection(('localhost', 5432))\n"
    write(tmp_path, {"new.py": needs + FIXED})
    run(root, f"cp ../new.py calc.py; {CLAIM} >../said")
    said = (tmp_path / "said").read_text()
    assert "ConnectionRefusedError" in said and "The sandbox has no PostgreSQL server" in said


@pytest.mark.tools
async def test_a_service_that_does_not_start_is_found_even_with_no_check(tmp_path, user_dirs):
    paste(user_dirs, {"services": {"api": {"command": "echo no port; false", "ready": "false"}}})
    with pytest.raises(SandboxError, match=r"service api .*no port"):
        await prepared(write(tmp_path, {"README.md": ""}))


async def prepared(root):
    context = AuditContext.configured(root, OPTIONS, ignore)
    context.baseline = context.workspace.save_baseline()
    await rehearse_for_run(context, is_fresh=True)
    return context


async def baseline_result(context):
    async with examining(context, await context.snapshot(), context.evidence_options) as examination:
        [check] = detect_checks(context.baseline.tree, context.root)
        return examination.runner.remembered_baseline(check), examination.runner.remembered(check)


@pytest.mark.tools
@pytest.mark.parametrize("ending", ["", "        self.skipTest('not a git checkout')\n"])
async def test_a_long_check_goes_on_beside_the_agent_and_never_sees_its_work(
    tmp_path, user_dirs, monkeypatch, ending
):
    """The last test ends only once the agent has worked, and only its first result can end the wait."""
    monkeypatch.setattr(starting, "FOR_TESTS_S", 600)
    monkeypatch.setattr(starting, "AFTER_FIRST_RESULT_S", 0)
    signals = write(tmp_path / "signals", {})
    paste(user_dirs, {"mounts": [str(signals)]})
    waits = f"        while not os.listdir({str(signals)!r}): time.sleep(0.05)\n{ending}"
    root = write(tmp_path / "project", {**CALC, "test_calc.py": f"import os, time\n{TESTS}{waits}"})
    context = await prepared(root)
    assert await baseline_result(context) == (None, None)
    context.rehearsal.begin()
    write(root, {"calc.py": FIXED})
    write(signals, {"worked": ""})
    await context.rehearsal.wait()
    before, _ = await baseline_result(context)
    if ending:
        assert before is None
    else:
        assert [case.outcome for case in before.cases] == ["failed", "passed"]


@pytest.mark.tools
async def test_a_short_check_is_the_baselines_result_until_the_packages_change(tmp_path, monkeypatch):
    monkeypatch.setattr(starting, "FOR_TESTS_S", 600)
    monkeypatch.setattr(starting, "AFTER_FIRST_RESULT_S", 600)
    root = write(tmp_path, {**CALC, ".gitignore": "vendored/"})
    context = await prepared(root)
    before, now = await baseline_result(context)
    assert (before.summary, now) == ("1 of 2 tests failed", None)
    write(root, {"vendored/a.py": ""})
    assert await baseline_result(context) == (None, None)
