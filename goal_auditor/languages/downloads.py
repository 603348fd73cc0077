"""What the languages share that load packages straight from a cache of downloads, as Go and Rust do."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path

from goal_auditor.languages.toolchain import InstalledChange
from goal_auditor.system.files import open_regular


def lock_files(root: Path, *names: str) -> list[Path]:
    """At the project's top, and in the two levels below it."""
    found: list[Path] = []
    for name in names:
        for level in ("*/*/", "*/", ""):
            found += sorted(root.glob(level + name))
    return found


def changed_by_package(change: InstalledChange, package: re.Pattern[str]) -> dict[str, list[str]]:
    """`package` matches a package's folder at the start of a path in the cache."""
    grouped = defaultdict(list)
    for path in change.changed:
        match = package.match(path.removeprefix(f"{change.directory}/"))
        if match:
            grouped[match[0]].append(path)
    return grouped


def file_sha256(path: Path) -> str:
    """Empty for anything but a regular file that can be read."""
    try:
        with open_regular(path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
