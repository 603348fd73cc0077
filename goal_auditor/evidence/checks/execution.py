"""Runs one check in one box, and reads what happened to each test.

A check is any shell command, such as `make test`, so we cannot add a flag to the test runner that it
finally starts. Instead the command is wrapped in a script that first runs every test runner's *prelude*:
shell code that sets a variable or puts a shim on the `PATH`, so that the runner loads one of our hooks.
Each hook writes its own log. The script joins the logs into one file, which is read back and parsed.

Some versions of a runner refuse a hook. Its output then matches the runner's `objection`, and the command
is run again with the runner's next prelude.
"""

import json
import re
import secrets
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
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
from goal_auditor.evidence.checks.lacks import Lack, explains, lacks_in
from goal_auditor.evidence.checks.results import Run, number_namesakes
from goal_auditor.isolation.protocol import DEFAULT_OUTPUT_BYTES, Box, CommandResult
from goal_auditor.languages import RUNNERS, hook_sources, lacks_something
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.check import Check
from goal_auditor.languages.commands import files_to_refresh, prepare_command
from goal_auditor.languages.results import HOOKS, Case, Focus, Log

TAIL_CHARS = 4000
MAX_LACKS = 20
MAX_LOG_BYTES = 128 * 1024 * 1024
MAX_CHECKER_OUTPUT_BYTES = 8 * 1024 * 1024
MAX_FOCUS_CHARS = 60_000
_LOGS_LOST = "goal-auditor: the results of the tests could not be saved."
_LOG_SEPARATOR = "\n\x1e"

# The script changes folder itself, so that a missing one is the check's failure and not the box's.
# A shim runs under bash where there is one, since dash drops exported functions and names such as `A-B`.
_SCRIPT = """\
cd {folder} || exit 127
logs=$GOAL_AUDITOR_LOGS bin=$GOAL_AUDITOR_HOOKS/bin/$$
shim() {{
    real=$(command -v "$1") && case $real in /*) echo "$real" >"$bin/$1.real" ;; *) false ;; esac &&
        printf '#!%s\\n. %s\\n' "${{BASH:-/bin/sh}}" "$GOAL_AUDITOR_HOOKS/$2" >"$bin/$1" && chmod +x "$bin/$1"
}}
mkdir -p "$logs" "$bin"
{{
shim env languages/env.sh
{preludes}
}} 2>/dev/null
(PATH=$bin:$PATH; unset logs bin real tool site; eval {command})
status=$?
{collect}
{join_logs}
exit $status
"""
_JOIN_LOGS = f"""\
logs=$GOAL_AUDITOR_LOGS
for log in "$logs"/* "$logs"/*/*; do
    [ -f "$log" ] || continue
    printf '\\n\\036%s\\n' "${{log#"$logs"/}}" && cat "$log" || echo '{_LOGS_LOST}' >&2
done >"$logs.all"
"""


def preparation(checks: Sequence[Check], tree: Tree) -> Edits:
    """What must be written into a box before it can run these checks."""
    edits = dict(_hook_files())
    for path in files_to_refresh(checks, tree):
        edits[path] = tree.content(path)
    return edits


@cache
def _hook_files() -> Edits:
    files = {}
    for name, source in hook_sources().items():
        files[f"{HOOKS}/{name}"] = Content(source.read_bytes(), "executable")
    return files


@dataclass(frozen=True)
class CheckBox:
    """A box that has had its `preparation`."""

    box: Box
    root: Path
    refused_hooks: Counter[tuple[str, str]]
    """By command and test runner, how many of the runner's preludes were refused. All boxes share it."""
    ran: set[tuple[str, str]] = field(default_factory=set)

    async def run(self, check: Check, tree: Tree, focus: Focus | None, timeout_s: float | None) -> Run:
        """Run the check, after any build that it needs. `tree` is what the box holds at the moment."""
        for build in check.needs:
            if build.identity not in self.ran:
                await self._run_with_fallback(build, tree, None, timeout_s)
        return await self._run_with_fallback(check, tree, focus, timeout_s)

    async def _run_with_fallback(
        self, check: Check, tree: Tree, focus: Focus | None, timeout_s: float | None
    ) -> Run:
        self.ran.add(check.identity)
        run = await self._run_command(check, check.command, tree, focus, timeout_s)
        if run.result.status == "unavailable" and check.fallback and not (run.limit or run.lacks):
            second = await self._run_command(check, check.fallback, tree, focus, timeout_s)
            if second.result.status != "unavailable":
                return second
        return run

    async def _run_command(
        self, check: Check, command: str, tree: Tree, focus: Focus | None, timeout_s: float | None
    ) -> Run:
        # A checker's errors are compared one by one, so none may be cut.
        max_output = DEFAULT_OUTPUT_BYTES if check.kind == "test" else MAX_CHECKER_OUTPUT_BYTES
        while True:
            logs = f"/tmp/.goal-auditor-{secrets.token_hex(6)}"
            env = {"GOAL_AUDITOR_HOOKS": HOOKS, "GOAL_AUDITOR_LOGS": logs, **self._focus_variables(focus)}
            refused_so_far = self.refused_hooks.copy()
            done = await self.box.run(
                self._script(command, check.cwd, tree), timeout_s=timeout_s, env=env, max_output=max_output
            )
            if not self._note_refused_hooks(command, done.output, refused_so_far):
                break
        if done.timed_out:
            await self.box.run(_JOIN_LOGS, timeout_s=60, env=env)
        runners, cases = await self._read_logs(f"{logs}.all", focus)
        if any(case.outcome == "failed" and case.line and not case.file for case in cases):
            cases = _with_files(cases, Catalog(tree))
        output = readable(printable(done.output))
        status = _status(done, output, cases, tree)
        limit = _limit_reached(done, cases, timeout_s)
        errors = []
        lacks = []
        if status != "passed" and check.kind not in ("lint", "typecheck"):
            lacks = await self._confirmed(lacks_in(output, cases, tree, self.root))
        if limit:
            errors = [CheckError(message=limit)]
            status = "timeout" if done.timed_out else "unavailable"
        elif _was_stopped_by(lacks, cases):
            status = "unavailable"
            errors = [CheckError(message=f"{lack.quote.rstrip('.')}. {lack.sentence}") for lack in lacks]
        elif status != "passed":
            errors = self._errors(check, status, done.exit_code, output, cases)
        result = CheckResult(
            name=check.name,
            command=check.shown(command),
            passed=status == "passed",
            status=status,
            duration_ms=done.duration_ms,
            errors=tuple(errors),
            output_tail=output.replace(f"{self.root}/", "")[-TAIL_CHARS:].strip("\n"),
        )
        return Run(
            result=result, cases=cases, runners=runners, output=output, limit=limit, lacks=tuple(lacks)
        )

    async def _confirmed(self, lacks: Sequence[Lack]) -> list[Lack]:
        """Without the files and variables that the box has after all."""
        confirmed = []
        for lack in lacks[:MAX_LACKS]:
            looks = {"mount": f"[ -e {shlex.quote(lack.name)} ]", "variable": f'[ "${lack.name}" ]'}
            if lack.kind not in looks or not (await self.box.run(looks[lack.kind], timeout_s=60)).ok:
                confirmed.append(lack)
        return confirmed

    def _script(self, command: str, folder: str, tree: Tree) -> str:
        preludes = []
        for name, runner in RUNNERS.items():
            prelude = runner.preludes[self.refused_hooks[command, name]]
            if prelude not in preludes:
                preludes.append(prelude)
        return _SCRIPT.format(
            folder=shlex.quote(f"./{folder}"),
            preludes="\n".join(preludes),
            collect="\n".join(runner.collect(tree, self.root) for runner in RUNNERS.values()),
            join_logs=_JOIN_LOGS,
            command=shlex.quote(prepare_command(command)),
        )

    def _note_refused_hooks(self, command: str, output: str, before: Counter[tuple[str, str]]) -> bool:
        """Whether a test runner refused its hook, and has another to try. Another box may have met it too."""
        refused = False
        for name, runner in RUNNERS.items():
            following = before[command, name] + 1
            if following < len(runner.preludes) and re.search(runner.objection, output):
                self.refused_hooks[command, name] = max(following, self.refused_hooks[command, name])
                refused = True
        return refused

    def _focus_variables(self, focus: Focus | None) -> Mapping[str, str]:
        if focus is None:
            return {}
        files = sorted(str(self.root / file) for file in focus.files)
        names = None if focus.names is None else sorted(focus.names)
        encoded = json.dumps({"files": files, "names": names})
        if len(encoded) > MAX_FOCUS_CHARS:
            return {}
        env = {"GOAL_AUDITOR_FOCUS": encoded}
        for runner in RUNNERS.values():
            env |= runner.narrow(focus, self.root)
        return env

    async def _read_logs(self, path: str, focus: Focus | None) -> tuple[tuple[str, ...], tuple[Case, ...]]:
        """The test runners that started, and the tests that they reported."""
        logged = await self.box.read(path, max_bytes=MAX_LOG_BYTES) or b""
        runners = set()
        cases = []
        for log in logged.decode("utf-8", "replace").split(_LOG_SEPARATOR)[1:]:
            file_name, _, text = log.partition("\n")
            name = file_name.partition(".")[0]
            if name not in RUNNERS:
                continue
            runners.add(name)
            # The project's code can write to a log. What is unreadable counts as not reported.
            with suppress(KeyError, TypeError, ValueError, AttributeError):
                for case in RUNNERS[name].parse(Log(text, self.root, focus)):
                    cases.append(case)
        return tuple(sorted(runners)), number_namesakes(cases)

    def _errors(
        self, check: Check, status: CheckStatus, exit_code: int, output: str, cases: Sequence[Case]
    ) -> list[CheckError]:
        """Why the check failed, from the best source that says: the tests, the output, the exit code."""
        if status == "unavailable":
            absent = what_is_absent(output)
            if absent:
                return [CheckError(message=absent)]
        errors = []
        for case in cases:
            if case.outcome == "failed" and (case.message or case.file):
                message = f"{case.name or case}: {case.message}"
                errors.append(CheckError(file=case.file, line=case.line, message=message))
        if not errors:
            errors = errors_in(output, self.root, check.cwd)
        if not errors:
            errors = [CheckError(message=last_words(output) or f"Exited with {exit_code}.")]
        return errors[:MAX_ERRORS]


def _with_files(cases: Sequence[Case], catalog: Catalog) -> tuple[Case, ...]:
    """Some runners say on which line a test failed, and leave its file to be found."""
    placed = []
    for case in cases:
        placed += catalog.placed([case]) if case.outcome == "failed" else [case]
    return tuple(placed)


def _was_stopped_by(lacks: Sequence[Lack], cases: Sequence[Case]) -> bool:
    """Whether no test got anywhere, for want of a server or a variable."""
    for case in cases:
        if case.outcome == "passed" or (case.outcome == "failed" and not explains(lacks, case)):
            return False
    return any(lack.stops_a_check for lack in lacks)


def _limit_reached(done: CommandResult, cases: Sequence[Case], timeout_s: float | None) -> str:
    """A command that exits with 0 may have coped with a limit, unless its results are incomplete."""
    if done.timed_out:
        return done.limit or f"Did not finish in {timeout_s or 0:g} s, the limit that `checkTimeoutMs` sets."
    incomplete = _LOGS_LOST in done.output or any(case.outcome == "cut" for case in cases)
    if done.limit and (incomplete or not done.ok):
        return done.limit
    return ""


def _status(done: CommandResult, output: str, cases: Sequence[Case], tree: Tree) -> CheckStatus:
    if done.ok:
        return "passed"
    for case in cases:
        if case.name and case.outcome in ("passed", "failed"):
            return "failed"
    if done.exit_code in (126, 127) or lacks_something(output, tree):
        return "unavailable"
    return "failed"
