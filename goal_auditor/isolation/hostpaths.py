"""Paths on the host: which programs may be run there, and which parts of a toolchain may be shown."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from goal_auditor.core.errors import SandboxError
from goal_auditor.system.paths import real

SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
SYSTEM_ROOTS = tuple(Path("/", name) for name in ("bin", "sbin", "lib", "lib32", "lib64", "libx32"))

# Of an installation prefix, what holds programs. `etc`, `var` and dot files may hold credentials.
_PREFIX_PARTS = (
    *("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share"),
    *("pyvenv.cfg", "ssl/cacert.pem", "ssl/openssl.cnf"),
)
_SYSTEM_CONFIG = (
    "alternatives",
    "crypto-policies",
    "fonts",
    "group",
    "java*",
    "ld.so.*",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "protocols",
    "services",
    "ssl/certs",
    "ssl/openssl.cnf",
)
_MAX_LINKS = 20


def hops(path: Path) -> Iterator[Path]:
    """A path, each link that it leads through, and the file at the end."""
    for _ in range(_MAX_LINKS):
        yield path
        if not os.path.islink(path):
            break
        path = Path(os.path.normpath(real(path.parent) / os.readlink(path)))
    yield real(path)


def prefix_parts(prefix: Path) -> list[Path]:
    parts = [*(prefix / name for name in _PREFIX_PARTS), *prefix.glob("*-linux-*")]
    return [part for part in parts if os.path.exists(part)]


def system_mounts() -> list[Path]:
    """The distribution's programs and libraries, and the configuration that they cannot do without."""
    config = [path for pattern in _SYSTEM_CONFIG for path in Path("/etc").glob(pattern) if path.exists()]
    return [*prefix_parts(Path("/usr")), *prefix_parts(Path("/usr/local")), *config]


def is_system(path: Path) -> bool:
    return path.is_relative_to("/usr") or any(path.is_relative_to(root) for root in SYSTEM_ROOTS)


def outermost(paths: Iterable[Path]) -> list[Path]:
    """The paths that lie inside none of the others, parents first."""
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not (kept and path.is_relative_to(kept[-1])):
            kept.append(path)
    return kept


def suits_overlay(directory: Path) -> bool:
    """A box has one user, who could not write over the files of another."""
    try:
        return directory.stat().st_uid == os.getuid() and not _has_nested_mount(directory)
    except OSError as error:
        raise SandboxError(f"Cannot open {directory}: {error.strerror}.") from error


def _has_nested_mount(directory: Path) -> bool:
    """An overlay shows an empty directory where another file system is mounted."""
    try:
        table = Path("/proc/self/mountinfo").read_bytes()
    except OSError:
        return False
    prefix = os.fsencode(real(directory)) + b"/"
    for plain in b"\\ \t\n":
        prefix = prefix.replace(bytes([plain]), b"\\%03o" % plain)
    return any(line.split(b" ")[4].startswith(prefix) for line in table.split(b"\n") if line)


def read_small(path: Path) -> str:
    """The start of a regular file, or nothing. A FIFO in its place must not block the host."""
    try:
        if not path.is_file():
            return ""
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return (file.read(64 * 1024) or b"").decode("utf-8", "replace")
    except OSError:
        return ""
