"""Audits and goals, in one SQLite database in the user's state directory."""

import fcntl
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.hiding import HiddenValues
from goal_auditor.core.journal import TurnLog
from goal_auditor.core.report import Record, Report
from goal_auditor.core.run import Goal
from goal_auditor.core.text import well_formed

BUSY_SECONDS = 30.0

# Entry n takes the database from format n to n + 1. A released entry is never edited.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE audits (
            id TEXT PRIMARY KEY, goal_id TEXT, root TEXT NOT NULL, created_at REAL NOT NULL,
            verdict TEXT NOT NULL, report TEXT NOT NULL, diff TEXT)""",
        "CREATE INDEX audits_by_goal ON audits (goal_id)",
        "CREATE INDEX audits_by_time ON audits (created_at)",
        """CREATE TABLE goals (
            id TEXT PRIMARY KEY, root TEXT NOT NULL, updated_at REAL NOT NULL,
            status TEXT NOT NULL, goal TEXT NOT NULL)""",
        """CREATE TABLE documents (
            kind TEXT NOT NULL, key TEXT NOT NULL, updated_at REAL NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (kind, key))""",
    ),
)

_TURN_LOGS = "FROM documents WHERE kind GLOB 'turn [0-9]*' AND key = ?"
_TURN_NUMBER = "CAST(substr(kind, 6) AS INTEGER)"

R = TypeVar("R", bound=Record)


class Store:
    """Each call is one transaction on its own connection, so any thread or process may call."""

    def __init__(self, directory: Path, hidden: HiddenValues | None = None) -> None:
        """No `hidden` value is written. `get` puts them back, since what it returns may be run again."""
        self.directory = directory
        self._hidden = HiddenValues() if hidden is None else hidden
        self.path = directory / "store.sqlite3"
        self.overwritten = directory / "overwritten"
        """What `restore` has overwritten, in one directory for each goal."""

    def check(self) -> None:
        """Raise `StoreError` now if a record could not be written later."""
        with self._transaction(write=True):
            pass

    def save_audit(self, report: Report, diff: str | None, goal_id: str | None = None) -> None:
        row = (report.id, goal_id, report.root, report.created_at.timestamp(), report.verdict)
        with self._transaction(write=True) as db:
            db.execute(
                "INSERT OR REPLACE INTO audits VALUES (?, ?, ?, ?, ?, ?, ?)",
                (*row, report.model_dump_json(), diff and well_formed(self._hidden.hide(diff))),
            )

    def audit(self, prefix: str) -> Report | None:
        return self._by_prefix(Report, "SELECT id, report FROM audits", prefix)

    def diff(self, audit_id: str) -> str | None:
        with self._transaction() as db:
            row = db.execute("SELECT diff FROM audits WHERE id = ?", (audit_id,)).fetchone()
        return row[0] if row else None

    def goal_of(self, audit_id: str) -> str | None:
        with self._transaction() as db:
            row = db.execute("SELECT goal_id FROM audits WHERE id = ?", (audit_id,)).fetchone()
        return row[0] if row else None

    def audits(
        self,
        *,
        goal_id: str | None = None,
        root: Path | None = None,
        verdict: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[Report]:
        """Oldest first."""
        filters = {
            "goal_id = ?": goal_id,
            "root = ?": root and well_formed(str(root)),
            "verdict = ?": verdict,
            "created_at >= ?": since and since.timestamp(),
            "created_at < ?": until and until.timestamp(),
        }
        given = {clause: value for clause, value in filters.items() if value is not None}
        query = f"SELECT report FROM audits WHERE {' AND '.join(given) or 1} ORDER BY created_at, rowid"
        with self._transaction() as db:
            for (body,) in db.execute(query, tuple(given.values())):
                yield self._parse(Report, body)

    def audit_ids(self, root: Path) -> list[tuple[str, str | None]]:
        """Each with its goal's id, the newest first."""
        query = "SELECT id, goal_id FROM audits WHERE root = ? ORDER BY created_at DESC, rowid DESC"
        with self._transaction() as db:
            return db.execute(query, (well_formed(str(root)),)).fetchall()

    def approvals_in_goals(self, root: Path | None) -> list[tuple[str, str, float, str]]:
        """The id, the goal's id, the time and the fingerprint of each, the newest first."""
        with self._transaction() as db:
            return db.execute(
                "SELECT id, goal_id, created_at, json_extract(report, '$.fingerprint') FROM audits "
                "WHERE goal_id IS NOT NULL AND verdict = 'approved' AND (?1 IS NULL OR root = ?1) "
                "ORDER BY created_at DESC, rowid DESC",
                (root and well_formed(str(root)),),
            ).fetchall()

    def save_goal(self, goal: Goal) -> None:
        typed = {"text": goal.text, "options": goal.options, "agent": goal.agent}
        goal = self._hidden.hide_in(goal).model_copy(update=typed)
        row = (goal.id, goal.root, time.time(), goal.state.status, goal.model_dump_json())
        with self._transaction(write=True) as db:
            db.execute("INSERT OR REPLACE INTO goals VALUES (?, ?, ?, ?, ?)", row)

    def forget_goal(self, goal_id: str) -> None:
        """Its audits stay."""
        with self._transaction(write=True) as db:
            db.execute("DELETE FROM goals WHERE id = ?", (goal_id,))
            db.execute("DELETE FROM documents WHERE key = ?", (goal_id,))

    def goal(self, prefix: str) -> Goal | None:
        return self._by_prefix(Goal, "SELECT id, goal FROM goals", prefix)

    def goals(self, *, root: Path | None = None, unfinished: bool = False) -> list[Goal]:
        """The most recently touched first."""
        with self._transaction() as db:
            rows = db.execute(
                "SELECT goal FROM goals WHERE (?1 IS NULL OR root = ?1) AND NOT (?2 AND status = 'complete') "
                "ORDER BY updated_at DESC",
                (root and well_formed(str(root)), unfinished),
            ).fetchall()
        return [self._parse(Goal, body) for (body,) in rows]

    def save_turn_log(self, goal_id: str, log: TurnLog, *, keep: int) -> None:
        """Only the latest `keep` stay. As documents of the goal, they go when it does."""
        self.put(f"turn {log.index}", goal_id, log)
        with self._transaction(write=True) as db:
            db.execute(f"DELETE {_TURN_LOGS} AND {_TURN_NUMBER} <= ?", (goal_id, log.index - keep))

    def turn_log(self, goal_id: str, index: int) -> TurnLog | None:
        return self.get(f"turn {index}", goal_id, TurnLog)

    def turn_logs(self, goal_id: str) -> list[TurnLog]:
        """Oldest first."""
        with self._transaction() as db:
            rows = db.execute(f"SELECT body {_TURN_LOGS} ORDER BY {_TURN_NUMBER}", (goal_id,)).fetchall()
        return [self._parse(TurnLog, body) for (body,) in rows]

    def put(self, kind: str, key: str, document: Record | None) -> None:
        """Keep a document of any other kind; None removes it."""
        with self._transaction(write=True) as db:
            db.execute("DELETE FROM documents WHERE kind = ? AND key = ?", (kind, well_formed(key)))
            if document is not None:
                row = (kind, well_formed(key), time.time(), self._hidden.hide_in(document).model_dump_json())
                db.execute("INSERT INTO documents VALUES (?, ?, ?, ?)", row)

    def copy(self, kind: str, key: str, new_key: str) -> None:
        """Keep a document, if there is one, under another key too."""
        with self._transaction(write=True) as db:
            db.execute(
                "INSERT OR REPLACE INTO documents SELECT kind, ?, ?, body FROM documents WHERE kind = ? AND key = ?",
                (new_key, time.time(), kind, key),
            )

    def get(self, kind: str, key: str, record: type[R]) -> R | None:
        with self._transaction() as db:
            query = "SELECT body FROM documents WHERE kind = ? AND key = ?"
            row = db.execute(query, (kind, well_formed(key))).fetchone()
        return self._hidden.reveal_in(self._parse(record, row[0])) if row else None

    def prune(self, before: datetime, *, root: Path | None = None) -> tuple[int, int]:
        """Remove complete goals and audits older than `before`, and count each. Unfinished goals keep theirs."""
        values = (before.astimezone(UTC).timestamp(), root and well_formed(str(root)))
        old_goals = "FROM goals WHERE updated_at < ?1 AND (?2 IS NULL OR root = ?2) AND status = 'complete'"
        with self._transaction(write=True) as db:
            db.execute(f"DELETE FROM documents WHERE key IN (SELECT id {old_goals})", values)
            goals = db.execute(f"DELETE {old_goals}", values).rowcount
            audits = db.execute(
                "DELETE FROM audits WHERE created_at < ?1 AND (?2 IS NULL OR root = ?2) "
                "AND (goal_id IS NULL OR goal_id NOT IN (SELECT id FROM goals))",
                values,
            ).rowcount
            db.execute(
                "DELETE FROM documents WHERE kind IN ('contract', 'counterexamples') AND updated_at < ?1 "
                "AND ?2 IS NULL AND key NOT IN (SELECT id FROM goals)",
                values,
            )
            db.execute(
                "DELETE FROM documents WHERE kind = 'waivers' AND updated_at < ?1 "
                "AND (?2 IS NULL OR json_extract(body, '$.root') = ?2) AND key NOT IN (SELECT id FROM goals)",
                values,
            )
            # A younger one may be that of an audit or a goal that is not recorded yet.
            db.execute(
                "DELETE FROM documents WHERE kind IN ('settings', 'terms') AND updated_at < ? "
                "AND key NOT IN (SELECT id FROM goals UNION SELECT id FROM audits)",
                (time.time() - 24 * 3600,),
            )
            db.execute(
                "DELETE FROM documents WHERE kind = 'job' "
                "AND json_extract(body, '$.audit_id') NOT IN (SELECT id FROM audits)"
            )
        return goals, audits

    def compact(self) -> None:
        """Give the space of deleted records back to the disk. SQLite otherwise keeps it for later ones."""
        with self._connection() as db:
            db.execute("VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def baselines(self) -> set[str]:
        """The saved baselines that some record still names."""
        query = (
            "SELECT report FROM audits UNION ALL SELECT goal FROM goals UNION ALL SELECT body FROM documents"
        )
        with self._transaction() as db:
            return {name for (body,) in db.execute(query) for name in re.findall("snapshot:[0-9a-f]+", body)}

    @contextmanager
    def owning(self, name: str) -> Iterator[bool]:
        """Whether this process now holds `name`. The hold ends with the block, or with the process."""
        path = self.directory / "locks" / name
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = path.open("w")
        except OSError as error:
            raise self._unusable(error) from error
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                held = False
            else:
                # The last owner removes the file, perhaps after it was opened here.
                held = os.fstat(file.fileno()).st_nlink > 0
            try:
                yield held
            finally:
                if held:
                    path.unlink(missing_ok=True)

    def is_held(self, name: str) -> bool:
        """Whether some process is `owning` it, as a host does its goal."""
        with self.owning(name) as was_free:
            return not was_free

    def _by_prefix(self, record: type[R], select: str, prefix: str) -> R | None:
        with self._transaction() as db:
            query = f"{select} WHERE substr(id, 1, length(?1)) = ?1 LIMIT 5"
            rows = db.execute(query, (well_formed(prefix),)).fetchall() if prefix else []
        if len(rows) > 1:
            raise UsageError(
                f"{prefix} starts several ids ({', '.join(r[0] for r in rows)}). Give more of it."
            )
        return self._parse(record, rows[0][1]) if rows else None

    def _parse(self, record: type[R], body: str) -> R:
        try:
            return record.model_validate_json(body)
        except ValidationError as error:
            raise self._damaged(f"a record is not valid: {error.errors()[0]['msg']}") from error

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self._connection() as db:
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield db
            db.execute("COMMIT")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)) as db:
                self._migrate(db)
                yield db
        except sqlite3.OperationalError as error:
            if "locked" in str(error):
                raise StoreError(
                    f"{self.path} has been locked by another process for {BUSY_SECONDS:g} s. "
                    "Close that process and try again."
                ) from error
            raise self._unusable(error) from error
        except sqlite3.DatabaseError as error:
            raise self._damaged(str(error)) from error
        except OSError as error:
            raise self._unusable(error) from error

    def _migrate(self, db: sqlite3.Connection) -> None:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} has format {version}, from a newer goal-auditor than this one. Upgrade goal-auditor."
            )
        if version == len(MIGRATIONS):
            return
        _use_wal(db)
        db.execute("BEGIN IMMEDIATE")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        for statements in MIGRATIONS[version:]:
            for statement in statements:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        db.execute("COMMIT")

    def _unusable(self, error: Exception) -> StoreError:
        return StoreError(
            f"Cannot keep records in {self.directory}: {error}. "
            "Free some space or correct its permissions, or point XDG_STATE_HOME elsewhere."
        )

    def _damaged(self, detail: str) -> StoreError:
        return StoreError(
            f"{self.path} is damaged ({detail}). It has been left as it is: move it aside to start a new one."
        )


def _use_wal(db: sqlite3.Connection) -> None:
    """Unlike other statements, this one does not wait for a busy database by itself."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
        else:
            return
