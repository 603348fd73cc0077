"""What the project holds now and what it held before, learned without trusting or running any of it.

`Workspace` is the way in. `git/` reads commits from a repository that may be hostile, `snapshot/`
reads and saves the files on disk, and a `Survey` joins the two into a `Baseline` and a `Snapshot`.
"""

from goal_auditor.workspace.baseline import Baseline, Snapshot
from goal_auditor.workspace.diff import render_diff, render_wide_diff
from goal_auditor.workspace.git.clone import check_out, clone, is_git_url
from goal_auditor.workspace.git.config import without_credentials
from goal_auditor.workspace.git.directory import find_root
from goal_auditor.workspace.snapshot.saved import Watched
from goal_auditor.workspace.workspace import Workspace, any_workspace_in_use, prune_baselines

__all__ = [
    "Baseline",
    "Snapshot",
    "Watched",
    "Workspace",
    "any_workspace_in_use",
    "check_out",
    "clone",
    "find_root",
    "is_git_url",
    "prune_baselines",
    "render_diff",
    "render_wide_diff",
    "without_credentials",
]
