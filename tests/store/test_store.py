"""Records survive, and a store that cannot be used says why."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.goal import GoalState
from goal_auditor.core.report import Report
from goal_auditor.core.run import AuditOptions, Goal
from goal_auditor.store import Store

THEN = datetime(2026, 1, 1, tzinfo=UTC)


def report(name, days=0, **more):
    fields = {
        "goal": "g",
        "verdict": "disapproved",
        "reason": "rejected",
        "message": "m",
        "root": "/p",
    } | more
    return Report(id=name, created_at=THEN + timedelta(days), **fields)


def goal(name, status):
    state = GoalState(status=status)
    return Goal(
        id=name, text="g", root="/p", created_at=THEN, baseline=None, options=AuditOptions(), state=state
    )


def test_ids_match_by_an_unambiguous_prefix(tmp_path):
    store = Store(tmp_path)
    for name in ("abc1", "abd2"):
        store.save_audit(report(name), "diff \udcff")
    assert store.audit("abc") == report("abc1") and store.diff("abc1") == "diff \\udcff"
    assert store.audit("") is store.audit("%") is store.audit("x") is None
    with pytest.raises(UsageError, match="abc1, abd2"):
        store.audit("ab")


def test_pruning_spares_what_an_unfinished_goal_needs(tmp_path):
    store = Store(tmp_path)
    store.save_goal(goal("paused", "paused"))
    store.save_goal(goal("complete", "complete"))
    for owner in ("paused", "complete", None):
        store.save_audit(report(f"of {owner}"), None, owner)
    assert store.prune(datetime.now(UTC) + timedelta(1)) == (1, 2)
    assert [audit.id for audit in store.audits()] == ["of paused"] and store.goal("paused")


def test_many_first_users_at_once(tmp_path):
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda n: Store(tmp_path / "new").save_audit(report(str(n)), None), range(40)))
    assert len(list(Store(tmp_path / "new").audits())) == 40


def test_a_newer_or_damaged_store_is_refused_and_left_alone(tmp_path):
    store = Store(tmp_path)
    store.check()
    db = sqlite3.connect(store.path)
    db.execute("PRAGMA user_version = 999")
    db.close()
    for said in ("Upgrade", "damaged"):
        before = store.path.read_bytes()
        with pytest.raises(StoreError, match=said):
            store.save_audit(report("a"), None)
        assert store.path.read_bytes() == before
        store.path.write_bytes(b"junk" * 1000)


def test_a_name_has_one_owner_at_a_time(tmp_path):
    store = Store(tmp_path)
    with store.owning("run") as first, store.owning("run") as second:
        assert (first, second) == (True, False)
    with store.owning("run") as later:
        assert later
