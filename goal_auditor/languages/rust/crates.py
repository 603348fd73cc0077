"""Which changes among Cargo's unpacked crates a download made.

Cargo checks a crate's archive against `Cargo.lock` when it downloads it, and trusts the unpacked files ever
after. So the crates that the project names are watched, and a changed file is compared with its archive. A
git dependency has no archive. There, a download is what was written before Cargo marked the checkout as done.
"""

import hashlib
import os
import re
import tarfile
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from goal_auditor.languages.downloads import changed_by_package, file_sha256, lock_files
from goal_auditor.languages.toolchain import InstalledChange
from goal_auditor.system.files import read_small

_CRATE = re.compile(r"(?:registry/src|git/checkouts)/[^/]+/[^/]+")
_PLAIN_NAME = re.compile(r"\w[\w.+-]*")
_DONE = ".cargo-ok"


def named_crates(root: Path, home: Path) -> dict[str, str]:
    """The checksum or commit of each unpacked crate that the project names, by its folder in Cargo's home."""
    registries = list(home.glob("registry/src/*"))
    checkouts = list(home.glob("git/checkouts/*/*"))
    found = {}
    for package in _locked_packages(root):
        match package:
            case {"name": str(name), "version": str(version), "source": str(source)}:
                if source.startswith("git+"):
                    pin = source.rpartition("#")[2]
                    folders = [folder for folder in checkouts if pin.startswith(folder.name)]
                elif _PLAIN_NAME.fullmatch(f"{name}-{version}"):
                    pin = str(package.get("checksum", ""))
                    folders = [registry / f"{name}-{version}" for registry in registries]
                else:
                    continue
                for folder in filter(os.path.lexists, folders):
                    found[str(folder.relative_to(home))] = pin
    return found


def unexplained(change: InstalledChange) -> Iterator[tuple[str, str]]:
    home = change.root / change.directory
    named = named_crates(change.root, home)
    for crate, paths in changed_by_package(change, _CRATE).items():
        if crate not in named:
            continue
        package = f"{change.directory}/{crate}"
        if crate.startswith("git/"):
            edited = _edited_in_checkout(change, package, paths)
        else:
            archive = home / f"{crate.replace('/src/', '/cache/', 1)}.crate"
            # A checksum that the project has rewritten vouches for nothing.
            packed = _packed_files(archive, change.releases_before.get(package) or named[crate])
            edited = []
            for path in paths:
                name = path.removeprefix(f"{package}/")
                if name != _DONE and packed.get(name) != _present_digest(change, path):
                    edited.append(path)
        for path in edited:
            yield package, path


def _present_digest(change: InstalledChange, path: str) -> str | None:
    if path not in change.now:
        return None
    return file_sha256(change.root / path)


def _edited_in_checkout(change: InstalledChange, package: str, paths: list[str]) -> list[str]:
    edited = []
    for path in paths:
        if path.startswith(f"{package}/.git/"):
            continue
        try:
            done_ns = os.lstat(change.root / package / _DONE).st_ctime_ns
            if os.lstat(change.root / path).st_ctime_ns > done_ns:
                edited.append(path)
        except OSError:
            edited.append(path)
    return edited


def _packed_files(archive: Path, checksum: str) -> dict[str, str]:
    """The digest of each file in the archive. Empty unless the archive is the one that the checksum names."""
    if not checksum or file_sha256(archive) != checksum:
        return {}
    packed = {}
    with suppress(OSError, EOFError, tarfile.TarError, zlib.error), tarfile.open(archive, "r:gz") as members:
        for member in filter(tarfile.TarInfo.isfile, members):
            content = members.extractfile(member)
            assert content is not None
            digest = hashlib.sha256()
            while piece := content.read(1 << 20):
                digest.update(piece)
            packed[member.name.partition("/")[2]] = digest.hexdigest()
    return packed


def _locked_packages(root: Path) -> Iterator[dict[str, object]]:
    for file in lock_files(root, "Cargo.lock"):
        with suppress(ValueError, RecursionError):
            packages = tomllib.loads(read_small(file)).get("package")
            if isinstance(packages, list):
                yield from (package for package in packages if isinstance(package, dict))
