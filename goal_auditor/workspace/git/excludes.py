"""What git would ignore today. These rules never take a file out of the tree: only the baseline's do."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from goal_auditor.system.files import read_following_links, read_small
from goal_auditor.system.paths import directory_from
from goal_auditor.workspace.git.patterns import IgnoreFile, directories_above
from goal_auditor.workspace.git.reader import TIMEOUT_S, Git


class CurrentRules:
    """The `.gitignore` files as they lie on disk, and below them in rank any `excludes`."""

    def __init__(self, top: Path, prefix: str, excludes: Sequence[IgnoreFile] = ()) -> None:
        self._top = top
        self._prefix = prefix
        self._excludes = excludes
        self._files: dict[str, IgnoreFile] = {}
        self._directories = {"": False}

    def ignores(self, path: str) -> bool:
        path = self._prefix + path
        return self._ignores_directory(path[: path.rfind("/") + 1]) or self._matches(path, False)

    def _ignores_directory(self, directory: str) -> bool:
        if directory not in self._directories:
            ignored = False
            for above in directories_above(directory)[1:]:
                if above not in self._directories:
                    self._directories[above] = ignored or self._matches(above[:-1], True)
                ignored = self._directories[above]
        return self._directories[directory]

    def _matches(self, path: str, is_directory: bool) -> bool:
        name = path.rpartition("/")[2]
        rules = [(above, self._file_in(above)) for above in reversed(directories_above(path))]
        for above, file in [*rules, *(("", file) for file in self._excludes)]:
            answer = file.ignores(path[len(above) :], name, is_directory)
            if answer is not None:
                return answer
        return False

    def _file_in(self, directory: str) -> IgnoreFile:
        if directory not in self._files:
            self._files[directory] = IgnoreFile(read_small(f"{self._top}/{directory}.gitignore"))
        return self._files[directory]


def user_excludes(git: Git) -> list[IgnoreFile]:
    """`info/exclude`, then the global ignore file."""
    named = git.config.get(("core", "", "excludesfile")) or _named_in_user_config(git.program)
    usual = directory_from("XDG_CONFIG_HOME", Path.home() / ".config") / "git/ignore"
    paths = [git.dirs.common / "info/exclude", Path(os.path.expanduser(named or usual))]
    return [IgnoreFile(read_following_links(path)) for path in paths]


def _named_in_user_config(program: Path) -> str:
    """Git is asked outside any repository, so it reads only the user's own config."""
    try:
        answer = subprocess.run(
            [program, "config", "--get", "core.excludesFile"],
            cwd="/",
            env={**os.environ, "GIT_DIR": os.devnull},
            input=b"",
            capture_output=True,
            timeout=TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(answer.stdout).strip()
