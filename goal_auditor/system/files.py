"""Reading files that someone hostile may have laid out: no FIFO is waited on, and nothing is read without a limit."""

import os
import stat
from contextlib import suppress
from io import FileIO
from pathlib import Path

MAX_METADATA_BYTES = 4 * 1024**2
"""An ignore file, a git config or a package manifest."""
_HOST_FILE_BYTES = 64 * 1024


def open_regular(path: str | Path) -> FileIO:
    """Raises OSError for anything but a regular file, and for a symlink to one."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(f"{path} is not a regular file")
    return FileIO(descriptor)


def read_small(path: str | Path, limit: int = MAX_METADATA_BYTES) -> str:
    """The start of a regular file; empty if there is none, or only a symlink."""
    try:
        with open_regular(path) as file:
            # Files under /proc claim to be empty.
            size = os.fstat(file.fileno()).st_size or _HOST_FILE_BYTES
            return os.fsdecode(file.read(min(limit, size)) or b"")
    except (OSError, ValueError):
        return ""


def read_following_links(path: Path) -> str:
    """As `read_small`, for the user's own files, which are often links into a folder of dotfiles."""
    if not os.path.isfile(path):
        return ""
    return read_small(os.path.realpath(path), _HOST_FILE_BYTES)


def size_of_directory(directory: Path) -> int:
    size = 0
    for folder, _, names in os.walk(directory):
        for name in names:
            with suppress(OSError):
                size += os.lstat(os.path.join(folder, name)).st_size
    return size
