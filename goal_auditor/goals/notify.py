"""Runs the user's `notify` command, with a goal's result as JSON on its standard input.

The command runs on the host, so the project must have no say in it. It starts in an empty directory, without
the variables that point into the project, and a command that names a path in the project is not run at all:
the agent may have rewritten that file. The result is stored by now, so nothing that happens here changes it.
"""

import asyncio
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from goal_auditor.core.events import Event
from goal_auditor.core.run import RunResult
from goal_auditor.core.secrecy import for_agent
from goal_auditor.core.text import one_line
from goal_auditor.pipeline import AuditContext
from goal_auditor.system.paths import is_inside, path_variable

TIMEOUT_S = 30.0
MAX_ERROR_BYTES = 2000

_ABSOLUTE_PATH = re.compile(r"""(?<![\w/.])/[^\s:=;'"]+""")


def warn_if_unusable(context: AuditContext) -> bool:
    """Whether the command is refused. Said at the start too, while the user is still there."""
    for word in _words(context.settings.notify or ""):
        if _points_into(os.path.expanduser(os.path.expandvars(word)), context.root):
            problem = (
                f"`notify` is not run, because {one_line(word)} lies in the project. Move that elsewhere."
            )
            context.emit(Event("warning", problem))
            return True
    return False


async def notify(result: RunResult, context: AuditContext) -> None:
    """Never raises. A cancellation only stops the command."""
    command = context.settings.notify
    if command is None or warn_if_unusable(context):
        return
    if context.by_agent:
        result = result.model_copy(update={"audits": tuple(map(for_agent, result.audits))})
    try:
        problem = await _run(command, json.dumps(result.model_dump(mode="json")) + "\n", context.root)
    except TimeoutError:
        problem = f"was stopped after {TIMEOUT_S:g} s."
    except asyncio.CancelledError:
        problem = "was cancelled."
    except (OSError, ValueError) as error:
        problem = f"could not be started: {error}."
    if problem:
        context.emit(Event("warning", f"The `notify` command {problem}"))


async def _run(command: str, document: str, root: Path) -> str | None:
    """Its streams are files, so it need not read its input, and may leave a child in the background."""
    with (
        tempfile.TemporaryDirectory(prefix="goal-auditor-", ignore_cleanup_errors=True) as empty,
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as errors,
    ):
        if is_inside(empty, root):
            return "is not run, because TMPDIR lies in the project."
        given.write(document.encode())
        given.seek(0)
        process = await asyncio.create_subprocess_shell(
            command,
            cwd=empty,
            env=_environment(root),
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(TIMEOUT_S):
                code = await process.wait()
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if code == 0:
            return None
        errors.seek(0)
        said = errors.read(MAX_ERROR_BYTES).decode(errors="replace")
    return f"exited with status {code}. {one_line(said, 400)}".strip()


def _environment(root: Path) -> dict[str, str]:
    """An active virtualenv or direnv points PYTHONPATH, BASH_ENV and their like at the project's code."""
    variables = {}
    for name, value in os.environ.items():
        if not _points_into(value, root):
            variables[name] = value
    variables["PATH"] = path_variable(root)
    return variables


def _words(command: str) -> list[str]:
    reader = shlex.shlex(command, posix=True, punctuation_chars=True)
    reader.whitespace_split = True
    try:
        return list(reader)
    except ValueError:  # The shell will say what is wrong with its quotes.
        return command.split()


def _points_into(text: str, root: Path) -> bool:
    for path in (*text.split(os.pathsep), *_ABSOLUTE_PATH.findall(text)):
        if os.path.isabs(path) and is_inside(path, root):
            return True
    return False
