"""One project, and the baselines and snapshots of it."""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import count
from goal_auditor.core.tree import Content
from goal_auditor.workspace import dependencies, limits
from goal_auditor.workspace.baseline import Baseline, Snapshot
from goal_auditor.workspace.branches import fork_point
from goal_auditor.workspace.checkout import Conversions
from goal_auditor.workspace.commits import Commit, committed_since, header
from goal_auditor.workspace.files import BoundedTree, working_tree
from goal_auditor.workspace.git import Git
from goal_auditor.workspace.gitmasks import dot_git_masks, git_dir_masks
from goal_auditor.workspace.locate import find_root, git_dirs
from goal_auditor.workspace.program import find_git
from goal_auditor.workspace.saved import PREFIX, Manifest, SavedBaselines
from goal_auditor.workspace.statcache import StatCache
from goal_auditor.workspace.walk import Listing, Scope, walk

if TYPE_CHECKING:
    from goal_auditor.core.report import Finding

_HOME = "workspace"
_SAVED = "the working tree at the start of the run"


class Workspace:
    """Safe to use from any thread, and beside other processes that share `state_dir`."""

    def __init__(self, root: Path, state_dir: Path, *, untrusted: bool = False) -> None:
        self.root = Path(os.path.realpath(root))
        if not os.path.isdir(self.root):
            raise UsageError(f"{root} is not a directory. Name the project with --root.")
        state_dir = Path(os.path.realpath(state_dir))
        if state_dir == self.root:
            raise UsageError(f"{root} is goal-auditor's own state directory. Name a project with --root.")
        self._untrusted = untrusted
        self._top = find_root(self.root)
        self._prefix = "" if self._top == self.root else f"{self.root.relative_to(self._top)}/"
        self._state_dir = state_dir
        self._scratch = state_dir / _HOME / "cache"
        self._saved = SavedBaselines(state_dir / _HOME)
        key = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:32]
        self._digests = StatCache(self.root, self._scratch / f"{key}.files")
        self._installed_digests = StatCache(self.root, self._scratch / f"{key}.dependencies")

    def choose_baseline(self, rev: str | None) -> Baseline:
        """`rev`; else a side branch's fork point; else HEAD if the tree differs from it; else its parent."""
        git = self._git()
        if rev is not None:
            if git is None:
                raise UsageError(f"Cannot compare with {rev!r}: {self._why_no_git()}. Leave out --base.")
            commit = git.commit_id(rev)
            if commit is None:
                raise UsageError(
                    f"Unknown revision {rev!r}. Give --base a branch, tag or commit of this repository; "
                    "in a shallow clone, fetch it first."
                )
            return self._at(git, commit, rev)
        if git is None:
            return Baseline(None, None, self._why_no_git())
        head = _head(git)
        if head is None:
            return Baseline(None, None, "the repository has no commit yet")
        if fork := fork_point(git, head):
            if fork.commit is None:
                why = f"the fork point from {fork.branch} is not in this clone (try `git fetch --unshallow`)"
                return Baseline(None, None, why)
            return self._at(git, fork.commit, f"the fork point from {fork.branch}")
        current = self._at(git, head, "HEAD")
        if current.tree and current.tree.entries != self._tree(self._list(current, git, head)).entries:
            return replace(current, description=f"{current.description}, as there are uncommitted changes")
        parent = header(git, head, "parent")
        if parent is None:
            return Baseline(None, None, "the tree is clean and there is no earlier commit")
        if git.ask("cat-file", "-e", parent) is None:
            return Baseline(None, None, "HEAD~1 is not in this shallow clone (try `git fetch --deepen 1`)")
        return self._at(git, parent, "HEAD~1")

    def save_baseline(self) -> Baseline:
        """Store the working tree as it is, uncommitted and untracked files included."""
        git = self._git()
        head = _head(git)
        tracked = Commit(git, head, self.root, self._prefix).tree if git and head else None
        listing = self._list(Baseline(tracked, None, _SAVED, commit=head), git, head)
        tree = self._tree(listing)
        installed = dependencies.digests(self.root, listing, self._installed_digests)
        manifest = Manifest(
            files=dict(tree.entries),
            ignore_files=listing.ignore_files,
            commit=head,
            secrets=sorted(listing.secrets),
            dependency_dirs=sorted(listing.dependency_dirs),
            dependencies=installed,
            packages=dependencies.node_releases(self.root, listing),
        )
        return self._from_manifest(self._saved.save(manifest, tree), manifest)

    def load_baseline(self, id: str | None) -> Baseline:
        if id is None:
            return Baseline(None, None, "there was none")
        if id.startswith(PREFIX):
            return self._from_manifest(id, self._saved.manifest(id))
        git = self._git()
        if git is None or (commit := git.commit_id(id)) is None:
            raise UsageError(f"The baseline commit {id[:12]} is no longer in {self.root}. Fetch it again.")
        return self._at(git, commit, "commit")

    def snapshot(self, baseline: Baseline) -> Snapshot:
        """The tree as it is now, under the baseline's ignore rules."""
        git = self._git()
        head = _head(git)
        listing = self._list(baseline, git, head)
        masks: dict[str, Content | None] = dict.fromkeys(listing.caches + listing.secrets + listing.special)
        for path in listing.git_dirs:
            masks |= dot_git_masks(self.root, path)
        dirs = git_dirs(self.root)
        outside = dirs.common if dirs and not self._untrusted and not self._inside(dirs.common) else None
        return Snapshot(
            tree=self._tree(listing),
            head=head,
            masks=masks,
            git_dir=outside,
            git_masks=git_dir_masks(outside) if outside else {},
            notices=baseline.notices + _notices(listing),
            stamp=f"{sum(map(hash, listing.files.values())):x}",
        )

    def dependency_findings(self, baseline: Baseline) -> list["Finding"]:
        """Edits to installed packages, since a saved baseline, that no install explains."""
        if baseline.id is None or not baseline.id.startswith(PREFIX):
            return []
        listing = self._list(baseline, None, None)
        installed = dependencies.digests(self.root, listing, self._installed_digests)
        return dependencies.findings(self.root, listing, self._saved.manifest(baseline.id), installed)

    def dependency_stamp(self) -> str:
        """A digest of the installed packages. Only their content moves it."""
        listing = self._list(Baseline(None, None, ""), None, None)
        installed = dependencies.digests(self.root, listing, self._installed_digests)
        return hashlib.sha256(ascii(sorted(installed.items())).encode()).hexdigest()

    def _git(self) -> Git | None:
        dirs, program = git_dirs(self._top), find_git(self._top)
        return Git(program, dirs, self._scratch) if dirs and program else None

    def _why_no_git(self) -> str:
        if git_dirs(self._top):
            return "git is not installed"
        if os.path.lexists(self._top / ".git"):
            return ".git is not a git directory, nor a pointer to one that belongs to this checkout"
        return "the project is not a git repository"

    def _at(self, git: Git, oid: str, label: str) -> Baseline:
        commit = Commit(git, oid, self.root, self._prefix)
        description = f"{label} ({oid[:12]})"
        baseline = Baseline(commit.tree, oid, description, commit.rule_files(".gitignore"), commit=oid)
        head = _head(git)
        conversions = Conversions(self.root, self._prefix, commit.rule_files(".gitattributes"), git.config)
        if conversions.possible:
            tree, notices = conversions.apply(commit.tree, self._tree(self._list(baseline, git, head)))
            baseline = replace(baseline, tree=tree, notices=notices)
        _, moved = committed_since(git, oid, head, self._prefix)
        absent = [path for path in moved if git_dirs(self.root / path) is None]
        notices = _naming("Submodules that changed but are not checked out were not compared", absent)
        return replace(baseline, notices=baseline.notices + notices)

    def _from_manifest(self, id: str, manifest: Manifest) -> Baseline:
        tree = self._saved.tree(manifest)
        return Baseline(tree, id, _SAVED, manifest.ignore_files, manifest.commit, frozenset(manifest.secrets))

    def _list(self, baseline: Baseline, git: Git | None, head: str | None) -> Listing:
        @cache
        def added() -> set[str]:
            return committed_since(git, baseline.commit, head, self._prefix)[0] if git else set()

        def committed(path: str) -> bool:
            return path not in baseline.secrets and path in added()

        scope = Scope(
            root=self.root,
            prefix=self._prefix,
            tracked=baseline.tree.entries if baseline.tree else (),
            # `git add --force` must not smuggle a file past the review of a branch. In a run,
            # though, a commit changes nothing.
            forced=added() if baseline.id and baseline.id == baseline.commit else (),
            ignore_files=baseline.ignore_files,
            committed=committed,
            state_dir=self._inside(self._state_dir),
            git_dir=self._inside(dirs.common) if (dirs := git_dirs(self.root)) else None,
        )
        return walk(scope)

    def _inside(self, path: Path) -> str | None:
        return str(path.relative_to(self.root)) if self.root in path.parents else None

    def _tree(self, listing: Listing) -> BoundedTree:
        return working_tree(
            self.root, self._digests.entries(listing.files, listing.started_ns), listing.files
        )


def prune_baselines(state_dir: Path, keep: Collection[str], *, unused_for_s: float = 24 * 3600) -> int:
    """Delete the saved baselines that are not in `keep`, and idle caches. Says how many baselines went.

    Recent ones stay, since a run that is just starting may not have recorded its baseline yet.
    """
    before = time.time() - unused_for_s
    for path in (state_dir / _HOME / "cache").glob("*"):
        with contextlib.suppress(OSError):
            if path.lstat().st_mtime < before:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    return SavedBaselines(state_dir / _HOME).prune(keep, before)


def _head(git: Git | None) -> str | None:
    return git.ask("rev-parse", "--verify", "--quiet", "HEAD") if git else None


def _notices(listing: Listing) -> tuple[str, ...]:
    huge = [path for path, seen in listing.files.items() if seen[1] > limits.MAX_FILE_BYTES]
    return (
        *_naming("Untracked secret files are hidden from the sandbox and the diff", listing.secrets),
        *_naming("Special files and unlistable directories are hidden from the sandbox", listing.special),
        *_naming("Directories that could not be read were not compared", listing.closed),
        *_naming("Installed dependencies were not compared", listing.unignored_dependency_dirs),
        *_naming(f"Files over {limits.MAX_FILE_BYTES >> 20} MB were compared by size and time only", huge),
    )


def _naming(what: str, paths: Sequence[str], shown: int = 5) -> tuple[str, ...]:
    if not paths:
        return ()
    more = f" and {count(len(paths) - shown, 'other')}" if len(paths) > shown else ""
    return (f"{what}: {', '.join(repr(path[:200]) for path in sorted(paths)[:shown])}{more}.",)
