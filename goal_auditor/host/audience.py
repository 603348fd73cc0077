"""Whether a command is being run by an agent, from which a contract's checks are kept.

An agent's shell has variables that give it away, but it can unset them. So its ancestry is looked at too:
`run` starts its agent under a keeper, and an interactive host records the process of the agent that it serves.
"""

import os
from contextlib import suppress
from functools import cache
from typing import TypeVar, cast

import psutil

from goal_auditor.agents.base.commands import SOCKET_VARIABLE
from goal_auditor.agents.registry import SHELL_VARIABLES
from goal_auditor.core.errors import StoreError, UsageError
from goal_auditor.core.report import Record, Report
from goal_auditor.core.secrecy import for_agent
from goal_auditor.host import discovery
from goal_auditor.settings import state_dir
from goal_auditor.store import Store

STORED_AS = ("agents", "interactive")

R = TypeVar("R", bound=Report)


class _AgentProcesses(Record):
    started: dict[int, float]
    """By process id. The time tells a process from a later one with the same id."""


def agent_variable() -> str | None:
    """A project's configuration can change the values of these variables, but cannot take them away."""
    for variable in (SOCKET_VARIABLE, *SHELL_VARIABLES):
        if variable in os.environ:
            return variable
    return None


@cache
def in_agent_shell() -> bool:
    if agent_variable() or discovery.under_run():
        return True
    store = Store(state_dir())
    if os.path.exists(store.path):
        with suppress(StoreError):  # Then there is no stored contract to show either.
            agents = _running_agents(store)
            return any(ancestor.pid in agents for ancestor in psutil.Process().parents())
    return False


def for_this_shell(report: R) -> R:
    if in_agent_shell():
        return cast(R, for_agent(report))
    return report


def require_user(doing: str) -> None:
    if in_agent_shell():
        raise UsageError(
            f"Only the user can {doing}, and this is an agent's shell. Use a terminal of your own."
        )


def remember_agent_of(helper: int, store: Store) -> None:
    """`helper` is a process that an agent started, perhaps through `sh -c`: a hook, an MCP server or a host."""
    with suppress(psutil.Error, StoreError):
        for ancestor in psutil.Process(helper).parents():
            if _is_shell_command(ancestor):
                continue
            agents = _running_agents(store)
            if ancestor.pid > 1 and ancestor.pid not in agents:
                agents[ancestor.pid] = ancestor.create_time()
                store.put(*STORED_AS, _AgentProcesses(started=agents))
            return


def _is_shell_command(process: psutil.Process) -> bool:
    return process.name().endswith("sh") and not {"-c", "-lc"}.isdisjoint(process.cmdline())


def _running_agents(store: Store) -> dict[int, float]:
    running = {}
    recorded = store.get(*STORED_AS, _AgentProcesses) or _AgentProcesses(started={})
    for pid, started in recorded.started.items():
        with suppress(psutil.Error):
            # The reported time moves a little when the system's clock is set.
            if abs(psutil.Process(pid).create_time() - started) < 60:
                running[pid] = started
    return running
