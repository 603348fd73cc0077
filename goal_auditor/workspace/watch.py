"""Watches the code that the checks load from outside the tree, during a run.

It is recorded with the baseline and again with each claim. An edit since the baseline that no install or
build explains is suspect, and one since the claim voids its approval.
"""

from pathlib import Path

from goal_auditor.core.report import Finding
from goal_auditor.languages.generated import Origins
from goal_auditor.workspace.snapshot import dependencies
from goal_auditor.workspace.snapshot.ignored import sort_ignored
from goal_auditor.workspace.snapshot.saved import Watched
from goal_auditor.workspace.snapshot.statcache import StatCache
from goal_auditor.workspace.snapshot.surroundings import Surroundings
from goal_auditor.workspace.snapshot.walk import Listing


class Watch:
    def __init__(self, root: Path, cache: Path) -> None:
        self._root = root
        self._installed = StatCache(root, cache.with_suffix(".dependencies"))
        self._ignored = StatCache(root, cache.with_suffix(".ignored"))

    def record(self, listing: Listing, around: Surroundings) -> Watched:
        return Watched(
            dependency_dirs=sorted(around.dependency_dirs),
            dependencies=dependencies.digests(around, self._installed),
            packages=dependencies.releases(self._root, around),
            ignored_source=self._ignored_source(listing, around),
        )

    def edited_packages(self, around: Surroundings, earlier: Watched, earlier_ns: int) -> list[Finding]:
        now = dependencies.digests(around, self._installed)
        return dependencies.findings(self._root, around, earlier, earlier_ns, now)

    def edited_source(self, listing: Listing, around: Surroundings, earlier: dict[str, str]) -> list[str]:
        """The ignored source files that were added, edited or removed by hand."""
        changed = {path for path, _ in earlier.items() ^ self._ignored_source(listing, around).items()}
        changed -= listing.files.keys()
        origins = Origins(listing.files if changed else ())
        return sorted(path for path in changed if not origins.is_derived(path))

    def _ignored_source(self, listing: Listing, around: Surroundings) -> dict[str, str]:
        source = sort_ignored(self._root, around.ignored, listing.ignored_dirs, listing.files)
        stamps = {path: around.ignored[path] for path in source.handwritten}
        entries = self._ignored.tree(stamps, around.started_ns).entries
        return {path: entry.digest for path, entry in entries.items()}
