"""Run an agent's program for one turn. Its whole process tree ends with the turn."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from goal_auditor.goals.agent import TurnFailed
from goal_auditor.system import Channel, ProgramFailed, talking_to
from goal_auditor.system.channel import Exit


@asynccontextmanager
async def for_a_turn(
    command: Sequence[str], cwd: Path, env: Mapping[str, str], on_stderr: Callable[[str], None] | None = None
) -> AsyncIterator[Channel]:
    try:
        async with talking_to(command, cwd, env, on_stderr) as channel:
            yield channel
    except ProgramFailed as failure:
        raise TurnFailed(str(failure)) from failure


async def run_to_end(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    prompt: str,
    on_stdout: Callable[[str], None],
    on_stderr: Callable[[str], None] | None = None,
) -> Exit:
    """Send `prompt` on standard input and close it; hand each line of output on as it comes."""
    async with for_a_turn(command, cwd, env, on_stderr) as channel:
        channel.write(prompt)
        channel.close_input()
        async for line in channel.lines():
            on_stdout(line)
        return await channel.exit()
