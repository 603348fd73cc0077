"""One command that vouches for the project."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal, Self, get_args

from goal_auditor.languages.paths import named_paths
from goal_auditor.languages.roles import is_checker

Kind = Literal["typecheck", "lint", "build", "test"]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""In the order in which they run."""

_LOOKS_LIKE: tuple[tuple[Kind, re.Pattern[str]], ...] = (
    ("test", re.compile(r"test|spec\b|jest|mocha|\b[tn]ox\b|\bava\b")),
    ("typecheck", re.compile(r"mypy|pyright|\btsc\b|type-?check")),
    ("lint", re.compile(r"lint|\bruff\b|flake8|\bvet\b|clippy|prettier|\bblack\b|fmt\b")),
    ("test", re.compile(r"check|verify")),
)
INSPECTION = "inspection"
"""The tool of a check that only looks at files. What it looks at is the work, even if that is a test."""
_INSPECTS = re.compile(r"[\s!]*(?:grep|test|\[|ls|true|sleep)(?: (?:[^;|`$\n'\"]|'[^']*'|\"[^\"`$]*\")*)?$")
_RUNNER = re.compile(r"\b(?:pytest|unittest|jest|vitest|mocha|node --test|(?:go|cargo|npm|yarn) test)(?: |$)")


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
    """The source files that it reads; empty for any."""
    uses: tuple[str, ...] = ()
    """Other workspace folders that it depends on."""
    needs: tuple["Check", ...] = ()
    """Builds that must run before it in a fresh box."""
    required: bool = False
    """The user named it."""

    @classmethod
    def given(cls, command: str) -> Self:
        """A command of the user's. One that names no known tool may prepare for the next, as a build does."""
        if all(_INSPECTS.match(part) for part in re.split(r"&&|\|\|", command)):
            return cls("lint", INSPECTION, command, name=command, required=True)
        kind: Kind = next((kind for kind, looks in _LOOKS_LIKE if looks.search(command)), "build")
        return cls(kind, command, command, name=command, required=True)

    @property
    def identity(self) -> tuple[str, str]:
        return self.command, self.cwd

    @property
    def promises_tests(self) -> bool:
        """Whether it is certain to be meant to run the project's tests."""
        return self.kind == "test" and (self.tool.startswith("script-") or bool(_RUNNER.search(self.command)))

    def starts(self, path: str) -> bool:
        """Whether the command names this file, and the file's name says that it does the checking."""
        return is_checker(path) and path in named_paths(self.command, self.cwd)

    def shown(self, command: str | None = None) -> str:
        """The command as a person would type it at the project's top."""
        command = command or self.command
        return command if self.cwd == "." else f"cd {shlex.quote(self.cwd)} && {command}"
