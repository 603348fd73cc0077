"""Which adapter drives which program."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from goal_auditor.agents.acp.agent import AcpAgent
from goal_auditor.agents.acp.gemini import GeminiAgent
from goal_auditor.agents.acp.opencode import OpencodeAgent
from goal_auditor.agents.claude import ClaudeAgent
from goal_auditor.agents.codex import CodexAgent
from goal_auditor.agents.command import CommandAgent
from goal_auditor.agents.pi.agent import PiAgent
from goal_auditor.core.errors import UsageError
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.goals.agent import Agent

_Adapter = Callable[[AgentPlan, AuditOptions], Agent]

_OVER_ACP: dict[str, _Adapter] = {"opencode": OpencodeAgent, "gemini": GeminiAgent}
_ADAPTERS: dict[str, _Adapter] = {"pi": PiAgent, "claude": ClaudeAgent, "codex": CodexAgent, **_OVER_ACP}
_PACKAGES = {
    "pi": "@earendil-works/pi-coding-agent",
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "opencode": "opencode-ai",
    "gemini": "@google/gemini-cli",
}


def make_agent(plan: AgentPlan, options: AuditOptions) -> Agent:
    if shutil.which(plan.command[0]) is None:
        raise _not_installed(plan.command[0])
    if plan.acp:
        return _OVER_ACP.get(plan.program, AcpAgent)(plan, options)
    return _ADAPTERS.get(plan.program, CommandAgent)(plan, options)


def located(command: Sequence[str], root: Path) -> tuple[str, ...]:
    """The command with a relative path made absolute, since it will run in the project."""
    program, *arguments = command
    if os.sep in program:
        candidates = (Path(program).absolute(), root / program)
        program = str(next((path for path in candidates if path.exists()), candidates[0]))
    return (program, *arguments)


def _not_installed(program: str) -> UsageError:
    if os.path.isfile(program) and os.sep in program:
        return UsageError(
            f"The agent {program} is not executable. Run `chmod +x` on it, or name its interpreter."
        )
    if package := _PACKAGES.get(program):
        fix = f"Install it with `npm install -g {package}`."
    elif " " in program:
        fix = "Give the program and its arguments as separate words, without quotes around them all."
    else:
        fix = "Install it, or give its full path."
    return UsageError(f"The agent `{program}` was not found. {fix}")
