"""Installed agents' own logins, by the provider name that selects each."""

from goal_auditor.models.logins.claude import ClaudeLogin
from goal_auditor.models.logins.codex import CodexLogin
from goal_auditor.models.logins.pi import PiLogin
from goal_auditor.models.protocol import Login

LOGINS: dict[str, Login] = {login.provider: login for login in (PiLogin(), ClaudeLogin(), CodexLogin())}
