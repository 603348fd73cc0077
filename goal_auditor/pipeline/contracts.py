"""Which contract a goal has, and the writing of one in the background.

A goal gets its contract once. The user's file is read at the start; a model's contract is written while
the agent works, or while the checks run. Either is then stored, so that `resume`, or another audit of the
same goal from the same baseline, is held to the same checks and is no second roll of the dice.
"""

import asyncio
import hashlib
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path

from goal_auditor.contract import read_contract, write_contract
from goal_auditor.core.contract import Contract
from goal_auditor.core.errors import AuditFault, ModelError
from goal_auditor.core.events import Emit, Event, step
from goal_auditor.core.goal import checked_goal
from goal_auditor.core.report import ProofRun, Usage
from goal_auditor.core.run import AuditOptions
from goal_auditor.core.text import count, well_formed
from goal_auditor.evidence import run_in
from goal_auditor.pipeline.blind import blind_boxes
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.progress import Submission, fault_of

STORED_AS = "contract"

OnUsage = Callable[[Usage], None]
Write = Callable[[OnUsage], Coroutine[None, None, Contract]]


class GoalContract:
    """A goal's contract, which may be still to write. Whoever opens it closes it."""

    def __init__(self, known: Contract | None = None, write: Write | None = None) -> None:
        self.bill: OnUsage = self._keep_usage
        """Told what the writing cost when it ends, even if it was cut short. By default it goes to `take_usage`."""
        self._known = known
        self._write = write
        self._writing: asyncio.Task[Contract] | None = None
        self._unbilled = Usage()

    @property
    def exists(self) -> bool:
        return self._known is not None or self._write is not None

    @property
    def ready(self) -> bool:
        return self._write is None or (self._writing is not None and self._writing.done())

    def begin(self) -> None:
        """Start the writing in the background, if it is due."""
        if self._write and self._writing is None:
            self._writing = asyncio.create_task(self._write(self.bill))

    async def get(self) -> Contract | None:
        """None if the goal is to have none. An audit that is cancelled here does not stop the writing."""
        self.begin()
        if self._writing is None:
            return self._known
        return await asyncio.shield(self._writing)

    def take_usage(self) -> Usage:
        usage, self._unbilled = self._unbilled, Usage()
        return usage

    async def close(self) -> None:
        self._write = None
        if self._writing is not None:
            self._writing.cancel()
            await asyncio.wait([self._writing])

    def _keep_usage(self, usage: Usage) -> None:
        self._unbilled = usage


def open_contract(context: AuditContext, submission: Submission) -> GoalContract:
    """Call it once the baseline is chosen. Raises `UsageError` for a contract file that cannot be used."""
    choice = context.settings.contract
    if choice is None:
        choice = "auto" if submission.goal_id else "off"
    key = submission.goal_id or _key_of_one_audit(context, submission)
    stored = context.store.get(STORED_AS, key, Contract)
    if stored and submission.goal_id:
        return GoalContract(stored)  # Whatever the settings say by now: the agent may have edited them.
    if choice == "off":
        return GoalContract()

    if choice != "auto":
        contract = read_contract(
            Path(choice),
            context.root,
            context.baseline.tree,
            lambda text: context.emit(Event("warning", text)),
        )
        if submission.goal_id:
            context.store.put(STORED_AS, key, contract)
        return GoalContract(contract)

    if not context.options.use_model:
        if context.settings.contract:
            context.emit(Event("warning", "With --no-model, no contract is written."))
        return GoalContract()
    if stored:
        return GoalContract(stored)
    return GoalContract(write=partial(_write_and_store, context, submission.goal, key))


def _key_of_one_audit(context: AuditContext, submission: Submission) -> str:
    baseline = context.baseline.tree
    facts = [
        submission.source or str(context.root),
        submission.goal,
        baseline.fingerprint if baseline else "",
    ]
    if context.environment_digest:
        facts.append(context.environment_digest)
    return hashlib.sha256(well_formed("\0".join(facts)).encode()).hexdigest()


async def _write_and_store(context: AuditContext, goal: str, key: str, on_usage: OnUsage) -> Contract:
    """A failure here is only a notice in the report: the audit goes on without a contract."""

    def without_commands(event: Event) -> None:
        if event.kind in ("warning", "waiting"):
            context.emit(event)

    try:
        contract = await write_blind(context, goal, without_commands, on_usage)
        if contract.checks:
            context.store.put(STORED_AS, key, contract)
    except Exception as error:
        contract = Contract(origin="contract", problem=fault_of(error, context.store.directory).message)
    if contract.checks:
        context.emit(Event("info", f"The contract is written: {count(len(contract.checks), 'check')}"))
    for notice in notices_about(contract):
        context.emit(Event("info", notice))
    return contract


async def draft_contract(root: Path, goal: str, options: AuditOptions, emit: Emit) -> Contract:
    """A contract for the user to read over, from the project as it stands. Raises `AuditFault` if it is empty."""
    checked_goal(goal)
    context = AuditContext.configured(root, options, emit)
    context.store.check()
    model = await context.model()
    await model.check_access()
    await context.save_baseline()
    with step(emit, f"Writing the contract ({model.ref})") as outcome:
        contract = await write_blind(context, goal, context.emit)
        outcome.ok, outcome.detail = bool(contract.checks), count(len(contract.checks), "check")
    if contract.checks:
        # The commands stay as they are, since they are to be run from the user's file.
        checks = []
        for check in contract.checks:
            checks.append(check.model_copy(update={"before": context.hidden.hide_in(check).before}))
        return contract.model_copy(update={"checks": tuple(checks)})
    if contract.problem:
        raise ModelError(f"No contract was written. {contract.problem}")
    raise AuditFault(
        "No contract was written: the model filed no check. Say in the goal what a user would run and "
        f"what they should see, or write the file by hand. The model said: {contract.remarks or 'nothing.'}"
    )


async def write_blind(
    context: AuditContext, goal: str, emit: Emit, on_usage: OnUsage | None = None
) -> Contract:
    """Have the auditor's model write a contract for the context's baseline."""
    if context.baseline.tree is None:
        return Contract(origin="contract", problem="There is no baseline to write it from.")
    model = await context.model()
    async with blind_boxes(context) as open_box:

        async def try_on_old_code(command: str) -> ProofRun:
            async with open_box() as fresh:
                return await run_in(fresh, command, context.budget.command_s)

        async with context.model_slot(), open_box() as box:
            return await write_contract(
                model, box, try_on_old_code, goal, context.root, context.budget, emit, on_usage
            )


def notices_about(contract: Contract) -> list[str]:
    if not contract.checks:
        return [f"No contract was written. {contract.problem or 'The model filed no check.'}"]
    if contract.problem:
        return [f"The contract may be incomplete. {contract.problem}"]
    return []
