"""Which changes in a virtualenv an installer made. Each install lists its files' hashes in a RECORD."""

import base64
import csv
import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from goal_auditor.languages.toolchain import InstalledChange
from goal_auditor.system.files import open_regular, read_small

_LOADED = re.compile(r"bin/(?!(de)?activate|Activate|pydoc\.bat).*|lib|lib(64)?/.*", re.DOTALL)
_METADATA = re.compile(r"\.(dist|egg)-info/(?!entry_points\.txt$)|\.egg-link$")
_MADE_WITH_THE_ENVIRONMENT = re.compile(r"bin/(python|pypy|𝜋thon)[\d.t]*|lib.*/_virtualenv\.(py|pth)")
_INSTALLERS_ROW = re.compile(r"^(\.\./)+bin/|\.pyc,,$|\.dist-info/(?!entry_points\.txt,)[^/]+,")
_IN_A_PACKAGE = re.compile(r"/site-packages/[^/]+(?<!-info)/")
_MAX_RECORD_BYTES = 128 * 1024**2


class _Listed(NamedTuple):
    record: str
    hash: str


def unexplained(change: InstalledChange) -> Iterator[tuple[str, str]]:
    """Each such file, after the name of its package."""
    root, venv, now = change.root, change.directory, change.now
    listed = _listed_files(root, venv, now)
    current = releases(root, venv, now)
    recreated = f"{venv}/pyvenv.cfg" in change.changed
    for path in change.changed:
        inner = path.removeprefix(f"{venv}/")
        if not _LOADED.fullmatch(inner) or _METADATA.search(inner):
            continue
        claims = listed.get(path, [])
        if path not in now:
            explained = not claims
        elif claims:
            # The same release has the same code. Only its scripts are written at install time.
            may_differ = inner.startswith("bin/")
            explained = any(
                _matches(root / path, claim.hash) and (may_differ or _is_new(claim.record, change, current))
                for claim in claims
            )
        else:
            explained = (recreated and _is_stock(root, path, inner)) or _only_adds_paths(root, path)
        if not explained:
            yield claims[0].record if claims else path, path


def releases(root: Path, venv: str, files: Iterable[str]) -> dict[str, str]:
    """For each RECORD, a digest of what it says of the code. Its other rows depend on the installer."""
    found = {}
    for record in files:
        if record.endswith(".dist-info/RECORD") and record.startswith(f"{venv}/"):
            rows = read_small(root / record, _MAX_RECORD_BYTES).splitlines()
            code = sorted(row for row in rows if not _INSTALLERS_ROW.search(row))
            found[record] = hashlib.sha256(os.fsencode("\n".join(code))).hexdigest()
    return found


def is_in_a_package(path: str) -> bool:
    return bool(_IN_A_PACKAGE.search(path))


def editable_directories(venv: Path, checkout: Path) -> Iterator[Path]:
    """The directories of `checkout` from which the virtualenv's editable installs import."""
    quoted = re.compile(rf"""['"]({re.escape(str(checkout).rstrip("/"))}/[^'"]+)['"]""")
    for site in sorted(venv.glob("lib/*/site-packages")):
        for file in sorted(site.glob("*.pth")):
            for line in read_small(file).splitlines():
                if Path(line).is_relative_to(checkout):
                    yield Path(line)
        # These map each package's name to its place.
        for file in sorted([*site.glob("__editable__*.py"), *site.glob("_editable_impl*.py")]):
            for place in quoted.findall(read_small(file).partition("\nNAMESPACES")[0]):
                yield Path(place.removesuffix("/__init__.py")).parent


def _listed_files(root: Path, venv: str, now: Mapping[str, str]) -> dict[str, list[_Listed]]:
    listed: dict[str, list[_Listed]] = {}
    for record in now:
        if record.endswith(".dist-info/RECORD") and record.startswith(f"{venv}/"):
            site_packages = record.rsplit("/", 2)[0]
            try:
                rows = list(csv.reader(read_small(root / record, _MAX_RECORD_BYTES).splitlines()))
            except csv.Error:
                continue
            for name, digest, *_ in (row for row in rows if len(row) >= 2):
                path = posixpath.normpath(f"{site_packages}/{name}")
                listed.setdefault(path, []).append(_Listed(record, digest))
    return listed


def _is_new(record: str, change: InstalledChange, current: Mapping[str, str]) -> bool:
    """Another release, or a local build that was installed again; or a RECORD that lists the same code."""
    before, now = change.before, change.now
    if change.releases_before.get(record) == current[record]:
        return True
    is_local = record.replace("/RECORD", "/direct_url.json") in now
    return record not in before or is_local or before[record] == now[record]


def _matches(location: Path, recorded: str) -> bool:
    algorithm, _, expected = recorded.partition("=")
    if algorithm not in ("sha256", "sha384", "sha512"):
        return False
    try:
        # uv can install a file as a link into its cache.
        with open_regular(os.path.realpath(location)) as file:
            digest = hashlib.file_digest(file, algorithm)
    except OSError:
        return False
    return expected in (base64.urlsafe_b64encode(digest.digest()).decode().rstrip("="), digest.hexdigest())


def _is_stock(root: Path, path: str, inner: str) -> bool:
    is_script = inner.startswith("bin/") and read_small(root / path, 2) == "#!"
    return bool(_MADE_WITH_THE_ENVIRONMENT.fullmatch(inner)) and not is_script


def _only_adds_paths(root: Path, path: str) -> bool:
    """`setup.py develop` keeps no RECORD. It lists the project in this file, which then runs nothing."""
    return path.endswith("/easy-install.pth") and not re.search(r"(?m)^import\s", read_small(root / path))
