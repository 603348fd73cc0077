"""Which baseline an `audit` takes, and how each layout of a repository is read."""

import shutil

import pytest

from goal_auditor.core.errors import AuditFault, UsageError
from goal_auditor.workspace import Workspace, find_root
from tests.support.projects import BUGGY, CALC, FIXED, commit, git, repository, write


def test_a_dirty_tree_is_compared_with_head_and_a_clean_one_with_its_parent(repo, workspace):
    first = git(repo, "rev-parse", "HEAD")
    second = commit(write(repo, {"calc.py": FIXED}))
    write(repo, {"run.log": "", "__pycache__/calc.pyc": "", ".env": "KEY=1"})
    clean = workspace.choose_baseline(None)
    assert (clean.id, clean.tree.text("calc.py")) == (first, BUGGY)
    assert clean.description == f"HEAD~1 ({first[:12]})"

    write(repo, {"untracked.py": ""})
    dirty = workspace.choose_baseline(None)
    assert dirty.id == second and "uncommitted" in dirty.description


@pytest.mark.parametrize("default", ["main", "master"])
@pytest.mark.parametrize("detached", [False, True])
def test_a_side_branch_is_compared_with_its_fork_point(repo, workspace, default, detached):
    git(repo, "branch", "-M", default)
    fork = commit(repo, "fork")
    commit(repo, "later on the default branch")
    git(repo, "checkout", "-q", *(["--detach"] if detached else ["-b", "side"]), fork)
    commit(repo)
    commit(write(repo, {"calc.py": FIXED}))
    write(repo, {"dirty.py": ""})
    baseline = workspace.choose_baseline(None)
    assert baseline.id == fork and f"fork point from {default}" in baseline.description


def test_the_remote_names_the_default_branch(repo, tmp_path, state):
    git(repo, "checkout", "-q", "-b", "develop")
    fork = commit(repo, "only on develop")
    git(tmp_path, "clone", "-q", str(repo), "copy")
    git(tmp_path / "copy", "branch", "main", "origin/main")
    git(tmp_path / "copy", "checkout", "-q", "-b", "side")
    commit(tmp_path / "copy")
    assert Workspace(tmp_path / "copy", state).choose_baseline(None).id == fork


def test_a_detached_head_on_the_default_branch_is_no_side_branch(repo, workspace):
    first = git(repo, "rev-parse", "HEAD")
    git(repo, "checkout", "-q", "--detach", commit(repo))
    assert workspace.choose_baseline(None).id == first


def test_any_spelling_of_a_revision_is_understood(repo, workspace):
    first = git(repo, "rev-parse", "HEAD")
    git(repo, "tag", "-a", "-m", "one", "v1")
    commit(repo)
    git(repo, "gc", "-q")
    for rev in ["v1", "HEAD~1", "main^", first[:8], first, "HEAD@{1}", ":/start"]:
        assert workspace.choose_baseline(rev).id == first, rev
    assert workspace.load_baseline(first).tree.text("calc.py") == BUGGY


@pytest.mark.parametrize(
    "rev", ["nope", "", "--all", "HEAD~9", "HEAD:calc.py", "a\0b", "^HEAD", "f" * 40, "HEAD..main"]
)
def test_an_unknown_revision_is_a_usage_error(workspace, rev):
    with pytest.raises(UsageError, match="Unknown revision"):
        workspace.choose_baseline(rev)


def test_with_nothing_to_compare_it_says_why(tmp_path, repo, state, monkeypatch):
    def why(root):
        baseline = Workspace(root, state).choose_baseline(None)
        assert (baseline.tree, baseline.id) == (None, None)
        assert "calc.py" in Workspace(root, state).snapshot(baseline).tree
        return baseline.description

    plain = write(tmp_path / "plain", CALC)
    assert "not a git repository" in why(plain)
    with pytest.raises(UsageError, match="not a git repository"):
        Workspace(plain, state).choose_baseline("HEAD")
    git(plain, "init", "-q")
    assert "no commit yet" in why(plain)
    assert "no earlier commit" in why(repo)
    commit(repo)
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{repo}", "shallow")
    assert "shallow" in why(tmp_path / "shallow")
    monkeypatch.setenv("PATH", str(plain))
    assert "git is not installed" in why(repo)


@pytest.mark.parametrize(("depth", "found"), [(1, False), (2, True)])
def test_a_shallow_side_branch_needs_its_fork_point(repo, tmp_path, state, depth, found):
    commit(repo, "before")
    fork = commit(repo, "fork")
    git(repo, "checkout", "-q", "-b", "side")
    commit(repo, "side")
    git(repo, "checkout", "-q", "main")
    commit(repo, "main")
    git(
        tmp_path, "clone", "-q", f"--depth={depth}", "--no-single-branch", "-b", "side", f"file://{repo}", "c"
    )
    baseline = Workspace(tmp_path / "c", state).choose_baseline(None)
    assert baseline.id == (fork if found else None)
    assert found or "--unshallow" in baseline.description


def test_a_partial_clone_fetches_nothing_and_names_the_fix(repo, tmp_path, compare):
    commit(write(repo, {"calc.py": FIXED}))
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", f"file://{repo}", "partial")
    with pytest.raises(AuditFault, match="partial clone"):
        compare(tmp_path / "partial", "HEAD~1").revert()
    git(tmp_path / "partial", "diff", "HEAD~1")
    assert compare(tmp_path / "partial", "HEAD~1").before.text("calc.py") == BUGGY


def test_a_sha256_repository(tmp_path, compare):
    root = write(tmp_path / "p", CALC)
    git(root, "init", "-q", "--object-format=sha256")
    commit(root)
    change = compare(write(root, {"calc.py": FIXED}))
    assert change.paths == {"calc.py": "modified"} and change.before.text("calc.py") == BUGGY


def test_a_directory_of_a_repository_is_a_project(tmp_path, state, compare):
    top = repository(tmp_path / "p", {".gitignore": "*.log\n/apps/a/out\n", "apps/a/x.py": "1", "y.py": "1"})
    write(top, {"apps/a/x.py": "2", "apps/a/z.log": "", "apps/a/out": "", "y.py": "2"})
    assert find_root(top / "apps/a") == top
    assert compare(top / "apps/a").paths == {"x.py": "modified"}
    workspace = Workspace(top / "apps/a", state)
    assert list(workspace.save_baseline().tree.entries) == ["x.py"]
    assert workspace.snapshot(workspace.choose_baseline(None)).git_dir is None


def test_an_outer_repository_that_ignores_the_project_hides_nothing(tmp_path, state, compare):
    top = repository(tmp_path / "home", {".gitignore": "*\n!.gitignore\n"})
    root = write(top / "code", CALC)
    assert set(compare(root).paths) == set(Workspace(root, state).save_baseline().tree.entries) == set(CALC)


def test_a_linked_worktree_brings_its_git_directory_unless_untrusted(repo, tmp_path, state, compare):
    git(repo, "remote", "add", "origin", "https://me:hunter2@example.invalid/r.git")
    git(repo, "worktree", "add", "-q", "-b", "side", str(tmp_path / "linked"))
    root = write(tmp_path / "linked", {"calc.py": FIXED})
    head = commit(root)
    assert compare(root, None).paths == {"calc.py": "modified"}
    workspace = Workspace(root, state)
    baseline = workspace.choose_baseline(None)
    snapshot = workspace.snapshot(baseline)
    assert (snapshot.git_dir, snapshot.head) == (repo / ".git", head)
    assert b"https://example.invalid/r.git" in snapshot.git_masks["config"].data
    assert Workspace(root, state, untrusted=True).snapshot(baseline).git_dir is None


@pytest.mark.parametrize("how", ["gitdir", "worktree", "commondir", "symlink", "objects"])
def test_a_project_cannot_point_at_another_repository(repo, tmp_path, state, how):
    git(repo, "worktree", "add", "-q", str(tmp_path / "linked"))
    root = write(tmp_path / "thief", {"a.py": ""})
    if how == "symlink":
        (root / ".git").symlink_to(repo / ".git")
    elif how == "objects":
        shutil.copytree(repo / ".git", root / ".git", ignore=shutil.ignore_patterns("objects", "worktrees"))
        (root / ".git/objects").symlink_to(repo / ".git/objects")
    elif how == "commondir":
        files = {"HEAD": "ref: refs/heads/main\n", "commondir": f"{repo}/.git\n", "gitdir": f"{root}/.git\n"}
        write(root / ".git", files)
    else:
        write(root, {".git": f"gitdir: {repo}/.git{'/worktrees/linked' * (how == 'worktree')}\n"})
    assert git(root, "show", "HEAD:calc.py") == BUGGY.strip()
    workspace = Workspace(root, state)
    baseline = workspace.choose_baseline(None)
    assert baseline.tree is None and "belongs to this checkout" in baseline.description
    assert workspace.snapshot(baseline).git_dir is None


def test_a_git_directory_under_another_name_is_not_part_of_the_tree(repo, workspace, compare):
    (repo / ".git").rename(repo / "store")
    write(repo, {".git": "gitdir: store\n"})
    assert compare(repo).paths == {}
    assert "store/config" in workspace.snapshot(workspace.choose_baseline("HEAD")).masks


def test_submodules_are_compared_file_by_file(repo, tmp_path, state, workspace, compare):
    library = repository(tmp_path / "library", {"lib.py": "1\n", ".gitignore": "*.tmp\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor/lib")
    commit(repo)
    inner = write(repo / "vendor/lib", {"a.tmp": ""})
    git(inner, "remote", "set-url", "origin", "https://hunter2@example.invalid/l.git")
    assert compare(repo).paths == {}

    commit(write(inner, {"lib.py": "2\n"}))
    change = compare(repo)
    assert change.paths == {"vendor/lib/lib.py": "modified"}
    assert change.before.text("vendor/lib/lib.py") == "1\n"
    assert compare(inner, None).paths == {"lib.py": "modified"}
    config = workspace.snapshot(workspace.choose_baseline("HEAD")).masks[".git/modules/vendor/lib/config"]
    assert b"hunter2" not in config.data and b"worktree" in config.data

    commit(repo)
    git(repo, "submodule", "deinit", "-q", "-f", "vendor/lib")
    assert "'vendor/lib'" in workspace.snapshot(workspace.choose_baseline("HEAD~1")).notices[0]


def test_a_missing_root_is_a_usage_error(tmp_path, state):
    with pytest.raises(UsageError, match="not a directory"):
        Workspace(tmp_path / "nowhere", state)
