"""The GitHub Action and the pre-commit hook."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from goal_auditor.isolation.containers.image import OWN_IMAGE
from tests.interactive.support import environment
from tests.support.installs import NEWEST_PYTHON, WHEELS, installed_versions, locked_versions
from tests.support.markers import installed_program
from tests.support.projects import CALC, FIXED, GIT_ENV, commit, git, repository, write

TOP = Path(__file__).parents[2]
ACTION = yaml.safe_load((TOP / "action.yml").read_text())
PAGE = (TOP / "docs/ci.md").read_text()
WORKFLOW, PRE_COMMIT_CONFIG = re.findall(r"```yaml\n(.*?)```", PAGE, re.S)
NODE, PYTHON, GO = "node/24.999.0/x64/bin/node", "Python/3.13.9/x64/python", "go/1.26.1/x64/bin/go"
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


def run_step(name, root, values, env):
    """Fills in the step's expressions and runs its script with the runner's own shell flags."""
    runner = write(root.parent / "runner", {"output": "", "summary": ""})
    step = next(step for step in ACTION["runs"]["steps"] if step["id"] == name)
    variables = {
        "RUNNER_TEMP": runner,
        "RUNNER_TOOL_CACHE": root.parent / "toolcache",
        "GITHUB_ACTION_PATH": TOP,
        "GITHUB_OUTPUT": runner / "output",
        "GITHUB_STEP_SUMMARY": runner / "summary",
    }
    for variable, expression in step["env"].items():
        variables[variable] = values[expression.strip("${} ")]
    done = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
        cwd=root,
        env=environment(env | variables),
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    outputs = dict(line.split("=", 1) for line in (runner / "output").read_text().splitlines())
    return done, outputs, (runner / "summary").read_text()


@pytest.mark.slow
def run_audit_step(root, inputs, title=TITLE, base="main", env=None):
    values = {
        f"inputs.{name}": inputs.get(name, about.get("default", ""))
        for name, about in ACTION["inputs"].items()
    }
    values["steps.install.outputs.python"] = sys.executable
    values["steps.image.outputs.image"] = run_step("image", root, values, env or {})[1]["image"]
    pull_request = {"title": title, "body": title and "It subtracts.\r\n::error::forged", "base.ref": base}
    values |= {f"github.event.pull_request.{name}": value for name, value in pull_request.items()}
    return run_step("audit", root, values, env or {})


def set_up(root, *programs):
    """The PATH as actions/setup-node and its like leave it, after choosing these programs."""
    folders = []
    for program in programs:
        path = write(root.parent / "toolcache", {program: ""}) / program
        path.chmod(0o755)
        folders.append(str(path.parent))
    return {"PATH": os.pathsep.join([*folders, os.environ["PATH"]])}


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


@pytest.mark.parametrize(
    ("programs", "setup", "named", "image"),
    [
        ([NODE], "npm ci", "", "node:24.999.0"),
        ([NODE, PYTHON], "cd web &&\n  corepack enable\n", "", "node:24.999.0"),
        ([NODE, PYTHON], "python3 -m venv .venv && .venv/bin/pip install -e .", "", "python:3.13.9"),
        ([GO], "go mod download", "", "golang:1.26.1"),
        ([NODE], "npm ci", "ours:1", "ours:1"),
        ([GO], "cargo fetch", "", ""),
        ([NODE], "", "", ""),
        ([], "npm ci", "", ""),
    ],
)
def test_the_image_follows_the_toolchain_that_the_job_set_up(tmp_path, programs, setup, named, image):
    root = write(tmp_path / "checkout", {})
    values = {"inputs.setup": setup, "inputs.image": named}
    done, outputs, _ = run_step("image", root, values, set_up(root, *programs))
    assert (done.returncode, done.stdout, outputs) == (0, "", {"image": image})


def test_two_toolchains_get_a_warning_unless_the_job_names_an_image(tmp_path):
    root = write(tmp_path / "checkout", {})
    values, env = {"inputs.setup": "npm ci; pip install -e .", "inputs.image": ""}, set_up(root, NODE, PYTHON)
    done, outputs, _ = run_step("image", root, values, env)
    assert outputs == {"image": ""} and re.match("::warning.*node:24.999.0 python:3.13.9", done.stdout)
    done, outputs, _ = run_step("image", root, values, env | {"PI_GOAL_AUDITOR_IMAGE": "ours:1"})
    assert (outputs, done.stdout) == ({"image": "ours:1"}, "")


@pytest.mark.docker
def test_setup_and_the_checks_run_on_the_node_that_the_job_chose(checkout):
    # No registry is in reach, so this stands in for the official image, which sets the same variable.
    dockerfile = f"FROM {OWN_IMAGE}\nENV NODE_VERSION=24.999.0\n"
    building = ["docker", "build", "--quiet", "--tag", "node:24.999.0", "-"]
    subprocess.run(
        building, input=dockerfile, text=True, check=True, env=environment({"DOCKER_BUILDKIT": "0"})
    )
    inputs = {
        "no-model": "true",
        "sandbox": "docker",
        "setup": "node -p process.env.NODE_VERSION >installed-by",
        "checks": 'test "$(cat installed-by) $NODE_VERSION" = "24.999.0 24.999.0"',
    }
    env = set_up(checkout, NODE) | {"PI_GOAL_AUDITOR_SETUP_NETWORK": "none"}
    done, outputs, _ = run_audit_step(checkout, inputs, env=env)
    assert (done.returncode, outputs["verdict"]) == (0, "approved")


@pytest.mark.tools
def test_the_action_installs_the_locked_wheels_and_no_others(checkout, tmp_path):
    choice = ACTION["runs"]["steps"][0]["with"]["python-version"]
    assert subprocess.check_output([NEWEST_PYTHON, "-V"], text=True).startswith(f"Python {choice}.")
    # The index also has a later release of one library, which cannot be installed.
    later = write(tmp_path / "later", {"typer-999-py3-none-any.whl": ""})
    env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"{WHEELS} {later}"}
    done, outputs, _ = run_step("install", checkout, {"steps.python.outputs.python-path": NEWEST_PYTHON}, env)
    assert done.returncode == 0 and not (checkout / "pwned").exists()
    assert installed_versions(Path(outputs["python"]).parents[1]) == locked_versions()
    subprocess.run([outputs["python"], "-I", "-m", "goal_auditor", "--version"], cwd=checkout, check=True)


def test_a_private_repository_s_upload_has_its_rights_and_cannot_fail_the_job():
    workflow = yaml.safe_load(WORKFLOW)
    *others, upload = workflow["jobs"]["audit"]["steps"]
    assert workflow["permissions"] == {"contents": "read", "actions": "read", "security-events": "write"}
    assert "upload-sarif" in upload["uses"] and upload["continue-on-error"] is True
    assert not any("continue-on-error" in step for step in others)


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
