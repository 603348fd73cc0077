"""Gemini CLI."""

from goal_auditor.agents.base import Agent

AGENT = Agent(
    name="gemini",
    npm_package="@google/gemini-cli",
    driver="goal_auditor.agents.gemini.driver:GeminiDriver",
    speaks_acp=True,
    state=(("GEMINI_CLI_HOME", "~", ".gemini"),),
)
