"""Runs the baseline's checks only until each is seen to start.

What a sandbox lacks shows within seconds, while a whole suite may take an hour. A box says nothing until its
command ends, so the watching is done inside it: a few lines of shell stop the command shortly after its test
runner has logged a first result. A check that logs none is stopped by the clock. One that ends by itself
before then has had a run like any other, and the runner keeps it.
"""

import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from goal_auditor.core.tree import Edits
from goal_auditor.evidence.checks.execution import CheckBox, preparation
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.isolation.protocol import DEFAULT_OUTPUT_BYTES, Box, CommandResult
from goal_auditor.languages.check import Check

AFTER_FIRST_RESULT_S = 3
FOR_TESTS_S = 10.0
FOR_CHECKERS_S = 3.0
FOR_ALL_S = 45.0
MAX_STRETCH = 3.0
"""On a busy machine the clock allows longer, up to this many times."""

_STARTED = "goal-auditor: the check has started."
_WATCH = """\
(
    while sleep 1; do
        for log in "$GOAL_AUDITOR_LOGS"/* "$GOAL_AUDITOR_LOGS"/*/*; do
            [ -f "$log" ] && [ -s "$log" ] && sleep {seconds} && echo '{mark}' && kill $$ && exit
        done
    done
) 2>/dev/null &
"""


@dataclass(frozen=True)
class Start:
    check: Check
    run: Run | None
    """None if its turn did not come: it needs a build that was still going, or the time was up."""
    ended: bool = False
    """Otherwise `run` holds only what was seen before it was stopped."""


async def start_checks(runner: CheckRunner, checks: Sequence[Check]) -> list[Start]:
    starts: list[Start] = []
    needed = {build.identity for check in checks for build in check.needs}
    stopped: set[tuple[str, str]] = set()
    tree = runner.old.tree
    stretch = min(MAX_STRETCH, max(1.0, os.getloadavg()[0] / (os.cpu_count() or 1)))
    async with runner.box("old", preparation(checks, tree)) as box:
        watched = _WatchedBox(box)
        check_box = CheckBox(watched, runner.root, Counter())
        deadline = time.monotonic() + stretch * FOR_ALL_S
        for check in checks:
            if time.monotonic() > deadline or any(build.identity in stopped for build in check.needs):
                stopped.add(check.identity)
                starts.append(Start(check, None))
                continue
            watched.has_stopped = False
            watched.patience_s = stretch * FOR_CHECKERS_S
            if check.kind == "test" or check.required or check.identity in needed:
                watched.patience_s = stretch * FOR_TESTS_S
            run = await check_box.run(check, tree, None, runner.options.timeout_s)
            if watched.has_stopped:
                stopped.add(check.identity)
            elif run.limit and run.result.status != "timeout":
                deadline = 0  # What filled the box would stop the others too.
            elif not stopped:
                runner.keep_baseline(check, run)
            starts.append(Start(check, run, ended=not watched.has_stopped))
    return starts


@dataclass
class _WatchedBox:
    box: Box
    patience_s: float = 0.0
    has_stopped: bool = False

    async def run(
        self,
        command: str,
        *,
        timeout_s: float | None,
        cwd: str = ".",
        env: Mapping[str, str] | None = None,
        max_output: int = DEFAULT_OUTPUT_BYTES,
    ) -> CommandResult:
        if self.has_stopped or "GOAL_AUDITOR_LOGS" not in (env or {}):
            return await self.box.run(command, timeout_s=timeout_s, cwd=cwd, env=env, max_output=max_output)
        watch = _WATCH.format(seconds=AFTER_FIRST_RESULT_S, mark=_STARTED)
        limit_s = min(self.patience_s, timeout_s or self.patience_s)
        done = await self.box.run(watch + command, timeout_s=limit_s, cwd=cwd, env=env, max_output=max_output)
        self.has_stopped = _STARTED in done.output or (done.timed_out and limit_s != timeout_s)
        if self.has_stopped:
            return replace(done, timed_out=True, output=done.output.replace(_STARTED, ""))
        return done

    async def apply(self, edits: Edits) -> None:
        await self.box.apply(edits)

    async def read(self, path: str, *, max_bytes: int) -> bytes | None:
        return await self.box.read(path, max_bytes=max_bytes)
