"""The list of commands, and the one boundary at which errors become messages and exit codes."""

import gc
import io
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from goal_auditor.cli.failure import Failure, announce, failure_of
from goal_auditor.core.reason import EXIT_USAGE

# Each command's module, which has `register(app)`. The order is that of --help.
_MODULES = {
    "run": "run",
    "resume": "run",
    "audit": "audit",
    "update-goal": "update_goal",
    "goal": "goal",
    "checks": "checks",
    "review": "review",
    "mcp": "mcp",
    "install": "install",
    "uninstall": "install",
    "hook": "hook",
    "history": "history",
    "show": "history",
    "watch": "watch",
    "batch": "batch",
    "config": "setup",
    "doctor": "setup",
    "image": "setup",
}
# Their words after `--` are the agent's command, and reach them as `ctx.obj`.
_WRAPPERS = ("run", "review")


def build_app(command: str = "") -> typer.Typer:
    """With only what a known `command` needs, since defining the others would slow its start."""
    app = typer.Typer(
        name="goal-auditor",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_top)
    for name in [_MODULES[command]] if command in _MODULES else dict.fromkeys(_MODULES.values()):
        import_module(f"goal_auditor.cli.{name}").register(app)
    return app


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
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    words, agent = split_off_agent(sys.argv[1:])
    try:
        code = build_app(*words[:1])(words, prog_name="goal-auditor", standalone_mode=False, obj=agent)
    except typer.TyperException as error:
        if not words:
            print(error.format_message(), file=sys.stderr)
            sys.exit(EXIT_USAGE)
        command = getattr(getattr(error, "ctx", None), "command_path", "goal-auditor")
        code = announce(Failure(f"{error.format_message()} See `{command} --help`.", None), words)
    except (Exception, KeyboardInterrupt) as error:
        code = announce(failure_of(error), words)
    gc.freeze()  # The last collection would spend half a second walking a provider's SDK.
    sys.exit(code or 0)
