"""Starting the user's git."""

import os
import shutil
from pathlib import Path

# With this, git reads no config but that of the git directory that it is given.
NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


def search_path(project: Path) -> str:
    """PATH without the project: its virtualenv or `node_modules/.bin` could hold a `git` of its own."""
    return os.pathsep.join(
        directory
        for directory in os.get_exec_path()
        if os.path.isabs(directory)
        and not any(
            Path(form).is_relative_to(project)
            for form in (directory, os.path.realpath(directory), os.path.realpath(f"{directory}/git"))
        )
    )


def find_git(project: Path) -> str | None:
    return shutil.which("git", path=search_path(project))
