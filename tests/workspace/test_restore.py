"""Restoring loses nothing and stays in the project, whatever the agent left there."""

import os
import shutil

import pytest

from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.tree import Tree
from goal_auditor.workspace import Workspace, prune_baselines
from goal_auditor.workspace.restore import restore
from tests.support.projects import contents, write

FILES = {"a.txt": b"a\r\n\xff", "src/deep/b.py": "b", "run.sh": "#!/bin/sh\n", "caf\udce9 *.txt": "odd"}


class Project:
    def __init__(self, directory):
        self.root, self.copies = write(directory / "project", FILES), directory / "copies"
        self.outside = write(directory / "outside", {"a.txt": "mine", "deep/b.py": "mine"})
        (self.root / "run.sh").chmod(0o755)
        (self.root / "link").symlink_to("a.txt")
        self.state = directory / "state"
        self.workspace = Workspace(self.root, self.state)
        self.baseline = self.workspace.save_baseline()

    def restore(self, tree=None):
        tree = tree or self.baseline.tree
        return restore(self.root, tree, sorted(tree.entries), self.copies)

    def save_turn(self, room=10**6):
        return self.workspace.save_turn(self.baseline, self.workspace.snapshot(self.baseline), room)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_an_emptied_project_comes_back_whole(project):
    before = contents(project.root)
    assert project.restore() == ([], [], None)
    shutil.rmtree(project.root)
    project.root.mkdir()
    assert project.restore().copies is None and contents(project.root) == before
    assert project.workspace.snapshot(project.baseline).tree.entries == project.baseline.tree.entries


def test_what_is_overwritten_is_kept_each_time_and_new_files_stay(project):
    (project.root / "a.txt").chmod(0o600)
    done = []
    for text in ("first", "second"):
        write(project.root, {"a.txt": text, "new.txt": "new"})
        done.append(project.restore())
    assert [contents(each.copies) for each in done] == [{"a.txt": b"first"}, {"a.txt": b"second"}]
    assert (project.root / "a.txt").stat().st_mode & 0o777 == 0o600 and (project.root / "new.txt").exists()


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_in_a_files_place_is_replaced_and_not_written_through(project, link):
    write(project.root, {"a.txt": None})
    link(project.outside / "a.txt", project.root / "a.txt")
    done = project.restore()
    assert (project.root / "a.txt").read_bytes() == FILES["a.txt"]
    assert (project.outside / "a.txt").read_text() == (done.copies / "a.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("place", "make", "message"),
    [
        ("src", lambda path, outside: path.symlink_to(outside), "is a link now"),
        ("src", lambda path, _: path.write_text("x"), "is a file now"),
        ("src/deep/b.py", lambda path, _: write(path, {"work": "x"}), "is a directory"),
        ("src/deep/b.py", lambda path, _: os.mkfifo(path), "special file"),
    ],
)
def test_an_obstacle_stops_it_before_anything_is_written(project, tmp_path, place, make, message):
    write(project.root, {"a.txt": "edited"})
    (project.root / place).rename(tmp_path / "away")
    make(project.root / place, project.outside)
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=message):
        project.restore()
    assert contents(tmp_path) == before


def test_a_link_that_appears_after_the_look_is_not_followed(project, monkeypatch):
    shutil.rmtree(project.root / "src")
    write(project.root, {"a.txt": "edited"})
    monkeypatch.setattr(os, "fsync", lambda _: (project.root / "src").symlink_to(project.outside))
    with pytest.raises(UsageError, match="1 of 2 files were restored"):
        project.restore()
    assert (project.outside / "deep/b.py").read_text() == "mine"


def test_a_saved_path_cannot_climb_out(project):
    with pytest.raises(StoreError, match="no path in the project"):
        project.restore(Tree.of({"../outside/a.txt": "forged"}))
    assert (project.outside / "a.txt").read_text() == "mine"


def test_nothing_is_overwritten_that_cannot_be_kept(project, monkeypatch):
    write(project.root, {"a.txt": "edited"})
    project.copies.write_text("not a directory")
    with pytest.raises(StoreError, match="Cannot save"):
        project.restore()
    monkeypatch.setattr("goal_auditor.workspace.restore.MAX_COPIES_BYTES", 5)
    with pytest.raises(UsageError, match="Move the large files away"):
        project.restore()
    assert (project.root / "a.txt").read_text() == "edited"


def test_a_turns_files_are_saved_within_their_room_and_pruned(project):
    write(project.root, {"a.txt": None, "caf\udce9 *.txt": "small", "big.bin": os.urandom(5000)})
    name, used = project.save_turn(room=1000)
    tree = project.workspace.load_turn(project.baseline, name)
    assert used <= 1000 and tree.entries == project.workspace.snapshot(project.baseline).tree.entries
    assert (tree.text("caf\udce9 *.txt"), tree.text("src/deep/b.py")) == ("small", "b")
    write(project.root, {"big.bin": "later"})
    with pytest.raises(UsageError, match="too large to be saved"):
        project.restore(tree)
    with pytest.raises(StoreError, match="used up"):
        project.save_turn(room=0)
    assert prune_baselines(project.state, {project.baseline.id, name}, unused_for_s=0) == 0
    assert prune_baselines(project.state, {project.baseline.id}, unused_for_s=0) == 1
    assert project.baseline.tree.text("src/deep/b.py") == "b"
