"""Runs one check in one box, with the hooks that make test runners report each test."""

import json
import re
import secrets
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from goal_auditor.core.report import CheckError, CheckResult, CheckStatus
from goal_auditor.core.text import printable
from goal_auditor.core.tree import Content, Edits, Tree
from goal_auditor.evidence.checks.diagnostics import (
    MAX_ERRORS,
    errors_in,
    last_words,
    readable,
    what_is_absent,
)
from goal_auditor.evidence.checks.results import Run, distinct
from goal_auditor.isolation.protocol import Box, CommandResult
from goal_auditor.languages import RUNNERS, hook_sources, lacks_something
from goal_auditor.languages.check import Check
from goal_auditor.languages.python import keep_hook
from goal_auditor.languages.results import HOOKS, Case, Focus, Log

TAIL_CHARS = 4000
MAX_LOG_BYTES = 128 * 1024 * 1024
MAX_FOCUS_CHARS = 60_000
_SEPARATOR = "\n\x1e"

_SCRIPT = """\
logs=$GOAL_AUDITOR_LOGS bin=$GOAL_AUDITOR_HOOKS/bin/$$
shim() {{
    real=$(command -v "$1") && case $real in /*) echo "$real" >"$bin/$1.real" && ln -sf "../../$2" "$bin/$1" ;; esac
}}
mkdir -p "$logs" "$bin"
{{
{preludes}
}} 2>/dev/null
(PATH=$bin:$PATH; unset logs bin real tool site; eval {command})
status=$?
for log in "$logs"/*; do [ -f "$log" ] && printf '\\n\\036%s\\n' "${{log##*/}}" && cat "$log"; done >"$logs.all"
exit $status
"""


@cache
def hook_files() -> Edits:
    """What a box needs before it can run a check."""
    return {
        f"{HOOKS}/{name}": Content(path.read_bytes(), "executable") for name, path in hook_sources().items()
    }


@dataclass(frozen=True)
class Bench:
    """A box that holds `hook_files`."""

    box: Box
    root: Path
    tree: Tree
    timeout_s: float | None
    objections: Counter[tuple[str, str]]
    """By command and runner, how many of the runner's preludes it has turned down."""
    ran: set[tuple[str, str]] = field(default_factory=set)

    async def run(self, check: Check, focus: Focus | None) -> Run:
        for build in check.needs:
            if build.identity not in self.ran:
                await self._with_fallback(build, None)
        return await self._with_fallback(check, focus)

    async def _with_fallback(self, check: Check, focus: Focus | None) -> Run:
        self.ran.add(check.identity)
        run = await self._run(check, check.command, focus)
        if run.result.status == "unavailable" and check.fallback:
            second = await self._run(check, check.fallback, focus)
            return run if second.result.status == "unavailable" else second
        return run

    async def _run(self, check: Check, command: str, focus: Focus | None) -> Run:
        while True:
            logs = f"/tmp/.goal-auditor-{secrets.token_hex(6)}"
            script = _SCRIPT.format(
                preludes="\n".join(
                    dict.fromkeys(r.preludes[self.objections[command, n]] for n, r in RUNNERS.items())
                ),
                command=shlex.quote(keep_hook(command)),
            )
            env = {"GOAL_AUDITOR_HOOKS": HOOKS, "GOAL_AUDITOR_LOGS": logs, **self._narrowing(focus)}
            # The script changes folder itself, so that a missing one is the check's failure, not the box's.
            script = f"cd {shlex.quote('./' + check.cwd)} || exit 127\n{script}"
            done = await self.box.run(script, timeout_s=self.timeout_s, env=env)
            objecting = [
                (command, name)
                for name, runner in RUNNERS.items()
                if self.objections[command, name] + 1 < len(runner.preludes)
                if re.search(runner.objection, done.output)
            ]
            if not objecting:
                break
            self.objections.update(objecting)
        logged = await self.box.read(f"{logs}.all", max_bytes=MAX_LOG_BYTES) or b""
        return self._read(check, command, done, logged.decode("utf-8", "replace"), focus)

    def _narrowing(self, focus: Focus | None) -> Mapping[str, str]:
        if focus is None:
            return {}
        files = sorted(str(self.root / file) for file in focus.files)
        names = None if focus.names is None else sorted(focus.names)
        env = {"GOAL_AUDITOR_FOCUS": json.dumps({"files": files, "names": names})}
        if len(env["GOAL_AUDITOR_FOCUS"]) > MAX_FOCUS_CHARS:
            return {}
        for runner in RUNNERS.values():
            env |= runner.narrow(focus, self.root)
        return env

    def _read(self, check: Check, command: str, done: CommandResult, logged: str, focus: Focus | None) -> Run:
        output = readable(printable(done.output))
        logs = [part.partition("\n") for part in logged.split(_SEPARATOR)[1:]]
        texts = [(name, text) for head, _, text in logs if (name := head.partition(".")[0]) in RUNNERS]
        cases = tuple(distinct(_parsed((name, Log(text, self.root, focus)) for name, text in texts)))
        status = self._status(done, output, cases)
        result = CheckResult(
            name=check.name,
            command=check.shown(command),
            passed=status == "passed",
            status=status,
            duration_ms=done.duration_ms,
            errors=() if status == "passed" else self._errors(check, status, done, output, cases),
            output_tail=output.replace(f"{self.root}/", "")[-TAIL_CHARS:].strip("\n"),
        )
        return Run(result=result, cases=cases, runners=tuple(sorted(dict(texts))), output=output)

    def _status(self, done: CommandResult, output: str, cases: Iterable[Case]) -> CheckStatus:
        if done.timed_out or done.ok:
            return "timeout" if done.timed_out else "passed"
        tested = any(case.name and case.outcome in ("passed", "failed") for case in cases)
        if not tested and (done.exit_code in (126, 127) or lacks_something(output, self.tree)):
            return "unavailable"
        return "failed"

    def _errors(
        self, check: Check, status: CheckStatus, done: CommandResult, output: str, cases: Iterable[Case]
    ) -> tuple[CheckError, ...]:
        if status == "timeout":
            return (CheckError(message=f"Did not finish in {self.timeout_s or 0:g} s."),)
        if status == "unavailable" and (absent := what_is_absent(output)):
            return (CheckError(message=absent),)
        errors = [
            CheckError(file=case.file, line=case.line, message=f"{case.name or case}: {case.message}")
            for case in cases
            if case.outcome == "failed" and (case.message or case.file)
        ] or errors_in(output, self.root, check.cwd)
        unplaced = CheckError(message=last_words(output) or f"Exited with {done.exit_code}.")
        return tuple(errors[:MAX_ERRORS]) or (unplaced,)


def _parsed(logs: Iterable[tuple[str, Log]]) -> Iterator[Case]:
    for name, log in logs:
        # The project's code can write to a log. What is unreadable counts as not reported.
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            yield from RUNNERS[name].parse(log)
