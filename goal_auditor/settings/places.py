"""Where the user's own files live."""

import os
from pathlib import Path

import platformdirs

from goal_auditor.system.paths import is_inside

APP = "goal-auditor"
FILE_NAME = "goal-auditor.json"


def _agent_dir() -> Path:
    return Path(os.path.expanduser(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"))


def agent_dir(root: Path | None) -> Path | None:
    """pi's global directory, unless it lies inside the audited project."""
    return None if is_inside(_agent_dir(), root) else _agent_dir().absolute()


def settings_files() -> tuple[Path, Path]:
    return _agent_dir() / FILE_NAME, platformdirs.user_config_path(APP) / FILE_NAME


def state_dir() -> Path:
    return platformdirs.user_state_path(APP)
