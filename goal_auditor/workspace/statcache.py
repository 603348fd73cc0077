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
from goal_auditor.workspace.files import Stamp, file_digest, mode_of, stamp_digest

_MAGIC = b"goal-auditor stat cache 1\n"
_SECOND = 1_000_000_000


class StatCache:
    """Losing the file, or failing to write it, costs time and nothing else."""

    def __init__(self, root: Path, file: Path) -> None:
        self._root = root
        self._file = file
        self._lock = threading.Lock()
        self._known: dict[str, tuple[Stamp, Entry]] | None = None

    def entries(self, stamps: Mapping[str, Stamp], started_ns: int) -> dict[str, Entry]:
        """The entry of each file. `started_ns` is a time before any of the stamps was taken."""
        with self._lock:
            if self._known is None:
                self._known = self._load()
            known = self._known
            entries = {
                path: hit[1] for path, seen in stamps.items() if (hit := known.get(path)) and hit[0] == seen
            }
            if len(entries) == len(stamps):
                return entries
            stale = {path: seen for path, seen in stamps.items() if path not in entries}
            _refuse_too_much(stale)
            learned = 0
            for path, seen in stale.items():
                entry = entries[path] = Entry(file_digest(f"{self._root}/{path}", seen), mode_of(seen[0]))
                if _settled(seen, started_ns) and entry.digest != stamp_digest(seen):
                    known[path] = seen, entry
                    learned += seen[1] + 4096
            # Hashing a few small files again is cheaper than rewriting a large cache.
            if learned > 64 * len(known):
                self._known = {path: hit for path, hit in known.items() if path in stamps}
                self._save(self._known)
            return entries

    def _load(self) -> dict[str, tuple[Stamp, Entry]]:
        try:
            data = self._file.read_bytes()
            body = data[len(_MAGIC) + 4 :]
            if not data.startswith(_MAGIC + zlib.crc32(body).to_bytes(4)):
                return {}
            os.utime(self._file)
            return {path: (seen, Entry(digest, mode)) for path, seen, digest, mode in marshal.loads(body)}
        except (OSError, ValueError, EOFError, TypeError):
            return {}

    def _save(self, known: Mapping[str, tuple[Stamp, Entry]]) -> None:
        body = marshal.dumps([(path, seen, *entry) for path, (seen, entry) in known.items()], 4)
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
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
