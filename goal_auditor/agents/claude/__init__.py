"""Claude Code."""

from goal_auditor.agents.base import Agent

SETTINGS = ("CLAUDE_CONFIG_DIR", "~/.claude")
"""The variable that names the directory of its user-level settings, and the default."""

AGENT = Agent(
    name="claude",
    npm_package="@anthropic-ai/claude-code",
    driver="goal_auditor.agents.claude.driver:ClaudeDriver",
    login="goal_auditor.agents.claude.login:ClaudeLogin",
    installer="goal_auditor.agents.claude.install:ClaudeInstaller",
    state=(
        (*SETTINGS, ""),
        ("CLAUDE_CONFIG_DIR", "~", ".claude.json"),
        ("XDG_CACHE_HOME", "~/.cache", "claude-cli-nodejs"),
    ),
    shell_variable="CLAUDECODE",
    has_hooks=True,
    max_stop_blocks=8,  # It overrides the ninth, and reports success.
)
