"""Gemini CLI. In a folder that it does not trust it starts no MCP server, so there it claims from its shell."""

from collections.abc import Mapping
from pathlib import Path

from goal_auditor.agents.acp.driver import AcpDriver, trial_session
from goal_auditor.agents.base import flags
from goal_auditor.agents.base.driver import AgentTurn
from goal_auditor.agents.base.tools import CLAIM_BY_SHELL, SERVER
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.models import ModelChoice

_NO_PROJECT = {"GEMINI_RESTRICTED_MODE": "true"}
_CLAIM_COMMAND = "--allowed-tools=run_shell_command(goal-auditor update-goal)"
_REFUSED = {
    **dict.fromkeys(("--prompt", "-p", "--prompt-interactive", "-i"), flags.OWN_PROMPT),
    **dict.fromkeys(("--resume", "-r", "--session-id", "--session-file"), flags.OWN_CONVERSATION),
    **dict.fromkeys(("--worktree", "-w"), flags.ELSEWHERE),
    **dict.fromkeys(("--output-format", "-o"), flags.OWN_FORMAT),
}


class GeminiDriver(AcpDriver):
    patience_s = 540.0  # It gives a tool call ten minutes, whatever progress it is sent.
    to_see_tools = "It starts no MCP server in a folder that it does not trust: run `-- gemini --skip-trust`."

    def __init__(self, plan: AgentPlan, options: AuditOptions) -> None:
        super().__init__(plan, options)
        flags.refuse(self.name, self.flags, _REFUSED)
        self.command = [
            self.program,
            "--acp",
            *flags.without(self.flags, (), ("--acp", "--experimental-acp")),
        ]
        if flags.value_of(self.flags, "--allowed-mcp-server-names") is not None:
            self.command.append(f"--allowed-mcp-server-names={SERVER}")
        if self.untrusted:
            self.how_to_claim = CLAIM_BY_SHELL

    async def model(self, root: Path) -> ModelChoice | None:
        named = flags.value_of(self.command, "--model", "-m") or await self._default_model()
        # `auto`, `pro` and the like leave the choice to each request.
        return ModelChoice("google", named) if named.startswith("gemini-") else None

    def launch(self, turn: AgentTurn) -> tuple[list[str], Mapping[str, str]]:
        command, env = list(self.command), dict(turn.env)
        if self.how_to_claim == CLAIM_BY_SHELL:
            command.append(_CLAIM_COMMAND)
        if self.untrusted:
            env |= _NO_PROJECT
        return command, env

    def may(self, turn: AgentTurn, kind: str) -> bool:
        if self.untrusted:  # It then ignores its approval mode.
            needed = "--allowed-tools " + ("write_file,replace" if kind == "edit" else "TOOL")
        else:
            needed = "--skip-trust --approval-mode " + ("auto_edit" if kind == "edit" else "yolo")
        self.advise(turn, self.denied(kind, f"start the run with `-- gemini {needed}`"))
        return False

    async def _default_model(self) -> str:
        match await trial_session(self.command[:2], _NO_PROJECT):
            case {"models": {"currentModelId": str(model)}}:
                return model
        return ""
