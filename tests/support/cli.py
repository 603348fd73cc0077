"""The installed command, run as a user runs it."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass

import pytest

COMMAND = [sys.executable, "-P", "-m", "goal_auditor"]


@dataclass
class Done:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.mark.slow
def start(*args, cwd=None, env=None, command=COMMAND):
    """Uses bubblewrap unless `env` or a flag says otherwise, because it starts fastest."""
    return subprocess.Popen(
        [*command, *map(str, args)],
        cwd=cwd,
        env={"PI_GOAL_AUDITOR_SANDBOX": "bubblewrap", **os.environ, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def finish(process, stdin="", timeout=400):
    try:
        stdout, stderr = process.communicate(stdin, timeout)
    finally:
        process.kill()
    print(stdout, stderr, sep="\n")
    assert "Traceback (most recent call last)" not in stderr.replace("  Traceback", "")
    assert "failed unexpectedly" not in stdout + stderr
    return Done(process.returncode, stdout, stderr)


def cli(*args, stdin="", **options):
    return finish(start(*args, **options), stdin)


def eventually(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result
