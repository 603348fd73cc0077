"""The baselines that `run` stores."""

import os
import shutil
import sqlite3
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from goal_auditor.core.errors import StoreError
from goal_auditor.core.tree import Change
from goal_auditor.workspace import Workspace, prune_baselines
from tests.support.projects import BUGGY, FIXED, write


def execute(state, sql, *parameters):
    with closing(sqlite3.connect(state / "workspace/baselines.db")) as db, db:
        return db.execute(sql, parameters).fetchall()


def test_it_holds_uncommitted_work_and_outlives_the_repository(repo, workspace, state):
    write(repo, {"calc.py": FIXED, "new.sh": "echo\n", "out/.gitignore": "*\n", "out/a": ""})
    (repo / "new.sh").chmod(0o755)
    (repo / "link").symlink_to("calc.py")
    saved = workspace.save_baseline()
    shutil.rmtree(repo)
    write(repo, {"out/b": "", "x.log": ""})
    loaded = Workspace(repo, state).load_baseline(saved.id)
    undo = Change(loaded.tree, workspace.snapshot(loaded).tree).revert()
    assert set(undo) == {".gitignore", "calc.py", "test_calc.py", "new.sh", "link"}
    assert undo["calc.py"] == (FIXED.encode(), "file")
    assert (undo["new.sh"], undo["link"]) == ((b"echo\n", "executable"), (b"calc.py", "symlink"))


def test_it_is_private_and_holds_no_secret(repo, workspace, state):
    write(repo, {".env": "hunter2"})
    workspace.save_baseline()
    assert os.stat(state).st_mode & 0o077 == os.stat(state / "workspace").st_mode & 0o077 == 0
    assert b"hunter2" not in {zlib.decompress(data) for (data,) in execute(state, "SELECT data FROM blobs")}


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("UPDATE blobs SET data = ?", "missing or altered"),
        ("DELETE FROM blobs WHERE ? IS NOT NULL", "missing or altered"),
        ("UPDATE baselines SET manifest = ?", "does not match its id"),
        ("UPDATE baselines SET manifest = substr(?, 3)", "damaged"),
        ("DELETE FROM baselines WHERE ? IS NOT NULL", "no longer stored"),
    ],
)
def test_an_altered_store_is_refused(workspace, state, sql, message):
    saved = workspace.save_baseline()
    execute(state, sql, zlib.compress(b"{}"))
    with pytest.raises(StoreError, match=message):
        workspace.load_baseline(saved.id).tree.text("calc.py")


def test_a_store_that_cannot_be_used_names_the_fix(repo, tmp_path, workspace, state):
    workspace.save_baseline()
    execute(state, "PRAGMA user_version = 2")
    with pytest.raises(StoreError, match="newer goal-auditor"):
        workspace.save_baseline()
    write(state, {"workspace/baselines.db": "not a database" * 100})
    with pytest.raises(StoreError, match="Delete it"):
        workspace.save_baseline()
    with pytest.raises(StoreError, match="permissions"):
        Workspace(repo, write(tmp_path, {"file": ""}) / "file").save_baseline()


def test_pruning_spares_what_is_kept_or_recent(repo, workspace, state):
    old = workspace.save_baseline()
    write(repo, {"calc.py": FIXED})
    kept = workspace.save_baseline()
    assert prune_baselines(state, []) == 0
    assert prune_baselines(state, [kept.id], unused_for_s=-1) == 1
    assert len(execute(state, "SELECT 1 FROM blobs")) == len(kept.tree.entries)
    assert all(kept.tree.text(path) for path in kept.tree.entries)
    with pytest.raises(StoreError, match="no longer stored"):
        workspace.load_baseline(old.id)
    assert workspace.choose_baseline("HEAD").tree.text("calc.py") == BUGGY


def test_processes_share_one_store(repo, workspace, state):
    program = (
        "import sys, pathlib; from goal_auditor.workspace import *\n"
        "root, state = map(pathlib.Path, sys.argv[1:])\n"
        "for _ in range(3): print(Workspace(root, state).save_baseline().id); prune_baselines(state, [])"
    )
    command = [sys.executable, "-c", program, repo, state]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(6)]
    ids = [id for process in processes for id in process.communicate()[0].split()]
    assert len(ids) == 18 and len(set(ids)) == 1
    assert workspace.load_baseline(ids[0]).tree.text("calc.py") == BUGGY


def test_threads_share_one_workspace(repo, workspace):
    baselines = [workspace.save_baseline(), workspace.choose_baseline("HEAD")] * 8
    write(repo, {"calc.py": FIXED})
    with ThreadPoolExecutor(8) as pool:
        undone = pool.map(lambda b: Change(b.tree, workspace.snapshot(b).tree).revert(), baselines)
    assert list(undone) == [{"calc.py": (BUGGY.encode(), "file")}] * 16
