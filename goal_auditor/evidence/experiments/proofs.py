"""Runs a proof, or a contract's checks, on the old and on the new code.

Every run gets a fresh box, so nothing that a model did in its own box, and nothing that another run left
behind, can reach it. Both trees lie at the project's own path, so that an editable install or a build
script finds the side that is being asked about.
"""

import asyncio
from dataclasses import dataclass
from typing import Literal

from goal_auditor.core.contract import Contract, ContractCheck
from goal_auditor.core.findings import new_finding
from goal_auditor.core.proofs import ProofRequest, holds, status_of
from goal_auditor.core.report import Finding, Proof, ProofOrigin, ProofRun
from goal_auditor.core.tree import Edits
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.isolation.protocol import Box

MAX_OUTPUT = 8000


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
        before, first = await self._on_both_sides(request.command, {})
        after = [first]
        if not first.timed_out:
            after.append(await self._run("new", request.command, {}))
        return _proof(request, "auditor", before, after)

    async def check_contract(self, contract: Contract) -> list[Proof]:
        return [await self._contract_check(check, contract) for check in contract.checks]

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
        return _proof(check, contract.origin, before, after)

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


def _proof(
    request: ProofRequest, origin: ProofOrigin, before: ProofRun | None, after: list[ProofRun]
) -> Proof:
    return Proof(
        requirement=request.requirement,
        command=request.command,
        expect=request.expect,
        fails_with=request.fails_with,
        origin=origin,
        status=status_of(request, before, after, idle=False),
        before=before,
        after=min(after, key=lambda run: run.passed),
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
