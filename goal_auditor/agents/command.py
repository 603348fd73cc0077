"""Any program as the agent: it runs once a turn, and claims from its shell or by exiting 0."""

import re
from pathlib import Path

from goal_auditor.agents.process import run_to_end
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.goals import prompts
from goal_auditor.goals.agent import TurnContext, TurnFailed
from goal_auditor.models import ModelChoice

# Only a whole argument or an option's value: inside a longer one, a shell might run the prompt.
_PLACEHOLDER = re.compile(r"(--[\w-]+=)?\{prompt\}")


class CommandAgent:
    reports_tools = False

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        self._plan = plan
        self.name = plan.program
        self.how_to_claim = prompts.CLAIM_BY_EXIT if plan.claim_on_exit else prompts.CLAIM_BY_SHELL

    async def model(self, root: Path) -> ModelChoice | None:
        return None

    async def take_turn(self, prompt: str, turn: TurnContext) -> None:
        given = self._plan.command
        command = [arg.replace("{prompt}", prompt) if _PLACEHOLDER.fullmatch(arg) else arg for arg in given]
        on_stdin = prompt if tuple(command) == given else ""
        ended = await run_to_end(command, turn.root, turn.env, on_stdin, turn.said, turn.said)
        # A script that ends with `update-goal` exits with the verdict's code, which is no failure of its own.
        if ended.code != 0 and not turn.claimed and not turn.gate.paused.is_set():
            raise TurnFailed(ended.describe(self.name))
