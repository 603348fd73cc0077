"""One command that vouches for the project."""

import shlex
from dataclasses import dataclass, field
from typing import Literal, get_args

Kind = Literal["typecheck", "lint", "build", "test"]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""In the order in which they run."""

INSPECTION = "inspection"
"""The tool of a check that only looks at files. What it looks at is the work, even if that is a test."""


@dataclass(frozen=True)
class Check:
    kind: Kind
    tool: str
    command: str
    cwd: str = "."
    name: str = ""
    fallback: str | None = None
    """Another way to start the same tool, for when `command` cannot run."""
    suffixes: tuple[str, ...] = ()
    """The source files that it reads: those of the language that detected it, or empty for any."""
    uses: tuple[str, ...] = ()
    """Other workspace folders that it depends on."""
    needs: tuple["Check", ...] = ()
    """Builds that must run before it in a fresh box."""
    prepares: bool = True
    """For a build: later checks need what it makes. False where they compile for themselves."""
    after_builds: bool = False
    """A checker that reads what builds make, as a workspace's type check reads its members' declarations."""
    guessed: bool = field(default=False, compare=False)
    """No manifest calls for it, so it gives way to the test check of the fallback language."""
    required: bool = False
    """The user named it."""

    @property
    def identity(self) -> tuple[str, str]:
        return self.command, self.cwd

    def shown(self, command: str | None = None) -> str:
        """The command as a person would type it at the project's top."""
        command = command or self.command
        if self.cwd == ".":
            return command
        return f"cd {shlex.quote(self.cwd)} && {command}"
