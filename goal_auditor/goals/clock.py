"""The clock of one turn: how long the agent has worked, and how long its provider has been out.

An outage shows in two ways. The agent retries by itself and says so, or it gives up and the host starts it
again after a wait. Both happen inside one turn, so no cap counts them, and both take the working time back to
the agent's last sign of life. The outage is over once the agent calls a tool: mere words may be the start of a
reply that breaks off. If it lasts for `outageTimeoutMs`, the goal pauses.
"""

import math
import time

from goal_auditor.core.events import Event
from goal_auditor.core.goal import Halted
from goal_auditor.core.outage import Outage
from goal_auditor.goals.gate import Gate
from goal_auditor.models.waiting import GaveUp, Waits, waiting_event


class TurnClock:
    def __init__(self, gate: Gate) -> None:
        self.worked_s = 0.0
        self._gate = gate
        self._worked_when_heard = 0.0
        self._has_answered = any(turn.tool_calls or turn.usage.output_tokens for turn in gate.goal.turns)
        self._waits: Waits | None = None
        self._retrying: Outage | None = None
        self._rests_until = 0.0

    def tick(self, seconds: float) -> None:
        """Call as the agent's program runs. Time in audits does not count either."""
        if self._retrying and self._rests_until == math.inf:
            self._stay_within_limit(self._retrying, 0)
        if time.monotonic() >= self._rests_until and not self._gate.auditing.locked():
            self.worked_s += seconds

    def heard(self, *, tool_call: bool = False) -> None:
        self._has_answered = True
        self._worked_when_heard = self.worked_s
        self._rests_until = 0.0
        if tool_call:
            self._waits = None

    def agent_retries(self, outage: Outage, seconds: float | None) -> None:
        """The agent waits by itself. If it does not say for how long, the clock rests until it is heard again."""
        if self._begin(outage) is None or not self._stay_within_limit(outage, seconds or 0):
            return
        self._retrying = outage
        if seconds is None:
            self._rests_until = math.inf
            event = Event("waiting", f"{outage.why} The agent is trying again by itself.", outage.why)
        else:
            self._rests_until = time.monotonic() + seconds
            event = waiting_event(outage, seconds)
        self._gate.context.emit(event)

    def wait_after(self, outage: Outage | None) -> float | None:
        """The agent has failed. Returns the seconds until it should go on, or None if its turn is over."""
        self._rests_until = 0.0
        waits = self._begin(outage) if outage else None
        if outage is None or waits is None:
            return None
        try:
            seconds = waits.next(outage)
        except GaveUp as why:
            self._pause(why)
            return None
        self._gate.context.emit(waiting_event(outage, seconds))
        return seconds

    def _begin(self, outage: Outage) -> Waits | None:
        """None if this is not waited for, as after an approval, when the agent has nothing left to do."""
        limit = self._gate.context.outages
        if limit is None or not self._gate.is_open or self._gate.goal.state.approved_tree:
            return None
        if outage.kind == "unreachable" and not self._has_answered:
            return None  # A provider that has never answered more likely has a wrong address.
        self.worked_s = self._worked_when_heard
        if self._waits is None:
            self._waits = Waits(limit)
        return self._waits

    def _stay_within_limit(self, outage: Outage, seconds: float) -> bool:
        assert self._waits is not None
        try:
            self._waits.check(outage, seconds)
        except GaveUp as why:
            self._pause(why)
            return False
        return True

    def _pause(self, why: GaveUp) -> None:
        self._rests_until = 0.0
        self._gate.halt(Halted("agent_error", str(why)))
