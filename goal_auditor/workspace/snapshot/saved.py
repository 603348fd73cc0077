"""Saved baselines: one SQLite file for all projects, in which each content is stored once.

A manifest is named by its SHA-256 and a blob by its git id, and both are checked when read.
"""

import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from goal_auditor.core.errors import StoreError
from goal_auditor.core.tree import Entry, blob_digest
from goal_auditor.system.paths import make_private
from goal_auditor.workspace.files import BoundedTree
from goal_auditor.workspace.limits import MAX_FILE_BYTES

PREFIX = "snapshot:"
FORMAT_VERSION = 1

_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS baselines (id TEXT PRIMARY KEY, saved_at REAL NOT NULL, manifest BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS blobs (digest TEXT PRIMARY KEY, size INTEGER NOT NULL, data BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_BATCH_BYTES = 16 * 1024**2
_BUSY_TIMEOUT_S = 60


@dataclass(frozen=True)
class Watched:
    """The code outside the tree that the checks load, at one moment."""

    dependency_dirs: list[str]
    dependencies: dict[str, str]
    """The digest of each installed file."""
    packages: dict[str, str]
    """What `Toolchain.releases` says of the installed packages."""
    ignored_source: dict[str, str] | None = None
    """The digest of each ignored source file that was written by hand. Older baselines have none."""


@dataclass(frozen=True, kw_only=True)
class Manifest(Watched):
    files: dict[str, Entry]
    ignore_files: dict[str, str]
    commit: str | None
    secrets: list[str]


class SavedBaselines:
    def __init__(self, directory: Path) -> None:
        self._file = directory / "baselines.db"

    def save(self, manifest: Manifest, tree: BoundedTree) -> str:
        body = json.dumps(vars(manifest), sort_keys=True).encode()
        name = PREFIX + hashlib.sha256(body).hexdigest()
        with self._open() as db:
            # The manifest goes first, so that a concurrent pruning spares the blobs.
            with db:
                row = name, time.time(), zlib.compress(body, 1)
                db.execute("INSERT OR REPLACE INTO baselines VALUES (?, ?, ?)", row)
            for batch in _missing_blobs(db, tree):
                with db:
                    db.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", batch)
        return name

    def manifest(self, name: str) -> Manifest:
        with self._open() as db:
            row = db.execute("SELECT manifest FROM baselines WHERE id = ?", (name,)).fetchone()
            if row is None:
                raise StoreError(f"The baseline {name[:21]} is no longer stored. Start a new run.")
            body = zlib.decompress(row[0])
        if PREFIX + hashlib.sha256(body).hexdigest() != name:
            raise self._damaged("a manifest does not match its id")
        fields = json.loads(body)
        return Manifest(
            **fields | {"files": {path: Entry(*entry) for path, entry in fields["files"].items()}}
        )

    def saved_ns(self, name: str) -> int:
        with self._open() as db:
            row = db.execute("SELECT saved_at FROM baselines WHERE id = ?", (name,)).fetchone()
        return int(row[0] * 1e9) if row else 0

    def tree(self, manifest: Manifest) -> BoundedTree:
        entries = manifest.files

        def read(path: str, limit: int) -> bytes | None:
            digest = entries[path].digest
            with self._open() as db:
                query = "SELECT CASE WHEN size BETWEEN 0 AND ? THEN data END FROM blobs WHERE digest = ?"
                row = db.execute(query, (limit, digest)).fetchone()
                if row and row[0] is None:
                    return None
                if row and blob_digest(data := zlib.decompress(row[0])) == digest:
                    return data
            raise self._damaged(f"the saved {path!r} is missing or altered")

        return BoundedTree(entries, read)

    def prune(self, keep: Collection[str], before: float) -> int:
        if not self._file.exists():
            return 0
        with self._open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            old = db.execute("SELECT id FROM baselines WHERE saved_at < ?", (before,)).fetchall()
            gone = [row for row in old if row[0] not in keep]
            db.executemany("DELETE FROM baselines WHERE id = ?", gone)
            if gone:
                unused = {digest for (digest,) in db.execute("SELECT digest FROM blobs")}
                for (body,) in db.execute("SELECT manifest FROM baselines"):
                    unused -= {digest for digest, _ in json.loads(zlib.decompress(body))["files"].values()}
                db.executemany("DELETE FROM blobs WHERE digest = ?", [(digest,) for digest in unused])
        return len(gone)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """A connection for one use, so that any thread may ask."""
        try:
            if not self._file.exists():
                make_private(self._file.parent)
            with closing(sqlite3.connect(self._file, timeout=_BUSY_TIMEOUT_S)) as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise StoreError(f"{self._file} was written by a newer goal-auditor. Upgrade this one.")
                if version == 0:
                    db.executescript(_SCHEMA)
                yield db
        except (OSError, sqlite3.OperationalError) as error:
            raise StoreError(
                f"Cannot use {self._file}: {error}. Check its permissions and the free space."
            ) from error
        except (sqlite3.DatabaseError, zlib.error) as error:
            raise self._damaged(str(error)) from error

    def _damaged(self, cause: str) -> StoreError:
        return StoreError(f"{self._file} is damaged: {cause}. Delete it, and start a new run.")


def _missing_blobs(db: sqlite3.Connection, tree: BoundedTree) -> Iterator[list[tuple[str, int, bytes]]]:
    """Rows in batches, so that no other process waits long. A size of -1 marks unreadable content."""
    batch, size = [], 0
    for digest, path in sorted({entry.digest: path for path, entry in tree.entries.items()}.items()):
        if db.execute("SELECT 1 FROM blobs WHERE digest = ?", (digest,)).fetchall():
            continue
        data = tree.read(path, MAX_FILE_BYTES)
        packed = zlib.compress(data or b"", 1)
        batch.append((digest, -1 if data is None else len(data), packed))
        size += len(packed) + 256
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
