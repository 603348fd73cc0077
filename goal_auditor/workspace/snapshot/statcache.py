"""Digests remembered by each file's stamp, so that only what was written is hashed again.

Git's index does the same job, but it is the agent's to edit. A file that was written within the
current tick of the file system's clock is not remembered, since a second write would leave its stamp
as it is.
"""

import contextlib
import marshal
import os
import tempfile
import threading
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from goal_auditor.core.tree import Entry, entries_of
from goal_auditor.system.paths import make_private
from goal_auditor.workspace import limits
from goal_auditor.workspace.files import (
    BoundedTree,
    Stamp,
    file_digest,
    mode_of,
    stamp_digest,
    status_of,
    working_tree,
)

_MAGIC = b"goal-auditor stat cache 3\n"
_SECOND = 1_000_000_000


class StatCache:
    """Losing the file, or failing to write it, costs time and nothing else."""

    def __init__(self, root: Path, file: Path) -> None:
        self._root = root
        self._file = file
        self._lock = threading.Lock()
        self._stamps: dict[str, Stamp] = {}
        self._entries: dict[str, Entry] = {}
        self._last: tuple[Mapping[str, Stamp], BoundedTree] | None = None

    def tree(self, stamps: Mapping[str, Stamp], started_ns: int) -> BoundedTree:
        """`started_ns` is a time before any of the stamps was taken."""
        with self._lock:
            if self._last and self._last[0] == stamps:
                return self._last[1]
            if not self._stamps:
                self._load()
            known = self._stamps.get
            stale = {path: seen for path, seen in stamps.items() if known(path) != seen}
            _refuse_too_much(stale.values())
            fleeting = self._learn(stale, started_ns)
            self._forget(fleeting)
            if len(self._stamps) + len(fleeting) > len(stamps):
                self._forget(self._stamps.keys() - stamps.keys())
            # Hashing a few small files again is cheaper than rewriting a large cache.
            learned = sum(status_of(seen).size + 4096 for path, seen in stale.items() if path not in fleeting)
            if learned > 64 * len(self._stamps):
                self._save()
            tree = working_tree(self._root, self._entries | fleeting, stamps)
            self._last = None if fleeting else (stamps, tree)
            return tree

    def _learn(self, stale: Mapping[str, Stamp], started_ns: int) -> dict[str, Entry]:
        """Hash these files. Returns those for which the stamp cannot vouch next time."""
        fleeting, root = {}, str(self._root)
        for path, seen in sorted(stale.items()):
            status = status_of(seen)
            digest = file_digest(f"{root}/{path}", status)
            entry = Entry(digest or stamp_digest(seen), mode_of(status.mode))
            if digest and _settled(status.ctime_ns, started_ns):
                self._stamps[path], self._entries[path] = seen, entry
            else:
                fleeting[path] = entry
        return fleeting

    def _forget(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path in self._stamps:
                del self._stamps[path], self._entries[path]

    def _load(self) -> None:
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
            data = self._file.read_bytes()
            body = memoryview(data)[len(_MAGIC) + 4 :]
            if data.startswith(_MAGIC + zlib.crc32(body).to_bytes(4)):
                os.utime(self._file)
                stamps, digests, modes = marshal.loads(body)
                self._stamps, self._entries = (
                    stamps,
                    dict(zip(stamps, entries_of(digests, modes), strict=True)),
                )

    def _save(self) -> None:
        entries = [self._entries[path] for path in self._stamps]
        body = marshal.dumps((self._stamps, [e.digest for e in entries], [e.mode for e in entries]))
        with contextlib.suppress(OSError):
            make_private(self._file.parent)
            with tempfile.NamedTemporaryFile(dir=self._file.parent) as draft:
                draft.writelines([_MAGIC, zlib.crc32(body).to_bytes(4), body])
                draft.flush()
                self._file.unlink(missing_ok=True)
                os.link(draft.name, self._file)


def _settled(changed_ns: int, started_ns: int) -> bool:
    """Whether the file system's clock has ticked since the file was written.

    Until it has, a second write would leave the stamp as it is.
    """
    coarse = changed_ns % (_SECOND // 100) == 0
    return changed_ns < started_ns - (3 * _SECOND if coarse else _SECOND // 10)


def _refuse_too_much(stamps: Iterable[Stamp]) -> None:
    sizes = (status_of(seen).size for seen in stamps)
    if sum(size for size in sizes if size <= limits.MAX_FILE_BYTES) > limits.MAX_TOTAL_BYTES:
        raise limits.too_large(f"{limits.MAX_TOTAL_BYTES >> 30} GB")
