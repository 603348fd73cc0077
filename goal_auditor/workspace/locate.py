"""Finding a project's repository from the files alone. No git config has a say in it."""

import os
from pathlib import Path
from typing import NamedTuple

from goal_auditor.system.files import read_small
from goal_auditor.workspace import gitconfig


class GitDirs(NamedTuple):
    own: Path
    """Holds this checkout's HEAD."""
    common: Path
    """Holds the objects, refs and config. It differs from `own` in a linked worktree."""


def find_root(start: Path) -> Path:
    """The top of the repository that holds `start`, else `start`."""
    start = Path(os.path.realpath(start))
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
        linked = common and own.parent == common / "worktrees" and _follow(own / "gitdir") == dot_git
        return GitDirs(own, common) if common and linked and common != top and is_git_dir(common) else None
    return GitDirs(own, own) if is_git_dir(own) and (top in own.parents or _serves(own, top)) else None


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
    return None if "\0" in target else Path(os.path.realpath(base / target))
