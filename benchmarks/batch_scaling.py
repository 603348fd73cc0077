"""How `batch` scales, and whether it survives the death of a worker and of its client.

A rate is taken between results, after the first wave, so that it leaves out the cluster's start.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.measuring import PROGRAM, isolate, row
from tests.support.clusters import kill_drill, write_jobs
from tests.support.model_server import ModelServer, Reply, call
from tests.support.projects import write

BUSY = "awk 'BEGIN { for (i = 0; i < 100000000; i++) total += i }'"


class Measured(NamedTuple):
    per_minute: float
    client_mb: float


def batch(home: Path, jobs: int, workers: int, flags: Sequence[str], cores: Sequence[int] = ()) -> Measured:
    project = write(home / "project", {"answer.txt": "42\n"})
    lines = [{"id": number, "goal": "The answer is 42", "repo": str(project)} for number in range(jobs)]
    out = home / "results.jsonl"
    out.unlink(missing_ok=True)
    pin = ["taskset", "-c", ",".join(map(str, cores))] if cores else []
    words = ["batch", write_jobs(home / "jobs.jsonl", lines), "--out", out, "--workers", str(workers)]
    client = psutil.Popen(
        [*pin, PROGRAM, *words, "--sandbox", "bubblewrap", *flags],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    arrivals: list[float] = []
    peak = 0
    out.touch()
    with out.open("rb") as results:
        while len(arrivals) < jobs and client.poll() is None:
            time.sleep(0.05)
            arrivals += [time.perf_counter()] * results.read().count(b"\n")
            peak = max(peak, client.memory_info().rss)
    if client.wait():
        sys.exit(f"batch exited with {client.returncode}")
    return Measured(60 * (jobs - workers) / (arrivals[-1] - arrivals[workers - 1]), peak / 2**20)


def cores(home: Path) -> None:
    first, second = sorted(os.sched_getaffinity(0))[:2]
    flags = ["--no-model", "--check", BUSY]
    one, two = batch(home, 7, 1, flags, [first]), batch(home, 14, 2, flags, [first, second])
    row(
        "Two workers on two cores, against one on one",
        two.per_minute,
        one.per_minute,
        1.6,
        unit="jobs/min",
        at_least=True,
    )


def waiting(home: Path) -> None:
    with ModelServer(lambda request: Reply("<approved/>", delay=5) if request.turn else call("ls")) as server:
        os.environ.update(server.env())
        one, many = batch(home, 5, 1, ["--check", "true"]), batch(home, 96, 16, ["--check", "true"])
    row(
        "16 at once with a 5 s model, against one",
        many.per_minute,
        one.per_minute,
        10,
        unit="jobs/min",
        at_least=True,
    )


def memory(home: Path) -> None:
    few, many = (batch(home, jobs, 2, ["--no-model", "--check", "true"]) for jobs in (100, 1000))
    row("The client's peak memory for 1,000 jobs, against 100", many.client_mb, few.client_mb, 1.1, unit="MB")


def kills(home: Path) -> None:
    results, repeats = kill_drill(write(home / "drill", {}), jobs=1000, in_flight=4, patience=3000)
    ids = [result["job_id"] for result in results]
    print(
        f"1,000 jobs, a worker killed and then the client: {len(ids)} results for {len(set(ids))} jobs, "
        f"{repeats} audits repeated (4 in flight at each kill)"
    )


def main() -> None:
    parts = {part.__name__: part for part in (cores, waiting, memory, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    for name in parser.parse_args().only or parts:
        with tempfile.TemporaryDirectory() as scratch:
            isolate(Path(scratch))
            parts[name](Path(scratch).resolve())


if __name__ == "__main__":
    main()
