"""One project, and the baselines and snapshots of it."""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.core.errors import UsageError
from goal_auditor.core.tree import Change, LeftOut, Tree
from goal_auditor.system.paths import main_checkout, real
from goal_auditor.workspace.baseline import Baseline, Snapshot
from goal_auditor.workspace.choice import choose
from goal_auditor.workspace.files import status_of
from goal_auditor.workspace.git.directory import git_dirs
from goal_auditor.workspace.in_use import is_in_use, mark_in_use
from goal_auditor.workspace.logs import is_plain_log, own_logs
from goal_auditor.workspace.snapshot.saved import PREFIX, Manifest, SavedBaselines, Watched
from goal_auditor.workspace.snapshot.statcache import StatCache
from goal_auditor.workspace.survey import Survey
from goal_auditor.workspace.uncommitted import uncommitted_files

if TYPE_CHECKING:
    from goal_auditor.core.report import Finding
    from goal_auditor.workspace.snapshot.frozen import FrozenCopy
    from goal_auditor.workspace.watch import Watch

_HOME = "workspace"
_SAVED = "the working tree at the start of the run"


class Workspace:
    """Safe to use from any thread, and beside other processes that share `state_dir`."""

    def __init__(self, root: Path, state_dir: Path, *, untrusted: bool = False) -> None:
        self.root = real(root)
        self._state_dir = real(state_dir)
        if not os.path.isdir(self.root):
            raise UsageError(f"{root} is not a directory. Name the project with --root.")
        if self._state_dir == self.root:
            raise UsageError(f"{root} is goal-auditor's own state directory. Name a project with --root.")
        self._untrusted = untrusted
        self._marked = False
        self._scratch = self._state_dir / _HOME / "cache"
        self._saved = SavedBaselines(self._state_dir / _HOME)
        key = self._key = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:32]
        self._digests = StatCache(self.root, self._scratch / f"{key}.files")
        self._log_record = self._state_dir / _HOME / "logs" / f"{key}.json"

    def choose_baseline(self, rev: str | None) -> Baseline:
        """`rev`; else a side branch's fork point; else HEAD if the tree differs from it; else its parent."""
        return choose(self._survey(), rev)

    def snapshot(self, baseline: Baseline) -> Snapshot:
        """The tree as it is now, under the baseline's ignore rules."""
        survey = self._survey()
        snapshot = survey.snapshot(baseline, untrusted=self._untrusted)
        if baseline.id and baseline.id.startswith(PREFIX):
            return replace(snapshot, surroundings=survey.surroundings(snapshot.listing))
        return snapshot

    def begin(self, rev: str | None) -> tuple[Baseline, Snapshot]:
        """`choose_baseline` and `snapshot` together, which saves a walk of the tree."""
        survey = self._survey()
        baseline = choose(survey, rev)
        return baseline, survey.snapshot(baseline, untrusted=self._untrusted)

    def save_baseline(self) -> Baseline:
        """Store the working tree as it is, uncommitted and untracked files included."""
        survey = self._survey()
        git, head = survey.git, survey.head
        tracked = survey.commit(git, head).tree if git and head else None
        start = Baseline(tracked, None, _SAVED, commit=head)
        listing, tree = survey.listing(start), survey.tree(start)
        manifest = Manifest(
            files=dict(tree.entries),
            ignore_files=listing.ignore_files,
            commit=head,
            secrets=sorted(listing.secrets),
            **vars(self._watch.record(listing, survey.surroundings(listing))),
        )
        return self._from_manifest(self._saved.save(manifest, tree), manifest)

    def load_baseline(self, id: str | None) -> Baseline:
        if id is None:
            return Baseline(None, None, "there was none")
        if id.startswith(PREFIX):
            return self._from_manifest(id, self._saved.manifest(id))
        survey = self._survey()
        if survey.git is None or (commit := survey.git.commit_id(id)) is None:
            raise UsageError(f"The baseline commit {id[:12]} is no longer in {self.root}. Fetch it again.")
        return survey.baseline_at(survey.git, commit, "commit")

    def save_turn(self, baseline: Baseline, snapshot: Snapshot, room: int) -> tuple[str, int]:
        """Store how the snapshot differs from a saved baseline. Returns an id, and the bytes of `room` used."""
        change = Change(baseline.tree, snapshot.tree)
        sizes = {}
        for path, status in change.paths.items():
            if status != "deleted":
                sizes[path] = status_of(snapshot.listing.files[path]).size
        return self._saved.save_turn(change, sizes, room)

    def load_turn(self, baseline: Baseline, id: str) -> Tree:
        """The id is one that `save_turn` gave, or the baseline's own."""
        assert baseline.tree is not None
        if id == baseline.id:
            return baseline.tree
        return self._saved.turn(id, baseline.tree)

    def main_checkout(self) -> Path | None:
        """The checkout that the project lies in, if it is a linked worktree."""
        dirs = git_dirs(self.root)
        return main_checkout(self.root, dirs.common) if dirs else None

    def empty_copy(self) -> "FrozenCopy":
        from goal_auditor.workspace.snapshot.frozen import FrozenCopy

        return FrozenCopy(self.root, self._scratch)

    def freeze(self, baseline: Baseline, copy: "FrozenCopy") -> None:
        """Fill the copy with the baseline and what it needs to run, and nothing that was written since."""
        from goal_auditor.workspace.snapshot.frozen import Saving

        assert baseline.tree is not None
        survey = self._survey()
        if baseline.id and baseline.id.startswith(PREFIX):
            saved_ns = self._saved.saved_ns(baseline.id)
            saving = Saving(saved_ns, self._saved.manifest(baseline.id).dependencies)
            copy.fill(baseline.tree, None, survey.listing(baseline), saving)
        else:
            copy.fill(baseline.tree, survey.tree(baseline), survey.listing(baseline), None)

    def has_left(self, baseline: Baseline) -> bool:
        """Whether HEAD does not descend from the baseline's commit. False if either is missing."""
        survey = self._survey()
        if survey.git is None or survey.head is None or baseline.commit in (None, survey.head):
            return False
        return survey.git.ask("merge-base", "--is-ancestor", str(baseline.commit), survey.head) is None

    def uncommitted_files(self, baseline: Baseline) -> list[str]:
        return uncommitted_files(self._survey(), baseline)

    def dependency_findings(self, baseline: Baseline, snapshot: Snapshot) -> list["Finding"]:
        """Edits to installed packages, since a saved baseline, that no install explains."""
        if baseline.id is None or snapshot.surroundings is None:
            return []
        saved, saved_ns = self._saved.manifest(baseline.id), self._saved.saved_ns(baseline.id)
        return self._watch.edited_packages(snapshot.surroundings, saved, saved_ns)

    def left_out(self, baseline: Baseline, snapshot: Snapshot, change: Change) -> list[LeftOut]:
        """The source files that a fresh checkout would lack, and that the change may need."""
        from goal_auditor.workspace.left_out import left_out

        around, written = snapshot.surroundings, None
        if baseline.id and around:
            earlier = self._saved.manifest(baseline.id).ignored_source if around.ignored else {}
            if earlier is not None:
                edited = self._watch.edited_source(snapshot.listing, around, earlier)
                written = [path for path in edited if path in around.ignored]
        return left_out(self._survey(), baseline, change, snapshot.listing, written)

    def watched(self, snapshot: Snapshot) -> Watched | None:
        """What `edited_since` compares with. None against a baseline that was not saved."""
        if snapshot.surroundings is None:
            return None
        return self._watch.record(snapshot.listing, snapshot.surroundings)

    def edited_since(self, earlier: Snapshot, watched: Watched, snapshot: Snapshot) -> bool:
        """Whether code outside the tree has changed in a way that no install or build explains."""
        before, around = earlier.surroundings, snapshot.surroundings
        if before is None or around is None or before.stamp == around.stamp:
            return False
        if self._watch.edited_source(snapshot.listing, around, watched.ignored_source or {}):
            return True
        return bool(self._watch.edited_packages(around, watched, before.started_ns))

    @cached_property
    def _watch(self) -> "Watch":
        # Imported late: it is slow to load, and hooks need this package only to find the root.
        from goal_auditor.workspace.watch import Watch

        return Watch(self.root, self._scratch / self._key)

    def _survey(self) -> Survey:
        if not self._marked:
            self._marked = True
            mark_in_use(self._state_dir / _HOME, self)
        logs = own_logs(self.root, self._log_record)
        return Survey(self.root, self._state_dir, self._scratch, self._digests, logs)

    def _from_manifest(self, id: str, manifest: Manifest) -> Baseline:
        # A run may be resumed with its output going to a file that was there at its start.
        logs = set(filter(is_plain_log, own_logs(self.root, self._log_record)))
        if not logs.isdisjoint(manifest.files):
            files = {path: entry for path, entry in manifest.files.items() if path not in logs}
            manifest = replace(manifest, files=files)
        tree = self._saved.tree(manifest)
        return Baseline(tree, id, _SAVED, manifest.ignore_files, manifest.commit, frozenset(manifest.secrets))


def any_workspace_in_use(state_dir: Path) -> bool:
    return is_in_use(state_dir / _HOME)


def prune_baselines(state_dir: Path, keep: Collection[str], *, unused_for_s: float = 24 * 3600) -> int:
    """Delete the saved baselines that are not in `keep`, and idle caches. Says how many baselines went.

    Recent ones stay, since a run that is just starting may not have recorded its baseline yet.
    """
    before = time.time() - unused_for_s
    for path in (state_dir / _HOME / "cache").glob("*"):
        with contextlib.suppress(OSError):
            if path.lstat().st_mtime >= before:
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
    return SavedBaselines(state_dir / _HOME).prune(keep, before)
