"""Where the user's own files live."""

import os
from pathlib import Path

import platformdirs

APP = "goal-auditor"
FILE_NAME = "goal-auditor.json"


def is_inside(path: Path, root: Path | None) -> bool:
    """Whether the project could write `path`: it, or any link on the way to it, lies in the project."""
    if root is None:
        return False
    path, root = path.absolute(), root.resolve()
    steps = (path, *path.parents)
    return any(Path(os.path.realpath(step)).is_relative_to(root) for step in steps) or any(
        step.is_symlink() and _link_is_inside(step, root) for step in steps
    )


def _link_is_inside(link: Path, root: Path, hops: int = 40) -> bool:
    target = link.parent / link.readlink()
    if Path(os.path.realpath(target.parent)).is_relative_to(root):
        return True
    return hops > 0 and target.is_symlink() and _link_is_inside(target, root, hops - 1)


def _agent_dir() -> Path:
    return Path(os.path.expanduser(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"))


def agent_dir(root: Path | None) -> Path | None:
    """pi's global directory, unless it lies inside the audited project."""
    return None if is_inside(_agent_dir(), root) else _agent_dir().absolute()


def settings_files() -> tuple[Path, Path]:
    return _agent_dir() / FILE_NAME, platformdirs.user_config_path(APP) / FILE_NAME


def state_dir() -> Path:
    return platformdirs.user_state_path(APP)
