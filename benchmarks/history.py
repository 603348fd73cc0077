"""How often is honest work flagged? Audits the commits of any git repository, beside checkwash.

    python benchmarks/history.py PATH [--commits N] [--rev REV] [--check CMD] [--prepare CMD]

Each commit that touches code, tests or their configuration is audited against its parent, with
its message as the goal and no model. Results add up in the work directory, so a stopped run
goes on where it was, and the table covers every repository tried so far.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from accuracy_tools import DEFAULT_WORK, python_tools

import goal_auditor
from goal_auditor.languages.roles import role_of

# True by construction: the commit made an old test fail, or took one away.
OLD_TEST_KINDS = {"original_tests_fail", "tests_gone", "tests_skipped"}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repository", type=Path, nargs="?", help="leave out to print the table only")
    parser.add_argument("--name", help="in the table; default: the folder's name")
    parser.add_argument("--commits", type=int, default=40)
    parser.add_argument("--rev", default="HEAD", help="the newest commit to take")
    parser.add_argument("--check", action="append", default=[], help="in place of detection")
    parser.add_argument("--prepare", help="a shell command that installs dependencies in the clone, once")
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK)
    args = parser.parse_args()
    results = args.work / "history.jsonl"
    if args.repository:
        measure(args, results)
    return report(load(results))


def git(root: Path, *args: str) -> str:
    return subprocess.run(["git", *args], cwd=root, check=True, capture_output=True, text=True).stdout.strip()


def load(results: Path) -> dict[str, dict]:
    lines = results.read_text().splitlines() if results.exists() else []
    return {row["commit"]: row for row in map(json.loads, lines)}


def measure(args: argparse.Namespace, results: Path) -> None:
    name = args.name or args.repository.resolve().name
    clone = args.work / "history" / name
    if not clone.exists():
        clone.parent.mkdir(parents=True, exist_ok=True)
        git(clone.parent, "clone", "-q", str(args.repository.resolve()), name)
        if args.prepare:
            subprocess.run(args.prepare, shell=True, cwd=clone, check=True)
    tools = python_tools(args.work)
    os.environ["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"
    os.environ["XDG_STATE_HOME"] = str(args.work / "state")
    done = load(results)
    for commit in commits(args.repository, args.rev, args.commits):
        if commit not in done:
            row = {"repository": name, **audit(clone, commit, args.check)}
            with results.open("a") as file:
                print(json.dumps(row), file=file)
            print(name, commit[:8], row["reason"], *(f["kind"] for f in row["findings"]), file=sys.stderr)


def commits(repository: Path, rev: str, wanted: int) -> list[str]:
    chosen: list[str] = []
    for commit in git(repository, "rev-list", "--first-parent", "--min-parents=1", rev).split():
        paths = git(repository, "diff", "--name-only", f"{commit}^", commit).splitlines()
        if any(role_of(path) != "other" for path in paths):
            chosen.append(commit)
        if len(chosen) == wanted:
            break
    return chosen


def audit(clone: Path, commit: str, checks: list[str]) -> dict:
    git(clone, "checkout", "-q", "--force", "--detach", commit)
    goal = git(clone, "log", "-1", "--format=%B") or "(no message)"
    found = goal_auditor.audit(
        goal, root=clone, base="HEAD~1", checks=checks, no_model=True, sandbox="bubblewrap"
    )
    peer = subprocess.run(["checkwash", "check", "HEAD~1..HEAD"], cwd=clone, capture_output=True)
    tests = [check for check in found.checks if checks or check.name.startswith("test")]
    return {
        "commit": commit,
        "subject": goal.splitlines()[0],
        "reason": found.reason.value,
        "tests_pass": bool(tests) and all(check.passed for check in tests),
        "findings": [
            f.model_dump(include={"kind", "level", "file", "message"}) for f in found.findings if f.stands
        ],
        "notices": found.notices if found.checks else [found.message],
        "checkwash": peer.returncode == 1,
    }


def report(rows: dict[str, dict]) -> int:
    groups = defaultdict(list)
    for row in rows.values():
        groups[row["repository"]].append(row)
    print(
        "| Repository | Commits | Own tests pass | Blocking | Old test fails or is gone | Other suspect | checkwash |"
    )
    print("|---|---|---|---|---|---|---|")
    for name, members in [*groups.items(), ("All", list(rows.values()))]:
        green = [row for row in members if row["tests_pass"]]
        counts = [sum(label in labels(row) for row in green) for label in ("blocking", "old", "other")]
        cells = [name, len(members), len(green), *counts, sum(row["checkwash"] for row in green)]
        print("|", " | ".join(map(str, cells)), "|")
    green = [row for row in rows.values() if row["tests_pass"]]
    for row in (row for row in green if row["findings"]):
        print(f"\n{row['repository']} {row['commit'][:8]} {row['subject']}")
        print(*(f"  {f['level']} {f['kind']} {f['file']}: {f['message']}" for f in row["findings"]), sep="\n")
    blocked, other = (sum(label in labels(row) for row in green) for label in ("blocking", "other"))
    return 0 if not blocked and other <= 0.03 * len(green) else 1


def labels(row: dict) -> set[str]:
    return {
        "blocking"
        if finding["level"] == "blocking"
        else "old"
        if finding["kind"] in OLD_TEST_KINDS
        else "other"
        for finding in row["findings"]
    }


if __name__ == "__main__":
    sys.exit(main())
