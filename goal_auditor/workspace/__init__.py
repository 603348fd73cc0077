"""What the project holds now and what it held before, learned without trusting or running any of it."""

from goal_auditor.workspace.baseline import Baseline, Snapshot
from goal_auditor.workspace.clone import check_out, clone, is_git_url
from goal_auditor.workspace.diff import render_diff
from goal_auditor.workspace.gitconfig import without_credentials
from goal_auditor.workspace.locate import find_root
from goal_auditor.workspace.workspace import Workspace, prune_baselines

__all__ = [
    "Baseline",
    "Snapshot",
    "Workspace",
    "check_out",
    "clone",
    "find_root",
    "is_git_url",
    "prune_baselines",
    "render_diff",
    "without_credentials",
]
