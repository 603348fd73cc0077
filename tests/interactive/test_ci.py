"""The GitHub Action and the pre-commit hook."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.interactive.support import environment
from tests.support.markers import installed_program
from tests.support.projects import CALC, FIXED, GIT_ENV, commit, git, repository, write

TOP = Path(__file__).parents[2]
ACTION = yaml.safe_load((TOP / "action.yml").read_text())
PAGE = (TOP / "docs/ci.md").read_text()
WORKFLOW, PRE_COMMIT_CONFIG = re.findall(r"```yaml\n(.*?)```", PAGE, re.S)
TITLE = "Fix add $(touch pwned) `touch pwned` '\"; touch pwned"


@pytest.fixture
def checkout(tmp_path):
    """As actions/checkout leaves a pull request: its merge with a base branch that has moved on."""
    root = repository(tmp_path / "checkout", CALC | {"secrets.py": "open('pwned', 'w')"})
    git(root, "checkout", "-qb", "change")
    commit(write(root, {"calc.py": FIXED}))
    git(root, "checkout", "-q", "main")
    git(root, "update-ref", "refs/remotes/origin/main", commit(write(root, {"unrelated.txt": ""})))
    git(root, "checkout", "-q", "--detach")
    git(root, "merge", "-q", "--no-ff", "change", "-m", "merge")
    return root


@pytest.mark.slow
def run_audit_step(root, inputs, title=TITLE, base="main"):
    """Fills in the step's expressions and runs its script with the runner's own shell flags."""
    runner = write(root.parent / "runner", {"output": "", "summary": ""})
    step = next(step for step in ACTION["runs"]["steps"] if step["id"] == "audit")
    values = {
        f"inputs.{name}": inputs.get(name, about.get("default", ""))
        for name, about in ACTION["inputs"].items()
    }
    values["steps.install.outputs.python"] = sys.executable
    pull_request = {"title": title, "body": title and "It subtracts.\r\n::error::forged", "base.ref": base}
    values |= {f"github.event.pull_request.{name}": value for name, value in pull_request.items()}
    env = {name: values[expression.strip("${} ")] for name, expression in step["env"].items()}
    env |= {
        "RUNNER_TEMP": runner,
        "GITHUB_OUTPUT": runner / "output",
        "GITHUB_STEP_SUMMARY": runner / "summary",
    }
    done = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
        cwd=root,
        env=environment(env),
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    outputs = dict(line.split("=", 1) for line in (runner / "output").read_text().splitlines())
    return done, outputs, (runner / "summary").read_text()


def test_a_good_pull_request_passes_and_its_text_stays_text(checkout):
    check = {"requirement": "It adds", "command": "python -c 'import calc; assert calc.add(2, 3) == 5'"}
    write(checkout.parent, {"the contract.yaml": yaml.safe_dump({"checks": [check]})})
    inputs = {"no-model": "true", "contract": "../the contract.yaml", "require": "contract"}
    done, outputs, summary = run_audit_step(checkout, inputs | {"claim": "--json * $HOME"})
    assert outputs["backing"] == "contract"
    assert (done.returncode, outputs["verdict"], set(outputs)) == (0, "approved", set(ACTION["outputs"]))
    report = json.loads(Path(outputs["report"]).read_text())
    assert report["goal"].startswith(f"{TITLE}\n\nIt subtracts.") and report["summary"] == "--json * $HOME"
    assert [change["file"] for change in report["changes"]] == ["calc.py"]
    assert "approved" in summary.lower() and not (checkout / "pwned").exists()
    first, *_, last = done.stdout.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::" and not done.stderr


def test_a_failing_check_fails_the_step_with_a_summary_and_sarif(checkout):
    inputs = {"no-model": "true", "goal": "Add a licence", "checks": "test -f calc.py\n\n  test -f LICENSE\n"}
    done, outputs, summary = run_audit_step(checkout, inputs)
    assert (done.returncode, outputs["reason"]) == (1, "checks_failed") and "LICENSE" in summary
    (result,) = json.loads(Path(outputs["sarif"]).read_text())["runs"][0]["results"]
    assert "test -f LICENSE" in result["message"]["text"]


@pytest.mark.parametrize(
    ("inputs", "event", "reason"),
    [
        ({"no-model": "yes"}, {}, "no-model must be true or false"),
        ({}, {"title": ""}, "Set the input goal"),
        ({}, {"base": "unfetched"}, "fetch-depth: 0"),
        ({"require": "everything"}, {}, "everything"),
        ({"services": "redis\nmongo\n", "env": "A=a b\nB=b"}, {}, "mongo"),
        ({"base": "no-such-revision"}, {}, "no-such-revision"),
    ],
)
def test_wrong_usage_fails_the_step_with_the_fix(checkout, inputs, event, reason):
    done, outputs, _ = run_audit_step(checkout, inputs, **event)
    assert done.returncode == 2 and reason in done.stdout and outputs.get("verdict") != "approved"


def test_the_action_and_its_documented_workflow_pass_actionlint(tmp_path):
    steps = ACTION["runs"]["steps"]
    assert not any("${{" in step.get("run", "") for step in steps) and installed_program("shellcheck")
    assert all(f"`{name}`" in PAGE for name in ACTION["inputs"] | ACTION["outputs"])
    # actionlint reads only workflows, so the action's steps are given to it as one.
    as_workflow = {
        "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}},
        "jobs": {"audit": {"runs-on": "ubuntu-latest", "steps": steps}},
    }
    files = {
        "action.yml": (TOP / "action.yml").read_text(),
        ".github/workflows/documented.yml": WORKFLOW.replace("OWNER/goal-auditor@REF", "./"),
        ".github/workflows/steps.yml": yaml.safe_dump(as_workflow),
    }
    done = subprocess.run(["actionlint"], cwd=repository(tmp_path, files), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.slow
def test_pre_commit_refuses_a_commit_that_fails_the_checks(tmp_path):
    hooks = repository(
        tmp_path / "hooks", {".pre-commit-hooks.yaml": (TOP / ".pre-commit-hooks.yaml").read_text()}
    )
    config = PRE_COMMIT_CONFIG.replace("https://github.com/OWNER/goal-auditor", str(hooks))
    config = config.replace("REF", json.dumps(git(hooks, "rev-parse", "HEAD")))
    root = repository(tmp_path / "project", CALC | {".pre-commit-config.yaml": config})
    env = environment(
        GIT_ENV | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    )

    def run(*command):
        return subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)

    assert run("pre-commit", "install").returncode == 0
    write(root, {"calc.py": "def add(a, b):\n    return a * b\n"})
    refused = run("git", "commit", "-am", "Multiply")
    assert refused.returncode == 1 and "test_calc.py" in refused.stderr
    write(root, {"calc.py": FIXED})
    accepted = run("git", "commit", "-am", "Add")
    assert accepted.returncode == 0 and "Passed" in accepted.stderr, accepted.stderr
    assert git(root, "log", "--format=%s") == "Add\nstart" and not git(root, "status", "--porcelain")
