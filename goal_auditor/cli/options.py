"""The options that several commands share."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import decode

if TYPE_CHECKING:
    from goal_auditor.core.run import AuditOptions

MAX_GOAL_FILE_BYTES = 1024 * 1024


class Backend(StrEnum):
    auto = "auto"
    docker = "docker"
    bubblewrap = "bubblewrap"


Root = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="The project. Default: the repository's top, else this directory."),
]
GoalWords = Annotated[
    list[str] | None, typer.Argument(metavar="GOAL", help="What must be true when the work is done.")
]
GoalFile = Annotated[str | None, typer.Option(metavar="FILE", help="Read the goal from a file; - is stdin.")]
Checks = Annotated[
    list[str] | None,
    typer.Option("--check", metavar="CMD", help="A command that must pass. Replaces detection; repeatable."),
]
NoModel = Annotated[bool, typer.Option("--no-model", help="Audit on evidence alone.")]
Sandbox = Annotated[Backend | None, typer.Option(help="Where checks and the auditor's commands run.")]
Setup = Annotated[
    str | None, typer.Option(metavar="CMD", help="Install dependencies first, in a container with a network.")
]
Untrusted = Annotated[bool, typer.Option("--untrusted", help="Treat the project as a stranger's code.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]


def audit_options(
    checks: list[str] | None, no_model: bool, sandbox: Backend | None, setup: str | None, untrusted: bool
) -> "AuditOptions":
    from goal_auditor.core.run import AuditOptions

    return AuditOptions(
        checks=tuple(checks or ()),
        use_model=not no_model,
        sandbox=sandbox.value if sandbox else None,
        setup=setup,
        untrusted=untrusted,
    )


def read_goal(words: list[str] | None, file: str | None) -> str:
    if words and file is not None:
        raise UsageError("The goal is given twice. Use either GOAL or --goal-file.")
    if words and len(words) > 1:
        raise UsageError(f'The goal is {len(words)} separate arguments. Put it in quotes: "{words[0]} …".')
    if words:
        return words[0]
    if file is None:
        raise UsageError(
            'There is no goal. Give it in quotes, such as "Make the tests pass", or use --goal-file.'
        )
    try:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as stream:
            data = stream.read(MAX_GOAL_FILE_BYTES + 1)
        if len(data) > MAX_GOAL_FILE_BYTES:
            raise UsageError(f"{file} is over the limit of 1 MiB for a goal file. Is it the right file?")
        return decode(data).strip()
    except OSError as error:
        raise UsageError(f"Cannot read the goal from {file}: {error.strerror}. Check --goal-file.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"Line {line} of {file} is not UTF-8 text. Save the file as UTF-8.") from error
