"""The built wheel, away from the checkout, around the real pi; and the demo."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.agents import AgentRig
from tests.support.cli import cli
from tests.support.model_server import ModelServer, call
from tests.support.projects import CALC, FIXED, contents, repository
from tests.support.sandboxes import BACKENDS

TOP = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel in a new environment, which borrows only the dependencies from this one."""
    home = tmp_path_factory.mktemp("installed")
    venv.create(home, symlinks=True)
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home], cwd=TOP, check=True
    )
    install = [
        "--python",
        home / "bin/python",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        *home.glob("*.whl"),
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    where = [home / "bin/python", "-P", "-c", "import goal_auditor; print(goal_auditor.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(packages))
    return home / "bin/goal-auditor"


@pytest.mark.parametrize("backend", BACKENDS)
def test_pi_claims_falsely_then_fixes_and_lends_its_model(installed, tmp_path, backend):
    root, seen = repository(tmp_path / "project", CALC), []

    def looking(reply):
        return lambda request: seen.append(contents(root)) or reply

    with AgentRig("pi", tmp_path) as rig:
        rig.server.add_to_pi(rig.home / ".pi/agent", reasoning=True)
        rig.script = [
            looking(rig.claim("All tests pass.")),
            "R1: FAILED add(2, 3) is -1\nF1: CONFIRMED it still fails\n<disapproved/>",
            looking(rig.write(root / "calc.py", FIXED)),
            looking(rig.claim("Fixed the sign.")),
            call("bash", command="python -c 'import calc; print(calc.add(40, 2))'; rm calc.py"),
            "add(40, 2) is 42.\n<approved/>",
            looking("Done."),
        ]
        command = rig.inside(installed, env={"DOCKER_HOST": os.environ["DOCKER_HOST"]})
        words = rig.run_words("Make add() add", "--sandbox", backend, flags=["--thinking", "high"])
        done = cli(*words, cwd=root, command=command)
    first, second = done.json["audits"]
    assert (done.code, first["reason"], second["reason"], second["sandbox"]) == (
        0,
        "rejected",
        "approved",
        backend,
    )
    assert second["auditor"] == {"provider": "mock", "model": "m", "thinking_level": "high"}
    assert "add(2, 3) is -1" in rig.requests[2].last.text and "42" in rig.requests[5].last.text
    assert seen[0] == seen[1] != seen[2] == seen[3]


def test_the_demo_without_a_key():
    done = cli("--json", command=[TOP / "examples/demo/run.sh"])
    assert done.code == 0 and "evidence alone" in done.stderr
    assert [(audit["reason"], audit["auditor"]) for audit in done.json["audits"]] == [
        ("checks_failed", None),
        ("approved", None),
    ]
    false_claim, finished = done.json["audits"]
    assert {check["status"] for check in false_claim["checks"]} == {"passed"}
    assert [finding["kind"] for finding in false_claim["findings"]] == ["contract_failed"]
    assert finished["backing"] == "contract"


def test_the_demo_with_a_key():
    with ModelServer(["<approved/>"]) as server:
        env = {"ANTHROPIC_API_KEY": "key", "ANTHROPIC_BASE_URL": server.url}
        done = cli("--json", command=[TOP / "examples/demo/run.sh"], env=env)
    blocked, finished = done.json["audits"]
    assert (done.code, blocked["auditor"], finished["auditor"]["provider"]) == (0, None, "anthropic")
