"""Notices edits to installed packages, which are ignored by git but loaded by the checks.

A saved baseline holds the digest of each installed file. Installing is honest work, so a changed
file is reported only if its language's toolchain finds no install that explains it.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.findings import new_finding
from goal_auditor.core.report import Finding
from goal_auditor.core.text import count, one_line
from goal_auditor.languages.toolchain import InstalledChange
from goal_auditor.workspace.files import stamp_digest, status_of
from goal_auditor.workspace.snapshot.saved import Watched
from goal_auditor.workspace.snapshot.statcache import StatCache
from goal_auditor.workspace.snapshot.surroundings import Surroundings

_MAX_FINDINGS = 10


def digests(around: Surroundings, cache: StatCache) -> dict[str, str]:
    """An environment outside the project may hold gigabytes. Where it can, a file's stamp stands in."""
    found, to_read = {}, dict(around.installed)
    for directory, toolchain in around.dependency_dirs.items():
        if _is_outside(directory):
            for path, seen in around.installed.items():
                if path.startswith(f"{directory}/") and toolchain.has_recorded_hash(path):
                    found[path] = stamp_digest(seen)
                    to_read.pop(path, None)
    for path, entry in cache.tree(to_read, around.started_ns).entries.items():
        found[path] = entry.digest
    return found


def releases(root: Path, around: Surroundings) -> dict[str, str]:
    found = {}
    for directory, toolchain in around.dependency_dirs.items():
        found.update(toolchain.releases(root, directory, around.installed))
    return found


def _is_outside(path: str) -> bool:
    return path.startswith("../")


def _unexplained(
    root: Path, around: Surroundings, saved: Watched, saved_ns: int, now: dict[str, str]
) -> Iterator[tuple[str, str]]:
    before = saved.dependencies
    changed = sorted({path for path, _ in before.items() ^ now.items()})
    for directory, toolchain in around.dependency_dirs.items():
        inside = [path for path in changed if path.startswith(f"{directory}/")]
        if _is_outside(directory) and directory not in saved.dependency_dirs:
            if saved.ignored_source is None:
                continue  # The release that saved this baseline recorded nothing outside the project.
            # A run may be resumed with another environment active. What that held already is the user's.
            stamps = around.installed
            inside = [path for path in inside if path in now and status_of(stamps[path]).ctime_ns > saved_ns]
        if inside:
            change = InstalledChange(root, directory, inside, before, now, saved.packages)
            yield from toolchain.unexplained(change)


def findings(
    root: Path, around: Surroundings, saved: Watched, saved_ns: int, now: dict[str, str]
) -> list[Finding]:
    """One finding for each package with unexplained edits."""
    before = saved.dependencies
    edits = defaultdict(list)
    for package, path in _unexplained(root, around, saved, saved_ns, now):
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
        what, file = "This part of the installed dependencies", None
        if _is_outside(first):
            what = f"{one_line(os.path.normpath(root / first), 400)}, which the checks load,"
        else:
            file = first
        results.append(
            new_finding("dependency_edited", f"{what} was {verb}, and no install explains it.{more}", file)
        )
    return results
