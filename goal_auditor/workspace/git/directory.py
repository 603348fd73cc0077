"""A checkout's git directory: how it is found, and how much of it a box may see.

It is found from the files alone, and no git config has a say. A box sees the history and nothing
that could hold a credential: every other file is masked, and the config is replaced by a clean one.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from goal_auditor.core.tree import Content
from goal_auditor.system.files import read_small
from goal_auditor.system.paths import real
from goal_auditor.workspace.git import config as gitconfig


class GitDirs(NamedTuple):
    own: Path
    """Holds this checkout's HEAD."""
    common: Path
    """Holds the objects, refs and config. It differs from `own` in a linked worktree."""


def find_root(start: Path) -> Path:
    """The top of the repository that holds `start`, else `start`."""
    start = real(start)
    for directory in (start, *start.parents):
        if os.path.isfile(directory / ".git") or os.path.lexists(directory / ".git" / "HEAD"):
            return directory
    return start


def git_dirs(top: Path) -> GitDirs | None:
    """The git directory of the checkout at `top`.

    The project writes its own `.git`, so a pointer could name any repository of the user's.
    One that leads out of the checkout counts only if the other end points back.
    """
    dot_git = top / ".git"
    if os.path.islink(dot_git):
        return None
    own = dot_git if os.path.isdir(dot_git) else _follow(dot_git, "gitdir: ")
    if own is None or not os.path.isfile(own / "HEAD"):
        return None
    if os.path.lexists(own / "commondir"):
        common = _follow(own / "commondir")
        if common is None or common == top or not is_git_dir(common):
            return None
        if own.parent == common / "worktrees" and _follow(own / "gitdir") == dot_git:
            return GitDirs(own, common)
    elif is_git_dir(own) and (top in own.parents or _serves(own, top)):
        return GitDirs(own, own)
    return None


def is_worktree_of(common: Path, location: Path) -> bool:
    """Whether `location` is a linked worktree of the repository whose git directory is `common`."""
    dirs = git_dirs(location)
    return dirs is not None and dirs.common == common and dirs.own != common


def is_git_dir(path: Path) -> bool:
    return os.path.isfile(path / "HEAD") and all(
        os.path.isdir(path / part) and not os.path.islink(path / part) for part in ("objects", "refs")
    )


def _serves(git_dir: Path, top: Path) -> bool:
    """Whether a submodule's git directory names `top` as its checkout."""
    worktree = gitconfig.read(git_dir / "config").get(("core", "", "worktree"))
    return worktree is not None and _resolve(git_dir, worktree) == top


def _follow(pointer: Path, label: str = "") -> Path | None:
    text = read_small(pointer, 4096).rstrip("\r\n")
    return _resolve(pointer.parent, text.removeprefix(label)) if text and text.startswith(label) else None


def _resolve(base: Path, target: str) -> Path | None:
    return None if "\0" in target else real(base / target)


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
