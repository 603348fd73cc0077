"""Keys and headers as pi writes them: a literal, `$NAME`, `${NAME}` or `!command`."""

import asyncio
import contextlib
import os
import re
import signal
from collections.abc import Mapping
from pathlib import Path

from goal_auditor.core.errors import ModelUnresolved
from goal_auditor.system.paths import path_variable

# Long enough to unlock a password manager.
COMMAND_SECONDS = 30.0

_REFERENCE = re.compile(r"\$(?:([$!])|\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)


class Credentials:
    """Resolves the values of one provider. Each command runs once."""

    def __init__(
        self, provider: str, variables: Mapping[str, str], directory: Path | None, root: Path | None
    ) -> None:
        self._provider = provider
        self._variables = {**os.environ, **variables}
        self._directory = directory
        self._root = root
        self._outputs: dict[str, str] = {}

    def unset(self, value: str) -> list[str]:
        """The variables that `value` needs and that are not set."""
        if value.startswith("!"):
            return []
        names = []
        for _, braced, bare in _REFERENCE.findall(value):
            name = braced or bare
            if name and not self._variables.get(name, "").strip():
                names.append(name)
        return names

    async def resolve(self, value: str, what: str) -> str:
        subject = f"The {what} of provider `{self._provider}`"
        if unset := self.unset(value):
            raise ModelUnresolved(f"{subject} comes from ${unset[0]}, which is not set. Set it.")
        if value.startswith("!"):
            if value not in self._outputs:
                self._outputs[value] = await self._run(value[1:], subject)
            text = self._outputs[value]
        else:
            text = _REFERENCE.sub(lambda m: m[1] or self._variables[m[2] or m[3]], value).strip()
        if not (text.isascii() and text.isprintable()):
            raise ModelUnresolved(
                f"{subject} holds a line break or a character that is not ASCII. Copy it again."
            )
        return text

    async def _run(self, command: str, subject: str) -> str:
        # Neither the command nor what it prints is ever shown: either may hold the secret.
        try:
            process = await asyncio.create_subprocess_shell(
                command,
                # Never the current directory: there a relative name would run the project's code.
                cwd=self._directory or "/",
                env=self._variables
                | {"PATH": path_variable(self._root, self._variables.get("PATH", os.defpath))},
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                process_group=0,
            )
        except (OSError, ValueError):
            problem = "could not be started"
        else:
            output = await _output(process)
            if output is None:
                problem = f"did not finish in {COMMAND_SECONDS:g} s"
            elif process.returncode:
                problem = f"exited with {process.returncode}"
            elif not output:
                problem = "printed nothing"
            else:
                return output
        raise ModelUnresolved(
            f"{subject} comes from a command that {problem}. Fix it in pi's auth.json or models.json."
        )


async def _output(process: asyncio.subprocess.Process) -> str | None:
    try:
        async with asyncio.timeout(COMMAND_SECONDS):
            output, _ = await process.communicate()
    except BaseException as error:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        if isinstance(error, TimeoutError):
            return None
        raise
    return output.decode(errors="replace").strip()
