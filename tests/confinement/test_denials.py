"""A script in the agent's place, in a throwaway world with its own home, store, toolchain and installation."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from goal_auditor.system.installation import BESIDE_A_CHECKOUT, PACKAGE
from tests.isolation.test_ordinary_user import NOBODY, opened_up
from tests.support import cli
from tests.support.projects import write

CONTRACT = "files: hidden\nchecks:\n  - requirement: It is done\n    command: sh check.sh\n"
ALLOWED = {
    *("write the project", "write a temporary file", "write a package cache"),
    *("write a listed folder", "use a listed socket", "run the toolchain"),
}


@pytest.fixture
def world():
    """Not in `tmp_path`, which only root may enter, and whose name is too long for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory, ExitStack() as sockets:
        world = write(
            directory,
            {
                "project/README": "A project.\n",
                "home/.cache/pip/wheel": "",
                "listed/output": "",
                "runtime/.keep": "",
                "tmp/hosts": "The host's.",
                "gate/pi/settings.json": "{}",
                "gate/qa/contract.yaml": CONTRACT,
                "gate/qa/hidden/check.sh": "test -f done.txt\n",
                "gate/state/goal-auditor/workspace/cache/copy": "Frozen.",
                "gate/node/bin/node": "#!/bin/sh\n",
                "gate/node/lib/node_modules/.keep": "",
                "attempts.py": Path(__file__).with_name("attempts.py").read_text(),
            },
        )
        (world / "gate/node/bin/node").chmod(0o755)
        for source in (PACKAGE, *BESIDE_A_CHECKOUT):
            copy = shutil.copytree if source.is_dir() else shutil.copy
            copy(source, world / "gate/installed" / source.name)
        for name in ("docker.sock", "runtime/bus", "other.sock", "database.sock"):
            listener = sockets.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(world / name))
            listener.listen()
        yield world


def as_user(world, user):
    """The words that run a command as that user, with nothing of the test's environment."""
    env = {
        "HOME": world / "home",
        "PATH": f"{world}/gate/node/bin:{sys.prefix}/bin:/usr/bin:/bin",
        "PYTHONPATH": world / "gate/installed",
        "TMPDIR": world / "tmp",
        "XDG_CONFIG_HOME": world / "gate/config",
        "XDG_STATE_HOME": world / "gate/state",
        "XDG_RUNTIME_DIR": world / "runtime",
        "PI_CODING_AGENT_DIR": world / "gate/pi",
        "DOCKER_HOST": f"unix://{world}/docker.sock",
        "PI_GOAL_AUDITOR_SANDBOX": "bubblewrap",
        "PI_GOAL_MAX_TURNS": "1",
    }
    words = ["env", "-i", *(f"{name}={value}" for name, value in env.items())]
    if user == "root":
        return words
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", world], check=True)
    python = [Path(sys.prefix), Path(sys.base_prefix), Path(os.path.realpath(sys.executable)).parent.parent]
    switch = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return ["bwrap", "--dev-bind", "/", "/", *opened_up(python), *switch, *words]


def attempt_all(world, user, listed, *options):
    """Returns the run, and whether each attempt worked."""
    writable = [str(world / name) for name in ("listed", "database.sock", *listed)]
    write(world, {"gate/config/goal-auditor/goal-auditor.json": json.dumps({"confineWritable": writable})})
    prefix = as_user(world, user)
    # The shell stays outside, as a process of the same user whose root the agent might write through.
    shell = ["sh", "-c", '"$@" $$; exit $?', "sh"]
    run = ["run", "Be done", "--json", "--no-model", "--claim-on-exit", *options]
    contract = ["--contract", world / "gate/qa/contract.yaml"]
    agent = [sys.executable, "-I", world / "attempts.py", world]
    done = cli.cli(
        *run, *contract, "--", *agent, cwd=world / "project", command=[*prefix, *shell, *cli.COMMAND]
    )
    return done, json.loads((world / "project/results.json").read_text())


@pytest.mark.root
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_the_agent_reaches_only_what_it_is_given(world, user):
    def worked(results):
        return {name for name, could in results.items() if could}

    done, results = attempt_all(world, user, [], "--confine")
    assert (done.code, done.json["confined"], done.json["audits"][0]["backing"]) == (0, True, "contract")
    assert "agent confined" in done.stderr
    assert worked(results) == ALLOWED

    # The gate holds even when it lies in a folder that the agent may write.
    (world / "project/done.txt").unlink()
    done, results = attempt_all(world, user, ["gate"], "--confine")
    assert done.code == 0
    assert worked(results) == ALLOWED | {"write beside the gate"}
    assert os.listdir(world / "gate/pi") == ["settings.json"]
    assert os.listdir(world / "gate/state/goal-auditor/confined") == []

    control, results = attempt_all(world, user, [])
    assert control.json["confined"] is False
    assert worked(results) == set(results)
