"""The sandbox lines of `doctor`. Each backend is really started."""

import asyncio
import tempfile
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import ignore
from goal_auditor.isolation.choice import start_bubblewrap, start_docker
from goal_auditor.isolation.protocol import Diagnosis, Sandbox, SandboxOptions


def diagnose(options: SandboxOptions) -> list[Diagnosis]:
    # A thread of its own, so that the caller may or may not have an event loop.
    with tempfile.TemporaryDirectory() as empty, ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, _diagnose(options, Path(empty).resolve())).result()


async def _diagnose(options: SandboxOptions, root: Path) -> list[Diagnosis]:
    lines = []
    if options.backend != "bubblewrap":
        lines.append(await _attempt("docker", start_docker(options, root, ignore, fetch=False)))
    if options.backend != "docker":
        lines.append(await _attempt("bubblewrap", start_bubblewrap(options, root, ignore)))
    if working := [line.name for line in lines if line.ok]:
        return [Diagnosis("sandbox", True, f"audits run in {working[0]}"), *lines]
    return [Diagnosis("sandbox", False, "no backend works", lines[-1].fix), *lines]


async def _attempt(name: str, start: Awaitable[Sandbox]) -> Diagnosis:
    try:
        await start
    except SandboxError as error:
        # Every message gives the cause and then, as its last sentence, the fix.
        cause, _, fix = str(error).rpartition(". ")
        return Diagnosis(name, False, cause or fix, fix if cause else "")
    return Diagnosis(name, True, "started a box and ran a command in it")
