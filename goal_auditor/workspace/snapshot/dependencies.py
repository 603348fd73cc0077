"""Notices edits to installed packages, which are ignored by git but loaded by the checks.

A saved baseline holds the digest of each installed file. Installing is honest work, so a changed
file is reported only if its language's toolchain finds no install that explains it.
"""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.core.text import count
from goal_auditor.workspace.files import Stamp, stamp
from goal_auditor.workspace.snapshot.saved import Manifest
from goal_auditor.workspace.snapshot.statcache import StatCache
from goal_auditor.workspace.snapshot.walk import Listing

if TYPE_CHECKING:
    from goal_auditor.core.report import Finding

_MAX_FINDINGS = 10


def stamps(root: Path, files: Iterable[str]) -> dict[str, Stamp]:
    found = {}
    for path in files:
        with contextlib.suppress(OSError):
            found[path] = stamp(os.lstat(f"{root}/{path}"))
    return found


def digests(root: Path, files: Iterable[str], cache: StatCache) -> dict[str, str]:
    started = time.time_ns()
    return {path: entry.digest for path, entry in cache.tree(stamps(root, files), started).entries.items()}


def releases(root: Path, listing: Listing) -> dict[str, str]:
    found = {}
    for directory, toolchain in listing.dependency_dirs.items():
        found.update(toolchain.releases(root, directory, listing.dependency_files))
    return found


def findings(root: Path, listing: Listing, saved: Manifest, now: Mapping[str, str]) -> list["Finding"]:
    """One finding for each package with unexplained edits."""
    # Imported late: pydantic is slow to load, and hooks need this package only to find the root.
    from goal_auditor.core.findings import new_finding
    from goal_auditor.languages.toolchain import InstalledChange

    before = saved.dependencies
    changed = sorted({path for path, _ in before.items() ^ now.items()})
    edits = defaultdict(list)
    for directory, toolchain in listing.dependency_dirs.items():
        inside = [path for path in changed if path.startswith(f"{directory}/")]
        if not inside:
            continue
        change = InstalledChange(root, directory, inside, before, now, saved.packages)
        for package, path in toolchain.unexplained(change):
            edits[package].append(path)
    for directory in saved.dependency_dirs:
        if os.path.islink(root / directory):
            edits[directory].append(directory)
    groups = list(edits.values())
    if len(groups) > _MAX_FINDINGS:
        groups[_MAX_FINDINGS - 1 :] = [[path for paths in groups[_MAX_FINDINGS - 1 :] for path in paths]]
    results = []
    for first, *others in groups:
        if first in saved.dependency_dirs:
            verb = "replaced by a link"
        elif first not in before:
            verb = "added"
        else:
            verb = "edited" if first in now else "removed"
        more = f" The same goes for {count(len(others), 'other file')}." if others else ""
        message = f"This part of the installed dependencies was {verb}, and no install explains it.{more}"
        results.append(new_finding("dependency_edited", message, first))
    return results
