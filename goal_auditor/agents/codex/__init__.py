"""Codex."""

from goal_auditor.agents.base import Agent

SETTINGS = ("CODEX_HOME", "~/.codex")
"""The variable that names the directory of its user-level settings, and the default."""

AGENT = Agent(
    name="codex",
    npm_package="@openai/codex",
    driver="goal_auditor.agents.codex.driver:CodexDriver",
    login="goal_auditor.agents.codex.login:CodexLogin",
    installer="goal_auditor.agents.codex.install:CodexInstaller",
    state=((*SETTINGS, ""),),
    shell_variable="CODEX_THREAD_ID",
    has_hooks=True,
    tool_hook_can_halt=False,
)
