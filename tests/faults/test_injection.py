"""Seeded faults at every step of an audit that would otherwise be approved: no approval, and nothing left."""

import asyncio
import contextlib
import errno
import os
import random
import sqlite3
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from goal_auditor import store
from goal_auditor.core.errors import SandboxError, StoreError
from goal_auditor.core.events import ignore
from goal_auditor.core.run import AuditOptions
from goal_auditor.isolation.runner import ShellBox
from goal_auditor.models import waiting
from goal_auditor.pipeline import Submission, audit_project
from goal_auditor.settings import state_dir
from goal_auditor.workspace import Workspace
from tests.support.cli import COMMAND, eventually, finish, start
from tests.support.model_server import ModelServer, Reply, call, http_error
from tests.support.projects import contents, repository, write
from tests.support.sandboxes import containers_of, docker_api, processes_named, until

SEEDS = 200
CHECK = "grep -qx 42 answer.txt"
YES = "It says 42.\nConfidence: 1\n<approved/>"
SCRIPT = [call("bash", command="cat answer.txt"), call("read", path="answer.txt"), YES]
BAD_REPLIES = [
    Reply(YES, stop="cut"),
    Reply(YES, stop="length"),
    Reply(YES, stop="error"),
    Reply(YES, stop="refusal"),
    Reply("", thinking=YES),
    Reply(f"{YES} or perhaps not"),
    http_error(400, YES),
    http_error(401, "who are you"),
    http_error(429, "later", {"Retry-After": "0"}),
    http_error(500, "broken", {"Retry-After": "999999"}),
]
ERRORS = [
    OSError(errno.ENOSPC, "No space left on device"),
    OSError(errno.EMFILE, "Too many open files"),
    SandboxError("The sandbox went away."),
    MemoryError(),
    KeyError("a bug"),
    TimeoutError(),
]


class Trial:
    """One audit, with one fault at its `moment`th step. Each call to a box or the model is a step."""

    def __init__(self, directory, monkeypatch, backend):
        self.root = write(repository(directory / "project", {"answer.txt": "0\n"}), {"answer.txt": "42\n"})
        self.backend, self.monkeypatch = backend, monkeypatch
        self.steps, self.moment, self.fault, self.bad_reply = [], None, None, None
        self.cleanup = contextlib.ExitStack()
        monkeypatch.setattr(waiting, "FIRST_WAIT_S", 0.01)
        monkeypatch.setattr(waiting, "PLAIN_RETRIES_S", 0.05)
        for name in ("run", "apply", "read"):
            monkeypatch.setattr(ShellBox, name, self._counted(getattr(ShellBox, name)))

    def _counted(self, method):
        async def counted(box, *args, **kwargs):
            self._step("box")
            await asyncio.sleep(0)
            return await method(box, *args, **kwargs)

        return counted

    def _step(self, kind):
        self.steps.append(kind)
        if len(self.steps) - 1 == self.moment:
            self.fault()

    def _answer(self, request):
        self._step("model")
        return self.bad_reply or SCRIPT[min(request.turn, 2)]

    async def audit(self, provider):
        """The report, or None if the audit was cancelled."""
        self.steps = []
        with self.cleanup, ModelServer(self._answer) as server:
            for name, value in server.env(provider).items():
                self.monkeypatch.setenv(name, value)
            options = AuditOptions(checks=(CHECK,), sandbox=self.backend)
            self.task = asyncio.create_task(
                audit_project(str(self.root), Submission("42"), None, options, ignore)
            )
            await asyncio.wait([self.task])
        return None if self.task.cancelled() else self.task.result()

    def cancel(self):
        self.task.get_loop().call_soon_threadsafe(self.task.cancel)

    def kill_the_box(self):
        if self.backend == "docker":
            with docker_api() as api:
                for container in containers_of(os.getpid()):
                    with contextlib.suppress(Exception):
                        api.remove_container(container, force=True)
        for process in boxed_processes():
            with contextlib.suppress(psutil.Error):
                process.kill()

    def edit_the_project(self):
        write(self.root, {"late.txt": "x"})
        self.cleanup.callback(write, self.root, {"late.txt": None})

    def lock_the_store(self):
        self.monkeypatch.setattr(store, "BUSY_SECONDS", 0.05)
        db = sqlite3.connect(store.Store(state_dir()).path, isolation_level=None, check_same_thread=False)
        self.cleanup.callback(db.close)
        db.execute("BEGIN IMMEDIATE")

    def damage_the_store(self):
        store.Store(state_dir()).path.write_bytes(b"not a database" * 1000)

    def raise_from_here(self, error):
        raise error

    def fail_the_last_look(self, error):
        self.monkeypatch.setattr(Workspace, "snapshot", lambda *_: self.raise_from_here(error))


def boxed_processes():
    """This process's descendants, but for git, which reads a baseline for as long as it is referred to."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.name() != "git" and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


_steps_of_a_clean_audit = {}


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_no_fault_approves_or_leaks(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    backend = "docker" if seed % 10 == 0 else "bubblewrap"
    provider = chance.choice(["anthropic", "openai"])
    scratch = write(tmp_path / "scratch", {})
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    trial, others = Trial(tmp_path, monkeypatch, backend), set(boxed_processes())
    if backend not in _steps_of_a_clean_audit:
        assert (await trial.audit(provider)).approved, "the control, with no fault"
        _steps_of_a_clean_audit[backend] = trial.steps
    before, error = contents(trial.root), chance.choice(ERRORS)
    name, where, trial.fault = chance.choice(
        [
            ("cancel", {"box", "model"}, trial.cancel),
            ("kill", {"box"}, trial.kill_the_box),
            ("raise", {"box"}, lambda: trial.raise_from_here(error)),
            ("look", {"box"}, lambda: trial.fail_the_last_look(error)),
            ("reply", {"model"}, lambda: setattr(trial, "bad_reply", chance.choice(BAD_REPLIES))),
            ("edit", {"box", "model"}, trial.edit_the_project),
            ("lock", {"box", "model"}, trial.lock_the_store),
            ("damage", {"box", "model"}, trial.damage_the_store),
        ]
    )
    trial.moment = chance.choice(
        [n for n, kind in enumerate(_steps_of_a_clean_audit[backend]) if kind in where]
    )

    report = await trial.audit(provider)

    assert len(trial.steps) > trial.moment, "the fault was never reached"
    assert (report is None) == (name == "cancel")
    assert report is None or (not report.approved and report.exit_code == 3), (name, report.message)
    if name == "damage":
        with pytest.raises(StoreError, match="damaged"):
            store.Store(state_dir()).check()
    elif name != "lock":
        *_, recorded = store.Store(state_dir()).audits()
        assert recorded == report or (name == "cancel" and recorded.reason == "aborted")
    assert contents(trial.root) == before and not list(scratch.iterdir())
    assert str(tmp_path) not in Path("/proc/self/mountinfo").read_text()
    await until(lambda: set(boxed_processes()) <= others, 30)
    if backend == "docker":
        await until(lambda: not containers_of(os.getpid()), 30)


@pytest.mark.parametrize("backend", ["bubblewrap", "docker"])
@pytest.mark.parametrize("step", ["check", "model", "command"])
def test_a_killed_host_leaves_no_approval_and_nothing_running(tmp_path, backend, step):
    root, marker = write(tmp_path / "project", {"answer.txt": "42\n"}), f"marker-{os.getpid()}-{step}"
    wait, asked = f"exec -a {marker} sleep 500", threading.Event()

    def answer(request):
        asked.set()
        return call("bash", command=wait) if step == "command" else Reply(YES, hang="after")

    with ModelServer(answer) as server:
        words = ("audit", "42", "--sandbox", backend, "--check", wait if step == "check" else CHECK)
        host = start(*words, cwd=root, env=server.env())
        eventually(asked.is_set if step == "model" else lambda: processes_named(marker), 200)
        family = psutil.Process(host.pid).children(recursive=True)
        with docker_api() as api:
            containers = {container["Id"] for container in containers_of(host.pid)}
            assert containers if backend == "docker" else family
            host.kill()
            finish(host)
            eventually(lambda: not containers & {found["Id"] for found in api.containers(all=True)})
    eventually(lambda: not processes_named(marker) and not any(alive(process) for process in family))
    assert not list(store.Store(state_dir()).audits())


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_twenty_audits_at_once_lose_no_record(tmp_path):
    roots = [write(tmp_path / str(n), {"answer.txt": f"{41 + n % 2}\n"}) for n in range(20)]
    options = AuditOptions(checks=(CHECK,), sandbox="bubblewrap", use_model=False)

    def alone(root):
        return asyncio.run(audit_project(str(root), Submission("42"), None, options, ignore))

    with ThreadPoolExecutor(20) as pool:
        reports = list(pool.map(alone, roots))
    assert [report.reason for report in reports] == ["checks_failed", "approved"] * 10
    assert {report.id for report in store.Store(state_dir()).audits()} == {report.id for report in reports}


@pytest.mark.root
def test_a_full_disk_is_no_approval(tmp_path):
    root, disk = repository(tmp_path / "project", {"answer.txt": "42\n"}), write(tmp_path / "disk", {})
    script = 'mount -t tmpfs -o size=2m none "$XDG_STATE_HOME" && "$@" >/dev/null && '
    script += '{ cat /dev/zero >"$XDG_STATE_HOME/filler"; "$@"; }'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", *COMMAND]
    words = ("audit", "42", "--no-model", "--check", CHECK, "--json")
    done = finish(start(*words, cwd=root, env={"XDG_STATE_HOME": str(disk)}, command=command))
    assert (done.code, done.json["verdict"]) == (3, "disapproved") and "Free some space" in done.json[
        "message"
    ]
