"""Digests remembered by each file's stamp. Git's index is the agent's to edit, so it is not used."""

import contextlib
import marshal
import os
import tempfile
import threading
import zlib
from collections.abc import Mapping
from pathlib import Path

from goal_auditor.core.tree import Entry
from goal_auditor.workspace import limits
from goal_auditor.workspace.files import (
    BoundedTree,
    Stamp,
    file_digest,
    make_private,
    mode_of,
    stamp_digest,
    working_tree,
)

_MAGIC = b"goal-auditor stat cache 2\n"
_SECOND = 1_000_000_000

_Known = dict[str, tuple[Stamp, str]]


class StatCache:
    """Losing the file, or failing to write it, costs time and nothing else."""

    def __init__(self, root: Path, file: Path) -> None:
        self._root = root
        self._file = file
        self._lock = threading.Lock()
        self._known: _Known | None = None
        self._last: tuple[Mapping[str, Stamp], BoundedTree] | None = None

    def tree(self, stamps: Mapping[str, Stamp], started_ns: int) -> BoundedTree:
        """`started_ns` is a time before any of the stamps was taken."""
        with self._lock:
            if self._last and self._last[0] == stamps:
                return self._last[1]
            if self._known is None:
                self._known = self._load()
            known = self._known
            entries = {
                path: Entry(hit[1], mode_of(seen[0]))
                for path, seen in stamps.items()
                if (hit := known.get(path)) and hit[0] == seen
            }
            stale = {path: stamps[path] for path in stamps.keys() - entries.keys()}
            _refuse_too_much(stale)
            learned, all_settled = 0, True
            for path, seen in sorted(stale.items()):
                digest = file_digest(f"{self._root}/{path}", seen)
                entries[path] = Entry(digest, mode_of(seen[0]))
                if _settled(seen, started_ns) and digest != stamp_digest(seen):
                    known[path] = seen, digest
                    learned += seen[1] + 4096
                else:
                    all_settled = False
            # Hashing a few small files again is cheaper than rewriting a large cache.
            if learned > 64 * len(known):
                self._known = {path: hit for path, hit in known.items() if path in stamps}
                self._save(self._known)
            tree = working_tree(self._root, entries, stamps)
            self._last = (stamps, tree) if all_settled else None
            return tree

    def _load(self) -> _Known:
        try:
            data = self._file.read_bytes()
            body = data[len(_MAGIC) + 4 :]
            if not data.startswith(_MAGIC + zlib.crc32(body).to_bytes(4)):
                return {}
            os.utime(self._file)
            known: _Known = marshal.loads(body)
        except (OSError, ValueError, EOFError, TypeError):
            return {}
        return known

    def _save(self, known: _Known) -> None:
        body = marshal.dumps(known, 2)
        with contextlib.suppress(OSError):
            make_private(self._file.parent)
            with tempfile.NamedTemporaryFile(dir=self._file.parent) as draft:
                draft.write(_MAGIC + zlib.crc32(body).to_bytes(4) + body)
                draft.flush()
                self._file.unlink(missing_ok=True)
                os.link(draft.name, self._file)


def _settled(seen: Stamp, started_ns: int) -> bool:
    """Whether the file system's clock has ticked since the file was written.

    Until it has, a second write would leave the stamp as it is.
    """
    changed = seen[3]
    coarse = changed % (_SECOND // 100) == 0
    return changed < started_ns - (3 * _SECOND if coarse else _SECOND // 10)


def _refuse_too_much(stamps: Mapping[str, Stamp]) -> None:
    if sum(seen[1] for seen in stamps.values() if seen[1] <= limits.MAX_FILE_BYTES) > limits.MAX_TOTAL_BYTES:
        raise limits.too_large(f"{limits.MAX_TOTAL_BYTES >> 30} GB")
