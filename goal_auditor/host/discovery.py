"""How a relay finds its host: a link to the socket, named after a project or a conversation.

The directory exists only while there is a link, so an installed hook can ask the shell whether it has
anything to do. A link that outlives its host tells the hook that the user has not heard of that yet.
"""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from goal_auditor.agents.base.commands import hosts_directory as directory
from goal_auditor.core.errors import StoreError

KEEP_DEAD_S = 3 * 24 * 3600


def of_project(root: Path | str) -> str:
    return f"project {root}"


def of_conversation(conversation: str) -> str:
    return f"conversation {conversation}"


def socket_of(key: str) -> str | None:
    try:
        return os.readlink(_link(key))
    except (FileNotFoundError, NotADirectoryError):
        return None


def nearest(cwd: Path) -> str | None:
    """The key of the project that `cwd` is in, if it has a host. A nested repository is another project."""
    for folder in (cwd, *cwd.parents):
        if socket_of(of_project(folder)):
            return of_project(folder)
        if os.path.lexists(folder / ".git"):
            break
    return None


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
    _remove(lambda link: os.readlink(link) == socket)


def sweep() -> None:
    """Remove the links of dead hosts whose conversations never came back, which slow every hook."""
    _remove(lambda link: not link.exists() and time.time() - link.lstat().st_mtime > KEEP_DEAD_S)


def _remove(unwanted: Callable[[Path], bool]) -> None:
    for link in directory().glob("*"):
        with suppress(OSError):
            if unwanted(link):
                link.unlink()
    with suppress(OSError):
        directory().rmdir()


def _link(key: str) -> Path:
    return directory() / hashlib.sha256(key.encode("utf-8", "surrogatepass")).hexdigest()[:32]
