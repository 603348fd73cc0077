"""How an agent is driven: what a driver does, and what it is given for one turn.

The agent's program is started anew for each turn, with a flag that continues its conversation, and its whole
process tree ends with the turn. Meanwhile the driver reads the program's events and reports them to the
`AgentTurn`. A driver never decides that a goal is met: the agent's claim goes to the host through the goal tools.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Protocol

from goal_auditor.agents.base.launch import start_agent
from goal_auditor.agents.base.tools import CLAIM_BY_TOOL
from goal_auditor.core.errors import GoalAuditorError
from goal_auditor.core.outage import Outage
from goal_auditor.core.report import Usage
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.models.protocol import ModelChoice
from goal_auditor.system.channel import Channel, Exit
from goal_auditor.system.tree import ProgramFailed


class TurnFailed(GoalAuditorError):
    """The agent crashed, or its provider refused. `outage` says that it may work later."""

    def __init__(self, message: str, outage: Outage | None = None) -> None:
        super().__init__(message)
        self.outage = outage


class AgentTurn(Protocol):
    """One turn of a run. A driver reports here what its agent does, as it happens."""

    @property
    def root(self) -> Path: ...

    @property
    def env(self) -> Mapping[str, str]:
        """The agent's whole environment, which says where the host is."""

    @property
    def conversation(self) -> str | None:
        """The agent's own id for the conversation that this turn continues."""

    @property
    def conversation_usage(self) -> Usage:
        """What has been reported for that conversation so far, across every `resume`."""

    @property
    def claimed(self) -> bool:
        """Whether the agent has claimed completion in this turn."""

    @property
    def paused(self) -> bool: ...

    def conversation_is(self, conversation: str) -> None: ...

    def conversation_lost(self) -> None:
        """The next turn starts another conversation, and restates the goal."""

    def said(self, text: str) -> None: ...

    def used_tool(self, tool: str, shown_input: str, command: str | None = None) -> None:
        """`command` is the shell command, when the tool runs one."""

    def tool_returned(self, tool: str, output: str, *, ok: bool) -> None: ...

    def spent(self, usage: Usage) -> None:
        """What was used since the last call, never a running total."""

    def retrying(self, outage: Outage, seconds: float | None = None) -> None:
        """The agent has met an outage, and will try again by itself."""

    def warn(self, text: str) -> None: ...


class Driver(ABC):
    """Drives one agent through the turns of one run. Making it raises `UsageError` for a flag that cannot work."""

    reports_tools = True
    keeps_failed_prompt = False
    """Whether a prompt stays in the conversation when the provider fails to answer it."""
    how_to_claim = CLAIM_BY_TOOL
    """The sentence of the prompt that says how to reach `update_goal`."""

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        self.name = plan.program
        self.program, *self.flags = plan.command
        self.untrusted = options.untrusted
        self._advice_given: set[str] = set()

    async def model(self, root: Path) -> ModelChoice | None:
        """The model that the agent will run with, found without letting the project have a say."""
        return None

    @abstractmethod
    async def take_turn(self, prompt: str, turn: AgentTurn) -> None:
        """Run until the agent stops; raise `TurnFailed` if it failed. On any exit, no process is left."""

    def advise(self, turn: AgentTurn, text: str) -> None:
        """Warn once in a run, however many turns meet the cause."""
        if text not in self._advice_given:
            self._advice_given.add(text)
            turn.warn(text)

    def check_end(
        self, ended: Exit, error: str | None, *, finished: bool, outage: Outage | None = None
    ) -> None:
        """A turn went well only if both the agent's events and its exit code say so."""
        if error:
            raise TurnFailed(error, outage)
        if ended.code != 0 or not finished:
            raise TurnFailed(ended.describe(self.name))


@asynccontextmanager
async def for_a_turn(
    command: Sequence[str], cwd: Path, env: Mapping[str, str], on_stderr: Callable[[str], None] | None = None
) -> AsyncIterator[Channel]:
    try:
        async with start_agent(command, cwd, env, on_stderr) as channel:
            yield channel
    except ProgramFailed as failure:
        raise TurnFailed(str(failure)) from failure


async def run_to_end(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    prompt: str,
    on_stdout: Callable[[str], None],
    on_stderr: Callable[[str], None] | None = None,
) -> Exit:
    """Send `prompt` on standard input and close it; hand each line of output on as it comes."""
    async with for_a_turn(command, cwd, env, on_stderr) as channel:
        channel.write(prompt)
        channel.close_input()
        async for line in channel.lines():
            on_stdout(line)
        return await channel.exit()
