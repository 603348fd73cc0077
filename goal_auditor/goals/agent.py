"""What the supervisor needs from an agent, and what it gives one for a turn."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from goal_auditor.core.errors import GoalAuditorError
from goal_auditor.core.events import Event
from goal_auditor.core.goal import ToolUsed
from goal_auditor.core.report import Usage
from goal_auditor.core.text import cut
from goal_auditor.goals.gate import Gate
from goal_auditor.goals.tools import is_real_work
from goal_auditor.models import ModelChoice
from goal_auditor.turn_check.transcript import TranscriptEntry

MAX_ENTRY_CHARS = 8000
MAX_ENTRIES = 2000


class TurnFailed(GoalAuditorError):
    """The agent crashed, or its provider refused."""


@dataclass
class TurnContext:
    """An adapter reports here what its agent does, as it happens."""

    gate: Gate
    env: Mapping[str, str]
    """The agent's whole environment, which tells its relay where the host is."""
    tool_calls: int = 0
    usage: Usage = field(default_factory=Usage)
    transcript: list[TranscriptEntry] = field(default_factory=list)
    _earlier_audits: int = field(init=False)

    def __post_init__(self) -> None:
        self._earlier_audits = len(self.gate.audits)

    @property
    def root(self) -> Path:
        return self.gate.context.root

    @property
    def claimed(self) -> bool:
        return len(self.gate.audits) > self._earlier_audits or self.gate.auditing.locked()

    @property
    def conversation(self) -> str | None:
        plan = self.gate.goal.agent
        return plan.conversation if plan else None

    def conversation_is(self, conversation: str) -> None:
        if plan := self.gate.goal.agent:
            self.gate.amend(agent=plan.model_copy(update={"conversation": conversation}))

    def said(self, text: str) -> None:
        if text.strip():
            self._log(TranscriptEntry("said", text))
            self.gate.context.emit(Event("agent_text", cut(text, MAX_ENTRY_CHARS)))

    def used_tool(self, tool: str, shown_input: str, command: str | None = None) -> None:
        """`command` is the shell command, when the tool runs one."""
        if is_real_work(tool, command):
            self.tool_calls += 1
            self.gate.note(ToolUsed())
            self._log(TranscriptEntry("tool", shown_input, tool))
            self.gate.context.emit(Event("agent_tool", tool, cut(shown_input, MAX_ENTRY_CHARS)))

    def tool_returned(self, tool: str, output: str, *, ok: bool) -> None:
        self._log(TranscriptEntry("result", output, tool, ok))

    def spent(self, usage: Usage) -> None:
        """What was used since the last call, never a running total."""
        self.usage = Usage.total([self.usage, usage])
        self.gate.spend(usage)

    def last_words(self) -> str:
        """The end of what the agent said, as the summary of a claim that has no other."""
        return "\n".join(entry.text for entry in self.transcript if entry.kind == "said")[-MAX_ENTRY_CHARS:]

    def _log(self, entry: TranscriptEntry) -> None:
        self.transcript.append(entry._replace(text=cut(entry.text, MAX_ENTRY_CHARS)))
        del self.transcript[:-MAX_ENTRIES]


class Agent(Protocol):
    name: str
    reports_tools: bool
    how_to_claim: str
    """The sentence of the prompt that says how to reach `update_goal`."""

    async def model(self, root: Path) -> ModelChoice | None:
        """The model that it will run with, found without letting the project have a say."""

    async def take_turn(self, prompt: str, turn: TurnContext) -> None:
        """Run until the agent stops; raise `TurnFailed` if it failed. On any exit, no process is left."""
