"""The two sides of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from goal_auditor.core.text import count
from goal_auditor.core.tree import Edits, Tree
from goal_auditor.workspace.snapshot.surroundings import Surroundings
from goal_auditor.workspace.snapshot.walk import Listing


@dataclass(frozen=True)
class Baseline:
    tree: Tree | None
    id: str | None
    """A commit id, or `snapshot:` and the digest of a saved baseline."""
    description: str
    """Which baseline was chosen; with no tree, why there is none."""
    ignore_files: Mapping[str, str] | None = field(default=None, repr=False)
    """The text of each `.gitignore`, by its directory in the repository. None: use today's."""
    commit: str | None = None
    """The commit that it is, or that was checked out when it was saved."""
    secrets: frozenset[str] = frozenset()
    """Files that were untracked secrets when it was saved. Committing them does not reveal them."""
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Snapshot:
    tree: Tree
    head: str | None
    masks: Edits
    """What a sandbox must hide or replace, relative to the project."""
    git_dir: Path | None
    """A linked worktree's or a submodule's git directory, which lies outside the project."""
    git_masks: Edits
    notices: tuple[str, ...]
    """What the auditor and the user should know was hidden or not compared."""
    stamp: str
    """Moves whenever a file of the tree is written, even if its old content is put back."""
    worktrees: Sequence[str]
    """The repository's other worktrees that lie in the project. They are no part of the tree."""
    listing: Listing = field(repr=False)
    surroundings: Surroundings | None = field(default=None, repr=False)
    """Only against a saved baseline."""

    @property
    def about_worktrees(self) -> str:
        """For one whose work may lie in another worktree. Empty if there is none."""
        what = "Work in another worktree counts only once it is merged or copied into the project's own files"
        return "".join(notice_about(what, self.worktrees))


def notice_about(what: str, paths: Sequence[str], shown: int = 5) -> tuple[str, ...]:
    """A notice about these paths, if there are any."""
    if not paths:
        return ()
    more = f" and {count(len(paths) - shown, 'other')}" if len(paths) > shown else ""
    return (f"{what}: {', '.join(repr(path[:200]) for path in sorted(paths)[:shown])}{more}.",)
