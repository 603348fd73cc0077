"""`history` and `show`, as a user runs them."""

import random
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from goal_auditor.core.report import Usage
from goal_auditor.reports.history import prune
from goal_auditor.reports.stored import load
from goal_auditor.settings import state_dir
from goal_auditor.store import Store
from goal_auditor.workspace import Workspace
from tests.reports import samples
from tests.support.cli import cli
from tests.support.projects import BUGGY, CALC, FIXED, commit, repository, write


@pytest.fixture
def store():
    return Store(state_dir())


@pytest.fixture
def past(store):
    """A complete run of two audits in March, and a third audit, of unknown cost, an hour ago."""
    store.save_goal(samples.goal())
    for audit in (samples.audit(), samples.approval()):
        store.save_audit(audit.report, audit.diff, samples.goal().id)
    recent = {"created_at": datetime.now(UTC) - timedelta(hours=1), "usage": Usage(input_tokens=7)}
    store.save_audit(samples.audit(id="a1ffffffffff", root="/other", **recent).report, None)


def test_a_real_audit_is_shown_in_each_format_until_the_tree_changes(tmp_path):
    root = write(repository(tmp_path / "p", CALC), {"calc.py": FIXED})
    report = cli("audit", "Fix add", "--no-model", "--check", "grep -q + calc.py", "--json", cwd=root).json
    assert report["verdict"] == "approved"
    commit(write(root, {"__pycache__/calc.pyc": ""}))
    shown = cli("show", "--json", "--exit-code", cwd=root)
    assert (shown.code, shown.json) == (0, report) and "still matches" in shown.stderr
    assert cli("show", report["id"][:4], "--format", "sarif").json["runs"][0]["results"] == []
    assert (
        "return a + b"
        in cli("show", report["id"], "--format", "html", env={"PYTHONIOENCODING": "ascii"}).stdout
    )

    write(root, {"calc.py": BUGGY})
    lapsed = cli("show", report["id"], "--exit-code")
    assert lapsed.code == 3 and "no longer covers" in lapsed.stdout and "Fix add" in lapsed.stdout
    comment = cli("show", report["id"], "--format", "markdown")
    assert comment.code == 0 and comment.stdout.startswith("## ⚠️ Approved (out of date)")


def test_an_approval_that_cannot_be_checked_does_not_count_as_matching(tmp_path, store):
    root = write(tmp_path / "p", CALC)
    baseline = Workspace(root, state_dir()).save_baseline()
    facts = {"root": str(root), "baseline": baseline.id, "fingerprint": baseline.tree.fingerprint}
    store.save_audit(samples.approval(**facts).report, None)
    assert (load(store, "0f").standing.matches, load(store, "0f").exit_code) == (True, 0)
    for lost in (state_dir() / "workspace", root):
        shutil.rmtree(lost)
        assert (load(store, "0f").standing.matches, load(store, "0f").exit_code) == (None, 3)


@pytest.mark.usefixtures("past")
def test_a_run_is_shown_with_its_turns_and_audits():
    text = cli("show", "77aa").stdout
    assert re.search(
        r"Turn 1 .*Audit 1 +Not done \(tampering\).*Audit 2 +Approved.*GOAL COMPLETE", text, re.DOTALL
    )
    assert [audit["verdict"] for audit in cli("show", "77aa", "--json").json["audits"]] == [
        "disapproved",
        "approved",
    ]


@pytest.mark.usefixtures("past")
@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ([], ["a1ff", "0f1e", "a1b2"]),
        (["--verdict", "disapproved", "--root", "/home/dev/durations/"], ["a1b2"]),
        (["--since", "2026-03-02", "--until", "2026-03-02"], ["0f1e"]),
        (["--since", "2h"], ["a1ff"]),
        (["--runs", "--verdict", "approved"], ["77aa"]),
        (["--runs", "--since", "2026-03-01T10:00"], []),
    ],
)
def test_history_filters(filters, ids):
    entries = cli("history", "--json", *filters, env={"TZ": "UTC"}).json["entries"]
    assert [entry["id"][:4] for entry in entries] == ids


@pytest.mark.usefixtures("past")
def test_totals_cover_what_the_limit_hides_and_own_up_to_unknown_costs():
    _, row, _, totals = cli("history", "--limit", "1").stdout.splitlines()
    assert row.startswith("a1ffffffffff") and "✗ tampering" in row and "other" in row
    assert totals.startswith("3 audits · 1 approved · 27,287 tokens · $0.1116 and 1 of unknown cost")


def test_hostile_text_cannot_drive_a_terminal(store):
    audit = samples.hostile_audit()
    store.save_goal(samples.goal(error=samples.HOSTILE, text=samples.HOSTILE))
    store.save_audit(audit.report, audit.diff, samples.goal().id)
    for command in (["history"], ["show", "77aa"]):
        text = cli(*command).stdout
        assert "</pre>" in text and not re.search("[\x00\x07\x1b\u202e]", text)


@pytest.mark.usefixtures("past")
def test_pruning_keeps_what_an_unfinished_run_needs(tmp_path, store, monkeypatch):
    workspace = Workspace(write(tmp_path / "p", CALC), state_dir())
    with monkeypatch.context() as long_ago:
        long_ago.setattr("goal_auditor.workspace.snapshot.saved.time.time", lambda: 0)
        needed = workspace.save_baseline()
        write(workspace.root, {"calc.py": FIXED})
        workspace.save_baseline()
    store.save_goal(samples.goal("paused", id="55", baseline=needed.id))
    store.save_audit(samples.audit(id="56").report, None, "55")
    assert prune(store, datetime.now(UTC), tmp_path / "elsewhere").baselines == 1
    assert cli("history", "--prune", "0m").stdout == "Deleted 3 audits, 1 run and 0 baselines.\n"
    assert [audit.id for audit in store.audits()] == ["56"]
    assert workspace.load_baseline(needed.id).tree.text("calc.py") == BUGGY


@pytest.mark.usefixtures("past")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["show", "zz"], "No audit or run has the id"),
        (["show", "a1"], "several ids"),
        (["show"], "has not been audited"),
        (["show", "77", "--format", "html"], "contradict"),
        (["history", "--since", "last week"], "not a time"),
        (["history", "--prune", "1d", "--verdict", "approved"], "age and --root alone"),
    ],
)
def test_wrong_usage_gets_one_document_with_the_fix(tmp_path, words, message):
    done = cli(*words, "--json", cwd=tmp_path)
    assert done.code == 2 and message in done.json["message"]


def test_pruning_gives_the_space_back(tmp_path, store):
    root = write(tmp_path / "p", {"data.bin": random.Random(0).randbytes(2_000_000)})
    baseline = Workspace(root, state_dir()).save_baseline().id
    store.save_audit(samples.audit(baseline=baseline).report, "+ line\n" * 300_000)
    pruned = cli("history", "--prune", "0m", "--json").json
    left = sum(path.lstat().st_size for path in state_dir().rglob("*") if not path.is_dir())
    assert (pruned["audits"], pruned["baselines"]) == (1, 1)
    assert left < 200_000 and pruned["freed_bytes"] > 4_000_000


def test_settings_that_were_ignored_are_among_the_notices(tmp_path, user_dirs):
    root = write(repository(tmp_path / "p", CALC), {"calc.py": FIXED})
    write(user_dirs / "pi", {"goal-auditor.json": '{"require": "proofs",}'})
    env = {"PI_GOAL_AUDITOR_MIN_CONFIDENCE": "high"}
    notices = cli("audit", "Fix add", "--no-model", "--check", "true", "--json", cwd=root, env=env).json[
        "notices"
    ]
    assert "comma after the last item" in notices[0] and "MIN_CONFIDENCE" in notices[1]
