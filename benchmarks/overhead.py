"""What the gate adds: to one command in the sandbox, to one proof, and to start-up.

Needs bubblewrap, and a Docker engine with the sandbox image.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import PROGRAM, command, isolate, medians, row
from goal_auditor.core.proofs import ProofRequest
from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence import CheckRunner, EvidenceOptions, ProofRunner
from tests.support.projects import write
from tests.support.sandboxes import box_opener, containers_of, open_box


async def one_command(home: Path) -> None:
    ours, theirs = [], []
    async with open_box(write(home / "empty", {}), "docker") as box:
        (container,) = [found["Id"] for found in containers_of(os.getpid()) if found["State"] == "running"][
            :1
        ]
        for _ in range(40):
            started = time.perf_counter()
            assert (await box.run("true", timeout_s=60)).ok
            middle = time.perf_counter()
            subprocess.run(["docker", "exec", container, "sh", "-c", "true"], check=True)
            ours.append(1000 * (middle - started))
            theirs.append(1000 * (time.perf_counter() - middle))
    row("A command, against docker exec", statistics.median(ours), statistics.median(theirs), 0.1, unit="ms")


async def one_proof(home: Path) -> None:
    """On the new code a proof runs twice, the second time traced. The old code runs beside the first."""
    old, new = (
        {"calc.py": "def half(n):\n    return n // 2\n"},
        {"calc.py": "def half(n):\n    return n / 2\n"},
    )
    root = write(home / "proved", new)
    request = ProofRequest(
        requirement="Halves are exact",
        command="python3 -c 'import calc; assert calc.half(1) == 0.5'",
        expect="changed",
    )
    change, added = Change(Tree.of(old), Tree.of(new)), []
    async with CheckRunner(change, root, await box_opener(root), EvidenceOptions()) as runner:
        for _ in range(21):
            started = time.perf_counter()
            proof = await ProofRunner(runner, 60).prove(request)
            whole = time.perf_counter() - started
            assert proof.status == "valid" and proof.lines and proof.before and proof.after
            added.append(whole - (proof.before.duration_ms + proof.after.duration_ms) / 1000)
    print(
        f"A proof on bubblewrap, beyond its two commands: {statistics.median(added):.2f} s (target ≤ 0.3 s)"
    )


def start_up(home: Path) -> None:
    root = write(home / "empty", {})
    stop = {"session_id": "s", "cwd": str(root), "hook_event_name": "Stop", "stop_hook_active": False}
    times = medians(
        21,
        imports=command([sys.executable, "-c", "import typer, pydantic_settings"], root),
        config=command([PROGRAM, "config"], root),
        hook=command([PROGRAM, "hook", "claude", "stop"], root, stdin=json.dumps(stop)),
    )
    row("config, against the two imports", times["config"], times["imports"], 1.5)
    row("A hook with no goal, against the two imports", times["hook"], times["imports"], 1.5)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        isolate(home)
        start_up(home)
        asyncio.run(one_command(home))
        asyncio.run(one_proof(home))


if __name__ == "__main__":
    main()
