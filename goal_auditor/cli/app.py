"""The list of commands, and the one boundary at which errors become messages and exit codes."""

import gc
import io
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer

from goal_auditor.cli.failure import Failure, announce, failure_of
from goal_auditor.cli.help import Command, Group
from goal_auditor.core.reason import EXIT_USAGE

# Each command's function, as `module.name` in this package, in the order of --help.
_COMMANDS = {
    "run": "run.run",
    "resume": "run.resume",
    "audit": "audit.audit",
    "contract": "contract.contract",
    "update-goal": "update_goal.update_goal",
    "checks": "checks.checks",
    "review": "review.review",
    "mcp": "mcp.mcp",
    "install": "install.install",
    "uninstall": "install.uninstall",
    "hook": "hook.hook",
    "history": "history.history",
    "show": "history.show",
    "diff": "morning.diff",
    "restore": "morning.restore",
    "accept": "morning.accept",
    "watch": "watch.watch",
    "batch": "batch.batch",
    "config": "setup.config",
    "doctor": "setup.doctor",
    "goal": "goal.goal",
    "image": "setup.image",
}
_SUBCOMMANDS = {
    "goal": {"set": "goal.set_goal", "pause": "goal.pause", "resume": "goal.resume", "clear": "goal.clear"},
    "image": {"build": "setup.build"},
}
# Their words after `--` are the agent's command, and reach them as `ctx.obj`.
_WRAPPERS = ("run", "review")
_EXAMPLES = """\b
Examples:
  goal-auditor doctor
  goal-auditor run "Make the tests pass" -- pi
  goal-auditor audit "Make the tests pass" --no-model
  goal-auditor audit --help
"""


def build_app(command: str = "") -> typer.Typer:
    """With only a known `command`, since defining the others would slow its start."""
    app = typer.Typer(
        name="goal-auditor",
        cls=Group,
        callback=_top,
        epilog=_EXAMPLES,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in [command] if command in _COMMANDS else _COMMANDS:
        function = _function(_COMMANDS[name])
        if name not in _SUBCOMMANDS:
            app.command(name, cls=Command, hidden=name == "hook")(function)
            continue
        group = typer.Typer(
            cls=Group, callback=function, invoke_without_command=name == "goal", rich_markup_mode=None
        )
        for child, place in _SUBCOMMANDS[name].items():
            group.command(child, cls=Command)(_function(place))
        app.add_typer(group, name=name)
    return app


def _function(place: str) -> Any:
    module, name = place.split(".")
    return getattr(import_module(f"goal_auditor.cli.{module}"), name)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"goal-auditor {version('goal-auditor')}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """The completion gate that a coding agent cannot talk its way past.

    Exit codes: 0 approved, 1 not done, 2 wrong usage, 3 could not audit, 4 paused, 130 cancelled.
    """


def split_off_agent(words: list[str]) -> tuple[list[str], list[str]]:
    if words[:1] and words[0] in _WRAPPERS and "--" in words:
        split = words.index("--")
        return words[:split], words[split + 1 :]
    return words, []


def main() -> NoReturn:
    gc.set_threshold(100_000, 20, 100)  # Imports and large trees allocate much and leave few cycles.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    words, agent = split_off_agent(sys.argv[1:])
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    try:
        code = build_app(*words[:1])(words, prog_name="goal-auditor", standalone_mode=False, obj=agent)
    except typer.TyperException as error:
        if not words:
            print(error.format_message(), file=sys.stderr)
            sys.exit(EXIT_USAGE)
        from goal_auditor.cli.usage import explain

        code = announce(Failure(explain(error, words), None), words)
    except (Exception, KeyboardInterrupt) as error:
        code = announce(failure_of(error), words)
    gc.freeze()  # The last collection would spend half a second walking a provider's SDK.
    sys.exit(code or 0)
