"""An agent's program, started where the project has no say."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from goal_auditor.core.errors import ModelUnresolved
from goal_auditor.system import Channel, ProgramFailed, talking_to
from goal_auditor.system.paths import is_inside, path_variable

START_TIMEOUT_S = 120.0


def environment_without(root: Path | None) -> dict[str, str]:
    """Ours, less the project's part of PATH: its virtualenv could hold a `claude` or a `node` of its own."""
    return {**os.environ, "PATH": path_variable(root)}


def own_home(variable: str, default: str, root: Path | None) -> Path:
    """The directory of an agent's user-level settings."""
    home = Path(os.path.expanduser(os.environ.get(variable) or default))
    if is_inside(home, root):
        raise ModelUnresolved(
            f"{home} lies inside the project, so it cannot choose or reach the auditor's model. "
            f"Point {variable} elsewhere, or set PI_GOAL_AUDITOR_MODEL to a model that has an API key."
        )
    return home


@asynccontextmanager
async def in_empty_directory(command: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[Channel]:
    with tempfile.TemporaryDirectory(prefix="goal-auditor-", ignore_cleanup_errors=True) as empty:
        async with talking_to(command, Path(empty), env) as channel:
            yield channel


@asynccontextmanager
async def asking(command: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[Channel]:
    """For questions that spend no tokens, such as which model it uses."""
    name = os.path.basename(command[0])
    try:
        async with asyncio.timeout(START_TIMEOUT_S), in_empty_directory(command, env) as channel:
            yield channel
    except TimeoutError:
        raise ModelUnresolved(
            f"{name} did not say which model it uses. Check that `{name}` starts."
        ) from None
    except ProgramFailed as failure:
        raise ModelUnresolved(f"{name} did not say which model it uses. {failure}") from None
