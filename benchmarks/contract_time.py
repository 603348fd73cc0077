"""What a contract adds to `run`, beyond running its checks, when the agent's first turn outlasts its writing.

The writer is scripted, and thinks for a second before each of its replies. The agent is a shell script that
waits, as a real one waits for its model. Needs bubblewrap.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import PROGRAM, isolate, row
from tests.contract.support import CHECK, EXAMPLE, GOAL, NEGATIVE, OLD, RIGHT, YES, asserts, propose
from tests.support.model_server import ModelServer, Reply, call
from tests.support.projects import repository, write

CHECKS = [propose(EXAMPLE), propose(NEGATIVE), propose(asserts("half(4) == 2"), expect="kept")]
WRITER = [call("ls"), Reply(calls=CHECKS), Reply("Nothing is unclear.")]


def writer(request) -> Reply:
    time.sleep(1)
    return WRITER[request.turn]


def project(root: Path, files: int) -> Path:
    """`files` committed files of 1 KB, and as many installed ones."""
    sources, installed = {"calc.py": OLD, ".gitignore": "node_modules/\n"}, {}
    for number in range(files):
        name, text = f"{number // 100}/{number}.txt", f"{number:1023}\n"
        sources[f"data/{name}"] = installed[f"node_modules/{name}"] = text
    write(root.parent, {"right.py": RIGHT})
    return write(repository(root, sources), installed)


def one_run(root: Path, contract: str, turn_s: float, server: ModelServer) -> tuple[float, float]:
    """Seconds until the agent starts, and for the whole run less the step that runs the contract's checks."""
    write(root, {"calc.py": OLD})
    agent = f"touch ../began; sleep {turn_s}; cp ../right.py calc.py; goal-auditor update-goal complete"
    words = [PROGRAM, "run", GOAL, "--json", *CHECK, "--sandbox", "bubblewrap", "--contract", contract]
    moments = {}
    started = time.time()
    with tempfile.TemporaryFile() as result:
        with subprocess.Popen(
            [*words, "--", "sh", "-c", agent],
            cwd=root,
            env=os.environ | server.env(),
            stdout=result,
            stderr=subprocess.PIPE,
            text=True,
        ) as host:
            for line in host.stderr:
                moments[line.partition(" (")[0].strip()] = time.time()
        whole = time.time() - started
        result.seek(0)
        (audit,) = json.load(result)["audits"]

    assert (audit["reason"], audit["backing"]) == ("approved", "contract" if contract == "auto" else "none")
    assert "… Waiting for the contract to be written" not in moments, "Raise --turn."
    if contract == "auto":
        whole -= moments["✓ Contract"] - moments["… Contract"]
    return (root.parent / "began").stat().st_mtime - started, whole


def compare(root: Path, files: int, rounds: int, turn_s: float) -> None:
    project(root, files)
    samples: dict[str, list[tuple[float, float]]] = {"auto": [], "off": []}
    with ModelServer(lambda request: YES if request.turn else call("ls"), writer=writer) as server:
        one_run(root, "off", 0, server)  # Only the first run stores the baseline's files.
        for _ in range(rounds):
            for contract, times in samples.items():
                times.append(one_run(root, contract, turn_s, server))
    start, whole = map(statistics.median, zip(*samples["auto"], strict=True))
    plain_start, plain_whole = map(statistics.median, zip(*samples["off"], strict=True))
    size = f"{2 * files:,} more files"
    row(f"Until the agent starts, against no contract, {size}", start, plain_start, 1.1)
    row(f"The run less its contract's checks, against no contract, {size}", whole, plain_whole, 1.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--turn", type=float, default=15, help="seconds that the agent's turn takes")
    parser.add_argument("--files", type=int, nargs="+", default=[0, 10_000])
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        isolate(home)
        for files in asked.files:
            compare(home / str(files) / "project", files, asked.rounds, asked.turn)


if __name__ == "__main__":
    main()
