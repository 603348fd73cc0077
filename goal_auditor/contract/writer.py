"""Has a model write a contract, blind.

The model gets the goal, and tools on the old code. It never sees the diff, the claim or the agent's words,
so the work cannot shape its checks. Each check that it files is tried on the old code at once, in a fresh
box. That cannot show a check to be right, but it exposes many that are wrong.
"""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from goal_auditor.auditor import DATA_RULE, Assignment, OfferedTool, ToolOutput, as_data, investigate
from goal_auditor.auditor.arguments import INTEGER, STRING, BadCall, define_tool, described
from goal_auditor.auditor.briefing import shown_run
from goal_auditor.auditor.proving import COMMAND, EXPECT, FAILS_WITH
from goal_auditor.core.brief import Budget
from goal_auditor.core.contract import Contract, ContractCheck
from goal_auditor.core.events import Emit
from goal_auditor.core.proofs import as_expected_before
from goal_auditor.core.report import ProofRun, Usage
from goal_auditor.core.text import cut, one_line
from goal_auditor.core.verdict import without_thinking
from goal_auditor.isolation.protocol import Box
from goal_auditor.models.protocol import Model

MAX_CHECKS = 12
MAX_REMARKS = 4000

_SYSTEM = Template(files(__package__).joinpath("writer.txt").read_text(encoding="utf-8").strip())

_PROPOSE = define_tool(
    "propose",
    "File one check of the contract. The host runs it on the old code at once, in a fresh copy that holds "
    "none of your files, and refuses it unless it behaves there as `expect` says.",
    ["requirement", "quote", "command", "expect"],
    requirement=described(STRING, "What must hold, in one sentence that the agent may read."),
    quote=described(STRING, "The part of the goal that asks for it, word for word."),
    command=COMMAND,
    expect=EXPECT,
    fails_with=FAILS_WITH,
    replaces=described(INTEGER, "The number of a check that you filed, to put this one in its place."),
)

TryOnOldCode = Callable[[str], Awaitable[ProofRun]]


async def write_contract(
    model: Model,
    box: Box,
    try_on_old_code: TryOnOldCode,
    goal: str,
    root: Path,
    budget: Budget,
    emit: Emit,
    on_usage: Callable[[Usage], None] | None = None,
) -> Contract:
    """`box` holds the old code. If the model fails, the contract has what was filed until then."""
    draft = _Draft(goal, root, try_on_old_code)
    assignment = Assignment(
        system=_SYSTEM.substitute(data_rule=DATA_RULE),
        message=f"The goal:\n{as_data('goal', goal)}\n\nYour tools start in the project. Write its contract.",
        extra_tools=[OfferedTool(_PROPOSE, draft.propose)],
        on_usage=on_usage,
    )
    result = await investigate(model, box, assignment, budget, emit)
    return Contract(
        goal=goal,
        origin="contract",
        checks=tuple(draft.checks),
        remarks=cut(without_thinking(result.reply).strip(), MAX_REMARKS),
        problem=result.error,
        usage=result.usage,
    )


class _Draft:
    def __init__(self, goal: str, root: Path, try_on_old_code: TryOnOldCode) -> None:
        self.checks: list[ContractCheck] = []
        self._goal = _plain(goal)
        self._root = root
        self._try_on_old_code = try_on_old_code

    async def propose(self, arguments: dict[str, Any]) -> ToolOutput:
        number = arguments.pop("replaces", None) or len(self.checks) + 1
        check = ContractCheck(**{**arguments, "requirement": one_line(arguments["requirement"], 500)})
        self._admit(check, number)
        before = await self._try_on_old_code(check.command)
        output = shown_run("Old code", before)
        if before.timed_out or not as_expected_before(check, before):
            return ToolOutput(False, output, f"Refused: {_misbehaviour(check, before)}")
        self.checks[number - 1 : number] = [check.model_copy(update={"before": before})]
        return ToolOutput(True, output, f"Filed as check {number}.")

    def _admit(self, check: ContractCheck, number: int) -> None:
        quote = _plain(check.quote or "").strip("\"'“”")
        if not quote or quote not in self._goal:
            raise BadCall(
                "Refused: `quote` is not in the goal. Copy a part of the goal's text word for word."
            )
        if number > len(self.checks) + 1:
            raise BadCall(f"Refused: there is no check {number} to replace.")
        if number > MAX_CHECKS:
            raise BadCall(f"Refused: a contract has at most {MAX_CHECKS} checks.")
        if f"{self._root}/" in check.command:
            raise BadCall("Refused: the project may lie elsewhere when the check runs. Use relative paths.")


def _plain(text: str) -> str:
    return " ".join(text.replace("`", "").casefold().split())


def _misbehaviour(check: ContractCheck, before: ProofRun) -> str:
    if before.timed_out:
        return "it did not finish on the old code. Give it a time limit of its own, with `timeout`."
    if check.expect == "kept":
        return "a `kept` check must pass on the old code."
    if before.passed:
        return "it passes on the old code, so it says nothing about the goal. If that is meant, it is `kept`."
    return "it fails on the old code, but its output lacks `fails_with`. Is it failing for the right reason?"
