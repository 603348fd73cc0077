"""Where the things are that a confined agent must be kept from, or cannot work without."""

import fcntl
import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from goal_auditor.isolation.toolchains import is_system, project_mounts, system_mounts, user_programs
from goal_auditor.languages import toolchains
from goal_auditor.languages.toolchain import HostView
from goal_auditor.system.installation import BESIDE_A_CHECKOUT, PACKAGE
from goal_auditor.system.paths import find_program, is_inside, real, search_path

_SOCKET_VARIABLES = ("DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS", "TMUX")


def installation(root: Path) -> list[Path]:
    """goal-auditor, its libraries and its Python."""
    places = [PACKAGE, *BESIDE_A_CHECKOUT, Path(sys.executable)]
    for prefix in map(Path, (sys.prefix, sys.base_prefix)):
        if not is_system(prefix):
            places.append(prefix)
    for entry in map(Path, sys.path):
        if entry.is_absolute() and not is_inside(entry, root):
            places.append(entry)
    return places


def toolchain_places(root: Path, untrusted: bool) -> list[Path]:
    """What a box or the host runs, outside the project. The package caches are not among them."""
    view = HostView(mounts=[*system_mounts(), *user_programs(root, untrusted).mounts, *search_path(root)])
    if not untrusted:
        view.mounts += project_mounts(root)
    caches = []
    for toolchain in toolchains():
        toolchain.share_caches(view)
        caches += toolchain.package_caches()
    return [place for place in view.mounts if place not in caches and not real(place).is_relative_to(root)]


def package_caches(root: Path) -> list[Path]:
    """Those of the installed languages. The agent could not create one, so the missing ones are made."""
    caches = []
    for toolchain in toolchains():
        if any(find_program(name, root) for name in toolchain.programs):
            caches += toolchain.package_caches()
    for cache in caches:
        with suppress(OSError):  # Then the agent could not have written there anyway.
            cache.mkdir(parents=True, exist_ok=True)
    return caches


def name_resolution() -> Path:
    """Often in /run. The file is replaced when the network changes, so its folder is what must be shown."""
    file = real("/etc/resolv.conf")
    if file.parent == Path("/run"):
        return file
    return file.parent


def live_sockets(env: Mapping[str, str]) -> set[Path]:
    """The kernel lists only those of this network namespace, which a rootless Docker's is not in."""
    names = re.findall(r" \d+ (/.*)", os.fsdecode(Path("/proc/net/unix").read_bytes()))
    for variable in _SOCKET_VARIABLES:
        names += re.findall(r"/[^,;]*", env.get(variable, "").removeprefix("unix://"))
    sockets = set()
    for name in set(names):
        with suppress(OSError):
            if stat.S_ISSOCK(os.stat(name).st_mode):
                sockets.add(real(name))
    return sockets


@contextmanager
def reserved(file: Path) -> Iterator[None]:
    """Only what exists can be guarded, so an empty folder stands in for a file that the agent must not create.

    Removing it would unmount it for every run, so each holds a lock, and only the last one removes it.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    lock = os.open(file.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_SH)
        with suppress(FileExistsError):
            file.mkdir()
        yield
    finally:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.rmdir()
        os.close(lock)
