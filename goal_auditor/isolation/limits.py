"""Tells whether a command ran into one of the sandbox's limits, so that nobody is blamed for it.

A control group counts the processes that were killed for memory, and those that were not allowed to start.
A count that rose during a command names the limit. Nothing counts failed writes, so the disk limit shows
as a file system that is full, or in the words of a failed command, which may have cleaned up after itself.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from goal_auditor.isolation.protocol import SandboxOptions

NO_SPACE = re.compile(r"No space left on device|\bENOSPC\b|database or disk is full", re.IGNORECASE)
_FULL_BELOW_KB = 16


class LimitWatch:
    """For one box. `groups` are its control groups, where the box cannot read them itself."""

    def __init__(self, options: SandboxOptions, groups: Sequence[Path] = ()) -> None:
        self._options = options
        self._groups = groups
        self._kills = 0
        self._refusals = 0

    def reached(self, gauges: str, output: str, *, failed: bool) -> str | None:
        """A sentence on the limit that the last command reached. `gauges` is the reply of that request."""
        gauges += self._host_gauges()
        kills = _total(r"^memory\S* oom_kill (\d+)$", gauges)
        refusals = _total(r"^pids\S* max (\d+)$", gauges)
        was_killed, was_refused = kills > self._kills, refusals > self._refusals
        self._kills, self._refusals = kills, refusals
        free = re.findall(r"^\S+ +\d+ +\d+ +(\d+) +\d+%", gauges, re.MULTILINE)
        is_full = any(int(kilobytes) < _FULL_BELOW_KB for kilobytes in free)
        options = self._options
        if was_killed:
            return f"Ran out of memory at {options.memory_mb} MB, the limit that `memoryMb` sets."
        if was_refused:
            return f"Ran out of processes at {options.pids}, the limit that `pids` sets."
        if is_full or (failed and NO_SPACE.search(output)):
            return f"Ran out of disk space at {options.disk_mb} MB, the limit that `diskMb` sets."
        return None

    def _host_gauges(self) -> str:
        lines = [""]
        for group in self._groups:
            for name in ("memory.events", "memory.oom_control", "pids.events"):
                with suppress(OSError):
                    lines += [f"{name} {line}" for line in (group / name).read_text().splitlines()]
        return "\n".join(lines)


def _total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text, re.MULTILINE)))
