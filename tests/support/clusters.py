"""A separately started Dask cluster on loopback, and the drill of killing its parts."""

import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

from tests.support.cli import eventually, finish, start
from tests.support.model_server import ModelServer, call
from tests.support.projects import write

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def write_jobs(path, jobs):
    path.write_text("".join(json.dumps(job) + "\n" for job in jobs))
    return path


def results_in(path):
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


@contextmanager
def cluster(directory, env, workers=2, threads=2):
    """Yields the scheduler's address and the workers. Each worker has its own store, as on its own machine."""
    processes = []

    def launch(module, *args, **extra):
        command = [sys.executable, "-m", f"distributed.cli.{module}", *LOOPBACK, *map(str, args)]
        with (directory / f"dask{len(processes)}.log").open("w") as log:
            processes.append(subprocess.Popen(command, env=os.environ | env | extra, stdout=log, stderr=log))

    try:
        card = directory / "scheduler.json"
        launch("dask_scheduler", "--port", 0, "--scheduler-file", card)
        eventually(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        for n in range(workers):
            home = directory / f"worker{n}"
            options = ("--no-nanny", "--nthreads", threads, "--local-directory", home)
            launch("dask_worker", address, *options, XDG_STATE_HOME=str(home / "state"))
        eventually(lambda: (directory / "dask0.log").read_text().count("Register worker") >= workers)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def kill_drill(directory, jobs, in_flight=4, patience=300):
    """Kill a worker a third of the way and the client at two thirds. Returns the results and the repeats."""
    project = write(directory / "project", {"answer.txt": "42\n"})
    lines = [{"id": n, "goal": f"job-{n}-end", "repo": str(project), "checks": ["true"]} for n in range(jobs)]
    out, asked = directory / "results.jsonl", Counter()

    def finished():
        return out.read_bytes().count(b"\n") if out.exists() else 0

    def answer(request):
        if not request.turn:
            return call("ls")
        asked[request.text.partition("job-")[2].partition("-end")[0]] += 1
        return "<approved/>"

    with ModelServer(answer) as server, cluster(directory, server.env()) as (address, workers):
        words = ["batch", write_jobs(directory / "jobs.jsonl", lines), "--out", out, "--json"]
        words += ["--scheduler", address, "--workers", in_flight]
        client = start(*words)
        eventually(lambda: finished() >= jobs // 3 or client.poll() is not None, patience)
        workers[0].kill()
        eventually(lambda: finished() >= 2 * jobs // 3 or client.poll() is not None, patience)
        client.kill()
        assert finish(client).code == -9
        done = finish(start(*words), timeout=patience)
    assert done.code == 0 and len(asked) == jobs
    return results_in(out), asked.total() - jobs
