"""What the gate adds: to a test suite, to one command in the sandbox, and to start-up.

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
from tests.support.model_server import ModelServer, Reply, call
from tests.support.model_wire import Request
from tests.support.projects import repository, write
from tests.support.sandboxes import containers_of, open_box

MODULES, TESTS_EACH, SUITE_S = 15, 10, 15.0

SOURCE = """def total(limit):
    result = 0
    for number in range(limit):
        result += number % 7
    return result
"""
TEST = """

def test_total_{index}():
    assert total({limit}) == {expected}
"""


def project(root: Path) -> Path:
    """Tests that keep a processor busy for about 15 s in all, and an uncommitted edit to one module."""
    scope: dict = {}
    exec(SOURCE, scope)
    per_step = medians(5, loop=lambda: scope["total"](1_000_000))["loop"] / 1_000_000
    weeks = int((SUITE_S - 0.5) / (MODULES * TESTS_EACH) / per_step) // 7
    files = {"pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n', "shop/__init__.py": ""}
    for module in range(MODULES):
        tests = (
            TEST.format(index=n, limit=7 * (weeks + n), expected=21 * (weeks + n)) for n in range(TESTS_EACH)
        )
        files[f"shop/part{module}.py"] = SOURCE
        files[f"tests/test_part{module}.py"] = f"from shop.part{module} import total\n" + "".join(tests)
    repository(root, files | {".gitignore": ".venv/\n"})
    subprocess.run([sys.executable, "-m", "venv", root / ".venv"], check=True)
    subprocess.run([root / ".venv/bin/pip", "install", "-q", "pytest"], check=True)
    return write(root, {"shop/part3.py": SOURCE.replace("result", "running_sum")})


def look_and_approve(request: Request) -> Reply | str:
    """The least that an approval takes when no test went from failing to passing."""
    if any(message.role == "tool" for message in request.messages):
        return "Renamed.\nConfidence: 1\n<approved/>"
    return call("read", path="shop/part3.py")


def whole_audit(home: Path, rounds: int) -> None:
    root = project(home / "project")
    with ModelServer(look_and_approve) as server:
        audit = [PROGRAM, "audit", "Give the accumulator in part3 a clearer name", "--sandbox"]
        times = medians(
            rounds,
            tests=command([root / ".venv/bin/python", "-m", "pytest"], root),
            bubblewrap=command([*audit, "bubblewrap"], root, env=server.env()),
            docker=command([*audit, "docker"], root, env=server.env()),
        )
        row("An audit on bubblewrap, against the bare tests", times["bubblewrap"], times["tests"], 1.25)
        row("An audit on Docker, against the bare tests", times["docker"], times["tests"], 1.4)
        before = len(server.requests)
        command([*audit, "bubblewrap", "--check", "false"], root, env=server.env(), code=1)()
        print(f"Model requests when a finding blocks: {len(server.requests) - before} (target 0)")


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of the whole audit")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        isolate(home)
        start_up(home)
        asyncio.run(one_command(home))
        if rounds:
            whole_audit(home, rounds)


if __name__ == "__main__":
    main()
