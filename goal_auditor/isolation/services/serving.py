"""Starts a box's servers, and stands between the box and its user for as long as they live.

Each server has a task that opens its side box, starts it, and holds it until the box closes. Those that need
nothing of the project start at once, while the box is still being filled. A `command` starts just before the
box's first command, after the others: it sees the project, and by then that holds the code under test.
It cannot write there, or a project's server could change what the auditor reads.

A server that stops later would make tests fail for no fault of the work. So after a command that failed, each
is asked whether it still runs, and one that does not is named as a limit that the command reached.
"""

import asyncio
import shlex
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.hiding import HiddenValues
from goal_auditor.core.services import Service
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Edits
from goal_auditor.isolation.assets import script
from goal_auditor.isolation.protocol import DEFAULT_OUTPUT_BYTES, Box, CommandResult, SandboxOptions
from goal_auditor.isolation.runner import TIMED_OUT, ShellBox
from goal_auditor.isolation.services.built_in import DATA, ServerPlan, server_plan

READY_WITHIN_S = 120
_LOG_LINES = 15
_MAX_PREPARED_BYTES = 256 * 1024 * 1024
# An image made from Debian's package has PostgreSQL off the PATH.
_FIND_POSTGRES = "for bin in /usr/lib/postgresql/*/bin; do PATH=$PATH:$bin; done\n"


@dataclass(frozen=True)
class SideBox:
    runner: ShellBox
    image_command: str = ""
    """What its image runs by default."""


OpenSideBox = Callable[[Service], AbstractAsyncContextManager[SideBox]]


def service_variables(options: SandboxOptions) -> dict[str, str]:
    """What leads a box's commands to its servers. The user's own variables go over these."""
    env: dict[str, str] = {}
    for service in options.services:
        if service.is_built_in:
            env.update(server_plan(service, options.env).offers)
    for service in options.services:
        env.update(service.env)
    return env


class Services:
    """The services of one sandbox. It keeps what the first box prepared, for all that follow."""

    def __init__(self, options: SandboxOptions) -> None:
        self._options = options
        self._prepared: dict[str, bytes] = {}
        self._preparing = asyncio.Lock()

    @asynccontextmanager
    async def around(
        self, box: Box, open_side_box: OpenSideBox, *, on_trial: bool = False
    ) -> AsyncIterator[Box]:
        """`box` with its servers. One `on_trial` holds no project, and so gets none that sees the project."""
        servers = []
        for service in self._options.services:
            if not (on_trial and service.sees_project):
                servers.append(_Server(service, self, open_side_box))
        if not servers:
            yield box
            return
        servers.sort(key=lambda server: server.service.sees_project)
        try:
            for server in servers:
                if not server.service.sees_project:
                    server.begin()
            yield _ServedBox(box, servers)
        finally:
            await asyncio.gather(*(server.end() for server in servers))

    async def start(self, service: Service, side: SideBox) -> ServerPlan:
        plan = ServerPlan(service.command or side.image_command, service.ready or "")
        if service.is_built_in:
            plan = server_plan(service, self._options.env)
        if not plan.command:
            raise SandboxError(f"The image of the service {service.name} runs nothing. Give it a `command`.")
        await side.runner.keep_processes()
        if plan.prepare:
            await self._prepare(service, side.runner, plan.prepare)
        result = await _ask(side.runner, "start", plan)
        if result.ok:
            return plan
        how = f"ended with status {result.exit_code} before it was ready"
        if result.exit_code == TIMED_OUT:
            how = f"was not ready after {READY_WITHIN_S} s"
        raise self._failure(service, how, await _ask(side.runner, "log", plan))

    async def _prepare(self, service: Service, runner: ShellBox, command: str) -> None:
        """The copy is taken before the server first starts, so nothing of a project's can be in it."""
        async with self._preparing:
            if service.name not in self._prepared:
                packing = f"{_FIND_POSTGRES}{command} && tar -cf {DATA}.tar -C {DATA} ."
                result = await runner.run(packing, timeout_s=READY_WITHIN_S)
                data = await runner.read(f"{DATA}.tar", max_bytes=_MAX_PREPARED_BYTES)
                if not (result.ok and data):
                    raise self._failure(service, "could not make its database", result)
                await runner.apply({f"{DATA}.tar": None})
                self._prepared[service.name] = data
                return
        await runner.unpack(self._prepared[service.name], DATA)

    def _failure(self, service: Service, how: str, result: CommandResult) -> SandboxError:
        fix = "Correct it under `services`."
        if "No space left" in result.output:
            fix = "Raise the disk limit, `diskMb`."
        log = _last_lines(HiddenValues(self._options.secrets).hide(result.output))
        return SandboxError(f"The service {service.name} {how}. Its log: {log}. {fix}")


async def _ask(runner: ShellBox, verb: str, plan: ServerPlan) -> CommandResult:
    """Run `sandbox/service.sh`."""
    words = shlex.join([verb, plan.command, plan.ready])
    return await runner.run(
        f"set -- {words}\n{_FIND_POSTGRES}{script('service.sh')}", timeout_s=READY_WITHIN_S
    )


def _last_lines(log: str) -> str:
    lines = [one_line(line, 300) for line in log.splitlines() if line.strip()]
    return " | ".join(lines[-_LOG_LINES:]).rstrip(".") or "it is empty"


class _Server:
    def __init__(self, service: Service, services: Services, open_side_box: OpenSideBox) -> None:
        self.service = service
        self._services = services
        self._open_side_box = open_side_box
        self._life: asyncio.Task[None] | None = None
        self._running: asyncio.Future[tuple[ShellBox, ServerPlan]] = (
            asyncio.get_running_loop().create_future()
        )

    def begin(self) -> asyncio.Task[None]:
        if self._life is None:
            self._life = asyncio.create_task(self._live())
        return self._life

    async def wait_until_ready(self) -> None:
        life = self.begin()
        either: list[asyncio.Future[Any]] = [life, self._running]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if life.done():
            life.result()

    async def why_stopped(self) -> str | None:
        runner, plan = self._running.result()
        try:
            if (await _ask(runner, "alive", plan)).ok:
                return None
            log = _last_lines((await _ask(runner, "log", plan)).output)
        except SandboxError as error:
            log = str(error).rstrip(".")
        return f"The sandbox's service {self.service.name} has stopped. Its log: {log}."

    async def end(self) -> None:
        if self._life:
            self._life.cancel()
            await asyncio.gather(self._life, return_exceptions=True)

    async def _live(self) -> None:
        async with self._open_side_box(self.service) as side:
            self._running.set_result((side.runner, await self._services.start(self.service, side)))
            await asyncio.Event().wait()


@dataclass(frozen=True)
class _ServedBox:
    box: Box
    servers: list[_Server]

    async def run(
        self,
        command: str,
        *,
        timeout_s: float | None,
        cwd: str = ".",
        env: Mapping[str, str] | None = None,
        max_output: int = DEFAULT_OUTPUT_BYTES,
    ) -> CommandResult:
        for server in self.servers:
            await server.wait_until_ready()
        result = await self.box.run(command, timeout_s=timeout_s, cwd=cwd, env=env, max_output=max_output)
        if result.ok or result.limit:
            return result
        for server in self.servers:
            if why := await server.why_stopped():
                return replace(result, limit=why)
        return result

    async def apply(self, edits: Edits) -> None:
        await self.box.apply(edits)

    async def read(self, path: str, *, max_bytes: int) -> bytes | None:
        return await self.box.read(path, max_bytes=max_bytes)
