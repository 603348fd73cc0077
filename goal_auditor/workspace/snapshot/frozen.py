"""A baseline written out to a directory of its own, which nothing that the agent does can reach.

It is made while the agent works, so no file is taken from the project on trust:

- A file of the baseline is checked against its digest, and comes from the store or from git if it differs.
- Installed packages and ignored files are needed to run the code, but may hold the work, as a build's output
  does. One is taken only if its ctime, which no program can set, shows it older than a saved baseline. An
  installed file is also taken if it still has the digest that the baseline recorded.
- A commit does not tell when the work began. It gets no ignored files, and the packages as they are now,
  with any installed copy of a changed file put back as it was.

The copy gets an empty git directory, since build tools look for one and the real one may hold the work.
"""

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from goal_auditor.core.errors import StoreError
from goal_auditor.core.tree import Change, Content, Tree
from goal_auditor.languages import toolchains
from goal_auditor.system.files import open_regular
from goal_auditor.system.paths import make_private
from goal_auditor.workspace.files import Unreadable, file_digest, mode_of, read_matching, stamp, status_of
from goal_auditor.workspace.limits import MAX_FILE_BYTES
from goal_auditor.workspace.snapshot.walk import Listing

MAX_IGNORED_BYTES = 512 * 1024**2
"""The smallest are taken first, since the largest are data and old builds."""

_PREFIX = "frozen-"
# The kernel stamps files from a clock that lags by up to one tick.
_CLOCK_TICK_NS = 10_000_000


@dataclass(frozen=True)
class Saving:
    """What a saved baseline knows of the files outside its tree."""

    time_ns: int
    installed: Mapping[str, str]
    """The digest of each installed file."""


class FrozenCopy:
    """Whoever makes one calls `remove`, which any thread may do, also while `fill` runs."""

    def __init__(self, root: Path, scratch: Path) -> None:
        self._root = root
        self._removed = threading.Event()
        self._filling = threading.Lock()
        self._links: dict[str, str] = {}
        with _as_store_error(scratch):
            make_private(scratch)
            # It is locked before it gets the name by which an abandoned copy is found.
            fresh = Path(tempfile.mkdtemp(dir=scratch))
            self._lock = os.open(fresh, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            self._home = fresh.rename(scratch / f"{_PREFIX}{fresh.name}")
            self.directory = self._home / "project"
            self.directory.mkdir()

    def fill(self, baseline: Tree, now: Tree | None, listing: Listing, saving: Saving | None) -> None:
        """`now` is needed only without `saving`. Packages go first, as the agent may be about to replace them."""
        with self._filling, _as_store_error(self._home):
            nested = _nested_checkouts(listing, baseline)
            installed = _outside(nested, listing.dependency_files)
            ignored = _outside(nested, listing.ignored_files)
            if saving:
                self._copy_older(installed, ignored, saving)
            else:
                assert now is not None
                self._copy_packages(installed, ignored, Change(baseline, now))
            for path in self._until_removed(list(baseline.entries)):
                self._write_from_baseline(path, baseline)
            if ".git" in listing.git_dirs and not self._removed.is_set():
                self._write(".git/HEAD", Content(b"ref: refs/heads/main\n"))
                for name in ("objects", "refs"):
                    (self.directory / ".git" / name).mkdir()
            # Links come last, so that nothing is ever written through one.
            for path in self._until_removed(list(self._links)):
                with contextlib.suppress(FileExistsError):
                    os.symlink(self._links[path], self.directory / path)
            _remove_abandoned(self._home.parent)

    def remove(self) -> None:
        self._removed.set()
        with self._filling:
            shutil.rmtree(self._home, ignore_errors=True)
            os.close(self._lock)

    def _until_removed(self, paths: list[str]) -> Iterator[str]:
        for path in paths:
            if self._removed.is_set():
                return
            yield path

    def _copy_older(self, installed: list[str], ignored: list[str], saving: Saving) -> None:
        before_ns = saving.time_ns - _CLOCK_TICK_NS
        for path, status in self._statuses(installed):
            if path not in saving.installed:
                continue
            if status.st_ctime_ns < before_ns or self._digest(path, status) == saving.installed[path]:
                self._copy(path, status)

        room = MAX_IGNORED_BYTES
        for path, status in sorted(self._statuses(ignored), key=lambda found: found[1].st_size):
            if status.st_ctime_ns < before_ns and status.st_size <= room and not self._removed.is_set():
                room -= status.st_size
                self._copy(path, status)

    def _copy_packages(self, installed: list[str], ignored: list[str], change: Change) -> None:
        assert change.before is not None
        work, names = {}, set()
        for path, how in change.paths.items():
            if how != "deleted":
                work[os.path.basename(path), change.after.entries[path].digest] = path
                names.add(os.path.basename(path))
        # An ignored `.venv` or `node_modules` may be a link to the real one.
        links: list[str] = []
        for toolchain in toolchains():
            links += filter(toolchain.is_install_target, ignored)

        for path, status in self._statuses(installed + links):
            name, source = os.path.basename(path), None
            if name in names and status.st_size:
                source = work.get((name, self._digest(path, status) or ""))
            if source is None:
                self._copy(path, status)
            elif source in change.before:
                self._write(path, change.before.content(source))

    def _statuses(self, paths: list[str]) -> Iterator[tuple[str, os.stat_result]]:
        for path in self._until_removed(paths):
            try:
                status = os.lstat(f"{self._root}/{path}")
            except OSError:
                continue
            yield path, status

    def _digest(self, path: str, status: os.stat_result) -> str | None:
        return file_digest(f"{self._root}/{path}", status_of(stamp(status)))

    def _copy(self, path: str, status: os.stat_result) -> None:
        """The file is left out unless it is still as `status` says when it has been read."""
        location = f"{self._root}/{path}"
        try:
            if stat.S_ISLNK(status.st_mode):
                target = os.readlink(location)
                if stamp(os.lstat(location)) == stamp(status):
                    self._write(path, Content(os.fsencode(target), "symlink"))
                return
            source = open_regular(location)
        except OSError:
            return
        place = self._place(path)
        with source, open(place, "wb") as copy:
            shutil.copyfileobj(source, copy)
            held_still = stamp(os.fstat(source.fileno())) == stamp(status)
        if not held_still:
            os.unlink(place)
            return
        os.chmod(place, 0o755 if mode_of(status.st_mode) == "executable" else 0o644)
        os.utime(place, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _write_from_baseline(self, path: str, baseline: Tree) -> None:
        entry = baseline.entries[path]
        # Most files are unchanged, and the project is quicker to read than the store.
        data = read_matching(self._root, path, entry, MAX_FILE_BYTES)
        if data is not None:
            self._write(path, Content(data, entry.mode))
            return
        with contextlib.suppress(Unreadable):
            self._write(path, baseline.content(path))

    def _write(self, path: str, content: Content) -> None:
        place = self._place(path)
        if content.mode == "symlink":
            self._links[path] = os.fsdecode(content.data)
            return
        with open(place, "wb") as file:
            file.write(content.data)
            if content.mode == "executable":
                os.fchmod(file.fileno(), 0o755)

    def _place(self, path: str) -> str:
        place = f"{self.directory}/{path}"
        if not os.path.isdir(os.path.dirname(place)):
            os.makedirs(os.path.dirname(place))
        return place


def _nested_checkouts(listing: Listing, baseline: Tree) -> tuple[str, ...]:
    """Worktrees and clones inside the project, such as agents make to work in. Each ends in a slash."""
    packages = tuple(f"{directory}/" for directory in listing.dependency_dirs)
    nested = []
    for git_dir in listing.git_dirs:
        folder = f"{os.path.dirname(git_dir)}/"
        if folder == "/" or folder.startswith(packages):
            continue
        if not any(path.startswith(folder) for path in baseline.entries):
            nested.append(folder)
    return tuple(nested)


def _outside(folders: tuple[str, ...], paths: list[str]) -> list[str]:
    return [path for path in paths if not path.startswith(folders)]


def _remove_abandoned(scratch: Path) -> None:
    """A copy whose lock is free was left by a process that was killed."""
    for home in scratch.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            descriptor = os.open(home, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(home)
            finally:
                os.close(descriptor)


@contextlib.contextmanager
def _as_store_error(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot copy the baseline to {directory}: {error.strerror}. Check the free space there."
        ) from error
