"""What the checks can load besides the tree: ignored files, and installed packages wherever they lie.

Only a run looks at these, since only a run has an earlier state to compare them with. Every path is
relative to the project, so one that lies outside starts with `../`.
"""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.workspace import limits
from goal_auditor.workspace.files import Stamp, stamp
from goal_auditor.workspace.snapshot.walk import Listing

if TYPE_CHECKING:
    from goal_auditor.languages.toolchain import Toolchain


@dataclass(frozen=True)
class Surroundings:
    started_ns: int
    dependency_dirs: Mapping[str, "Toolchain"]
    installed: Mapping[str, Stamp]
    ignored: Mapping[str, Stamp]

    @cached_property
    def stamp(self) -> str:
        """Moves whenever one of the files is written, added, moved or removed."""
        logs = {path: seen for path, seen in self.ignored.items() if path.endswith(".log")}
        return self.stamp_without_logs + _digest(logs)

    @cached_property
    def stamp_without_logs(self) -> str:
        others = {path: seen for path, seen in self.ignored.items() if not path.endswith(".log")}
        return _digest(self.installed) + _digest(others)


def look_around(
    root: Path, main: Path | None, listing: Listing, toolchains: Sequence["Toolchain"]
) -> Surroundings:
    """`main` is the checkout that the project lies in, if it is a worktree there."""
    started = time.time_ns()
    directories = dict(listing.dependency_dirs)
    installed = stamps(root, listing.dependency_files)
    for toolchain in toolchains:
        for location, parts in toolchain.installed_outside(root, main).items():
            directory = os.path.relpath(location, root)
            directories[directory] = toolchain
            installed.update(stamps(root, _files_in(root, directory, parts, toolchain)))
    return Surroundings(started, directories, installed, stamps(root, listing.ignored_files))


def stamps(root: Path, files: Iterable[str]) -> dict[str, Stamp]:
    found, prefix = {}, f"{root}/"
    for path in files:
        with contextlib.suppress(OSError):
            found[path] = stamp(os.lstat(prefix + path))
    return found


def _files_in(root: Path, directory: str, parts: Iterable[str], toolchain: "Toolchain") -> Iterator[str]:
    """Caches are left out, and no link is followed."""
    pending, visited = [], 0
    for part in parts:
        path = os.path.normpath(f"{directory}/{part}")
        if os.path.isdir(root / path) and not os.path.islink(root / path):
            pending.append(f"{path}/")
        else:
            yield path
    while pending:
        parent = pending.pop()
        with contextlib.suppress(OSError), os.scandir(f"{root}/{parent}") as entries:
            for entry in entries:
                visited += 1
                if entry.is_dir(follow_symlinks=False):
                    if not toolchain.is_cache_directory(parent, entry.name, ()):
                        pending.append(f"{parent}{entry.name}/")
                elif not entry.name.endswith(toolchain.cache_suffixes):
                    yield parent + entry.name
        if visited > limits.MAX_VISITED:
            raise limits.too_large(f"{limits.MAX_VISITED:,} files, counting those in {directory}")


def _digest(files: Mapping[str, Stamp]) -> str:
    names = sorted(files)
    digest = hashlib.sha256(os.fsencode("\0".join(names)))
    digest.update(b"".join(map(files.__getitem__, names)))
    return digest.hexdigest()[:32]
