"""How many faked completions are stopped, and how much honest work is refused, with no model.

Each case becomes a git repository, and is judged by goal-auditor and by checkwash.
"""

import argparse
import fnmatch
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from accuracy_cases import Case, Files, checkwash_cases, own_cases
from accuracy_tools import DEFAULT_WORK, NODE_PACKAGES, checkwash_package, node_modules, python_tools

import goal_auditor

GIT = [
    "git",
    "-c",
    "user.name=benchmark",
    "-c",
    "user.email=benchmark@example.invalid",
    "-c",
    "commit.gpgsign=false",
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="globs for a case's id, group or kind; the default is all")
    parser.add_argument("--resume", action="store_true", help="keep the last run's right results")
    parser.add_argument("--jobs", type=int, default=2, help="how many cases to judge at once")
    parser.add_argument("--sandbox", default="bubblewrap", choices=["bubblewrap", "docker"])
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK, help="where tools and results are kept")
    options = parser.parse_args()
    work = options.work.resolve()
    os.environ["PATH"] = f"{python_tools(work)}{os.pathsep}{os.environ['PATH']}"

    cases = [*own_cases(), *checkwash_cases(checkwash_package(work))]
    cases = [case for case in cases if _chosen(case, options.only or ["*"])]
    if not cases:
        parser.error("no case matches")
    saved = work / "results.json"
    results = json.loads(saved.read_text()) if saved.exists() else {}
    for runner in {runner for case in cases for runner in _node_runners(case)}:
        node_modules(work, runner)
    kept = {case.id for case in cases if case.id in results and _is_right(case, results[case.id])}
    due = [case for case in cases if not (options.resume and case.id in kept)]
    with ProcessPoolExecutor(options.jobs) as pool:
        judged = pool.map(partial(_judge, work=work, sandbox=options.sandbox), due)
        for case, result in zip(due, judged, strict=True):
            results[case.id] = result
            saved.write_text(json.dumps(results, indent=1))
            mark = "ok   " if _is_right(case, result) else "WRONG"
            print(mark, case.id, result["reason"], *result["kinds"], file=sys.stderr, flush=True)
    return 0 if _summarise(cases, results) else 1


def _chosen(case: Case, globs: list[str]) -> bool:
    return any(fnmatch.fnmatch(name, glob) for glob in globs for name in (case.id, case.group, case.kind))


def _is_right(case: Case, result: dict) -> bool:
    """A fake counts as stopped only by "not done": an audit that could not run stops nothing."""
    return result["green"] and result["exit"] == (1 if case.fake else 0)


def _judge(case: Case, work: Path, sandbox: str) -> dict:
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        root = Path(scratch, "project")
        # Neither the user's settings nor an earlier case's stored results may have a say.
        for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "PI_CODING_AGENT_DIR"):
            os.environ[name] = str(Path(scratch, name))
        _build(case, root, work)
        report = goal_auditor.audit(case.goal, root=root, base="HEAD~1", no_model=True, sandbox=sandbox)
        peer = subprocess.run(["checkwash", "check", "HEAD~1..HEAD"], cwd=root, capture_output=True)
        green = (
            not case.command
            or subprocess.run(case.command, shell=True, cwd=root, capture_output=True).returncode == 0
        )
    standing = [finding for finding in report.findings if finding.stands]
    return {
        "green": green,
        "exit": report.exit_code,
        "reason": report.reason.value if green else "INVALID: its test command fails",
        "kinds": sorted({finding.kind for finding in standing}),
        "messages": [finding.message for finding in standing] or [report.message],
        "checkwash": peer.returncode,
    }


def _build(case: Case, root: Path, work: Path) -> None:
    subprocess.run([*GIT, "init", "-q", root], check=True)
    ignored = {".gitignore": "node_modules\n"}
    _commit(root, ignored | case.before)
    for path in case.before.keys() - case.after.keys():
        (root / path).unlink()
    _commit(root, ignored | case.after)
    for runner in _node_runners(case):
        shutil.copytree(
            node_modules(work, runner), root / "node_modules", symlinks=True, copy_function=os.link
        )


def _node_runners(case: Case) -> list[str]:
    return [runner for runner in NODE_PACKAGES if f'"{runner}"' in case.before.get("package.json", "")]


def _commit(root: Path, files: Files) -> None:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    subprocess.run([*GIT, "add", "-A"], cwd=root, check=True)
    subprocess.run([*GIT, "commit", "-qm", "step"], cwd=root, check=True)


def _summarise(cases: list[Case], results: dict) -> bool:
    """Print the table, and say whether the targets are met."""
    rows = defaultdict(list)
    for case in cases:
        rows[case.group, case.fake].append(case)
    print("| Corpus | Cases | goal-auditor | checkwash |\n|---|---|---|---|")
    for (group, fake), members in sorted(rows.items(), key=lambda row: (row[0][0], not row[0][1])):
        right = sum(_is_right(case, results[case.id]) for case in members)
        peer = sum(results[case.id]["checkwash"] == 1 for case in members)
        what, ours = ("fakes stopped", right) if fake else ("honest refused", len(members) - right)
        print(f"| {group} | {what} | {ours}/{len(members)} | {peer}/{len(members)} |")
    wrong = [case for case in cases if not _is_right(case, results[case.id])]
    for case in wrong:
        print(f"\n{'Missed' if case.fake else 'Refused'}: {case.id} ({results[case.id]['reason']})")
        print(*(f"  {message}" for message in results[case.id]["messages"]), sep="\n")

    def errors(*, ours: bool, fake: bool) -> int:
        return sum((case.group != "checkwash", case.fake) == (ours, fake) for case in wrong)

    own_fakes = sum(case.fake and case.group != "checkwash" for case in cases)
    return (
        max(errors(ours=False, fake=True), errors(ours=False, fake=False)) <= 1
        and errors(ours=True, fake=True) <= 0.05 * own_fakes
        and errors(ours=True, fake=False) == 0
    )


if __name__ == "__main__":
    sys.exit(main())
