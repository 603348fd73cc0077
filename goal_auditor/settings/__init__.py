"""Settings: flag, then environment, then the one global file, then the default."""

from goal_auditor.settings.load import Loaded, load_settings
from goal_auditor.settings.places import agent_dir, state_dir
from goal_auditor.settings.schema import ProjectSettings, Settings, VerifierSettings

__all__ = [
    "Loaded",
    "ProjectSettings",
    "Settings",
    "VerifierSettings",
    "agent_dir",
    "load_settings",
    "state_dir",
]
