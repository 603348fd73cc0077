"""Which backend an audit gets, and what `doctor` says of each.

A backend counts as working only once it has started a box and run a command in it. Docker is tried
first, then bubblewrap. A missing image takes minutes to build, so it is built only if nothing else
works, or if the options call for Docker.
"""

import asyncio
import os
import sys
import tempfile
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import Emit, Event, ignore, step
from goal_auditor.core.services import Service
from goal_auditor.isolation.bubblewrap import Bubblewrap, find_programs, find_servers
from goal_auditor.isolation.protocol import Diagnosis, Project, Sandbox, SandboxOptions
from goal_auditor.isolation.runner import LayerError
from goal_auditor.isolation.services.built_in import IMAGES, about_other_hosts, host_program
from goal_auditor.isolation.toolchains import user_programs
from goal_auditor.system.files import read_following_links

if TYPE_CHECKING:
    from goal_auditor.isolation.containers.engine import Engine
    from goal_auditor.isolation.containers.image import Image
    from goal_auditor.isolation.containers.side_boxes import Source

# Kernel settings that forbid user namespaces, the value that does so, and how to lift it.
_RESTRICTIONS = [
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor restricts user namespaces, as on Ubuntu 24.04. "
        "Run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, or use Docker.",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "Run `sudo sysctl kernel.unprivileged_userns_clone=1`, or use Docker.",
    ),
    ("user/max_user_namespaces", "0", "Run `sudo sysctl user.max_user_namespaces=15000`, or use Docker."),
]


class BackendAbsent(SandboxError):
    """A backend is not installed or not running, which needs no warning if another serves."""


class ImageMissing(BackendAbsent):
    """The engine answers, but has yet to build or pull the image."""


async def choose(options: SandboxOptions, root: Path, emit: Emit) -> Sandbox:
    for warning in about_other_hosts(options.services, options.env):
        emit(Event("warning", warning))
    needs_docker = options.setup or any(service.image for service in options.services)
    if options.backend == "docker" or (options.backend == "auto" and needs_docker):
        return await start_docker(options, root, emit, fetch=True)

    docker_error = None
    if options.backend == "auto":
        try:
            return await start_docker(options, root, emit, fetch=options.untrusted)
        except SandboxError as error:
            docker_error = error
    try:
        sandbox = await start_bubblewrap(options, root, emit)
    except SandboxError as bubblewrap_error:
        if isinstance(docker_error, ImageMissing):
            try:
                return await start_docker(options, root, emit, fetch=True)
            except SandboxError as error:
                docker_error = error
        about_docker = f"Docker: {docker_error}\n" if docker_error else ""
        raise SandboxError(f"No sandbox works here.\n{about_docker}bubblewrap: {bubblewrap_error}") from None
    if docker_error and not isinstance(docker_error, BackendAbsent):
        emit(Event("warning", f"Using bubblewrap, because Docker failed. {docker_error}"))
    if options.image:
        ignored = f"bubblewrap uses no image, so {options.image} is ignored. {docker_error or ''}"
        emit(Event("warning", ignored.strip()))
    return sandbox


async def start_bubblewrap(options: SandboxOptions, root: Path, emit: Emit) -> Sandbox:
    if options.setup:
        raise SandboxError(
            "A setup command needs Docker, since bubblewrap has no network of its own to give it. "
            "Use `--sandbox docker`, or install the dependencies yourself and drop the command."
        )
    programs = await asyncio.to_thread(find_programs, root)
    if options.untrusted and not programs.forbids_nesting:
        raise SandboxError(
            "This bubblewrap is too old for --untrusted. Install version 0.8 or later, or use Docker."
        )
    tools = await asyncio.to_thread(user_programs, root, options.untrusted)
    sandbox = Bubblewrap(options, programs, tools, find_servers(options, root), emit)
    try:
        await sandbox.probe(Project(root))
    except LayerError as error:
        raise SandboxError(f"{error} {namespace_fix()}") from error
    return sandbox


def namespace_fix(settings: Path = Path("/proc/sys")) -> str:
    for name, forbidding, fix in _RESTRICTIONS:
        if read_following_links(settings / name).strip() == forbidding:
            return fix
    return "Allow this user to make user and mount namespaces, which most containers forbid, or use Docker."


async def start_docker(options: SandboxOptions, root: Path, emit: Emit, *, fetch: bool) -> Sandbox:
    """`fetch` allows a missing image to be built or pulled."""
    if not _engine_may_exist():
        raise BackendAbsent("No Docker engine is running. Install and start Docker, or set DOCKER_HOST.")
    from goal_auditor.isolation.containers import engine as engines
    from goal_auditor.isolation.containers import image as images
    from goal_auditor.isolation.containers.backend import Docker

    try:
        engine = await asyncio.to_thread(engines.connect)
    except SandboxError as error:
        raise BackendAbsent(str(error)) from error
    await asyncio.to_thread(engines.sweep, engine)
    image = await _image(engine, options.image or images.OWN_IMAGE, emit, fetch=fetch)
    runtimes = []
    for recipe in options.more_runtimes:
        runtimes.append((await _image(engine, recipe.image, emit, fetch=fetch), recipe))
    if runtimes:
        with step(emit, "Putting the runtimes in one image"):
            image = await asyncio.to_thread(images.combined, engine, image, runtimes)
    sources = {}
    for service in options.services:
        if not service.sees_project:
            sources[service.name] = await _source(engine, service, root, emit, fetch=fetch)
    tools = await asyncio.to_thread(user_programs, root, options.untrusted)
    sandbox = Docker(options, engine, image, tools, sources, emit)
    await sandbox.probe(Project(root))
    return sandbox


async def _image(engine: "Engine", name: str, emit: Emit, *, fetch: bool) -> "Image":
    from goal_auditor.isolation.containers import image as images

    own = name == images.OWN_IMAGE
    image = await asyncio.to_thread(images.find, engine, name)
    if image is None and fetch:
        loop = asyncio.get_running_loop()

        def tell(event: Event) -> None:
            loop.call_soon_threadsafe(emit, event)

        await _abandonable(
            partial(images.build, engine, tell) if own else partial(images.pull, engine, name, tell)
        )
        image = await asyncio.to_thread(images.find, engine, name)
    if image is None:
        fix = "goal-auditor image build" if own else f"docker pull {name}"
        raise ImageMissing(f"The image {name} is missing. Run `{fix}`.")
    return image


async def _source(engine: "Engine", service: Service, root: Path, emit: Emit, *, fetch: bool) -> "Source":
    """A built-in service that names no image runs from the host's programs, if it can."""
    from goal_auditor.isolation.containers import image as images
    from goal_auditor.isolation.containers.side_boxes import Source

    if service.image is None and engine.shares_files:
        program = host_program(service.name, root)
        own = await asyncio.to_thread(images.find, engine, images.OWN_IMAGE)
        if program and own and own.takes_host_system:
            return Source(own, program)
    return Source(await _image(engine, service.image or IMAGES[service.name], emit, fetch=fetch))


def _engine_may_exist() -> bool:
    """Spares those who have no Docker the time that its SDK takes to import."""
    named = any(os.environ.get(name) for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"))
    return named or os.path.exists("/var/run/docker.sock") or os.path.exists(Path.home() / ".docker/contexts")


async def _abandonable(work: Callable[[], object]) -> None:
    """Run minutes of blocking work that Ctrl+C need not wait for."""
    outcome: Future[object] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    await asyncio.wrap_future(outcome)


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
    if sys.platform != "linux" and options.backend == "auto":
        del lines[1:]  # Only Docker can serve there, and it may be installed already.
    fix = lines[-1].fix
    if "is missing" in lines[0].detail:
        fix = lines[0].fix  # The engine answers, and lacks only an image.
    return [Diagnosis("sandbox", False, "no backend works", fix), *lines]


async def _attempt(name: str, start: Awaitable[Sandbox]) -> Diagnosis:
    try:
        await start
    except SandboxError as error:
        # Every message gives the cause and then, as its last sentence, the fix.
        cause, _, fix = str(error).rpartition(". ")
        return Diagnosis(name, False, cause or fix, fix if cause else "")
    return Diagnosis(name, True, "started a box and ran a command in it")
