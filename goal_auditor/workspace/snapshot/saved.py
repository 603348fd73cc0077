"""Saved baselines: one SQLite file for all projects, in which each content is stored once.

A manifest is named by its SHA-256 and a blob by its git id, and both are checked when read. The files
that a turn left are kept in the same way, with a manifest that lists only how they differ from the baseline.
"""

import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goal_auditor.core.errors import StoreError
from goal_auditor.core.tree import Change, Entry, Tree, blob_digest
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
MAX_TURN_FILE_BYTES = 16 * 1024**2
MAX_TURN_FILES = 10_000
_BYTES_PER_PATH = 100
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
        return self._save(vars(manifest), tree)

    def save_turn(self, change: Change, sizes: Mapping[str, int], room: int) -> tuple[str, int]:
        """Returns the id, and how much of `room` it took. `sizes` has each added or modified file.

        Small files go first. One that does not fit is only listed, so that a diff can still name it.
        """
        used = _BYTES_PER_PATH * len(change.paths)
        if len(change.paths) > MAX_TURN_FILES:
            raise StoreError(f"More than {MAX_TURN_FILES:,} files differ from the baseline.")
        if used > room:
            raise StoreError("The run has used up its space for saved files.")
        entries = {path: change.after.entries[path] for path in sizes}
        to_save, unsaved = {}, []
        with self._open() as db:
            for path in sorted(sizes, key=sizes.__getitem__):
                if _has_blob(db, entries[path].digest):
                    to_save[path] = entries[path]
                elif sizes[path] <= min(MAX_TURN_FILE_BYTES, room - used):
                    to_save[path] = entries[path]
                    used += sizes[path]
                else:
                    unsaved.append(path)
        deleted = [path for path in change.paths if path not in entries]
        assert isinstance(change.after, BoundedTree)
        fields = {"files": entries, "deleted": deleted, "unsaved": unsaved}
        return self._save(fields, BoundedTree(to_save, change.after.read)), used

    def turn(self, name: str, baseline: Tree) -> BoundedTree:
        fields = self._fields(name)
        entries = {**baseline.entries, **fields["files"]}
        for path in fields["deleted"]:
            entries.pop(path, None)
        return self._tree(entries, set(fields["unsaved"]))

    def _save(self, fields: Mapping[str, object], tree: BoundedTree) -> str:
        body = json.dumps(fields, sort_keys=True).encode()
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
        return Manifest(**self._fields(name))

    def _fields(self, name: str) -> dict[str, Any]:
        with self._open() as db:
            row = db.execute("SELECT manifest FROM baselines WHERE id = ?", (name,)).fetchone()
            if row is None:
                raise StoreError(f"The baseline {name[:21]} is no longer stored. Start a new run.")
            body = zlib.decompress(row[0])
        if PREFIX + hashlib.sha256(body).hexdigest() != name:
            raise self._damaged("a manifest does not match its id")
        fields: dict[str, Any] = json.loads(body)
        return fields | {"files": {path: Entry(*entry) for path, entry in fields["files"].items()}}

    def saved_ns(self, name: str) -> int:
        with self._open() as db:
            row = db.execute("SELECT saved_at FROM baselines WHERE id = ?", (name,)).fetchone()
        return int(row[0] * 1e9) if row else 0

    def tree(self, manifest: Manifest) -> BoundedTree:
        return self._tree(manifest.files)

    def _tree(self, entries: Mapping[str, Entry], unsaved: Collection[str] = ()) -> BoundedTree:
        def read(path: str, limit: int) -> bytes | None:
            if path in unsaved:
                return None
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


def _has_blob(db: sqlite3.Connection, digest: str) -> bool:
    return bool(db.execute("SELECT 1 FROM blobs WHERE digest = ?", (digest,)).fetchall())


def _missing_blobs(db: sqlite3.Connection, tree: BoundedTree) -> Iterator[list[tuple[str, int, bytes]]]:
    """Rows in batches, so that no other process waits long. A size of -1 marks unreadable content."""
    batch, size = [], 0
    for digest, path in sorted({entry.digest: path for path, entry in tree.entries.items()}.items()):
        if _has_blob(db, digest):
            continue
        data = tree.read(path, MAX_FILE_BYTES)
        packed = zlib.compress(data or b"", 1)
        batch.append((digest, -1 if data is None else len(data), packed))
        size += len(packed) + 256
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
