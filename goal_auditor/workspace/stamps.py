"""What `stat` says of a file, which any write to it changes.

Stamps are packed, because a large project's tuples and numbers take four times the memory, and
longer to make than `stat` takes to answer.
"""

import os
import struct
from collections.abc import Iterable
from typing import NamedTuple

Stamp = bytes

_LAYOUT = struct.Struct(">IqQdq")
_pack = _LAYOUT.pack


class Status(NamedTuple):
    mode: int
    size: int
    inode: int
    mtime: float
    ctime_ns: int
    """A program can set a file's mtime, but not this."""


def stamp(status: os.stat_result) -> Stamp:
    return _pack(status.st_mode, status.st_size, status.st_ino, status.st_mtime, status.st_ctime_ns)


def status_of(seen: Stamp) -> Status:
    return Status._make(_LAYOUT.unpack(seen))


def combined(stamps: Iterable[Stamp]) -> str:
    """The same in any order. The ctimes add up in its lowest digits, where no other field can offset them."""
    return f"{sum(map(int.from_bytes, stamps)):x}"
