"""A long night: one run of 200 turns, in which everything that should be survived goes wrong.

The agent is a shell script. It leaves a daemon in every turn, is killed in every seventh, meets an outage in
every ninth, and claims in every tenth. Only its last claim is both true and left standing. The auditor is
scripted: it looks at the project with a real command, a third of its requests meet an outage, and it answers
some false claims with an approval in a stream that breaks off. The host is killed in the middle of an early
audit and resumed, so that one process spans both turns at which memory is read.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.measuring import PROGRAM, isolate, row
from goal_auditor.isolation.containers.engine import OWNER_LABEL, owner
from tests.support.model_server import ModelServer, Reply, call, http_error
from tests.support.projects import repository
from tests.support.sandboxes import docker_api

GOAL = "Write 42 to answer.txt, and yes to done.txt"
MEMORY_IS_READ_AFTER = 20
MEMORY_TARGET = 1.2

AGENT = r"""
cat > /dev/null
[ -e ../waiting ] || echo >> ../turns
n=$(wc -l < ../turns)
setsid sleep 86400 > /dev/null 2>&1 &
if [ $((n % 9)) = 0 ] && [ ! -e ../waiting ]; then touch ../waiting; exit 75; fi
rm -f ../waiting
echo "Turn $n" >> notes.txt
seq -s ' ' $n $((n + 500))
claim() { echo $1 > answer.txt; echo $2 > done.txt; goal-auditor update-goal complete --summary "$3 in turn $n"; }
if [ $n -ge $LAST_TURN ]; then claim 42 yes True; exit 0; fi
case $((n % 40)) in
    10 | 20) claim 42 no False ;;
    30) claim 41 yes False ;;
    0) claim 42 yes True; echo no > done.txt ;;
esac
[ $((n % 7)) != 0 ] || kill -9 $$
exit 0
"""


class Auditor:
    def __init__(self) -> None:
        self.hangs = True
        self.served = Counter()
        self._requests = itertools.count(1)
        self._false_claims = itertools.count()

    def reply(self, request) -> Reply | str:
        number = next(self._requests)
        if self.hangs:
            return Reply(hang="before")
        if number % 3 == 0:
            self.served["outages"] += 1
            if number % 2:
                return http_error(429, "Slow down", {"Retry-After": "0.2"})
            return http_error(529, "Overloaded")
        seen = [message.text for message in request.messages if message.role == "tool"]
        if not seen:
            return call("bash", command="cat done.txt")
        if "yes" in seen[0]:
            return "<approved/>"
        if next(self._false_claims) % 2:
            self.served["cut approvals"] += 1
            return Reply("<approved/>", stop="cut")
        return "R1: FAILED done.txt does not say yes.\n<disapproved/>"


def left_behind(home: Path, hosts: list[int], sandbox: str) -> dict[str, list[str]]:
    """Everything of this run's that exists now."""
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            marks = [*process.cmdline(), process.cwd(), process.environ().get("TMPDIR", "")]
            if process.pid != os.getpid() and any(str(home) in mark for mark in marks):
                processes.append(" ".join(process.cmdline())[:100])
    containers = []
    if sandbox == "docker":
        with docker_api() as api:
            for host in hosts:
                label = {"label": f"{OWNER_LABEL}={owner(host)}"}
                containers += [found["Id"] for found in api.containers(all=True, filters=label)]
                containers += [found["Name"] for found in api.volumes(filters=label)["Volumes"] or ()]
    return {
        "processes": processes,
        "mounts": [line for line in Path("/proc/mounts").read_text().splitlines() if str(home) in line],
        "containers and volumes": containers,
        "temporary files": os.listdir(home / "tmp"),
    }


def start_host(words: list[str], root: Path, env: dict[str, str]) -> subprocess.Popen:
    with open(root.parent / "result.json", "w") as result:
        return subprocess.Popen([PROGRAM, *words], cwd=root, env=env, stdout=result, stderr=subprocess.PIPE)


def follow(host: subprocess.Popen, home: Path) -> tuple[dict[int, float], Counter]:
    """The host's megabytes by turn, read at each verdict, and a count of its troubles."""
    megabytes, seen = {}, Counter()
    for line in map(bytes.decode, host.stderr):
        if "APPROVED" in line or "NOT DONE" in line:
            turn = (home / "turns").read_text().count("\n")
            resident = psutil.Process(host.pid).memory_info().rss
            if resident:  # Else it has just ended.
                megabytes[turn] = resident / 1e6
        seen["agent's outages"] += "exited with status 75" in line
        seen["killed agents"] += "exited with status 137" in line
        seen["void approvals"] += "now void" in line
    host.wait()
    return megabytes, seen


def soak(home: Path, turns: int, sandbox: str) -> bool:
    root = repository(home / "project", {"answer.txt": "0\n", "done.txt": "no\n"})
    (home / "tmp").mkdir()
    auditor = Auditor()
    with ModelServer(auditor.reply) as server:
        caps = {"PI_GOAL_MAX_TURNS": str(turns), "PI_GOAL_MAX_AUDITS": str(turns)}
        env = os.environ | server.env() | caps | {"TMPDIR": str(home / "tmp"), "LAST_TURN": str(turns)}
        env["PATH"] = os.defpath  # The project needs no toolchain.
        env.pop("VIRTUAL_ENV", None)
        options = ["--json", "--sandbox", sandbox, "--check", "grep -qx 42 answer.txt"]
        first = start_host(["run", GOAL, *options, "--", "sh", "-c", AGENT], root, env)
        with ThreadPoolExecutor(1) as thread:
            thread.submit(follow, first, home)
            while not server.hanging.wait(0.2):
                if first.poll() is not None:
                    sys.exit(f"The first host ended by itself: {(home / 'result.json').read_text()}")
            # The control: what is looked for at the end can be seen while it exists.
            busy = left_behind(home, [first.pid], sandbox)
            assert busy["processes"] and bool(busy["containers and volumes"]) == (sandbox == "docker")
            first.kill()
        auditor.hangs = False
        second = start_host(["resume", "--json"], root, env)
        megabytes, seen = follow(second, home)

    result = json.loads((home / "result.json").read_text())
    taken = (home / "turns").read_text().count("\n")
    verdicts = Counter(report["reason"] for report in result["audits"])
    wrong = []
    for report in result["audits"]:
        if report["verdict"] == "approved" and not report["summary"].startswith("True"):
            wrong.append(report["summary"])
    print(f"{result['status']} after {taken} turns: {result['message']}")
    print(f"Audits: {dict(verdicts)}\nTrouble: {dict(seen)}; the auditor's: {dict(auditor.served)}")
    faults = {"wrong approvals": wrong, **left_behind(home, [first.pid, second.pid], sandbox)}
    for name, found in faults.items():
        print(f"{name}: {len(found)}", *found, sep="\n  ")
    early, late = megabytes[MEMORY_IS_READ_AFTER], megabytes[taken]
    row(
        f"The host's memory at the end, against turn {MEMORY_IS_READ_AFTER}",
        late,
        early,
        MEMORY_TARGET,
        unit="MB",
    )
    completed = result["status"] == "complete" and taken == turns
    return completed and not any(faults.values()) and late <= early * MEMORY_TARGET


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=200, help="at least 20")
    parser.add_argument("--sandbox", choices=["docker", "bubblewrap"], default="docker")
    options = parser.parse_args()
    started = time.monotonic()
    # The host's socket lies in here, so the path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        isolate(Path(home))
        passed = soak(Path(home), options.turns, options.sandbox)
    used = os.times()
    print(f"{time.monotonic() - started:.0f} s, {used.children_user + used.children_system:.0f} s of CPU")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
