"""opencode."""

from goal_auditor.agents.base import Agent

AGENT = Agent(
    name="opencode",
    npm_package="opencode-ai",
    driver="goal_auditor.agents.opencode.driver:OpencodeDriver",
    speaks_acp=True,
    state=(
        ("XDG_CONFIG_HOME", "~/.config", "opencode"),
        ("XDG_DATA_HOME", "~/.local/share", "opencode"),
        ("XDG_STATE_HOME", "~/.local/state", "opencode"),
        ("XDG_CACHE_HOME", "~/.cache", "opencode"),
    ),
)
