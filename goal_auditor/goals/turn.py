"""The record of one turn of an agent, which its driver fills in."""

import time
from collections.abc import Mapping
from pathlib import Path

from goal_auditor.agents.base.events import since
from goal_auditor.agents.base.tools import is_real_work
from goal_auditor.core.events import Event
from goal_auditor.core.goal import ToolUsed
from goal_auditor.core.identity import now
from goal_auditor.core.outage import Outage
from goal_auditor.core.report import Report, Usage
from goal_auditor.core.run import Turn
from goal_auditor.core.text import cut
from goal_auditor.goals.clock import TurnClock
from goal_auditor.goals.gate import Gate
from goal_auditor.turn_check.transcript import TranscriptEntry

MAX_ENTRY_CHARS = 8000
MAX_ENTRIES = 2000
MAX_ID_CHARS = 500

_LOST = "usage-of-lost-conversations"


class TurnContext:
    """A turn that is going on. It is the `AgentTurn` that a driver is given."""

    def __init__(self, gate: Gate, env: Mapping[str, str]) -> None:
        self.gate = gate
        self.env = env
        """The agent's whole environment, which tells its relay where the host is."""
        self.index = len(gate.goal.turns) + 1
        self.tool_calls = 0
        self.usage = Usage()
        self.transcript: list[TranscriptEntry] = []
        self.clock = TurnClock(gate)
        self.timed_out = False
        self._earlier_audits = len(gate.audits)
        self._started_at = now()
        self._started = time.monotonic()

    def as_record(self, changed: bool, error: str | None) -> Turn:
        return Turn(
            index=self.index,
            started_at=self._started_at,
            duration_ms=round((time.monotonic() - self._started) * 1000),
            tool_calls=self.tool_calls,
            changed=changed,
            error=error,
            usage=self.usage,
        )

    @property
    def audits(self) -> list[Report]:
        """The reports on this turn's claims."""
        return self.gate.audits[self._earlier_audits :]

    @property
    def root(self) -> Path:
        return self.gate.context.root

    @property
    def claimed(self) -> bool:
        return bool(self.audits) or self.gate.auditing.locked()

    @property
    def conversation(self) -> str | None:
        plan = self.gate.goal.agent
        if plan is None:
            return None
        return plan.conversation

    @property
    def conversation_usage(self) -> Usage:
        lost = self.gate.context.store.get(_LOST, self.gate.goal.id, Usage)
        return since(self._usage_of_run(), lost or Usage())

    @property
    def paused(self) -> bool:
        return self.gate.is_paused

    def conversation_is(self, conversation: str) -> None:
        """The id will be stored and become an argument, so it must be plain text and not a flag."""
        if not conversation.isprintable() or len(conversation) > MAX_ID_CHARS or conversation.startswith("-"):
            return
        plan = self.gate.goal.agent
        if plan:
            self.gate.amend(agent=plan.model_copy(update={"conversation": conversation}))

    def conversation_lost(self) -> None:
        self.gate.context.store.put(_LOST, self.gate.goal.id, self._usage_of_run())
        self.conversation_is("")

    def warn(self, text: str) -> None:
        self.gate.warn(text)

    def said(self, text: str) -> None:
        if text.strip():
            self.clock.heard()
            self._log(TranscriptEntry("said", text))
            self.gate.context.emit(Event("agent_text", cut(text, MAX_ENTRY_CHARS)))

    def used_tool(self, tool: str, shown_input: str, command: str | None = None) -> None:
        """`command` is the shell command, when the tool runs one."""
        self.clock.heard(tool_call=True)
        if is_real_work(tool, command):
            self.tool_calls += 1
            self.gate.note(ToolUsed())
            self._log(TranscriptEntry("tool", shown_input, tool))
            self.gate.context.emit(Event("agent_tool", tool, cut(shown_input, MAX_ENTRY_CHARS)))

    def tool_returned(self, tool: str, output: str, *, ok: bool) -> None:
        self.clock.heard()
        self._log(TranscriptEntry("result", output, tool, ok))

    def retrying(self, outage: Outage, seconds: float | None = None) -> None:
        self.clock.agent_retries(outage, seconds)

    def spent(self, usage: Usage) -> None:
        """What was used since the last call, never a running total."""
        self.usage = Usage.total([self.usage, usage])
        self.gate.spend(usage)

    def last_words(self) -> str:
        """The end of what the agent said, as the summary of a claim that has no other."""
        return "\n".join(entry.text for entry in self.transcript if entry.kind == "said")[-MAX_ENTRY_CHARS:]

    def _usage_of_run(self) -> Usage:
        parts = [*(earlier.usage for earlier in self.gate.goal.turns), self.usage]
        cost = sum(part.cost_usd or 0.0 for part in parts)
        return Usage.total(parts).model_copy(update={"cost_usd": cost})

    def _log(self, entry: TranscriptEntry) -> None:
        self.transcript.append(entry._replace(text=cut(entry.text, MAX_ENTRY_CHARS)))
        del self.transcript[:-MAX_ENTRIES]
