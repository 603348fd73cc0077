"""Runs a proof, or a contract's checks, on the old and on the new code.

Every run gets a fresh box, so nothing that a model did in its own box, and nothing that another run left
behind, can reach it. Both trees lie at the project's own path, so that an editable install or a build
script finds the side that is being asked about.

A proof's second run on the new code is traced, and can confirm that the first passed. If either fails, a
third, plain run decides, so that a failure which the markers caused is never held against anyone.
"""

import asyncio
import re
from dataclasses import dataclass
from typing import Literal

from goal_auditor.core.contract import Contract, ContractCheck
from goal_auditor.core.errors import SandboxError
from goal_auditor.core.findings import new_finding
from goal_auditor.core.proofs import ProofRequest, holds, status_of
from goal_auditor.core.report import Finding, Proof, ProofOrigin, ProofRun
from goal_auditor.core.tree import Edits
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments.tracing import Trace, Tracing, read_log, tracing_for
from goal_auditor.isolation.protocol import Box

MAX_OUTPUT = 8000
TRACED_AT_ONCE = 2
SPARE_S = 20
"""What a traced run may take beyond three times the plain one, since it may have to compile anew."""


async def run_in(box: Box, command: str, timeout_s: float | None) -> ProofRun:
    result = await box.run(command, timeout_s=timeout_s, env={"NO_COLOR": "1"}, max_output=MAX_OUTPUT)
    output = result.output.rstrip("\n")
    if result.limit:
        output += f"\n[{result.limit}]"
    return ProofRun(
        exit_code=result.exit_code,
        output=output,
        timed_out=result.timed_out,
        duration_ms=result.duration_ms,
    )


@dataclass(frozen=True)
class ProofRunner:
    runner: CheckRunner
    timeout_s: float | None
    """For one run of one command."""

    async def prove(self, request: ProofRequest) -> Proof:
        """The auditor's proof. It runs twice on the new code, so that luck does not pass for evidence."""
        if self.runner.change.before is None:
            request = request.model_copy(update={"expect": "kept", "fails_with": None})
        command = request.command
        before, first = await self._on_both_sides(command, {})
        if first.timed_out:
            return _proof(request, "auditor", before, [first], Trace())
        tracing = await tracing_for(self.runner)
        if tracing.is_needed_for(command):
            trace = await self._traced_run(tracing, command, {}, first)
            if trace is not None and first.passed:
                return _proof(request, "auditor", before, [first], trace)
            trace = trace or Trace()
        else:
            trace = tracing.without_running(command)
        return _proof(request, "auditor", before, [first, await self._run("new", command, {})], trace)

    async def check_contract(self, contract: Contract) -> list[Proof]:
        """The traced runs decide nothing, so they wait for the others and may then run side by side."""
        checks = [await self._contract_check(check, contract) for check in contract.checks]
        tracing = await tracing_for(self.runner)
        slots = asyncio.Semaphore(TRACED_AT_ONCE)

        async def with_lines(check: Proof) -> Proof:
            async with slots:
                trace = await self._contract_trace(tracing, check, contract.edits)
            return check.model_copy(update={"lines": trace.lines})

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(with_lines(check)) for check in checks]
        return [task.result() for task in tasks]

    async def _contract_check(self, check: ContractCheck, contract: Contract) -> Proof:
        """It passes if it exits 0 on the new code. Only a failure is run again, to tell whether it is flaky."""
        before = check.before
        if before is None:
            before, first = await self._on_both_sides(check.command, contract.edits)
        else:
            first = await self._run("new", check.command, contract.edits)
        after = [first]
        if not first.passed and not first.timed_out:
            after.append(await self._run("new", check.command, contract.edits))
        return _proof(check, contract.origin, before, after, Trace())

    async def _contract_trace(self, tracing: Tracing, check: Proof, edits: Edits) -> Trace:
        if not tracing.is_needed_for(check.command):
            return tracing.without_running(check.command)
        if tracing.all_ran or check.after is None or check.after.timed_out:
            return Trace()
        return await self._traced_run(tracing, check.command, edits, check.after) or Trace()

    async def _traced_run(
        self, tracing: Tracing, command: str, edits: Edits, plain: ProofRun
    ) -> Trace | None:
        """None if it does not end as the plain run did."""
        limit = 3 * plain.duration_ms / 1000 + SPARE_S
        try:
            async with self.runner.box("new", {**tracing.edits(), **edits}) as box:
                run = await run_in(box, tracing.witnessed(command), min(limit, self.timeout_s or limit))
                if run.timed_out or run.exit_code != plain.exit_code:
                    return None
                same_output = _without_numbers(run.output) == _without_numbers(plain.output)
                log = await read_log(box)
            return tracing.interpret(log, command, "same output" if same_output else "same result")
        except SandboxError:
            return None

    async def _on_both_sides(self, command: str, edits: Edits) -> tuple[ProofRun | None, ProofRun]:
        if self.runner.change.before is None:
            return None, await self._run("new", command, edits)
        async with asyncio.TaskGroup() as group:
            old = group.create_task(self._run("old", command, edits))
            new = group.create_task(self._run("new", command, edits))
        return old.result(), new.result()

    async def _run(self, side: Literal["old", "new"], command: str, edits: Edits) -> ProofRun:
        async with self.runner.box(side, edits) as box:
            return await run_in(box, command, self.timeout_s)


def _without_numbers(output: str) -> str:
    return re.sub(r"[\d.]+", "", output)


def _proof(
    request: ProofRequest, origin: ProofOrigin, before: ProofRun | None, after: list[ProofRun], trace: Trace
) -> Proof:
    return Proof(
        requirement=request.requirement,
        command=request.command,
        expect=request.expect,
        fails_with=request.fails_with,
        origin=origin,
        status=status_of(request, before, after, idle=trace.idle),
        before=before,
        after=min(after, key=lambda run: run.passed),
        lines=trace.lines,
    )


def contract_findings(checks: list[Proof]) -> list[Finding]:
    """The agent reads a finding, so it names the requirement and nothing else."""
    findings = []
    for index, check in enumerate(checks):
        if holds(check):
            continue
        message = f"The contract's check for this requirement fails: {check.requirement}"
        if check.status == "flaky":
            message = (
                f"The contract's check for this requirement fails in one run of two: {check.requirement}"
            )
        finding = new_finding("contract_failed", message)
        if check.origin == "user":
            finding = new_finding("contract_failed", message, level="blocking")
        findings.append(finding.model_copy(update={"proof": index}))
    return findings
