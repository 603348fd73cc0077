"""From a linked git worktree back to its main checkout, by the files alone."""

import os
from pathlib import Path

from goal_auditor.system.files import read_small
from goal_auditor.system.paths import real


def in_main_checkout(folder: Path) -> Path | None:
    """The same folder in the main checkout. None unless `folder` is in a worktree that its repository lists."""
    folder = real(folder)
    for top in (folder, *folder.parents):
        if os.path.lexists(top / ".git"):
            break
    pointer = read_small(top / ".git", 4096).rstrip("\r\n")
    if not pointer.startswith("gitdir: ") or "\0" in pointer:
        return None
    own = real(top / pointer.removeprefix("gitdir: "))
    back = read_small(own / "gitdir", 4096).rstrip("\r\n")
    if own.parts[-3:-1] != (".git", "worktrees") or "\0" in back or real(own / back) != top / ".git":
        return None
    return own.parents[2] / folder.relative_to(top)
