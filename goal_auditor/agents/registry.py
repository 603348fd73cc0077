"""Which adapter drives which program."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from goal_auditor.agents.command import CommandAgent
from goal_auditor.agents.pi.agent import PiAgent
from goal_auditor.core.errors import UsageError
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.goals.agent import Agent

_ADAPTERS: dict[str, Callable[[AgentPlan, AuditOptions], Agent]] = {"pi": PiAgent}
_PACKAGES = {"pi": "@earendil-works/pi-coding-agent"}


def make_agent(plan: AgentPlan, options: AuditOptions) -> Agent:
    if shutil.which(plan.command[0]) is None:
        raise _not_installed(plan.command[0])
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
