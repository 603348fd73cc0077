"""Nothing of the project runs on the host, and nothing hides a change. Plain git is the control."""

import os
import subprocess
import zlib

import pytest

from goal_auditor.core.errors import AuditFault
from goal_auditor.core.tree import Change
from goal_auditor.workspace import Workspace, find_root, limits, render_diff
from tests.support.projects import BUGGY, FIXED, GIT_ENV, commit, contents, git, write

SAME_SIZE = BUGGY.replace("-", "+")


def use_everything(root, state):
    workspace = Workspace(root, state)
    for baseline in (
        workspace.choose_baseline(None),
        workspace.choose_baseline(":/start"),
        workspace.save_baseline(),
    ):
        render_diff(Change(baseline.tree, workspace.snapshot(baseline).tree), 10_000)
        workspace.dependency_findings(baseline, workspace.snapshot(baseline))


def script(path, marker):
    write(path.parent, {path.name: f"#!/bin/sh\n: > '{marker}'\n"})
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    "key", ["core.fsmonitor", "filter.x.clean", "filter.x.process", "diff.x.textconv", "diff.external"]
)
@pytest.mark.parametrize("where", ["config", "included", "config.worktree"])
def test_no_configured_command_runs(repo, tmp_path, state, key, where):
    marker = tmp_path / "ran"
    commit(write(repo, {".gitattributes": "* filter=x diff=x text=auto\n"}))
    git(repo, "config", "include.path", "included")
    git(repo, "config", "extensions.worktreeConfig", "true")
    git(repo, "config", "--file", f".git/{where}", key, script(tmp_path / "command", marker))
    write(repo, {"calc.py": FIXED})
    before = contents(repo)
    use_everything(repo, state)
    assert not marker.exists() and contents(repo) == before
    subprocess.run(["git", "diff"], cwd=repo, env=os.environ | GIT_ENV, capture_output=True)
    assert marker.exists()


def test_no_promisor_remote_is_asked_for_a_missing_object(repo, tmp_path, state):
    marker = tmp_path / "ran"
    blob = git(repo, "rev-parse", "HEAD:calc.py")
    (repo / ".git/objects" / blob[:2] / blob[2:]).unlink()
    git(repo, "remote", "add", "origin", str(tmp_path))
    git(repo, "config", "remote.origin.promisor", "true")
    git(repo, "config", "remote.origin.uploadpack", script(tmp_path / "command", marker))
    with pytest.raises(AuditFault, match="missing"):
        use_everything(write(repo, {"calc.py": FIXED}), state)
    assert not marker.exists()
    subprocess.run(["git", "cat-file", "-p", blob], cwd=repo, env=os.environ | GIT_ENV, capture_output=True)
    assert marker.exists()


@pytest.mark.parametrize("relative", [False, True])
def test_a_git_inside_the_project_is_not_run(repo, tmp_path, state, monkeypatch, relative):
    marker = tmp_path / "ran"
    script(repo / ".venv/bin/git", marker)
    monkeypatch.chdir(repo)
    monkeypatch.setenv("PATH", f"{'' if relative else f'{repo}/'}.venv/bin:{os.environ['PATH']}")
    use_everything(repo, state)
    assert not marker.exists()
    git(repo, "status")
    assert marker.exists()


def overwrite_object(repo, oid, kind, data):
    path = repo / ".git/objects" / oid[:2] / oid[2:]
    path.unlink()
    path.write_bytes(zlib.compress(b"%b %d\0%b" % (kind, len(data), data)))


def raw(repo, kind, name):
    return subprocess.run(["git", "cat-file", kind, name], cwd=repo, capture_output=True, check=True).stdout


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_index_flags_hide_nothing(repo, compare, flag):
    git(repo, "update-index", flag, "calc.py")
    write(repo, {"calc.py": FIXED})
    assert git(repo, "status", "--short") == ""
    assert compare(repo, None).paths == {"calc.py": "modified"}


@pytest.mark.parametrize(
    "files",
    [
        {".git/info/exclude": "sub\n"},
        {"sub/.gitignore": "*\n"},
        {".gitignore": "sub\n"},
        {".git/more": "sub\n"},
    ],
    ids=str,
)
def test_new_ignore_rules_hide_nothing(repo, workspace, compare, files):
    saved = workspace.save_baseline()
    git(repo, "config", "core.excludesFile", ".git/more")
    write(repo, files | {"sub/conftest.py": ""})
    assert "conftest" not in git(repo, "status", "--short", "-uall")
    assert compare(repo, None).paths["sub/conftest.py"] == "added"
    assert "sub/conftest.py" in workspace.snapshot(saved).tree


def test_an_ignored_file_that_a_branch_commits_is_a_change(repo, compare):
    write(repo, {"build/plugin.py": "", "build/planted.pyc": "", "build/other.py": ""})
    git(repo, "add", "-f", "build/plugin.py", "build/planted.pyc")
    commit(repo)
    assert compare(repo, None).paths == {"build/plugin.py": "added"}


def test_attributes_hide_nothing(repo, compare):
    write(repo, {".gitattributes": "* -diff\n", "calc.py": FIXED})
    assert "a + b" not in git(repo, "diff")
    assert "+    return a + b" in render_diff(compare(repo), 1000)


def test_core_worktree_is_not_obeyed(repo, tmp_path, compare):
    git(tmp_path, "clone", "-q", str(repo), "decoy")
    git(repo, "config", "core.worktree", str(tmp_path / "decoy"))
    write(repo, {"calc.py": FIXED})
    assert git(repo, "status", "--short") == ""
    assert find_root(repo) == repo and compare(repo).paths == {"calc.py": "modified"}


def test_replaced_objects_hide_nothing(repo, compare):
    first = git(repo, "rev-parse", "HEAD")
    git(repo, "replace", first, commit(write(repo, {"calc.py": FIXED})))
    assert git(repo, "diff", first) == ""
    assert compare(repo, first).paths == {"calc.py": "modified"}


@pytest.mark.parametrize("file", ["info/grafts", "shallow"])
@pytest.mark.parametrize("branch", ["main", "side"])
def test_history_cannot_be_cut_off(repo, compare, file, branch):
    git(repo, "checkout", "-q", "-B", branch)
    write(repo / ".git", {file: commit(write(repo, {"calc.py": FIXED})) + "\n"})
    assert git(repo, "rev-list", "--count", "HEAD") == "1"
    assert compare(repo, None).paths == {"calc.py": "modified"}


@pytest.mark.parametrize(("kind", "suffix"), [("commit", ""), ("tree", "^{tree}"), ("blob", ":calc.py")])
def test_a_forged_object_is_refused(repo, compare, kind, suffix):
    first = git(repo, "rev-parse", "HEAD")
    oid = git(repo, "rev-parse", first + suffix)
    commit(write(repo, {"calc.py": FIXED}))
    forged = raw(repo, kind, "HEAD" + suffix).replace(f"parent {first}\n".encode(), b"")
    overwrite_object(repo, oid, kind.encode(), forged)
    assert raw(repo, kind, oid) == forged
    with pytest.raises(AuditFault, match="does not match its id"):
        compare(repo, None).revert()


def make_tree(repo, entries):
    data = b"".join(b"%b %b\0%b" % (mode, name, bytes.fromhex(oid)) for mode, name, oid in entries)
    command = ["git", "hash-object", "-w", "-t", "tree", "--literally", "--stdin"]
    return (
        subprocess.run(command, cwd=repo, input=data, capture_output=True, check=True).stdout.decode().strip()
    )


@pytest.mark.parametrize("name", [b"..", b".git", b"/etc/x", b""])
def test_a_baseline_cannot_name_a_path_outside_the_project(repo, compare, name):
    tree = make_tree(repo, [(b"40000", name, git(repo, "rev-parse", "HEAD^{tree}"))])
    with pytest.raises(AuditFault, match="which git forbids"):
        compare(repo, git(repo, "commit-tree", "-m", "x", tree))


def test_a_tree_bomb_is_refused(repo, compare, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 1000)
    tree = git(repo, "rev-parse", "HEAD^{tree}")
    for _ in range(10):
        tree = make_tree(repo, [(b"40000", b"%d" % n, tree) for n in range(10)])
    with pytest.raises(AuditFault, match="more than 1,000 files"):
        compare(repo, git(repo, "commit-tree", "-m", "x", tree))


@pytest.mark.parametrize(
    "path", [".gitignore", ".gitattributes", ".git/config", ".git/index", ".git/info/exclude"]
)
def test_a_fifo_in_place_of_a_git_file_is_not_waited_on(repo, state, compare, path):
    (repo / path).unlink(missing_ok=True)
    os.mkfifo(repo / path)
    use_everything(write(repo, {"calc.py": FIXED}), state)
    assert compare(repo).paths["calc.py"] == "modified"


def test_a_fifo_in_place_of_an_object_times_out(repo, compare, monkeypatch):
    change = compare(write(repo, {"calc.py": FIXED}))
    blob = git(repo, "rev-parse", "HEAD:calc.py")
    path = repo / ".git/objects" / blob[:2] / blob[2:]
    path.unlink()
    os.mkfifo(path)
    monkeypatch.setattr("goal_auditor.workspace.git.reader.TIMEOUT_S", 0.2)
    with pytest.raises(AuditFault, match="did not answer"):
        change.revert()


def test_an_edit_that_keeps_size_and_mtime_is_seen(repo, state, monkeypatch):
    monkeypatch.setattr("goal_auditor.workspace.snapshot.statcache._settled", lambda *_: True)
    baseline = Workspace(repo, state).save_baseline()
    old = (repo / "calc.py").stat()
    while (repo / "calc.py").stat().st_ctime_ns == old.st_ctime_ns:
        write(repo, {"calc.py": SAME_SIZE})
        os.utime(repo / "calc.py", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert Workspace(repo, state).snapshot(baseline).tree.text("calc.py") == SAME_SIZE
