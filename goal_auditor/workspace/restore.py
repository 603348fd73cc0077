"""Puts saved files back into the project, and loses nothing by it.

This is the only code that writes to a project, and the agent has laid that project out. So it goes in three
steps, and only the last touches the project:

1. Every file is looked at. A link or a file where a directory belongs, or content that was not saved, stops
   it all.
2. Whatever will be overwritten is copied aside, and is on the disk before anything else happens.
3. Each file is written under another name and renamed into place. That replaces a link, symbolic or hard,
   and does not write through it. Directories are entered one by one, never by a link.

Nothing is ever deleted.
"""

import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.identity import now
from goal_auditor.core.tree import Content, Entry, Tree
from goal_auditor.system.files import open_regular, size_of_directory
from goal_auditor.system.paths import make_private
from goal_auditor.workspace.files import Unreadable, file_digest, mode_of, stamp, stamp_digest, status_of

MAX_COPIES_BYTES = 1024**3

_UNTOUCHED = "Nothing was restored."


class Restored(NamedTuple):
    paths: list[str]
    overwritten: list[str]
    copies: Path | None
    """The directory that holds what was overwritten."""


def restore(root: Path, tree: Tree, paths: Sequence[str], copies_home: Path) -> Restored:
    """Make these files of the project what they are in `tree`. Those that already are so are left alone."""
    differing, overwritten = [], {}
    for path in paths:
        present = _present(root, path)
        if present and _entry_on_disk(root / path, present) == tree.entries[path]:
            continue
        try:
            tree.content(path)
        except Unreadable:
            raise UsageError(
                f"{path!r} was too large to be saved, or could not be read. {_UNTOUCHED} Name only other files."
            ) from None
        differing.append(path)
        if present:
            overwritten[path] = present
    copies = None
    if overwritten:
        copies = _copy_aside(root, overwritten, copies_home)
    for done, path in enumerate(differing):
        try:
            _write(root, path, tree.content(path), overwritten.get(path))
        except OSError as error:
            kept = f" What was overwritten is in {copies}." if copies else ""
            raise UsageError(
                f"Cannot write {path!r}: {error.strerror}. {done} of {len(differing)} files were restored."
                f"{kept} Correct that, and restore again."
            ) from error
    return Restored(differing, list(overwritten), copies)


def _present(root: Path, path: str) -> os.stat_result | None:
    """The status of the file or link that lies there now."""
    names = path.split("/")
    if not {"", ".", ".."}.isdisjoint(names):
        raise StoreError(f"The saved files are damaged: {path!r} is no path in the project. {_UNTOUCHED}")
    for depth in range(1, len(names) + 1):
        part = "/".join(names[:depth])
        try:
            status = os.lstat(root / part)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UsageError(f"Cannot look at {part!r}: {error.strerror}. {_UNTOUCHED}") from error
        if part != path and not stat.S_ISDIR(status.st_mode):
            what = "a link" if stat.S_ISLNK(status.st_mode) else "a file"
            raise UsageError(
                f"{part!r} was a directory, and is {what} now. {_UNTOUCHED} Move it away, and restore again."
            )
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        raise UsageError(
            f"{path!r} is a directory or a special file now. {_UNTOUCHED} Move it away, and restore again."
        )
    return status


def _entry_on_disk(file: Path, status: os.stat_result) -> Entry:
    seen = stamp(status)
    return Entry(file_digest(str(file), status_of(seen)) or stamp_digest(seen), mode_of(status.st_mode))


def _copy_aside(root: Path, files: dict[str, os.stat_result], home: Path) -> Path:
    if size_of_directory(home) + sum(status.st_size for status in files.values()) > MAX_COPIES_BYTES:
        raise UsageError(
            f"The copies of what `restore` overwrites would come to over {MAX_COPIES_BYTES >> 20:,} MiB for this "
            f"run. {_UNTOUCHED} Move the large files away yourself, or delete older copies from {home}."
        )
    try:
        make_private(home)
        copies = Path(tempfile.mkdtemp(prefix=f"{now().astimezone():%Y%m%d-%H%M%S}-", dir=home))
        for path, status in files.items():
            _copy(root / path, copies / path, status)
    except OSError as error:
        raise StoreError(f"Cannot save what would be overwritten: {error}. {_UNTOUCHED}") from error
    return copies


def _copy(source: Path, target: Path, status: os.stat_result) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(status.st_mode):
        target.symlink_to(os.readlink(source))
        return
    with open_regular(source) as original, target.open("xb") as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fchmod(copy.fileno(), status.st_mode & 0o777)
        os.fsync(copy)


def _write(root: Path, path: str, content: Content, replaced: os.stat_result | None) -> None:
    *parents, name = path.split("/")
    draft = f".goal-auditor-{secrets.token_hex(6)}"
    with _directory(root, parents) as directory:
        try:
            if content.mode == "symlink":
                os.symlink(content.data, draft, dir_fd=directory)
            else:
                _write_file(directory, draft, content, replaced)
            os.rename(draft, name, src_dir_fd=directory, dst_dir_fd=directory)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=directory)


def _write_file(directory: int, name: str, content: Content, replaced: os.stat_result | None) -> None:
    """Only whether a file is executable was saved. Its other permissions stay as they are now."""
    permissions = 0o777 if content.mode == "executable" else 0o666
    with open(
        os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions, dir_fd=directory), "wb"
    ) as file:
        if replaced and mode_of(replaced.st_mode) == content.mode:
            os.fchmod(file.fileno(), replaced.st_mode & 0o777)
        file.write(content.data)


@contextmanager
def _directory(root: Path, names: Sequence[str]) -> Iterator[int]:
    """A descriptor of this directory of the project, which is made if it is missing."""
    flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
    descriptor = os.open(root, flags)
    try:
        for name in names:
            with suppress(FileExistsError):
                os.mkdir(name, dir_fd=descriptor)
            outer, descriptor = descriptor, os.open(name, flags, dir_fd=descriptor)
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)
