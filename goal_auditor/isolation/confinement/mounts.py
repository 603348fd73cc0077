"""The arguments that make bubblewrap show a program the user's machine, with only some of it writable.

The whole file system is bound read-only, and the exceptions are mounted over it, parents before children.
Three things need care:

- A mount point cannot be renamed, but its parent can, and a new file could then take the old path. So each
  folder between a writable place and something guarded inside it is made a mount point too.
- A socket works on a read-only mount, and Docker's, systemd's or tmux's would start an unconfined process. So
  /run and the temporary folders are replaced, and any other socket is covered.
- Root could unmount all this, or reach the real files through another process's /proc/PID/root. So the
  program gets no capability that allows either, and a /proc with its own processes only.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from goal_auditor.core.errors import SandboxError
from goal_auditor.system.paths import links_on_the_way, real
from goal_auditor.system.tree import CONFINED_MARKER

TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
_RUN = Path("/run")
_DEV = Path("/dev")


@dataclass
class Layout:
    """Links are resolved in every path, except in `needed`."""

    writable: list[Path] = field(default_factory=list)
    guarded: list[Path] = field(default_factory=list)
    """Read-only, even inside what is writable."""
    hidden: list[Path] = field(default_factory=list)
    """A folder looks empty. A file or a socket cannot be opened."""
    needed: list[Path] = field(default_factory=list)
    """Readable, even in a folder that is replaced."""
    scratch: Path | None = None
    """Where the temporary folders are kept. With none, they end with the program."""


class _Mounts:
    def __init__(self) -> None:
        self._mounts: dict[Path, tuple[str, ...]] = {Path("/"): ("--ro-bind", "/")}
        self.replaced: set[Path] = set()

    def add(self, path: Path, *words: str) -> None:
        self._mounts[path] = words
        self.replaced.discard(path)

    def replace(self, path: Path, *words: str) -> None:
        self._mounts[path] = words
        self.replaced.add(path)

    def holder(self, path: Path) -> Path:
        """The mount point that `path` is seen through."""
        return next(place for place in (path, *path.parents) if place in self._mounts)

    def is_shown(self, path: Path) -> bool:
        return self.holder(path) not in self.replaced

    def is_writable(self, path: Path) -> bool:
        return self.is_shown(path) and self._mounts[self.holder(path)][0] == "--bind"

    def pin_parents(self, path: Path) -> None:
        for parent in path.parents:
            if self.is_writable(parent):
                self.add(parent, "--bind", str(parent))

    def words(self) -> Iterator[str]:
        for path in sorted(self._mounts):
            yield from (*self._mounts[path], str(path))


def arguments(layout: Layout, cwd: Path) -> list[str]:
    """For bwrap, before the command. There is no --die-with-parent: the keeper ends a turn more gently."""
    mounts = _Mounts()
    _replace_shared_folders(mounts, layout.scratch)
    for path in (*layout.needed, *layout.writable, *layout.guarded):
        _show(mounts, path)
    for path in filter(os.path.exists, layout.writable):
        mounts.add(path, "--dev-bind" if path.is_relative_to(_DEV) else "--bind", str(path))
    for path in sorted(filter(os.path.exists, layout.guarded)):
        if mounts.is_writable(path):
            mounts.add(path, "--ro-bind", str(path))
            mounts.pin_parents(path)
    for path in sorted(filter(os.path.exists, layout.hidden)):
        if mounts.is_shown(path):
            mounts.replace(path, *_cover(path))
            mounts.pin_parents(path)

    words = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
    if os.getuid() == 0:
        # Root needs it to map itself into the user namespace of an agent's own sandbox.
        words += ["--cap-add", "CAP_SETFCAP"]
    return [*words, *mounts.words(), "--remount-ro", str(_RUN), "--chdir", str(cwd)]


def require_fixed(path: Path, writable: list[Path]) -> None:
    """No mount can cover a link, so one in a writable folder could be pointed anywhere."""
    for link in links_on_the_way(path):
        for folder in writable:
            if folder in link.parents:
                raise SandboxError(
                    f"The agent cannot be confined: it may write to {folder}, so it could point the link "
                    f"{link} elsewhere. Put the real file or folder there, or keep it in another place."
                )


def _cover(path: Path) -> tuple[str, ...]:
    if os.path.isdir(path):
        return ("--tmpfs",)
    return ("--ro-bind", os.devnull)


def _replace_shared_folders(mounts: _Mounts, scratch: Path | None) -> None:
    mounts.replace(_DEV, "--dev")
    mounts.replace(Path("/proc"), "--proc")
    mounts.replace(_RUN, "--tmpfs")
    mounts.replace(CONFINED_MARKER, "--dir")
    for entry in filter(os.path.islink, _RUN.iterdir()):  # NixOS keeps its programs behind these.
        mounts.add(entry, "--symlink", os.readlink(entry))
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    if os.path.isabs(runtime) and os.path.isdir(runtime):
        mounts.replace(real(runtime), "--tmpfs")
    for folder in filter(os.path.isdir, TEMPORARY):
        if scratch is None:
            mounts.replace(real(folder), "--tmpfs")
        else:
            own = scratch / "-".join(folder.parts[1:])
            own.mkdir(exist_ok=True)
            for name in os.listdir(own):
                if os.path.islink(own / name) and os.path.islink(folder / name):
                    os.unlink(
                        own / name
                    )  # `_show` made it for an earlier turn, and bwrap cannot make it twice.
            mounts.replace(real(folder), "--bind", str(own))
            # Codex's sandbox finds this second path to /tmp in the mount table, and fails if it is not there.
            mounts.replace(own, "--bind", str(own))


def _show(mounts: _Mounts, path: Path) -> None:
    """Bring a path back, read-only, if it or a link on the way to it lies in a replaced folder."""
    if not os.path.exists(path):
        return
    for step in (*links_on_the_way(path), real(path)):
        folder = mounts.holder(step)
        if folder not in mounts.replaced or step == folder or folder in (_DEV, Path("/proc")):
            continue
        shown = step
        if folder in map(real, TEMPORARY):
            # With what lies beside it, as a script needs its other files. /run has sockets beside everything.
            shown = folder / step.relative_to(folder).parts[0]
        if os.path.islink(shown):
            mounts.add(shown, "--symlink", os.readlink(shown))
        else:
            mounts.add(shown, "--ro-bind", str(shown))
