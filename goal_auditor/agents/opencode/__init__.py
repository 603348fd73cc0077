"""opencode."""

from goal_auditor.agents.base import Agent

AGENT = Agent(
    name="opencode",
    npm_package="opencode-ai",
    driver="goal_auditor.agents.opencode.driver:OpencodeDriver",
    speaks_acp=True,
)
