"""What PostgreSQL adds to each box after the first: opening it, one command that needs the server, and closing it.

Processor time is that of the whole machine, since the engine and the servers are not this process's children.
So only an idle machine gives a true figure. Needs PostgreSQL, and the backends that are named.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from goal_auditor.core.services import Service
from goal_auditor.isolation import OpenBox
from tests.support.sandboxes import BACKENDS, box_opener

TARGET_S = 1.0


def busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


async def one_box(open_box: OpenBox, command: str) -> tuple[float, float]:
    started, busy = time.perf_counter(), busy_seconds()
    async with open_box() as box:
        result = await box.run(command, timeout_s=60)
    if not result.ok:
        sys.exit(result.output)
    return time.perf_counter() - started, busy_seconds() - busy


async def measure(root: Path, backend: str, rounds: int) -> None:
    bare = await box_opener(root, backend)
    started = time.perf_counter()
    served = await box_opener(root, backend, services=[Service("postgres")])
    first_s = time.perf_counter() - started
    added, added_busy, plain = [], [], []
    for _ in range(rounds):
        without = await one_box(bare, "true")
        with_server = await one_box(served, ": </dev/tcp/$PGHOST/$PGPORT")
        plain.append(without[0])
        added.append(with_server[0] - without[0])
        added_busy.append(with_server[1] - without[1])
    more = statistics.median(added)
    print(
        f"{backend}: the first box takes {first_s:.2f} s. PostgreSQL adds {more:.2f} s to a later box of "
        f"{statistics.median(plain):.2f} s, and {statistics.median(added_busy):.2f} s of processor time "
        f"(target ≤ {TARGET_S:g} s, {'met' if more <= TARGET_S else 'MISSED'})",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", default=BACKENDS)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "file.txt").write_text("")
        for name in arguments.backends:
            asyncio.run(measure(Path(directory).resolve(), name, arguments.rounds))
