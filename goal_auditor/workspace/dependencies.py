"""The watch on ignored code that the checks load."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.core.text import count
from goal_auditor.workspace import node_modules, virtualenvs
from goal_auditor.workspace.saved import Manifest
from goal_auditor.workspace.stamps import Stamp, stamp
from goal_auditor.workspace.statcache import StatCache
from goal_auditor.workspace.walk import Listing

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


def node_releases(root: Path, listing: Listing) -> dict[str, str]:
    return {
        package: release
        for directory in listing.dependency_dirs
        if _is_node(directory)
        for package, release in node_modules.releases(root, directory, listing.dependency_files).items()
    }


def findings(root: Path, listing: Listing, saved: Manifest, now: Mapping[str, str]) -> list["Finding"]:
    """One finding for each package with unexplained edits."""
    # Imported late: pydantic is slow to load, and hooks need this package only to find the root.
    from goal_auditor.core.report import Finding

    before = saved.dependencies
    changed = sorted({path for path, _ in before.items() ^ now.items()})
    edits = defaultdict(list)
    for directory in listing.dependency_dirs:
        inside = [path for path in changed if path.startswith(f"{directory}/")]
        if not inside:
            continue
        if _is_node(directory):
            unexplained = node_modules.unexplained(root, directory, inside, saved.packages, now)
        else:
            unexplained = virtualenvs.unexplained(root, directory, inside, before, now)
        for package, path in unexplained:
            edits[package].append(path)
    for directory in saved.dependency_dirs:
        if os.path.islink(root / directory):
            edits[directory].append(directory)
    groups = list(edits.values())
    if len(groups) > _MAX_FINDINGS:
        groups[_MAX_FINDINGS - 1 :] = [[path for paths in groups[_MAX_FINDINGS - 1 :] for path in paths]]
    results = []
    for first, *others in groups:
        verb = "added" if first not in before else "removed" if first not in now else "edited"
        if first in saved.dependency_dirs:
            verb = "replaced by a link"
        more = f" The same goes for {count(len(others), 'other file')}." if others else ""
        message = f"This part of the installed dependencies was {verb}, and no install explains it.{more}"
        results.append(Finding(kind="dependency_edited", level="suspect", file=first, message=message))
    return results


def _is_node(directory: str) -> bool:
    return directory.rpartition("/")[2] == "node_modules"
