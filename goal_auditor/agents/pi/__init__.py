"""pi. `run` loads relay.js into it, its login loads login.js, and `install` adds extension.js."""

from goal_auditor.agents.base import Agent

AGENT = Agent(
    name="pi",
    npm_package="@earendil-works/pi-coding-agent",
    driver="goal_auditor.agents.pi.driver:PiDriver",
    login="goal_auditor.agents.pi.login:PiLogin",
    installer="goal_auditor.agents.pi.install:PiInstaller",
    shell_variable="PI_SESSION_ID",
)
