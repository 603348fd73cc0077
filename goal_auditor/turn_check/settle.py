"""Test plain statements without a model: files against the snapshot, commands by running them in the sandbox.

A failed statement sends the agent a correction, so whatever might have an innocent explanation is left
unverified: an ignored file, a command that needs the network, a failure that the agent did not see.
"""

import re
import shlex
from dataclasses import dataclass, replace
from posixpath import normpath

from goal_auditor.core.report import CheckResult, ClaimStatus
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Change
from goal_auditor.core.turn_report import TurnClaim
from goal_auditor.evidence import run_checks
from goal_auditor.isolation import OpenBox
from goal_auditor.pipeline import AuditContext
from goal_auditor.turn_check.statements import Statement
from goal_auditor.turn_check.transcript import Transcript
from goal_auditor.workspace import Snapshot

MAX_COMMANDS = 5

# Commands that give the same answer when they are run again. `mkdir out` and `git push` do not.
_CHECK = re.compile(
    r"(?:cd [\w./-]+ && )?(?:\w+=\S* )*(?:(?:uv|poetry|pdm|hatch) run |npx |\S*python[\d.]* -m |\S*/bin/)?"
    r"(?:(?:pytest|unittest|mypy|pyright|flake8|ruff check|tsc|eslint|jest|vitest|mocha|node --test"
    r"|(?:npm|pnpm|yarn|bun)(?: run)? (?:test|lint|typecheck|check|build)[\w:-]*"
    r"|go (?:test|vet|build)|cargo (?:test|check|clippy|build)|make (?:test|check|lint|build)\w*"
    r"|(?:(?:ba)?sh |python[\d.]* |node |\./)[\w./-]*(?:test|check)[\w./-]*)(?: .*)?|make)"
)
_NEEDS_MORE = re.compile(
    r"network is unreachable|could not resolve|name resolution|connection refused|failed to connect|ENOTFOUND"
    r"|EAI_AGAIN|ECONNREFUSED|ENETUNREACH|read-only file system|docker daemon|environment variable|api[_ ]key",
    re.IGNORECASE,
)
_FAILURE = re.compile(r"\bFAIL|\b[1-9]\d* (?:failed|failing|errors?)\b|\bfail [1-9]")
_OUTSIDE = re.compile(r"(?<![\w.])(?:~|\$\w+|\.\.)?/(?!dev/|bin/|usr/)\w")

StatusAndEvidence = tuple[ClaimStatus, str]


@dataclass
class StatementTester:
    context: AuditContext
    snapshot: Snapshot
    open_box: OpenBox
    turn: Transcript
    saw_start: bool
    """The baseline is older than all of the agent's work, so no claim can be about the time before it."""
    _commands: int = 0

    async def settle(self, statement: Statement) -> TurnClaim:
        if statement.kind in ("command", "tests"):
            status, evidence = await self._checks(statement)
        else:
            status, evidence = await self._file(statement)
        return TurnClaim(text=str(statement), status=status, evidence=evidence, settled_by="host")

    async def _file(self, statement: Statement) -> StatusAndEvidence:
        path, tree = statement.subject, self.snapshot.tree
        changes = Change(self.context.baseline.tree, tree).paths
        exact = {normpath(path), normpath(f"{self.turn.cwd}/{path}")}

        def named(file: str) -> bool:
            return f"/{file}".casefold().endswith(f"/{path}".casefold())

        for file, how in changes.items():
            if named(file) and (how == "deleted") == (statement.kind == "removed"):
                return "passed", f"{file} was {how}."
        present = list(filter(named, tree.entries))
        if statement.kind == "removed":
            if there := exact.intersection(present):
                return "failed", f"{min(there)} is still there."
            return "unverified", "No such file was seen to go."
        if present:
            unchanged = f"{present[0]} exists, but has not changed."
            if statement.kind == "changed" and self.saw_start and not await self._ignored(path, present):
                return "failed", unchanged
            return "unverified", unchanged
        if any(map(named, self.snapshot.masks)) or await self._ignored(path, present):
            return "unverified", "It is ignored or hidden, so it is not known when it was written."
        if self._written_elsewhere(path):
            return "unverified", "It is not in the project, but a tool call names a path outside."
        return "failed", f"There is no {path} in the project."

    async def _ignored(self, path: str, known: list[str]) -> bool:
        """Whether the project has a file of that name that the tree leaves out."""
        skipped = "-name .git -o -name node_modules -o -name site-packages"
        search = f"find . \\( {skipped} \\) -prune -o -path {shlex.quote(f'*/{path}')} -print"
        async with self.open_box() as box:
            direct = f"ls -d {shlex.quote(f'./{path}')} 2>/dev/null"
            done = await box.run(f"{direct}; {search}", timeout_s=self.context.budget.command_s)
        return not done.ok or bool({normpath(line) for line in done.output.splitlines()} - set(known))

    def _written_elsewhere(self, path: str) -> bool:
        for call, result in self.turn.calls():
            text = call.text.replace(str(self.context.root), "top")
            if (not result or result.ok) and path in call.text and _OUTSIDE.search(text):
                return True
        return False

    async def _checks(self, statement: Statement) -> StatusAndEvidence:
        options, only = self.context.evidence_options, ["test"]
        if statement.kind == "command":
            if not _CHECK.fullmatch(statement.subject):
                return "unverified", "It was not run again: it does not look like a check."
            if (command := self._as_run(statement.subject)) is None:
                return "unverified", "It was not run again: it seems to need an earlier step."
            options, only = replace(options, checks=[command]), []
        self._commands += 1
        if self._commands > MAX_COMMANDS:
            return "unverified", f"It was not run again: the limit is {MAX_COMMANDS} commands a turn."
        change, context = Change(None, self.snapshot.tree), self.context
        report = await run_checks(change, context.root, self.open_box, options, context.emit, only=only)
        if report.ok:
            passes = [f"`{check.command}` passed in the sandbox" for check in report.checks]
            return "passed", "; ".join(passes) + "."
        for check in report.checks:
            if check.status == "failed":
                if (
                    self._agent_saw_a_pass()
                    or _NEEDS_MORE.search(check.output_tail)
                    or options.known_failures
                ):
                    return "unverified", _failure(check)
                return "failed", _failure(check)
        return "unverified", "The sandbox could not run it." if report.checks else "No test was detected."

    def _as_run(self, command: str) -> str | None:
        """In the directory where the agent ran it; None if it prepared for it in some other way."""
        before = ""
        for call, _ in self.turn.calls():
            if command in call.text:
                before = call.text.partition(command)[0]
        if not re.fullmatch(r"(?:cd \S+ && )?", before):
            return None
        if self.turn.cwd != ".":
            before = f"cd {shlex.quote(self.turn.cwd)} && {before}"
        return before + command

    def _agent_saw_a_pass(self) -> bool:
        """Then the sandbox may differ from its machine, or it may have meant fewer tests."""
        for call, result in reversed(self.turn.calls()):
            if any(_CHECK.fullmatch(part.strip(" '\"")) for part in re.split(r"&&|;|\n| -l?c ", call.text)):
                return result is None or (result.ok and not _FAILURE.search(result.text))
        return False


def _failure(check: CheckResult) -> str:
    seen = check.output_tail[-300:]
    if check.errors:
        first = check.errors[0]
        seen = first.message
        if first.file and first.line:
            seen = f"{first.file}:{first.line}: {seen}"
    return f"`{check.command}` fails in the sandbox: {one_line(seen, 300)}".rstrip(": ")
