"""Programs that were written from the manual of release 0.1, and pass on it, still pass.

Each starts in a repository whose one test fails until answer.txt holds 42. They are never adapted to a later
release. To try one on the release itself, set RELEASED_PYTHON to the Python that it is installed in.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.projects import repository

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))
PYTHON = Path(os.environ.get("RELEASED_PYTHON", sys.executable))


@pytest.mark.slow
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_a_program_for_the_release_still_works(program, tmp_path, monkeypatch):
    root = repository(tmp_path / "project", {"answer.txt": "0\n", "test.sh": "grep -x 42 answer.txt\n"})
    monkeypatch.setenv("PATH", str(PYTHON.parent), prepend=os.pathsep)
    monkeypatch.setenv("PI_GOAL_AUDITOR_SANDBOX", "bubblewrap")
    done = subprocess.run([PYTHON, "-P", program], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
