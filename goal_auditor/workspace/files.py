"""The project's files as they lie on disk: their stamps, their digests and their content.

A stamp is what `stat` says of a file, which any write to it changes. Stamps are packed, because a
large project's tuples and numbers take four times the memory, and longer to make than `stat` takes
to answer. Content is checked against its digest when it is read, so a file that changes during an
audit is noticed. No symlink is followed.
"""

import hashlib
import os
import stat
import struct
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from goal_auditor.core.errors import AuditFault, TreeChanged
from goal_auditor.core.tree import MAX_TEXT_BYTES, Entry, Mode, Tree, blob_digest
from goal_auditor.system.files import open_regular
from goal_auditor.workspace.limits import MAX_FILE_BYTES

Stamp = bytes

_LAYOUT = struct.Struct(">IqQdq")
_pack = _LAYOUT.pack


class FileStatus(NamedTuple):
    mode: int
    size: int
    inode: int
    mtime: float
    ctime_ns: int
    """A program can set a file's mtime, but not this."""


def stamp(status: os.stat_result) -> Stamp:
    return _pack(status.st_mode, status.st_size, status.st_ino, status.st_mtime, status.st_ctime_ns)


def status_of(seen: Stamp) -> FileStatus:
    return FileStatus._make(_LAYOUT.unpack(seen))


def combined(stamps: Iterable[Stamp]) -> str:
    """The same in any order. The ctimes add up in its lowest digits, where no other field can offset them."""
    return f"{sum(map(int.from_bytes, stamps)):x}"


_CHUNK = 1024 * 1024


class Unreadable(AuditFault):
    """A file's content is out of reach: it is too large, or its permissions forbid it."""

    def __init__(self, path: str) -> None:
        super().__init__(
            f"{path!r} is needed for the comparison, but it cannot be read or is over "
            f"{MAX_FILE_BYTES >> 20} MB. Make it readable, or add it to the baseline's ignore rules."
        )


class BoundedTree(Tree):
    """A tree whose `read(path, limit)` gives None, without loading it, for a file over the limit."""

    def __init__(self, entries: Mapping[str, Entry], read: Callable[[str, int], bytes | None]) -> None:
        def whole(path: str) -> bytes:
            data = read(path, MAX_FILE_BYTES)
            if data is None:
                raise Unreadable(path)
            return data

        super().__init__(entries, whole)
        self.read = read

    def text(self, path: str) -> str | None:
        entry = self.entries.get(path)
        data = self.read(path, MAX_TEXT_BYTES) if entry and entry.mode != "symlink" else None
        return None if data is None else Tree.of({path: data}).text(path)


def mode_of(st_mode: int) -> Mode:
    if stat.S_ISLNK(st_mode):
        return "symlink"
    return "executable" if st_mode & stat.S_IXUSR else "file"


def stamp_digest(seen: Stamp) -> str:
    """Stands in for the digest of a file that cannot be read. Any write to the file changes it."""
    return blob_digest(b"unread " + seen)


def file_digest(path: str, status: FileStatus) -> str | None:
    """None if the file is too large or cannot be read."""
    size = status.size
    if size > MAX_FILE_BYTES:
        return None
    try:
        if stat.S_ISLNK(status.mode):
            return blob_digest(os.fsencode(os.readlink(path)))
        digest = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
        with open_regular(path) as file:
            while size > 0 and (chunk := file.read(min(size, _CHUNK))):
                digest.update(chunk)
                size -= len(chunk)
        return digest.hexdigest()
    except OSError:
        return None


def read_matching(root: Path, path: str, entry: Entry, limit: int) -> bytes | None:
    """The file's content if it still is what `entry` says, and no longer than `limit`."""
    try:
        if entry.mode == "symlink":
            data = os.fsencode(os.readlink(f"{root}/{path}"))
        else:
            with open_regular(f"{root}/{path}") as file:
                size = os.fstat(file.fileno()).st_size
                if size > limit:
                    return None
                data = file.read(size)
    except OSError:
        return None
    return data if blob_digest(data) == entry.digest else None


def working_tree(root: Path, entries: Mapping[str, Entry], stamps: Mapping[str, Stamp]) -> BoundedTree:
    def read(path: str, limit: int) -> bytes | None:
        if status_of(stamps[path]).size > limit:
            return None
        data = read_matching(root, path, entries[path], limit)
        if data is not None:
            return data
        if entries[path].digest == stamp_digest(stamps[path]) and not os.access(root / path, os.R_OK):
            return None
        raise TreeChanged(f"{path!r} changed while it was being read. Stop what writes to it, and try again.")

    return BoundedTree(entries, read)
