"""The directory that `--root` means."""

import os
from pathlib import Path

from goal_auditor.core.errors import UsageError
from goal_auditor.system.paths import real
from goal_auditor.workspace import find_root, is_git_url


def project_root(location: str | None) -> Path:
    """As given; else the top of the repository that the current directory is in; else that directory."""
    if location is None:
        try:
            return find_root(Path.cwd().resolve())
        except FileNotFoundError:
            raise UsageError(
                "The current directory no longer exists. Change to the project, or use --root."
            ) from None
    if is_git_url(location):
        raise UsageError(
            "Only `audit --untrusted` takes a git URL. Clone it, and give its directory as --root."
        )
    if not location.strip():
        raise UsageError("--root is empty. Give the project's directory, or leave the option out.")
    root = real(os.path.expanduser(location))
    if not os.path.isdir(root):
        problem = "is a file" if os.path.exists(root) else "does not exist"
        raise UsageError(f"{location} {problem}. Give the project's directory as --root.")
    return root
