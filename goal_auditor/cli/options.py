"""The options that several commands share."""

import os
import sys
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from enum import StrEnum
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args

import typer

from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import decode, for_log, one_line, printable

if TYPE_CHECKING:
    from goal_auditor.core.run import AuditOptions

MAX_GOAL_FILE_BYTES = 1024 * 1024
_ONLY_OURS = frozenset(
    {"--no-model", "--claim-on-exit", "--confine", "--verify-turns", "--goal-file", "--untrusted"}
)

T = TypeVar("T")


class Backend(StrEnum):
    auto = "auto"
    docker = "docker"
    bubblewrap = "bubblewrap"


class Requirement(StrEnum):
    contract = "contract"
    proofs = "proofs"
    tests = "tests"


Root = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="The project. Default: the repository's top, else this directory."),
]
GoalWords = Annotated[
    list[str] | None, typer.Argument(metavar="GOAL", help="What must be true when the work is done.")
]
GoalFile = Annotated[str | None, typer.Option(metavar="FILE", help="Read the goal from a file; - is stdin.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
Acp = Annotated[bool, typer.Option("--acp", help="The agent speaks the Agent Client Protocol.")]


@dataclass(frozen=True)
class Flags:
    """How to audit. Under `with_flags`, a command's parameter `flags` stands for these options."""

    check: Annotated[
        list[str] | None,
        typer.Option(metavar="CMD", help="A command that must pass. Replaces detection; repeatable."),
    ] = None
    no_model: Annotated[bool, typer.Option("--no-model", help="Audit on evidence alone.")] = False
    sandbox: Annotated[Backend | None, typer.Option(help="Where checks and the auditor's commands run.")] = (
        None
    )
    setup: Annotated[
        str | None,
        typer.Option(
            metavar="CMD",
            help="Install dependencies first, in a container with a network. `auto` reads the lock files.",
        ),
    ] = None
    env: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=VALUE]", help="A variable for the sandbox; a name alone passes yours. Repeatable."
        ),
    ] = None
    env_file: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Variables for the sandbox, as NAME=VALUE lines. Repeatable."),
    ] = None
    service: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A server for the sandbox: postgres or redis. Repeatable."),
    ] = None
    contract: Annotated[
        str | None,
        typer.Option(
            metavar="auto|off|FILE",
            help="Checks that say what done means: written blind by the model, or your own. "
            "Default: auto under run, else off.",
        ),
    ] = None
    require: Annotated[
        Requirement | None, typer.Option(help="The least backing that an approval must have.")
    ] = None
    untrusted: Annotated[
        bool, typer.Option("--untrusted", help="Treat the project as a stranger's code.")
    ] = False

    def options(self) -> "AuditOptions":
        from goal_auditor.core.run import AuditOptions, absolute_paths, contract_choice

        return AuditOptions(
            checks=tuple(self.check or ()),
            use_model=not self.no_model,
            sandbox=self.sandbox.value if self.sandbox else None,
            setup=self.setup,
            env=tuple(self.env or ()),
            env_files=absolute_paths(self.env_file or ()),
            services=tuple(self.service or ()),
            contract=contract_choice(self.contract),
            require=self.require.value if self.require else None,
            untrusted=self.untrusted,
        )


def with_flags(*hidden: str) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """The `hidden` ones are taken but not listed, so that a script can give every command the same."""
    shared = signature(Flags).parameters

    def option(parameter: Parameter) -> Parameter:
        kind, info = get_args(parameter.annotation)
        info = copy(info)
        info.hidden = parameter.name in hidden
        return parameter.replace(annotation=Annotated[kind, info], kind=Parameter.KEYWORD_ONLY)

    def decorate(command: Callable[..., T]) -> Callable[..., T]:
        def expanded(**values: Any) -> T:
            flags = Flags(**{name: values.pop(name) for name in shared})
            return command(flags=flags, **values)

        parameters = [
            each
            for own in signature(command).parameters.values()
            for each in (map(option, shared.values()) if own.name == "flags" else [own])
        ]
        expanded.__doc__ = command.__doc__
        expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        expanded.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return expanded

    return decorate


def agent_command(ctx: typer.Context, example: str) -> list[str]:
    """The words after `--`."""
    words: list[str] = ctx.obj
    if not words:
        raise UsageError(f"There is no agent. Name it after `--`, as in: {example}")
    if words[0].startswith("-"):
        raise UsageError(
            f"{words[0]} is not an agent. Options go before `--`, and the agent after: {example}"
        )
    for word in _ONLY_OURS.intersection(words):
        warn(f"{word} comes after `--`, so it goes to the agent. goal-auditor's options go before `--`.")
    return words


def warn(text: str) -> None:
    print(f"warning: {for_log(printable(text))}", file=sys.stderr)


def read_goal(words: list[str] | None, file: str | None) -> str:
    if words and file is not None:
        raise UsageError("The goal is given twice. Use either GOAL or --goal-file.")
    if words and len(words) > 1:
        raise UsageError(
            f'The goal is {len(words)} separate arguments. Put it in quotes: "{one_line(" ".join(words), 60)}".'
        )
    if words:
        if words[0] == "-" or os.path.isfile(words[0]):
            warn(f'The goal is the text "{words[0]}". To read it from there, use --goal-file {words[0]}.')
        return words[0]
    if file is None:
        raise UsageError(
            'There is no goal. Give it in quotes, such as "Make the tests pass", or use --goal-file.'
        )
    if not file:
        raise UsageError("--goal-file is empty. Give a file, or - for stdin.")
    return _read_goal_file(file)


def _read_goal_file(file: str) -> str:
    name = "stdin" if file == "-" else file
    if file == "-" and os.isatty(0):
        print("Type the goal, then Ctrl+D on a line of its own.", file=sys.stderr)
    try:
        with open(0 if file == "-" else os.path.expanduser(file), "rb", closefd=file != "-") as stream:
            data = stream.read(MAX_GOAL_FILE_BYTES + 1)
        if len(data) > MAX_GOAL_FILE_BYTES:
            raise UsageError(f"{name} is over the limit of 1 MiB for a goal file. Is it the right file?")
        text = decode(data).strip()
    except OSError as error:
        raise UsageError(f"Cannot read the goal from {name}: {error.strerror}. Check --goal-file.") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"Line {line} of {name} is not UTF-8 text. Save the file as UTF-8.") from error
    if not text:
        raise UsageError(
            f"The goal is empty: {name} holds no text. Say what must be true when the work is done."
        )
    return text
