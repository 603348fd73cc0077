"""Memory, process and CPU limits for bubblewrap, which has none of its own."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from goal_auditor.isolation.protocol import SandboxOptions

_PREFIX = "goal-auditor-"
_PERIOD_US = 100_000
_ABANDONED_S = 60
_SWAP_FILES = ("memory.swap.max", "memory.memsw.limit_in_bytes")


def create(
    options: SandboxOptions, top: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> list[Path]:
    """New control groups that hold the limits. Raises OSError where this user may not make them."""
    lines = (line.split(":", 2) for line in membership.read_text().splitlines())
    own = {name: path.lstrip("/") for _, names, path in lines for name in names.split(",")}
    plan = _version_1(options, top, own) if "memory" in own else _version_2(options, top, own)
    name = f"{_PREFIX}{secrets.token_hex(6)}"
    groups: list[Path] = []
    try:
        for parent, limits in plan:
            _sweep(parent)
            (group := parent / name).mkdir()
            groups.append(group)
            for file, value in limits.items():
                # A kernel that does not account for swap has no such file.
                if file not in _SWAP_FILES or (group / file).exists():
                    (group / file).write_text(str(value))
    except OSError:
        remove(groups)
        raise
    return groups


def remove(groups: list[Path]) -> bool:
    """False while a process is still on its way out of one of them."""
    for group in groups:
        with suppress(OSError):
            group.rmdir()
    return not any(group.exists() for group in groups)


def join_file(group: Path) -> Path:
    """The file through which a process joins. Version 1 moves a lone thread much faster than a process."""
    return group / "tasks" if (group / "tasks").exists() else group / "cgroup.procs"


_Plan = Iterator[tuple[Path, dict[str, int | str]]]


def _version_1(options: SandboxOptions, top: Path, own: dict[str, str]) -> _Plan:
    def parent(controller: str) -> Path:
        # In a container, the hierarchy is mounted from the container's own group down.
        nested = top / controller / own.get(controller, "")
        return nested if nested.is_dir() else top / controller

    memory = options.memory_mb << 20
    yield parent("memory"), {"memory.limit_in_bytes": memory, "memory.memsw.limit_in_bytes": memory}
    yield parent("pids"), {"pids.max": options.pids}
    if options.cpus:
        yield parent("cpu"), {"cpu.cfs_period_us": _PERIOD_US, "cpu.cfs_quota_us": _quota(options.cpus)}


def _version_2(options: SandboxOptions, top: Path, own: dict[str, str]) -> _Plan:
    limits: dict[str, int | str] = {
        "memory.max": options.memory_mb << 20,
        "memory.swap.max": 0,
        "pids.max": options.pids,
    }
    if options.cpus:
        limits["cpu.max"] = f"{_quota(options.cpus)} {_PERIOD_US}"
    needed = {file.partition(".")[0] for file in limits}
    # A group that holds processes cannot pass controllers down, so ours goes beside the host's.
    here = Path(own.get("", ""))
    for parent in (top / path for path in (here, *here.parents)):
        offered = set((parent / "cgroup.subtree_control").read_text().split())
        if needed <= offered and os.access(parent / "cgroup.procs", os.W_OK):
            yield parent, limits
            return
    raise PermissionError(f"no control group with {', '.join(sorted(needed))} is delegated to this user")


def _quota(cpus: float) -> int:
    return max(1000, round(cpus * _PERIOD_US))


def _sweep(parent: Path) -> None:
    """Remove what a killed host left. The kernel refuses to remove a group that is in use."""
    for group in parent.glob(f"{_PREFIX}{'?' * 12}"):
        with suppress(OSError):
            if time.time() - group.stat().st_mtime > _ABANDONED_S:
                group.rmdir()
