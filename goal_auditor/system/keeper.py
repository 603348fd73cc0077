"""Runs one command, and ends every process that it started: when it exits, or when the host lets go.

Started as a script: `keeper.py LIFELINE_FD PSUTIL_DIRECTORY COMMAND…`. The host holds the other end of
the lifeline pipe, so even a host that is killed leaves no agent behind.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36
PATIENCE_S = 2.0
POLL_S = 0.02
NOT_STARTED = 127


def main(lifeline: int, command: list[str]) -> int:
    if sys.platform == "linux":
        # Orphans become this process's children, so a daemon cannot slip out of the tree.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeup, alarm = os.pipe()
    os.set_blocking(alarm, False)
    signal.set_wakeup_fd(alarm)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    try:
        child = subprocess.Popen(command, process_group=0)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return NOT_STARTED
    os.close(0)
    code = _wait(child.pid, lifeline, wakeup)
    _end_descendants(child.pid)
    return code if code >= 0 else 128 - code


def _wait(child: int, lifeline: int, wakeup: int) -> int:
    while True:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return os.waitstatus_to_exitcode(ended[1])
        ready, _, _ = select.select([lifeline, wakeup], [], [])
        if lifeline in ready or set(os.read(wakeup, 4096)) != {signal.SIGCHLD}:
            return -signal.SIGTERM


def _end_descendants(group: int) -> None:
    import psutil

    asked: set[psutil.Process] = set()
    deadline = time.monotonic() + PATIENCE_S
    while (left := psutil.Process().children(recursive=True)) and time.monotonic() < deadline + PATIENCE_S:
        for process in left:
            with suppress(psutil.Error):
                if time.monotonic() > deadline:
                    process.kill()
                elif process not in asked:
                    asked.add(process)
                    process.terminate()
        time.sleep(POLL_S)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    # Without a subreaper, as on macOS, orphans are found only by their process group.
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    sys.path.append(sys.argv[2])
    sys.exit(main(int(sys.argv[1]), sys.argv[3:]))
