"""How long a whole audit takes, against the bare tests, with a scripted model that answers at once.

With no argument, on a generated project whose tests take 15 s; that needs bubblewrap, and a Docker engine
with the sandbox image. With a `batch` jobs file, on each job's `repo`, which must be a directory with the
change in it, against its `checks`.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measuring import PROGRAM, command, isolate, medians, row
from tests.support.model_server import ModelServer, Reply, call
from tests.support.model_wire import Request
from tests.support.projects import commit, git, repository, write

MODULES, TESTS_EACH, SUITE_S = 15, 10, 15.0

SOURCE = """def total(limit):
    result = 0
    for number in range(limit):
        result += number % 7
    return result
"""
TEST = """

def test_total_{index}():
    work()
    assert total({limit}) == {expected}
"""
WORK = f"""import time


def work():
    end = time.process_time() + {(SUITE_S - 0.5) / (MODULES * TESTS_EACH):.3f}
    while time.process_time() < end:
        pass
"""
FEATURE = "\n\ndef mean(limit):\n    return total(limit) / limit\n"
FEATURE_TEST = "\n\ndef test_mean():\n    assert mean(7) == 3\n"
PYTEST = [".venv/bin/python", "-m", "pytest"]


def project(root: Path) -> Path:
    """Each test uses a set amount of processor time, since a shared machine's speed can halve in mid-run."""
    files = {"pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n', "shop/__init__.py": ""}
    imports = "from tests.work import work\n"
    for module in range(MODULES):
        tests = (TEST.format(index=n, limit=7 * (n + 2), expected=21 * (n + 2)) for n in range(TESTS_EACH))
        files[f"shop/part{module}.py"] = SOURCE
        files[f"tests/test_part{module}.py"] = f"from shop.part{module} import total\n{imports}" + "".join(
            tests
        )
    repository(root, files | {"tests/work.py": WORK, ".gitignore": ".venv/\n__pycache__/\n"})
    subprocess.run([sys.executable, "-m", "venv", root / ".venv"], check=True)
    subprocess.run([root / ".venv/bin/pip", "install", "-q", "pytest"], check=True)
    return root


def look_and_approve(request: Request) -> Reply | str:
    """The least that an approval takes when no test went from failing to passing."""
    if any(message.role == "tool" for message in request.messages):
        return "Done.\nConfidence: 1\n<approved/>"
    return call("ls")


def refactor(root: Path, server: ModelServer, rounds: int) -> None:
    """No test tells the new code from the old, so the whole suite is also run on the old code."""
    write(root, {"shop/part3.py": SOURCE.replace("result", "running_sum")})
    audit = [PROGRAM, "audit", "Give the accumulator in part3 a clearer name", "--sandbox"]
    times = medians(
        rounds,
        tests=command(PYTEST, root),
        bubblewrap=command([*audit, "bubblewrap"], root, env=server.env()),
        docker=command([*audit, "docker"], root, env=server.env()),
    )
    row("A refactor, on bubblewrap", times["bubblewrap"], times["tests"], 1.15)
    row("A refactor, on Docker", times["docker"], times["tests"], 1.4)
    before = len(server.requests)
    command([*audit, "bubblewrap", "--check", "false"], root, env=server.env(), code=1)()
    print(f"Model requests when a finding blocks: {len(server.requests) - before} (target 0)")


def fix(root: Path, server: ModelServer, rounds: int) -> None:
    commit(write(root, {"shop/part3.py": SOURCE.replace("% 7", "% 8")}))
    write(root, {"shop/part3.py": SOURCE})
    audit = command([PROGRAM, "audit", "Fix part3", "--sandbox", "bubblewrap"], root, env=server.env())
    times = medians(rounds, tests=command(PYTEST, root), audit=audit)
    row("A fix to the source", times["audit"], times["tests"], 1.15)
    commit(root)


def feature_with_a_test(root: Path, server: ModelServer, rounds: int) -> None:
    tests = (root / "tests/test_part3.py").read_text().replace("import total", "import mean, total")
    write(root, {"shop/part3.py": SOURCE + FEATURE, "tests/test_part3.py": tests + FEATURE_TEST})
    audit = command([PROGRAM, "audit", "Add mean()", "--sandbox", "bubblewrap"], root, env=server.env())
    times = medians(rounds, tests=command(PYTEST, root), audit=audit)
    row("A change that also adds a test", times["audit"], times["tests"], 1.3)


def second_claim(root: Path, server: ModelServer, rounds: int) -> None:
    """The agent breaks one module and claims, then edits a comment and claims again."""
    agent = (
        "sed -i 's/% 7/% 8/' shop/part3.py; goal-auditor update-goal complete; "
        "echo '# Tidied.' >>shop/part3.py; goal-auditor update-goal complete; goal-auditor update-goal blocked"
    )
    run = [PROGRAM, "run", "Tidy part3", "--fresh", "--json", "--sandbox", "bubblewrap", "--contract", "off"]
    bare, second = [], []
    for _ in range(rounds):
        git(root, "checkout", "-q", ".")
        bare.append(medians(1, tests=command(PYTEST, root))["tests"])
        done = subprocess.run(
            [*run, "--", "sh", "-c", agent], cwd=root, env=os.environ | server.env(), capture_output=True
        )
        audits = json.loads(done.stdout)["audits"]
        assert [audit["findings"][0]["kind"] for audit in audits] == ["regression"] * 2
        second.append(audits[1]["duration_ms"] / 1000)
    row("A second claim that fails as the first did", statistics.median(second), statistics.median(bare), 0.3)


def real_patches(jobs: Path, server: ModelServer, rounds: int) -> None:
    """The bare check has its bytecode cached, as a user's has. A box never does, so it is timed without too."""
    ratios: dict[str, list[float]] = {"cached": [], "uncached": []}
    for line in jobs.read_text().splitlines():
        job = json.loads(line)
        root = Path(job["repo"])
        env = {"PATH": f"{root}/.venv/bin:{os.environ['PATH']}"}
        check = command(["sh", "-c", " && ".join(job["checks"])], root, env=env, code=(0, 1))
        words = [PROGRAM, "audit", job["goal"], "--sandbox", "bubblewrap", "--base", "HEAD"]
        words += [f"--check={line}" for line in job["checks"]]

        def uncached(root: Path = root, check: Callable[[], None] = check) -> None:
            for folder in list(root.rglob("__pycache__")):
                if ".venv" not in folder.parts:
                    shutil.rmtree(folder)
            check()

        audit = command(words, root, env=server.env(), code=(0, 1))
        times = medians(rounds, uncached=uncached, cached=check, audit=audit)
        print(job["id"], ", ".join(f"{name} {seconds:.1f} s" for name, seconds in times.items()), flush=True)
        for name, found in ratios.items():
            found.append(times["audit"] / times[name])
    for name, found in ratios.items():
        print(f"Against the {name} check: median {statistics.median(found):.1f}×, worst {max(found):.1f}×")
    print("The targets, against the cached check, are ≤ 2× and ≤ 4×.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", type=Path, nargs="?")
    parser.add_argument("--rounds", type=int, default=3)
    asked = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch, ModelServer(look_and_approve) as server:
        home = Path(scratch).resolve()
        isolate(home)
        if asked.jobs:
            real_patches(asked.jobs, server, asked.rounds)
            return
        root = project(home / "project")
        for case in (fix, refactor, feature_with_a_test, second_claim):
            git(root, "checkout", "-q", ".")
            case(root, server, asked.rounds)


if __name__ == "__main__":
    main()
