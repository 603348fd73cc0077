"""A private directory for one host's socket."""

import os
import shlex
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from goal_auditor.agents.base.commands import own_command
from goal_auditor.core.errors import StoreError

PREFIX = "goal-auditor-host-"
SOCKET_NAME = "socket"
# macOS allows 104 bytes for a socket's path; the directory's and the socket's names take up to 45.
MAX_PARENT_BYTES = 55


@contextmanager
def private_directory() -> Iterator[Path]:
    """Holds `bin/goal-auditor`, so that an agent's shell finds the command however it was installed."""
    sweep()
    try:
        directory = Path(tempfile.mkdtemp(prefix=f"{PREFIX}{os.getpid()}-", dir=_parent()))
    except OSError as error:
        raise StoreError(f"Cannot make a directory for the socket: {error}. Check TMPDIR.") from error
    try:
        shim = directory / "bin" / "goal-auditor"
        shim.parent.mkdir()
        shim.write_text(f'#!/bin/sh\nexec {shlex.join(own_command())} "$@"\n')
        shim.chmod(0o700)
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def live_sockets() -> list[Path]:
    """The sockets of this user's running hosts, the newest last."""
    sweep()
    return [path / SOCKET_NAME for path, alive in _directories() if alive]


def _parent() -> Path:
    preferred = tempfile.gettempdir()
    return Path(preferred if len(os.fsencode(preferred)) <= MAX_PARENT_BYTES else "/tmp")


def _directories() -> list[tuple[Path, bool]]:
    found = []
    for path in _parent().glob(f"{PREFIX}*-*"):
        pid = path.name.removeprefix(PREFIX).partition("-")[0]
        try:
            status = path.lstat()
        except OSError:
            continue
        if pid.isdecimal() and status.st_uid == os.getuid() and stat.S_ISDIR(status.st_mode):
            found.append((status.st_mtime, path, _is_running(int(pid))))
    return [(path, alive) for _, path, alive in sorted(found)]


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except (psutil.NoSuchProcess, OverflowError):
        return False
    except psutil.AccessDenied:
        return True


def sweep() -> None:
    """Remove what killed hosts left."""
    for path, alive in _directories():
        if not alive:
            shutil.rmtree(path, ignore_errors=True)
