"""A project as a stream of tar data, for an engine that cannot mount it."""

import os
import stat
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path

from goal_auditor.core.errors import SandboxError
from goal_auditor.system.files import open_regular

_CHUNK_BYTES = 1024 * 1024

Listing = dict[str, os.stat_result]


def listing(root: Path, skip: Callable[[str], bool], max_megabytes: int) -> Listing:
    """Directories, regular files and links, parents first. Sockets, FIFOs and devices stay out."""
    found: Listing = {}
    pending, size = [""], 0
    while pending:
        directory = pending.pop()
        for entry, status in _entries(root / directory):
            path = f"{directory}{entry}"
            if stat.S_IFMT(status.st_mode) not in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK) or skip(path):
                continue
            found[path] = status
            size += status.st_size
            if stat.S_ISDIR(status.st_mode):
                pending.append(f"{path}/")
        if size > max_megabytes << 20:
            raise SandboxError(
                f"{root} must be copied into the sandbox, and is over the disk limit of {max_megabytes} MB. "
                "Raise `diskMb`."
            )
    return found


def _entries(directory: Path) -> list[tuple[str, os.stat_result]]:
    try:
        with os.scandir(directory) as entries:
            return [(entry.name, entry.stat(follow_symlinks=False)) for entry in entries]
    except PermissionError:
        return []
    except OSError as error:
        raise SandboxError(f"Cannot copy {directory} into the sandbox: {error.strerror}.") from error


def archive(root: Path, files: Listing, uid: int, gid: int) -> Iterator[bytes]:
    """Large chunks, because each costs the engine a system call."""
    buffer = bytearray()
    for path, status in files.items():
        member = tarfile.TarInfo(path)
        member.mode, member.mtime = status.st_mode & 0o777, int(status.st_mtime)
        member.uid, member.gid = uid, gid
        for piece in _member(root / path, member, status):
            buffer += piece
            if len(buffer) > _CHUNK_BYTES:
                yield bytes(buffer)
                buffer.clear()
    yield bytes(buffer + bytes(2 * tarfile.BLOCKSIZE))


def _member(path: Path, member: tarfile.TarInfo, status: os.stat_result) -> Iterator[bytes]:
    try:
        if stat.S_ISREG(status.st_mode):
            yield from _file(path, member)
            return
        if stat.S_ISDIR(status.st_mode):
            member.type = tarfile.DIRTYPE
        else:
            member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
        yield member.tobuf(tarfile.GNU_FORMAT)
    except PermissionError:
        return
    except OSError as error:
        raise SandboxError(f"Cannot copy {path} into the sandbox: {error.strerror}.") from error


def _file(path: Path, member: tarfile.TarInfo) -> Iterator[bytes]:
    with open_regular(path) as file:
        member.size = left = os.fstat(file.fileno()).st_size
        yield member.tobuf(tarfile.GNU_FORMAT)
        while left:
            if not (piece := file.read(min(left, _CHUNK_BYTES))):
                raise SandboxError(f"{path} changed while it was copied. Run the audit again.")
            left -= len(piece)
            yield piece
    yield bytes(-member.size % tarfile.BLOCKSIZE)
