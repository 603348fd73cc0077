"""A git directory as a sandbox may see it: the history, and nothing that could hold a credential."""

import os
import re
from pathlib import Path

from goal_auditor.core.tree import Content
from goal_auditor.system.files import read_small
from goal_auditor.workspace import gitconfig
from goal_auditor.workspace.locate import is_git_dir

# Reflogs and FETCH_HEAD are left out on purpose: they quote the URLs that were pulled from.
_SHOWN = re.compile(
    r"objects|refs|reftable|packed-refs|shallow|index|sharedindex\.\w+|info|hooks|lfs|description"
    r"|commondir|gitdir|HEAD|(ORIG|MERGE|REBASE|REVERT|CHERRY_PICK)_HEAD"
)


def dot_git_masks(root: Path, path: str) -> dict[str, Content | None]:
    """Masks for something named `.git`. If it is not git's, it is only a place to hide things."""
    location = root / path
    if not os.path.islink(location) and is_git_dir(location):
        return {f"{path}/{inner}": edit for inner, edit in git_dir_masks(location).items()}
    return {} if re.fullmatch(r"gitdir: [^\n]*\n?", read_small(location, 8192)) else {path: None}


def git_dir_masks(git_dir: Path) -> dict[str, Content | None]:
    """Masks relative to a git directory, covering its submodules and its worktrees."""
    masks: dict[str, Content | None] = {}
    pending = [""]
    while pending:
        directory = pending.pop()
        try:
            with os.scandir(git_dir / directory) as entries:
                children = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        except OSError:
            masks[directory.rstrip("/") or "config"] = None
            continue
        # Between `modules` and a submodule's git directory lie the folders of its name.
        is_folder = children.get("HEAD", True)
        for name, is_directory in children.items():
            path = directory + name
            if is_directory and (is_folder or name in ("modules", "worktrees")):
                pending.append(f"{path}/")
            elif name == "config" and not is_directory:
                config = gitconfig.read(git_dir / path)
                keep_worktree = "/modules/" in f"{git_dir}/{directory}"
                masks[path] = Content(gitconfig.cleaned(config, keep_worktree=keep_worktree))
            elif not _SHOWN.fullmatch(name):
                masks[path] = None
    return masks
