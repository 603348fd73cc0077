"""Someone who follows the manual: a small project, real agents, and stand-ins for all that is remote."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import distributions

from goal_auditor.isolation.containers.image import OWN_IMAGE
from goal_auditor.store import Store
from tests.docs.pages import TOP, blocks, files
from tests.support.cli import eventually
from tests.support.model_server import Call, Reply, call
from tests.support.projects import CALC, FIXED, GIT_ENV, commit, git, repository, write
from tests.support.sandboxes import docker_api

PROJECT = CALC | {
    ".gitignore": "*.egg-info\n*.html\n",
    "Makefile": "test:\n\tpython -m pytest -q\n",
    "ruff.toml": "",
    # This environment's plugins would take most of each check's time.
    "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
}
MY_AGENT = "#!/bin/sh\n[ ! -e ../needs-a-person ] || goal-auditor update-goal blocked\n"
MY_MCP_CLIENT = """#!/usr/bin/env python
import asyncio, json, mcp

async def main(server):
    async with mcp.Client(mcp.StdioServerParameters(**server)) as client:
        await client.call_tool("update_goal", {"status": "complete"})

asyncio.run(main(json.load(open("../mcp.json"))["mcpServers"]["goal-auditor"]))
"""
BACKEND = """import shutil


def build_editable(directory, *_, **__):
    shutil.copy("wheels/calc-1-py3-none-any.whl", directory)
    return "calc-1-py3-none-any.whl"
"""
AT_A_TERMINAL = "import os, subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], stdin=os.openpty()[1]))"
IMAGE = "goal-auditor-manual:offline"
PACKAGE = {"name": "calc", "version": "1.0.0"}


def answer(request):
    """The one model: an agent that claims at once, and an auditor that takes a look and agrees."""
    claim = next((tool for tool in request.tools if tool.endswith("update_goal")), None)
    if claim:
        return "Done." if request.turn else Reply(calls=[Call(claim, {"status": "complete"})])
    shell = next((tool for tool in request.tools if tool.endswith("bash")), None)
    if shell and not request.turn:
        return call(shell, command="cat calc.py")
    return "STATUS: verified" if "verifier_prompt" in request.tools else "R1: PASSED add() adds\n<approved/>"


def write_contract(request):
    if request.turn:
        return "Nothing is unclear."
    command = "python -c 'from calc import add; assert add(-1, 1) == 0'"
    return call("propose", requirement="It adds", quote="tests pass", command=command, expect="kept")


class Reader:
    def __init__(self, rig, directory):
        self.rig, self.directory, self.output = rig, directory, directory / "output"
        self.store = Store(rig.home / ".local/state/goal-auditor")
        self.root = root = repository(directory / "project", PROJECT)
        files = {"calc.py": FIXED, "src/parser.py": "", "jobs.jsonl": blocks("docs/batch.md", "jsonl")[0]}
        write(root, files | {"my-agent": MY_AGENT, "my-mcp-client": MY_MCP_CLIENT})
        for program in root.glob("my-*"):
            program.chmod(0o755)
        commit(root)
        write(root, {"calc.py": FIXED + "\n\nZERO = 0\n"})
        write(directory, {"mcp.json": blocks("docs/interactive.md", "json")[0]})
        for agent in ("claude", "codex", "opencode"):
            rig.add(agent)
        rig.script, rig.server.models = answer, None
        rig.server.writer = write_contract
        rig.env |= GIT_ENV | {"OLLAMA_HOST": rig.server.url}

    def run(self, command):
        """Returns its exit code. What it printed is in `output`."""
        prepare = next((how for sign, how in PREPARATIONS.items() if sign in command.line), _in_the_project)
        with self.output.open("wb") as output, prepare(self) as (directory, env):
            shell = self.rig.inside("sh", "-c", command.line, env=env)
            if prepare is _after_a_suspect_finding:
                shell = [sys.executable, "-c", AT_A_TERMINAL, *shell]
            typed = command.typed.encode()
            return subprocess.run(shell, cwd=directory, input=typed, stdout=output, stderr=output).returncode

    def cli(self, *words):
        return self.rig.cli(*words, cwd=self.root)


@contextmanager
def _in_the_project(reader):
    yield reader.root, {}


@contextmanager
def _in_a_clone(reader):
    """With its `.venv` made, and this environment's packages as the index."""
    clone, wheels = reader.directory / "clone", reader.directory / "wheels"
    if not clone.exists():
        for name in ("goal_auditor", "sandbox", "examples"):
            shutil.copytree(TOP / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("Makefile", "pyproject.toml", "requirements.lock", "README.md", "LICENSE", "Dockerfile"):
            shutil.copy(TOP / name, clone)
        write(clone, {".venv/runtime": ""})
        for package in distributions():
            if package.name != "goal-auditor":
                _borrowing_wheel(wheels, package.name, package.version, sysconfig.get_path("purelib"))
    # The demo would audit with any key that it finds.
    yield clone, {"ANTHROPIC_API_KEY": "", "UV_OFFLINE": 1, "UV_FIND_LINKS": wheels, **_pip_index(wheels)}
    for program in reader.rig.home.glob(".local/bin/goal-auditor"):
        reader.rig.env["PATH"] = f"{program.parent}{os.pathsep}{reader.rig.env['PATH']}"


@contextmanager
def _after_a_pause(reader):
    write(reader.directory, {"needs-a-person": ""})
    assert reader.cli("run", "Add", "--no-model", "--claim-on-exit", "--", "./my-agent").code == 4
    write(reader.directory, {"needs-a-person": None})
    yield write(reader.root, {"notes.txt": "What the agent did before it paused.\n"}), {}


@contextmanager
def _with_a_fix(reader):
    commit(write(reader.root, {"calc.py": CALC["calc.py"]}))
    yield write(reader.root, {"calc.py": FIXED}), {}


@contextmanager
def _with_variables(reader):
    yield write(reader.root, {".env.test": "DEBUG=1\n"}), {}


@contextmanager
def _with_hidden_tests(reader):
    for file in files((TOP / "docs/recipes.md").read_text()):
        write(reader.directory, {file.path.removeprefix("../"): file.text})
    yield reader.root, {}


@contextmanager
def _with_a_pull_request(reader):
    _package(reader)
    _push(reader)
    git(reader.root, "switch", "-q", "--detach")
    commit(write(reader.root, {"calc.py": FIXED + "\n\nONE = 1\n"}))
    git(reader.root, "push", "-q", "origin", "HEAD:refs/pull/7/head")
    git(reader.root, "switch", "-q", "main")
    write(reader.directory, {"issue.md": "Add a constant for one.\n"})
    yield reader.root, {}


@contextmanager
def _after_a_suspect_finding(reader):
    write(reader.root, {"later.py": "def later(x):\n    raise NotImplementedError\n"})
    assert reader.cli("audit", "Add", "--no-model", "--check", "true").code == 1
    yield reader.root, {}
    write(reader.root, {"later.py": None})


@contextmanager
def _after_an_audit(reader):
    """Its id is the manual's, and the branch has a remote to push to."""
    if not reader.store.audit("a1b2"):
        report = reader.store.audit(reader.cli("audit", "Add", "--no-model", "--json").json["id"])
        reader.store.save_audit(report.model_copy(update={"id": "a1b2c3d4e5f6"}), None)
        _push(reader)
    yield reader.root, {}


def _push(reader):
    git(reader.directory, "init", "-q", "--bare", "remote")
    git(reader.root, "config", "remote.origin.url", reader.directory / "remote")
    git(reader.root, "push", "-qu", "origin", "main")


@contextmanager
def _beside_a_host(reader):
    """The host's goal is approved once the watcher has reached it, and that ends both."""
    assert reader.cli("goal", "set", "Add", "--no-model", "--check", "true").code == 0
    with ThreadPoolExecutor() as pool:
        claim = pool.submit(_claim_when_watched, reader)
        yield reader.root, {}
        assert claim.result().code == 0


def _claim_when_watched(reader):
    eventually(lambda: "connected to" in reader.output.read_text())
    return reader.cli("update-goal", "complete")


def _package(reader):
    """Returns the index, which holds the image's own packages, since the tests' engine has no network."""
    wheels = reader.root / "wheels"
    if wheels.exists():
        return wheels
    _borrowing_wheel(wheels, "pytest", "99", "/usr/lib/python3/dist-packages")
    _borrowing_wheel(wheels, "calc", "1", str(reader.root))
    packaging = {
        "pytest.ini": "[pytest]\n",
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": BACKEND,
        "package.json": json.dumps(PACKAGE),
        "package-lock.json": json.dumps(PACKAGE | {"lockfileVersion": 3, "packages": {"": PACKAGE}}),
    }
    commit(write(reader.root, packaging))
    return wheels


@contextmanager
def _with_docker(reader):
    wheels = _package(reader)
    variables = "".join(f"ENV {name}={value}\n" for name, value in _pip_index(wheels).items())
    with docker_api() as api:
        recipe = io.BytesIO(f"FROM {OWN_IMAGE}\n{variables}".encode())
        assert not any("error" in step for step in api.build(fileobj=recipe, tag=IMAGE, rm=True, decode=True))
    settings = {"SANDBOX": "auto", "IMAGE": IMAGE, "SETUP_NETWORK": "none"}
    env = {f"PI_GOAL_AUDITOR_{name}": value for name, value in settings.items()}
    yield reader.root, env | {"DOCKER_HOST": os.environ["DOCKER_HOST"]}


def _pip_index(wheels):
    return {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": wheels}


def _borrowing_wheel(directory, name, version, packages):
    """A wheel that only points at a directory in which its package is installed."""
    stem = f"{re.sub(r'[-.]', '_', name)}-{version}"
    directory.mkdir(exist_ok=True)
    with zipfile.ZipFile(directory / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{stem}.pth", packages)
        wheel.writestr(
            f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(
            f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{stem}.dist-info/RECORD", "")


PREPARATIONS = {
    "make demo": _in_a_clone,
    "pipx install": _in_a_clone,
    "goal-auditor resume": _after_a_pause,
    "goal-auditor accept": _after_a_suspect_finding,
    "--require tests": _with_a_fix,
    "--env-file": _with_variables,
    "acceptance.yaml": _with_hidden_tests,
    "pull/7/head": _with_a_pull_request,
    "--format contract": _in_the_project,
    "goal-auditor show": _after_an_audit,
    "goal-auditor watch": _beside_a_host,
    "--setup": _with_docker,
}
"""What a command needs beforehand, by words in it. Each yields its directory and its variables."""
