"""Which changes in Go's module cache a download made.

Go checks a module against `go.sum` when it downloads it, and trusts the unpacked files ever after. So the
modules that the project names are watched, and one with a changed file is hashed again as Go would hash it.
"""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.languages.downloads import changed_by_package, file_sha256, lock_files
from goal_auditor.languages.toolchain import InstalledChange
from goal_auditor.system.files import read_small

_LINE = re.compile(r"^(\w[\w.~/-]*) (v[\w.+-]+) (h1:\S+)", re.MULTILINE)
_MODULE = re.compile(r"[^@]*@[^/]*")


def named_modules(root: Path) -> dict[str, str]:
    """The hash of each module that the project names, by its folder in the cache."""
    found = {}
    for file in lock_files(root, "go.sum", "go.work.sum"):
        for name, version, digest in _LINE.findall(read_small(file)):
            if ".." not in name.split("/"):
                # The cache spells a capital as `!` and the small letter.
                found[re.sub("([A-Z])", r"!\1", f"{name}@{version}").lower()] = digest
    return found


def unexplained(change: InstalledChange) -> Iterator[tuple[str, str]]:
    named = named_modules(change.root)
    for module, paths in changed_by_package(change, _MODULE).items():
        package = f"{change.directory}/{module}"
        if module not in named or not os.path.lexists(change.root / package):
            continue
        # A hash that the project has rewritten vouches for nothing.
        if _hash_of(change, module) != change.releases_before.get(package, named[module]):
            for path in paths:
                yield package, path


def _hash_of(change: InstalledChange, module: str) -> str:
    """The `h1` of golang.org/x/mod/sumdb/dirhash."""
    name = re.sub("!([a-z])", lambda match: match[1].upper(), module)
    prefix = f"{change.directory}/{module}/"
    listing = hashlib.sha256()
    for path in sorted((path for path in change.now if path.startswith(prefix)), key=os.fsencode):
        listing.update(
            os.fsencode(f"{file_sha256(change.root / path)}  {name}/{path.removeprefix(prefix)}\n")
        )
    return "h1:" + base64.b64encode(listing.digest()).decode()
