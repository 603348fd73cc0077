"""One look at a project, in which no question to git and no walk of the tree is repeated."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from goal_auditor.core.tree import Content
from goal_auditor.system.paths import find_program, main_checkout
from goal_auditor.workspace import limits
from goal_auditor.workspace.baseline import Baseline, Snapshot, notice_about
from goal_auditor.workspace.files import BoundedTree, combined
from goal_auditor.workspace.git.commits import Commit, committed_since
from goal_auditor.workspace.git.conversions import Conversions
from goal_auditor.workspace.git.directory import (
    dot_git_masks,
    find_root,
    git_dir_masks,
    git_dirs,
    is_worktree_of,
)
from goal_auditor.workspace.git.excludes import CurrentRules
from goal_auditor.workspace.git.reader import Git
from goal_auditor.workspace.logs import is_plain_log
from goal_auditor.workspace.snapshot.statcache import StatCache
from goal_auditor.workspace.snapshot.surroundings import Surroundings, look_around, stamps
from goal_auditor.workspace.snapshot.walk import Listing, Scope, walk


class Survey:
    def __init__(
        self, root: Path, state_dir: Path, scratch: Path, digests: StatCache, logs: frozenset[str]
    ) -> None:
        # Imported late: it is slow to load, and hooks need this package only to find the root.
        from goal_auditor.languages import bytecode_directories, toolchains

        self.root = root
        self._toolchains = toolchains()
        self._bytecode = set(bytecode_directories().values())
        self._state_dir = state_dir
        self._digests = digests
        self._logs = logs
        self.top = find_root(root)
        self.prefix = "" if self.top == root else f"{root.relative_to(self.top)}/"
        self._dirs, program = git_dirs(self.top), find_program("git", self.top)
        self.git = Git(program, self._dirs, scratch) if self._dirs and program else None
        self._listings: dict[str | None, Listing] = {}
        self._committed: dict[str | None, tuple[set[str], list[str]]] = {}

    @cached_property
    def head(self) -> str | None:
        return self.git.ask("rev-parse", "--verify", "--quiet", "HEAD") if self.git else None

    def why_no_git(self) -> str:
        if self._dirs:
            return "git is not installed"
        if os.path.lexists(self.top / ".git"):
            return ".git is not a git directory, nor a pointer to one that belongs to this checkout"
        return "the project is not a git repository"

    def commit(self, git: Git, oid: str) -> Commit:
        commit = Commit(git, oid, self.root, self.prefix, self._bytecode)
        # An agent's `git add -A` commits the log of one run, and the next run writes it again.
        commit.leave_out(filter(is_plain_log, self._logs))
        return commit

    def baseline_at(self, git: Git, oid: str, label: str) -> Baseline:
        commit = self.commit(git, oid)
        description = f"{label} ({oid[:12]})"
        baseline = Baseline(commit.tree, oid, description, commit.rule_files(".gitignore"), commit=oid)
        conversions = Conversions(self.root, self.prefix, commit.rule_files(".gitattributes"), git.config)
        if conversions.possible:
            tree, notices = conversions.apply(commit.tree, self.tree(baseline))
            baseline = replace(baseline, tree=tree, notices=notices)
        absent = [path for path in self._since(oid)[1] if git_dirs(self.root / path) is None]
        notices = notice_about("Submodules that changed but are not checked out were not compared", absent)
        return replace(baseline, notices=baseline.notices + notices)

    def listing(self, baseline: Baseline) -> Listing:
        if baseline.id not in self._listings:
            self._listings[baseline.id] = walk(self._scope(baseline))
            if baseline.ignore_files is not None:
                self._take_in_unignored(self._listings[baseline.id])
        return self._listings[baseline.id]

    def _take_in_unignored(self, listing: Listing) -> None:
        """Source that the change stops ignoring will be committed, so it must be seen."""
        from goal_auditor.languages.roles import SOURCE_SUFFIXES

        rules = CurrentRules(self.top, self.prefix)
        source = [path for path in listing.ignored_files if path.endswith(SOURCE_SUFFIXES)]
        unignored = stamps(self.root, [path for path in source if not rules.ignores(path)])
        if unignored:
            listing.files.update(unignored)
            listing.ignored_files = [path for path in listing.ignored_files if path not in unignored]

    def tree(self, baseline: Baseline) -> BoundedTree:
        listing = self.listing(baseline)
        return self._digests.tree(listing.files, listing.started_ns)

    def snapshot(self, baseline: Baseline, *, untrusted: bool) -> Snapshot:
        listing = self.listing(baseline)
        hidden = listing.caches + listing.secrets + listing.special + listing.logs + listing.worktrees
        masks: dict[str, Content | None] = dict.fromkeys(hidden)
        for path in listing.git_dirs:
            masks |= dot_git_masks(self.root, path)
        # A part of a repository gets no git directory, which would show the other parts.
        outside = None
        if self._dirs and not self.prefix and not untrusted and not self._relative(self._dirs.common):
            outside = self._dirs.common
        return Snapshot(
            tree=self.tree(baseline),
            head=self.head,
            masks=masks,
            git_dir=outside,
            git_masks=git_dir_masks(outside) if outside else {},
            notices=baseline.notices + _notices(listing),
            stamp=combined(listing.files.values()),
            worktrees=sorted(listing.worktrees),
            listing=listing,
        )

    def surroundings(self, listing: Listing) -> Surroundings:
        main = main_checkout(self.root, self._dirs.common) if self._dirs and not self.prefix else None
        return look_around(self.root, main, listing, self._toolchains)

    def committed_since(self, commit: str | None) -> set[str]:
        return self._since(commit)[0]

    def _scope(self, baseline: Baseline) -> Scope:
        return Scope(
            root=self.root,
            prefix=self.prefix,
            tracked=baseline.tree.entries if baseline.tree else (),
            # `git add --force` must not smuggle a file past the review of a branch. In a run,
            # though, a commit changes nothing.
            forced=self._since(baseline.id)[0] if baseline.id and baseline.id == baseline.commit else (),
            ignore_files=baseline.ignore_files,
            committed=lambda path: path not in baseline.secrets and path in self._since(baseline.commit)[0],
            state_dir=self._relative(self._state_dir),
            git_dir=self._relative(self._dirs.common) if self._dirs else None,
            toolchains=self._toolchains,
            logs=self._logs,
            is_worktree=self._is_worktree,
        )

    def _is_worktree(self, directory: str) -> bool:
        return self._dirs is not None and is_worktree_of(self._dirs.common, self.root / directory)

    def _since(self, commit: str | None) -> tuple[set[str], list[str]]:
        if self.git and commit not in self._committed:
            self._committed[commit] = committed_since(self.git, commit, self.head, self.prefix)
        return self._committed.get(commit, (set(), []))

    def _relative(self, path: Path) -> str | None:
        return str(path.relative_to(self.root)) if self.root in path.parents else None


def _notices(listing: Listing) -> tuple[str, ...]:
    huge = f"Files over {limits.MAX_FILE_BYTES >> 20} MB were compared by size and time only"
    return (
        *notice_about("Untracked secret files are hidden from the sandbox and the diff", listing.secrets),
        *notice_about(
            "Special files and unlistable directories are hidden from the sandbox", listing.special
        ),
        *notice_about("Directories that could not be read were not compared", listing.closed),
        *notice_about("Installed dependencies were not compared", listing.unignored_dependency_dirs),
        *notice_about("goal-auditor's own output is hidden from the sandbox and the diff", listing.logs),
        *notice_about("Other worktrees are hidden from the sandbox and the diff", listing.worktrees),
        *notice_about(huge, listing.huge),
    )
