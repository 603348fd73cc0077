"""The conformance tests again, as a user without privileges."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

NOBODY = 65534
SUITE = [
    "test_commands.py",
    "test_files.py",
    "test_denials.py",
    "test_services.py::test_each_box_has_its_own_servers_for_as_long_as_it_lives",
    "test_fallback.py::test_an_overlay_is_the_rule",
]
# On Docker, whose boxes are slow to open, only the tests in which the user makes a difference.
CHOSEN = {
    "bubblewrap": "bubblewrap",
    "docker": "docker and (layer or masks or worktree or runner or forge or privilege or signals or overlay)",
}


def opened_up(paths):
    """Arguments for bwrap that show `paths` even below a private directory, such as root's home."""
    words, covered = [], set()
    for path in sorted(set(paths)):
        if private := next((up for up in reversed(path.parents) if not up.stat().st_mode & 1), None):
            words += [] if private in covered else ["--tmpfs", private]
            words += ["--dir", path, "--ro-bind", path, path]
            covered.add(private)
    return words


@pytest.mark.root
def test_the_conformance_tests_pass_for_an_ordinary_user(backend, pytestconfig):
    engine_group = os.stat(os.environ["DOCKER_HOST"].removeprefix("unix://")).st_gid
    needed = [pytestconfig.rootpath, Path(sys.prefix), Path(os.path.realpath(sys.executable)).parent.parent]
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, NOBODY, NOBODY)
        done = subprocess.run(
            [
                *("bwrap", "--dev-bind", "/", "/", *opened_up([*needed, Path(sys.base_prefix)])),
                *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", f"--groups={engine_group}"),
                *(sys.executable, "-m", "pytest", "-q", "-k", CHOSEN[backend], "-p", "no:cacheprovider"),
                f"--basetemp={home}/tests",
                *(Path(__file__).parent / name for name in SUITE),
            ],
            cwd=home,
            env={
                "HOME": home,
                "PATH": f"{sys.prefix}/bin:/usr/bin:/bin",
                "DOCKER_HOST": os.environ["DOCKER_HOST"],
            },
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
