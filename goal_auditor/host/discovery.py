"""Where hosts put their sockets, and how everyone else finds the right one.

Each host has a private directory in TMPDIR, which is named after its process and holds its socket. A watcher
looks through these. Whoever wants to call a tool finds the host in one of two ways:

- Under `run`, a variable names the socket, and no other host may be reached: that would be a way round the run.
- An interactive host marks a *key*, which stands for a project or a conversation, with a link to its socket.
  The directory of links exists only while there is one, so an installed hook can ask the shell whether it has
  anything to do. A link that outlives its host tells the hook that the user has not heard of that yet.
"""

import hashlib
import os
import shlex
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from socket import AF_UNIX
from socket import socket as Socket

import psutil

from goal_auditor.agents.base.commands import SOCKET_VARIABLE, hosts_directory, own_command
from goal_auditor.core.errors import StoreError
from goal_auditor.system.tree import CONFINED_MARKER, KEEPER

PREFIX = "goal-auditor-host-"
SOCKET_NAME = "socket"
# macOS allows 104 bytes for a socket's path; the directory's and the socket's names take up to 45.
MAX_PARENT_BYTES = 55
KEEP_DEAD_LINKS_S = 3 * 24 * 3600


def run_socket() -> str | None:
    return os.environ.get(SOCKET_VARIABLE) or None


def under_run() -> bool:
    """Whether `run` started this process's agent. Unlike a variable, a project cannot make that up."""
    if os.path.exists(CONFINED_MARKER):
        return True
    keeper = os.path.join(*KEEPER.parts[-3:])
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            if any(word.endswith(keeper) for word in ancestor.cmdline()[:4]):
                return True
    return False


def of_project(root: Path | str) -> str:
    return f"project {root}"


def of_conversation(conversation: str) -> str:
    return f"conversation {conversation}"


def key_here(root: Path | None = None) -> str:
    """Whose goal is meant: in pi's shell that session's, else the project's."""
    if root is None and (session := os.environ.get("PI_SESSION_ID")):
        return of_conversation(session)
    from goal_auditor.workspace.location import project_root

    top = start = root or project_root(None)
    if Path.cwd().is_relative_to(top):
        start = Path.cwd()  # A goal may have been set for one folder of a repository.
    return nearest(start) or of_project(top)


def nearest(cwd: Path) -> str | None:
    """The key of the project that `cwd` is in, if it has a host. A nested repository is another project."""
    for folder in (cwd, *cwd.parents):
        if socket_of(of_project(folder)):
            return of_project(folder)
        if os.path.lexists(folder / ".git"):
            break
    return None


def socket_of(key: str) -> str | None:
    """Where the key's link points, whether or not its host still runs."""
    try:
        return os.readlink(_link(key))
    except (FileNotFoundError, NotADirectoryError):
        return None


def find_host(key: str) -> str | None:
    """The socket of the key's interactive host, unless that has ended or this process may not call it."""
    path = socket_of(key)
    if path is None or under_run():
        return None
    with Socket(AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            if not _is_ours(Path(path).parent.lstat()):
                return None
            probe.connect(path)
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        except OSError:
            pass  # Busy, or forbidden by the agent's sandbox. The call itself will say which.
    return path


def mark(key: str, socket: str) -> None:
    link = _link(key)
    try:
        link.unlink(missing_ok=True)
        while not link.is_symlink():
            link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # Another host has just removed the empty directory.
                link.symlink_to(socket)
    except OSError as error:
        raise StoreError(f"Cannot write {link}: {error.strerror}. Correct its permissions.") from error


def unmark(socket: str) -> None:
    """Remove every link to one host."""
    _remove_links(lambda link: os.readlink(link) == socket)


def sweep_links() -> None:
    """Remove the links of dead hosts whose conversations never came back, which slow every hook."""
    _remove_links(lambda link: not link.exists() and time.time() - link.lstat().st_mtime > KEEP_DEAD_LINKS_S)


@contextmanager
def private_directory() -> Iterator[Path]:
    """Also holds `bin/goal-auditor`, so that an agent's shell finds the command however it was installed."""
    sweep_directories()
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


def sweep_directories() -> list[Path]:
    """Remove what killed hosts left. Returns the sockets of this user's running hosts, the newest first."""
    running = []
    for path in _parent().glob(f"{PREFIX}*-*"):
        pid = path.name.removeprefix(PREFIX).partition("-")[0]
        try:
            status = path.lstat()
        except OSError:
            continue
        if not pid.isdecimal() or not _is_ours(status):
            continue
        # A confined agent cannot see its host's process.
        if os.path.exists(CONFINED_MARKER) or _is_running(int(pid)):
            running.append((status.st_mtime, path / SOCKET_NAME))
        else:
            shutil.rmtree(path, ignore_errors=True)
    return [socket for _, socket in sorted(running, reverse=True)]


def _link(key: str) -> Path:
    return hosts_directory() / hashlib.sha256(key.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def _remove_links(unwanted: Callable[[Path], bool]) -> None:
    for link in hosts_directory().glob("*"):
        with suppress(OSError):
            if unwanted(link):
                link.unlink()
    with suppress(OSError):
        hosts_directory().rmdir()


def _parent() -> Path:
    preferred = tempfile.gettempdir()
    if len(os.fsencode(preferred)) > MAX_PARENT_BYTES:
        return Path("/tmp")
    return Path(preferred)


def _is_ours(directory: os.stat_result) -> bool:
    """Once a host's directory is gone, any user can put something of that name in its place."""
    return directory.st_uid == os.getuid() and stat.S_ISDIR(directory.st_mode)


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except (psutil.NoSuchProcess, OverflowError):
        return False
    except psutil.AccessDenied:
        return True
