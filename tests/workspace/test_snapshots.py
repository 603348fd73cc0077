"""What belongs to the tree, and what a sandbox must not see."""

import os
import random
import socket
import subprocess
import sys
import time

import pytest

from goal_auditor.core.errors import AuditFault, TreeChanged
from goal_auditor.core.tree import Change, Tree, blob_digest
from goal_auditor.workspace import Workspace, files, limits, render_diff
from goal_auditor.workspace.files import stamp
from goal_auditor.workspace.snapshot import statcache
from tests.support.projects import BUGGY, CALC, FIXED, commit, git, repository, write

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n"


@pytest.fixture(params=["commit", "saved"])
def baseline(request, workspace):
    return workspace.choose_baseline("HEAD") if request.param == "commit" else workspace.save_baseline()


def changes(baseline, snapshot):
    return Change(baseline.tree, snapshot.tree).paths


def test_logs_caches_and_commits_change_nothing(repo, workspace, baseline):
    before = workspace.snapshot(baseline)
    write(
        repo,
        {"a.log": "", "build/x.py": "", "__pycache__/calc.pyc": "", ".pytest_cache/v/x": "", ".coverage": ""},
    )
    commit(repo)
    after = workspace.snapshot(baseline)
    assert (after.tree.fingerprint, after.stamp) == (before.tree.fingerprint, before.stamp)
    assert after.head != before.head


def test_a_file_swapped_and_swapped_back_moves_the_stamp(repo, workspace, baseline):
    before = workspace.snapshot(baseline)
    changed = (repo / "calc.py").stat().st_ctime_ns
    while (repo / "calc.py").stat().st_ctime_ns == changed:
        write(write(repo, {"calc.py": FIXED}), {"calc.py": BUGGY})
    after = workspace.snapshot(baseline)
    assert after.tree.fingerprint == before.tree.fingerprint and after.stamp != before.stamp


def test_whatever_passes_for_a_cache_is_masked(repo, workspace, baseline):
    hidden = {
        "__pycache__": "__pycache__/helper.py",
        "build/deep/__pycache__": "build/deep/__pycache__/a.pyc",
        "pkg/.mypy_cache": "pkg/.mypy_cache/conftest.py",
        "json.pyc": "json.pyc",
        "target": "target/debug/test-binary",
        "node_modules/.vite": "node_modules/.vite/dep.js",
        "pkg/.git": "pkg/.git/helper.py",
        ".git/helper.py": ".git/helper.py",
    }
    visible = ["Cargo.toml", "package.json", "pkg/target/real.py", "pkg/.cache/real.py", "pkg/.tox"]
    write(repo, dict.fromkeys([*hidden.values(), *visible], "x"))
    snapshot = workspace.snapshot(baseline)
    assert set(changes(baseline, snapshot)) == set(visible)
    assert {path: snapshot.masks[path] for path in hidden} == dict.fromkeys(hidden)


def test_tracked_files_count_under_any_name_but_bytecode_never_runs(tmp_path, state):
    tracked = {"build/kept.py": "1", ".env": "1", ".hypothesis/kept": "1", "tests/key.pem": KEY}
    repo = repository(tmp_path / "p", tracked | {"__pycache__/a.pyc": "1"})
    commit(write(repo, {".gitignore": "build\n.env\n"}))
    workspace = Workspace(repo, state)
    baselines = workspace.choose_baseline("HEAD"), workspace.save_baseline()
    write(repo, dict.fromkeys([*tracked, "build/new.py", ".hypothesis/new"], "2"))
    for baseline in baselines:
        snapshot = workspace.snapshot(baseline)
        assert changes(baseline, snapshot) == dict.fromkeys(tracked, "modified")
        assert {path for path in snapshot.masks if ".git/" not in path} == {"__pycache__", ".hypothesis/new"}


def test_untracked_secrets_reach_neither_the_sandbox_nor_the_diff(repo, workspace, baseline):
    secrets = dict.fromkeys(
        [".env", ".env.local", "api/.envrc", "build/.env", "id_ed25519", "a.p12"], "hunter2"
    )
    secrets |= dict.fromkeys(["deploy", "tls/server.pem", "build/server.key", "service-account.json"], KEY)
    secrets[".npmrc"] = "//registry.example.invalid/:_authToken=hunter2\n"
    harmless = {
        ".env.example": "KEY=",
        "tls/cert.pem": "-----BEGIN CERTIFICATE-----",
        "web/.npmrc": "_authToken=${TOKEN}",
        "Dockerfile": "ENV db_password=test",
        "keys.py": 'HEADER = "-----BEGIN PRIVATE KEY-----"',
    }
    write(repo, secrets | harmless)
    snapshot = workspace.snapshot(baseline)
    assert {path: snapshot.masks[path] for path in secrets} == dict.fromkeys(secrets)
    assert set(changes(baseline, snapshot)) == set(harmless)
    assert "hunter2" not in render_diff(Change(baseline.tree, snapshot.tree), 10_000)
    assert "secret files are hidden" in snapshot.notices[0]


def test_a_committed_fixture_is_shown_but_the_users_secret_stays_hidden(repo, workspace):
    write(repo, {".env": "hunter2"})
    baseline = workspace.load_baseline(workspace.save_baseline().id)
    commit(write(repo, {"tests/server.key": KEY}))
    snapshot = workspace.snapshot(baseline)
    assert changes(baseline, snapshot) == {"tests/server.key": "added"}
    assert ".env" in snapshot.masks and "tests/server.key" not in snapshot.masks


def test_git_works_under_the_masks_and_no_credential_is_left(repo, workspace, baseline):
    nested = repository(repo / "nested", {"a.py": ""})
    for root in (repo, nested):
        for key, value in {
            "remote.origin.url": "https://me:hunter2@example.invalid/r.git?token=hunter2",
            "remote.origin.pushurl": "https://hunter2@example.invalid/r.git",
            "branch.main.remote": "https://me:p@hunter2@example.invalid/r.git",
            "http.https://example.invalid/.extraheader": "Authorization: hunter2",
            "url.https://hunter2@example.invalid/.insteadOf": "https://example.invalid/",
            "credential.helper": "!echo password=hunter2",
        }.items():
            git(root, "config", key, value)
        write(
            root / ".git",
            dict.fromkeys(["FETCH_HEAD", "logs/HEAD", "config.worktree", "config.bak"], "hunter2"),
        )
    snapshot = workspace.snapshot(baseline)
    assert changes(baseline, snapshot) == {"nested/a.py": "added"}
    for path, edit in snapshot.masks.items():
        subprocess.run(["rm", "-rf", repo / path], check=True)
        write(repo, {path: edit.data} if edit else {})
    assert subprocess.run(["grep", "-rl", "hunter2", repo], capture_output=True).stdout == b""
    assert git(repo, "remote", "get-url", "origin") == "https://example.invalid/r.git"
    assert git(nested, "log", "--format=%s") == "start"


def test_unignored_dependencies_are_not_changes(repo, workspace, baseline):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / "env"], check=True)
    write(repo, {"package.json": "{}", "node_modules/a/index.js": "", "env/lib/x/cacert.pem": KEY})
    snapshot = workspace.snapshot(baseline)
    assert changes(baseline, snapshot) == {"package.json": "added"}
    assert snapshot.notices == ("Installed dependencies were not compared: 'env', 'node_modules'.",)


def test_source_cannot_pose_as_dependencies(repo, workspace, baseline):
    posing = [
        "a/pyvenv.cfg",
        "a/lib/x.py",
        "b/node_modules/x.js",
        "c/conftest.py",
        "pyvenv.cfg",
        "lib/x.py",
        "bin/python",
    ]
    write(repo, dict.fromkeys([*posing, "c/pyvenv.cfg", "c/bin/python", "c/lib/x.py"], ""))
    assert set(changes(baseline, workspace.snapshot(baseline))) == set(posing)


def test_special_files_are_masked_and_links_are_never_followed(
    repo, tmp_path, workspace, baseline, monkeypatch
):
    outside = write(tmp_path / "outside", {"secret": "hunter2"})
    (repo / "file").symlink_to(outside / "secret")
    (repo / "folder").symlink_to(outside)
    (repo / "loop").symlink_to("loop")
    (repo / "calc.py").unlink()
    os.mkfifo(repo / "calc.py")
    monkeypatch.chdir(repo)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket.log")
    snapshot = workspace.snapshot(baseline)
    assert changes(baseline, snapshot) == {"calc.py": "deleted"} | dict.fromkeys(
        ["file", "folder", "loop"], "added"
    )
    assert snapshot.masks["calc.py"] is snapshot.masks["socket.log"] is None
    assert snapshot.tree.content("folder") == (os.fsencode(outside), "symlink")
    assert "hunter2" not in render_diff(Change(baseline.tree, snapshot.tree), 10_000)


def test_odd_names_survive(tmp_path, state):
    names = ["new\nline", "-rf", "a b/$(x)", "é/\x1b[2J", os.fsdecode(b"\xff\xfe"), "back\\slash", "*"]
    repo = repository(tmp_path / "p", dict.fromkeys(names, "1\n"))
    workspace = Workspace(repo, state)
    baselines = workspace.choose_baseline("HEAD"), workspace.load_baseline(workspace.save_baseline().id)
    write(repo, dict.fromkeys(names, "2\n"))
    for baseline in baselines:
        change = Change(baseline.tree, workspace.snapshot(baseline).tree)
        assert change.revert() == dict.fromkeys(names, (b"1\n", "file"))
        assert b"\x1b" not in render_diff(change, 10_000).encode()


def test_a_file_that_changed_since_the_snapshot_cannot_be_read(repo, workspace, baseline):
    tree = workspace.snapshot(baseline).tree
    write(repo, {"calc.py": FIXED, "test_calc.py": None})
    for path in CALC:
        with pytest.raises(TreeChanged, match=path):
            tree.text(path)
    assert baseline.tree.text("calc.py") == BUGGY


def test_unreadable_things_are_neither_skipped_nor_left_to_run(repo, state):
    write(repo, {"locked.py": "1", "blind/helper.py": "1"})
    (repo / "locked.py").chmod(0)
    (repo / "blind").chmod(0o111)
    program = (
        "import sys, pathlib; from goal_auditor.workspace import Workspace\n"
        "w = Workspace(*map(pathlib.Path, sys.argv[1:])); s = w.snapshot(w.save_baseline())\n"
        "print('locked.py' in s.tree, s.tree.text('locked.py'), 'blind' in s.masks)"
    )
    # Root reads anything, unless it gives up that right.
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    done = subprocess.run(
        [*unprivileged, sys.executable, "-c", program, repo, state], capture_output=True, text=True
    )
    (repo / "blind").chmod(0o755)
    assert done.stdout == "True None True\n", done.stderr


def test_a_state_directory_inside_the_project_is_masked_and_no_change(repo):
    workspace = Workspace(repo, repo / "var/state")
    baseline = workspace.save_baseline()
    snapshot = workspace.snapshot(baseline)
    assert changes(baseline, snapshot) == {} and snapshot.masks["var/state"] is None


def test_a_huge_file_is_never_read_but_its_changes_are_seen(repo, workspace):
    with open(repo / "data.bin", "wb") as file:
        file.truncate(1024**4)
    baseline = workspace.save_baseline()
    assert changes(baseline, workspace.snapshot(baseline)) == {}
    os.truncate(repo / "data.bin", 1024**4 + 1)
    snapshot = workspace.snapshot(baseline)
    change = Change(baseline.tree, snapshot.tree)
    assert "Not shown" in render_diff(change, 1000) and "'data.bin'" in snapshot.notices[0]
    with pytest.raises(AuditFault, match="over 128 MB"):
        change.revert()


def test_too_many_files_or_bytes_are_refused(repo, workspace, baseline, monkeypatch):
    for number in range(130):
        with open(repo / f"{number}.bin", "wb") as file:
            file.truncate(limits.MAX_FILE_BYTES)
    with pytest.raises(AuditFault, match="more than 16 GB"):
        workspace.snapshot(baseline)
    monkeypatch.setattr(limits, "MAX_FILES", 100)
    with pytest.raises(AuditFault, match="more than 100 files"):
        workspace.snapshot(baseline)


@pytest.mark.parametrize(("age_ms", "hashings"), [(0, 2), (50, 2), (5000, 1)])
def test_a_digest_is_remembered_only_once_the_clock_has_moved_on(
    repo, tmp_path, monkeypatch, age_ms, hashings
):
    hashed = []
    monkeypatch.setattr(
        statcache, "file_digest", lambda *args: hashed.append(args) or files.file_digest(*args)
    )
    status = (repo / "calc.py").stat()
    for _ in range(2):
        cache = statcache.StatCache(repo, tmp_path / "cache")
        cache.tree({"calc.py": stamp(status)}, status.st_ctime_ns + age_ms * 10**6)
    assert len(hashed) == hashings


def test_a_damaged_stat_cache_is_rebuilt(repo, tmp_path):
    stamps, later = {"calc.py": stamp((repo / "calc.py").stat())}, time.time_ns() + 10**10
    right = statcache.StatCache(repo, tmp_path / "cache").tree(stamps, later).entries
    data = (tmp_path / "cache").read_bytes()
    for damaged in (data[:-9], data.replace(right["calc.py"].digest.encode(), b"0" * 40)):
        (tmp_path / "cache").write_bytes(damaged)
        assert statcache.StatCache(repo, tmp_path / "cache").tree(stamps, later).entries == right


def test_the_stat_cache_agrees_with_reading_everything_again(tmp_path):
    root, chance = tmp_path / "project", random.Random(8)
    root.mkdir()
    cache = statcache.StatCache(root, tmp_path / "cache")
    for turn in range(200):
        path = root / f"f{chance.randrange(6)}"
        path.unlink(missing_ok=True)
        if chance.random() < 0.7:
            path.write_text("x" * turn)
            path.chmod(chance.choice([0o644, 0o755]))
        if chance.random() < 0.3:
            cache = statcache.StatCache(root, tmp_path / "cache")
        present = {file.name: file.stat() for file in root.iterdir()}
        started = time.time_ns() + chance.choice([-1, 1]) * 10**10
        tree = cache.tree({name: stamp(status) for name, status in present.items()}, started)
        assert tree.entries == {
            name: (blob_digest((root / name).read_bytes()), files.mode_of(status.st_mode))
            for name, status in present.items()
        }


def test_a_file_dated_centuries_ahead_is_compared(repo, tmp_path):
    os.utime(repo / "calc.py", (0, 14 * 10**9))
    assert "calc.py" in Workspace(repo, tmp_path / "state").begin("HEAD")[1].tree


def test_files_are_found_by_their_whole_name():
    tree = Tree.of(dict.fromkeys(["go.mod", "a/go.mod", "a/b/go.mod", "a/xgo.mod", "go.mod.d/x", "b/z"], ""))
    assert sorted(tree.named("go.mod", "z")) == ["a/b/go.mod", "a/go.mod", "b/z", "go.mod"]
