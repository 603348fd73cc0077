"""Any program as the agent: it runs once a turn, and claims from its shell or by exiting 0."""

import os
import re

from goal_auditor.agents.base.driver import AgentTurn, Driver, TurnFailed, run_to_end
from goal_auditor.agents.base.tools import CLAIM_BY_EXIT, CLAIM_BY_SHELL
from goal_auditor.core.outage import Outage
from goal_auditor.core.run import AgentPlan, AuditOptions

# Only a whole argument or an option's value: inside a longer one, a shell might run the prompt.
_PLACEHOLDER = re.compile(r"(--[\w-]+=)?\{prompt\}")


class CommandDriver(Driver):
    reports_tools = False

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        super().__init__(plan, options)
        self.how_to_claim = CLAIM_BY_EXIT if plan.claim_on_exit else CLAIM_BY_SHELL

    async def take_turn(self, prompt: str, turn: AgentTurn) -> None:
        command, on_stdin = [], prompt
        for word in (self.program, *self.flags):
            if _PLACEHOLDER.fullmatch(word):
                command.append(word.replace("{prompt}", prompt))
                on_stdin = ""
            else:
                command.append(word)
        ended = await run_to_end(command, turn.root, turn.env, on_stdin, turn.said, turn.said)
        if ended.code == os.EX_TEMPFAIL:
            why = f"{self.name} exited with status {ended.code}, which asks for another try later."
            raise TurnFailed(why, Outage(why))
        # A script that ends with `update-goal` exits with the verdict's code, which is no failure of its own.
        if ended.code != 0 and not turn.claimed and not turn.paused:
            raise TurnFailed(ended.describe(self.name))
