"""Every released format still opens, whole. The directories under saved/ are never rewritten."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from goal_auditor.settings import state_dir
from goal_auditor.store import MIGRATIONS, Store
from tests.support.cli import cli
from tests.support.projects import write

SAVED = Path(__file__).with_name("saved")


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
def stored(request):
    """A copy of the saved state, in use; and its records, read without the product."""
    shutil.copytree(SAVED / str(request.param), state_dir())
    with closing(sqlite3.connect(state_dir() / "store.sqlite3")) as db:
        query = "SELECT report FROM audits UNION ALL SELECT goal FROM goals"
        return [json.loads(body) for (body,) in db.execute(query)]


def holds(loaded, saved):
    if isinstance(saved, dict):
        return all(key in loaded and holds(loaded[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(loaded) == len(saved) and all(map(holds, loaded, saved))
    return loaded == saved


def test_every_field_of_every_record_is_read(stored):
    store = Store(state_dir())
    loaded = {record.id: record.model_dump(mode="json") for record in (*store.audits(), *store.goals())}
    assert len(loaded) == len(stored) == 7
    assert all(holds(loaded[record["id"]], record) for record in stored)
    (approved,) = store.audits(verdict="approved")
    assert "+42" in store.diff(approved.id)
    assert "the answer is 42" in cli("show", approved.id, "--format", "html").stdout


def test_a_paused_run_resumes_on_its_saved_baseline(stored, tmp_path):
    root, store = (
        write(tmp_path / "project", {"answer.txt": "42\n", "notes.md": "café\n"}),
        Store(state_dir()),
    )
    (paused,) = store.goals(unfinished=True)
    store.save_goal(paused.model_copy(update={"root": str(root)}))
    done = cli("resume", paused.id, "--json")
    assert (done.code, done.json["turns"], len(done.json["audits"])) == (0, 4, 4)
    assert "-0\n+42" in store.diff(done.json["audits"][-1]["id"])
    assert [log.index for log in store.turn_logs(paused.id)] == [4]


def test_an_older_run_is_shown_compared_and_restored(stored, tmp_path):
    root, store = write(tmp_path / "project", {"answer.txt": "41\n"}), Store(state_dir())
    (paused,) = store.goals(unfinished=True)
    store.save_goal(paused.model_copy(update={"root": str(root)}))
    assert "Turn 3" in cli("show", cwd=root).stdout
    assert "-0\n+41" in cli("diff", cwd=root).stdout
    assert "not on record" in cli("restore", "--turn", "1", ".", cwd=root).stderr
    assert cli("restore", ".", "--json", cwd=root).json["overwritten"] == ["answer.txt"]
    assert [(root / name).read_text() for name in ("answer.txt", "notes.md")] == ["0\n", "café\n"]
