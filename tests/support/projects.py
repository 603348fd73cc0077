"""Small projects on disk."""

import os
import subprocess
from pathlib import Path

GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
CALC = {
    "calc.py": BUGGY,
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}


def write(root, files):
    """Write text or bytes by relative path; None removes the file."""
    root = Path(root)
    root.mkdir(parents=True, exist_ok=True)
    for name, body in files.items():
        path = root / name
        if body is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body.encode() if isinstance(body, str) else body)
    return root


def git(root, *args):
    done = subprocess.run(
        ["git", *args], cwd=root, env=os.environ | GIT_ENV, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def commit(root, message="change"):
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", message)
    return git(root, "rev-parse", "HEAD")


def repository(root, files):
    """A repository on `main` with these files in its one commit."""
    root = write(root, files)
    git(root, "init", "-q", "-b", "main")
    commit(root, "start")
    return root


def contents(root):
    """Every byte under `root`, `.git` included, to show that nothing was touched."""
    return {
        str(path.relative_to(root)): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in Path(root).rglob("*")
        if path.is_symlink() or path.is_file()
    }
