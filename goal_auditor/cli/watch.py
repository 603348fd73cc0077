"""goal-auditor watch"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from goal_auditor.cli import options as opt
from goal_auditor.core.text import json_text


def watch(
    root: opt.Root = None,
    here: Annotated[bool, typer.Option("--here", help="Under tmux, do not open a new window.")] = False,
    socket: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Follow this host, not the project's newest.")
    ] = None,
    json_lines: Annotated[
        bool, typer.Option("--json-lines", help="Print the host's messages as they come, one a line.")
    ] = False,
) -> int:
    """Show a run's or a pi session's status and reports, live.

    Waits for one to start in this project. Exits 0 when it ends, and 3 if it dies.
    """
    from goal_auditor.host import window
    from goal_auditor.host.audience import in_agent_shell
    from goal_auditor.workspace.location import project_root

    project = project_root(root)
    if window.under_tmux() and sys.stdout.isatty() and not (here or json_lines or in_agent_shell()):
        window.open_window(project, socket and socket.absolute(), focus=True)
    else:
        _show(project, socket, json_lines)
    return 0


def _show(project: Path, socket: Path | None, json_lines: bool) -> None:
    import asyncio

    from goal_auditor.core.events import Emit, Event
    from goal_auditor.host import watcher
    from goal_auditor.reports.live import live_view
    from goal_auditor.settings import state_dir
    from goal_auditor.store import Store

    async def relay(emit: Emit) -> None:
        emit(Event("info", f"connecting to {socket or f'a run or a pi session in {project}'}"))
        store = Store(state_dir())
        messages = watcher.follow(socket) if socket else watcher.follow_project(project, store)
        show = watcher.showing(emit)
        async for heard in messages:
            message = watcher.as_this_shell_may_see(heard, store)
            if json_lines:
                print(json_text(message, indent=None), flush=True)
            else:
                show(message)

    # A broken pipe means that whoever read the lines has had enough.
    with live_view(sys.stderr if json_lines else sys.stdout) as emit, suppress(BrokenPipeError):
        asyncio.run(relay(emit))
