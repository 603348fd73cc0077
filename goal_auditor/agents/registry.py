"""The agents that goal-auditor knows. Hooks read this list, so it imports no part of an agent until asked."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from goal_auditor.agents import claude, codex, gemini, opencode, pi
from goal_auditor.core.errors import UsageError

if TYPE_CHECKING:
    from goal_auditor.agents.base.driver import Driver
    from goal_auditor.agents.base.install import Installer
    from goal_auditor.core.run import AgentPlan, AuditOptions
    from goal_auditor.models.protocol import Login

AGENTS = {folder.AGENT.name: folder.AGENT for folder in (pi, claude, codex, opencode, gemini)}
SHELL_VARIABLES = [agent.shell_variable for agent in AGENTS.values() if agent.shell_variable]


def named_with_hooks() -> list[str]:
    return [name for name, agent in AGENTS.items() if agent.has_hooks]


def named_with_installer() -> list[str]:
    return [name for name, agent in AGENTS.items() if agent.installer]


def make_agent(plan: AgentPlan, options: AuditOptions) -> Driver:
    """The driver for a command: a known agent's own, or else the one for ACP or for any program."""
    if shutil.which(plan.command[0]) is None:
        raise _not_installed(plan.command[0])
    agent = AGENTS.get(plan.program)
    if agent and (agent.speaks_acp or not plan.acp):
        name = agent.driver
    elif plan.acp:
        name = "goal_auditor.agents.acp.driver:AcpDriver"
    else:
        name = "goal_auditor.agents.command:CommandDriver"
    driver: Driver = resolve_name(name)(plan, options)
    return driver


def logins() -> dict[str, Login]:
    """By the provider's name that selects each."""
    found = {}
    for agent in AGENTS.values():
        if agent.login:
            login = resolve_name(agent.login)()
            found[login.provider] = login
    return found


def installer(name: str) -> Installer:
    """`name` is one of `named_with_installer()`."""
    found: Installer = resolve_name(str(AGENTS[name].installer))()
    return found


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
    if program in AGENTS:
        fix = f"Install it with `npm install -g {AGENTS[program].npm_package}`."
    elif " " in program:
        fix = "Give the program and its arguments as separate words, without quotes around them all."
    else:
        fix = "Install it, or give its full path."
    return UsageError(f"The agent `{program}` was not found. {fix}")
