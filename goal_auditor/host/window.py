"""A tmux window of its own for `watch`."""

import asyncio
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from goal_auditor.agents.base.commands import own_command
from goal_auditor.core.errors import UsageError
from goal_auditor.core.events import Emit, Event
from goal_auditor.core.text import one_line
from goal_auditor.system.paths import find_program

NAME = "goal-auditor"
TIMEOUT_S = 20
# A new window gets the environment of the tmux server, which may be days older than ours.
_PASSED_ON = ("TMPDIR", "XDG_STATE_HOME", "PYTHONPATH", "NO_COLOR")


def under_tmux() -> bool:
    return bool(os.environ.get("TMUX"))


def open_window(root: Path, socket: Path | None, *, focus: bool) -> str:
    """Returns the window's id. It closes by itself when the host that it watches has ended."""
    variables = [f"{name}={value}" for name in _PASSED_ON if (value := os.environ.get(name))]
    which = ["--socket", str(socket)] if socket else ["--root", str(root)]
    watch = ["/usr/bin/env", *variables, *own_command(), "watch", *which, "--here"]
    background = [] if focus else ["-d"]
    return _tmux(root, "new-window", *background, "-P", "-F", "#{window_id}", "-n", NAME, "-c", "/", *watch)


async def offer_window(root: Path, socket: Path, emit: Emit) -> str | None:
    """Open a window in the background if there is a tmux, and otherwise say how to watch."""
    if not under_tmux():
        emit(Event("info", "To follow the verifier in another terminal: goal-auditor watch"))
        return None
    try:
        return await asyncio.to_thread(open_window, root, socket, focus=False)
    except UsageError as error:
        emit(Event("warning", str(error)))
        return None


def close_window(root: Path, window: str) -> None:
    with suppress(UsageError):  # The user has closed it already.
        _tmux(root, "kill-window", "-t", window)


def _tmux(root: Path, *words: str) -> str:
    program = find_program("tmux", root)
    try:
        if program is None:
            raise OSError("it is not on PATH")
        # tmux reads a word that ends in a semicolon as the end of its command.
        escaped = [f"{word[:-1]}\\;" if word.endswith(";") else word for word in words]
        done = subprocess.run(
            [program, *escaped], cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_S
        )
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace"))
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(
            f"tmux failed ({one_line(str(error))}). Use `goal-auditor watch --here` in another terminal."
        ) from error
    return done.stdout.decode().strip()
