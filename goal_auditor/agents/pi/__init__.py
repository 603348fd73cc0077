"""pi. `run` loads relay.js into it, its login loads login.js, and `install` adds extension.js."""

from goal_auditor.agents.base import Agent

SETTINGS = ("PI_CODING_AGENT_DIR", "~/.pi/agent")
"""The variable that names the directory of its user-level settings, and the default."""

AGENT = Agent(
    name="pi",
    npm_package="@earendil-works/pi-coding-agent",
    driver="goal_auditor.agents.pi.driver:PiDriver",
    login="goal_auditor.agents.pi.login:PiLogin",
    installer="goal_auditor.agents.pi.install:PiInstaller",
    state=((*SETTINGS, ""),),
    shell_variable="PI_SESSION_ID",
)
