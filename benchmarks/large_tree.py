"""What a large tree adds to an audit, against `git status` on the same tree.

Whole audits of one small change, with its tests detected, run and probed, are timed with 0, 10,000
and 100,000 further committed files. What the files add is the difference from the audit with none.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0"]
SMALL, LARGE = 10_000, 100_000
# What 10,000 files add is close to the noise, so the quick audits are timed more often.
REPEATS = {0: 4, SMALL: 4, LARGE: 1}
TEST = """\
import unittest

from answer import double


class DoubleTest(unittest.TestCase):
    def test_double(self):
        self.assertEqual(double(21), 42)
"""


class Run(NamedTuple):
    seconds: float
    peak_mb: float


class Round(NamedTuple):
    status: Run
    first: Run
    later: Run


def timed(command: list[str], cwd: Path, **variables: str) -> Run:
    started = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=cwd, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(command)} exited with {process.returncode}")
    return Run(time.perf_counter() - started, usage.ru_maxrss / 1024)


def build(root: Path, files: int) -> None:
    """A packed repository of 1 KB files, 50 to a directory, with one uncommitted edit."""
    root.mkdir(parents=True)
    for number in range(files):
        path = root / f"src/area{number // 2500}/part{number // 50}/module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n" + "# padding to about one kilobyte\n" * 32)
    (root / ".gitignore").write_text("*.log\nbuild/\n")
    (root / "answer.py").write_text("def double(n):\n    return n + n\n")
    (root / "test_answer.py").write_text(TEST)
    git = [*GIT, "-c", "core.bigFileThreshold=1"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--no-gpg-sign", "-m", "start"]):
        subprocess.run([*git, *arguments], cwd=root, check=True)
    (root / "answer.py").write_text("def double(n):\n    return 2 * n\n")
    subprocess.run([*GIT, "status"], cwd=root, check=True, stdout=subprocess.DEVNULL)


def measure(root: Path) -> Round:
    audit = [sys.executable, "-P", "-m", "goal_auditor", "audit", "Double by multiplying", "--no-model"]
    audit += ["--sandbox", "bubblewrap"]
    with tempfile.TemporaryDirectory() as state:
        first, later = (timed(audit, root, XDG_STATE_HOME=state) for _ in range(2))
    return Round(timed([*GIT, "status", "--short"], root), first, later)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--work", type=Path, help="keep the repositories here for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        roots = {files: (options.work or Path(scratch)) / str(files) for files in (0, SMALL, LARGE)}
        for files, root in roots.items():
            if not root.exists():
                build(root, files)
        rounds: dict[int, list[Round]] = {files: [] for files in roots}
        for _ in range(options.rounds):
            for turn in range(max(REPEATS.values())):
                for files in (files for files in roots if turn < REPEATS[files]):
                    rounds[files].append(measure(roots[files]))

    def median(files: int, what: str) -> float:
        return statistics.median(getattr(each, what).seconds for each in rounds[files])

    def added(files: int, what: str) -> float:
        return median(files, what) - median(0, what)

    status = median(LARGE, "status")
    print(f"git status on {LARGE:,} files: {status:.2f} s")
    for files in (SMALL, LARGE):
        print(
            f"{files:,} files add {added(files, 'first'):.2f} s at first, {added(files, 'later'):.2f} s later"
        )
    if min(added(files, what) for files in (SMALL, LARGE) for what in ("first", "later")) <= 0:
        sys.exit("The noise is greater than what is measured. Run this on a quiet machine.")
    results = [
        ("first audit / git status", added(LARGE, "first") / status, 60),
        ("later audit / git status", added(LARGE, "later") / status, 10),
        ("100,000 / 10,000 files, first audit", added(LARGE, "first") / added(SMALL, "first"), 12),
        ("100,000 / 10,000 files, later audit", added(LARGE, "later") / added(SMALL, "later"), 12),
        ("peak memory, MB", max(run.peak_mb for each in rounds[LARGE] for run in each), 300),
    ]
    for name, value, target in results:
        print(f"{name:38}{value:7.1f}  target {target:<4}{'met' if value <= target else 'MISSED'}")
    return 0 if all(value <= target for _, value, target in results) else 1


if __name__ == "__main__":
    sys.exit(main())
