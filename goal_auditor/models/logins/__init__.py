"""Installed agents' own logins, by the provider name that selects each."""

from goal_auditor.models.protocol import Login

LOGINS: dict[str, Login] = {}
