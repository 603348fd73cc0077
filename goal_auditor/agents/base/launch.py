"""Every start of an agent's program goes through here, so that a confined run leaves none of them out.

A program that is only asked for its model, or that serves as the auditor's login, also loads the agent's own
settings and extensions. The agent can write those, so that program is confined just as a turn is.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from pathlib import Path

from goal_auditor.system.channel import Channel, talking_to

Confine = Callable[[Sequence[str], Path, Mapping[str, str]], tuple[list[str], dict[str, str]]]
"""From a command, its directory and its environment: the words to put before it, and the new environment."""

CONFINE: ContextVar[Confine | None] = ContextVar("confine", default=None)


def start_agent(
    command: Sequence[str], cwd: Path, env: Mapping[str, str], on_stderr: Callable[[str], None] | None = None
) -> AbstractAsyncContextManager[Channel]:
    wrapper: list[str] = []
    confine = CONFINE.get()
    if confine is not None:
        wrapper, env = confine(command, cwd, env)
    return talking_to(command, cwd, env, on_stderr, wrapper=wrapper)
