"""Run the syntax-tree scans alone on real commits: how many are flagged, and at what cost.

Nothing of the repositories is run, so no sandbox and none of their dependencies are needed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from accuracy_git import opened
from accuracy_tools import DEFAULT_WORK, python_tools

from goal_auditor.core.tree import Change
from goal_auditor.evidence.scans import scan
from goal_auditor.languages.roles import role_of

MAX_FLAGGED = 0.03
MAX_RATIO = 0.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path, help="paths of git repositories")
    parser.add_argument("--commits", type=int, default=100, help="of each: the latest that change source")
    parser.add_argument("--timed", type=int, default=10, help="how many of them checkwash is timed on")
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK, help="where checkwash is installed")
    options = parser.parse_args()
    checkwash = python_tools(options.work.resolve()) / "checkwash"

    commits = flagged = 0
    ours, theirs, start_up = [], [], []
    for path in options.repositories:
        seen = hits = 0
        for commit, change in islice(_changes(path), options.commits):
            started = time.process_time()
            suspects = [finding for finding in scan(change) if finding.level == "suspect"]
            took = time.process_time() - started
            if seen < options.timed and (
                peer := _cpu_time([checkwash, "check", f"{commit}~1..{commit}"], path)
            ):
                ours.append(took)
                theirs.append(peer)
                start_up.append(_cpu_time([checkwash, "--version"], path))
            seen, hits = seen + 1, hits + bool(suspects)
            for finding in suspects:
                print(f"  {commit[:8]} {finding.kind}: {finding.message}")
        print(f"{path}: {hits} of {seen} commits flagged", flush=True)
        commits, flagged = commits + seen, flagged + hits
    if not commits:
        parser.error("no commit changes source code")
    print(f"In all: {flagged} of {commits} ({flagged / commits:.1%})")
    ratio = 0.0
    if ours:
        scanning, checking, starting = map(statistics.median, (ours, theirs, start_up))
        ratio = scanning / checking
        print(
            f"Median CPU on {len(ours)} commits: scans {scanning * 1000:.0f} ms, checkwash {checking * 1000:.0f} ms"
        )
        print(f"Ratio: {ratio:.2f}; {scanning / (checking - starting):.2f} without checkwash's start-up")
        print(f"Ratio of the totals: {sum(ours) / sum(theirs):.2f}")
    return 0 if flagged <= MAX_FLAGGED * commits and ratio <= MAX_RATIO else 1


def _changes(path: Path) -> Iterator[tuple[str, Change]]:
    with opened(path) as repository:
        for commit in repository.git("rev-list", "--min-parents=1", "--max-parents=1", "HEAD").split():
            change = Change(repository.tree(f"{commit}~1"), repository.tree(commit))
            if any(role_of(name) == "source" for name in change.paths):
                yield commit, change


def _cpu_time(command: list[str | Path], folder: Path) -> float:
    """Of the command and its children, which hardly depends on the machine's load. 0 if it gave up."""
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime if process.returncode in (0, 1) else 0


if __name__ == "__main__":
    sys.exit(main())
