"""The backend that needs no daemon: Linux namespaces, through `unshare` and `bwrap`.

Many installed versions of bwrap cannot mount an overlay, so a box starts in two stages. In a mount
namespace of its own, `sandbox/stage.sh` joins the control groups and lays a size-capped overlay on
the project, or copies the project where an overlay cannot work. It stages all this under /sys, which
a box never sees. Then bwrap binds those directories and the allowed host paths, and starts the runner.

The side box of a service is a second bwrap, which `nsenter` starts in the namespaces of the first stage and
in the network of the box.
"""

import asyncio
import os
import signal
import subprocess
import sys
from asyncio.subprocess import PIPE, STDOUT, Process
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import Emit
from goal_auditor.core.services import Service
from goal_auditor.isolation import cgroups
from goal_auditor.isolation.assets import script
from goal_auditor.isolation.limits import LimitWatch
from goal_auditor.isolation.protocol import Box, Project, SandboxOptions
from goal_auditor.isolation.runner import BoxStopped, LayerError, ShellBox, self_test
from goal_auditor.isolation.seccomp import keyring_filter
from goal_auditor.isolation.services.built_in import NOBODY, PACKAGES, host_program
from goal_auditor.isolation.services.serving import Services, SideBox
from goal_auditor.isolation.toolchains import SYSTEM_PATH, SYSTEM_ROOTS, HostPrograms
from goal_auditor.isolation.view import (
    fill_home,
    host_view,
    landmarks,
    layers,
    server_view,
    shown_by_mounts,
    suits_overlay,
    visible_project,
    warm_up,
)
from goal_auditor.languages.toolchain import HostView
from goal_auditor.system.files import read_following_links
from goal_auditor.system.paths import find_program, real, search_path

_CAP_SYS_ADMIN = 21
_JOIN_GROUPS = 'set -e; while [ "$1" != -- ]; do echo 0 >"$1"; shift; done; shift; exec "$@"'


@dataclass(frozen=True)
class Programs:
    """What runs on the host to make a box. None of it comes from the project."""

    bwrap: Path
    unshare: Path
    path: str
    """Where `mount` and the core utilities are."""
    forbids_nesting: bool
    """From version 0.8, bwrap can keep a box from making namespaces of its own."""


def find_programs(root: Path | None) -> Programs:
    if sys.platform != "linux":
        raise SandboxError("bubblewrap runs only on Linux. Use Docker.")
    found = {}
    for name, package in [
        ("bwrap", "bubblewrap"),
        ("unshare", "util-linux"),
        ("mount", "mount"),
        ("cp", "coreutils"),
    ]:
        directories = search_path(root) if name == "bwrap" else [*map(Path, SYSTEM_PATH), *search_path(root)]
        if (program := find_program(name, root, directories)) is None:
            raise SandboxError(
                f"`{name}` is not installed. Install it, as with `sudo apt-get install {package}`."
            )
        found[name] = program
    directories = [real(found[name].parent) for name in ("cp", "mount")]
    path = ":".join([*map(str, directories), *SYSTEM_PATH])
    return Programs(found["bwrap"], found["unshare"], path, _forbids_nesting(found["bwrap"]))


def _forbids_nesting(bwrap: Path) -> bool:
    try:
        usage = subprocess.run([bwrap, "--help"], cwd="/", input=b"", capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SandboxError(f"{bwrap} does not run ({error}). Install bubblewrap again.") from error
    return b"--disable-userns" in usage.stdout


def find_servers(options: SandboxOptions, root: Path) -> dict[str, Path]:
    """The host's program for each built-in service."""
    found = {}
    for service in options.services:
        if service.image:
            raise SandboxError(
                f"The service {service.name} has an image, which needs Docker. "
                "Use `--sandbox docker`, or remove its `image`."
            )
        if not service.is_built_in:
            continue
        if (program := host_program(service.name, root)) is None:
            raise SandboxError(
                f"The service {service.name} is not installed. "
                f"Install it, as with `sudo apt-get install {PACKAGES[service.name]}`, or use Docker."
            )
        found[service.name] = program
    return found


class Bubblewrap:
    name = "bubblewrap"
    shows_host_tools = True

    def __init__(
        self,
        options: SandboxOptions,
        programs: Programs,
        tools: HostPrograms,
        servers: dict[str, Path],
        emit: Emit,
    ) -> None:
        self._options, self._programs, self._tools, self._emit = options, programs, tools, emit
        self._servers, self._services = servers, Services(options)

    async def probe(self, project: Project) -> None:
        """Start a box that shows an empty directory in place of the project."""
        view = host_view(project, self._options, self._tools)
        async with self._start(project, view, "empty") as box:
            await self_test(box)

    @asynccontextmanager
    async def open(self, project: Project) -> AsyncIterator[Box]:
        project = visible_project(project, self._options)
        view = await asyncio.to_thread(host_view, project, self._options, self._tools)
        await warm_up(view, project.root, self._emit)
        async with AsyncExitStack() as stack:
            box = None
            if all(suits_overlay(project.source(layer)) for layer in layers(project)):
                with suppress(LayerError):
                    box = await stack.enter_async_context(self._start(project, view, "overlay"))
            yield box or await stack.enter_async_context(self._start(project, view, "copy"))

    @asynccontextmanager
    async def _start(self, project: Project, view: HostView, method: str) -> AsyncIterator[Box]:
        expected = {layer: landmarks(project, layer) for layer in layers(project) if method != "empty"}
        async with self._limits() as groups:
            arguments = _arguments(
                view, (os.getuid(), os.getgid()), "/sys", _layer_arguments(project, "--bind")
            )
            process = await self._launch(self._stage(project, method, groups), arguments)
            async with _streams(process) as (reader, writer):
                runner = ShellBox(reader, writer, view.env)
                try:
                    await runner.start(str(project.root))
                except BoxStopped as error:
                    fix = " Raise the disk limit, `diskMb`." if "No space left" in error.last_words else ""
                    raise LayerError(f"bubblewrap could not make a box: {error.last_words}.{fix}") from error
                for layer, names in expected.items():
                    await runner.prove_it_holds(layer, project.source(layer), names)
                await runner.apply_masks(project)
                await fill_home(runner, view)
                runner.limits = LimitWatch(self._options, groups)
                side_box = partial(self._side_box, project, view, groups, process)
                async with self._services.around(runner, side_box, on_trial=method == "empty") as box:
                    yield box

    @asynccontextmanager
    async def _side_box(
        self, project: Project, view: HostView, groups: list[Path], box: Process, service: Service
    ) -> AsyncIterator[SideBox]:
        directory, extra = str(project.root), _layer_arguments(project, "--ro-bind")
        if not service.sees_project:
            view, directory, extra = server_view(self._servers[service.name]), "/", []
            view.env.update(service.env)
            for layer in shown_by_mounts(project, view):
                extra += ["--tmpfs", str(layer), "--remount-ro", str(layer)]
        stage = self._stage_beside(box, groups)
        arguments = _arguments(
            view, (NOBODY, NOBODY), f"/sys/services/{service.name}", [*extra, "--share-net"]
        )
        async with _streams(await self._launch(stage, arguments)) as (reader, writer):
            runner = ShellBox(reader, writer, view.env)
            try:
                await runner.start(directory)
            except BoxStopped as error:
                raise SandboxError(
                    f"bubblewrap could not start the service {service.name}: {error.last_words}. Use Docker."
                ) from error
            await fill_home(runner, view)
            yield SideBox(runner)

    def _stage(self, project: Project, method: str, groups: list[Path]) -> list[str]:
        words = [str(self._programs.unshare), "-m" if _may_mount() else "-Urm"]
        words += ["/bin/sh", "-c", script("stage.sh"), "goal-auditor", str(self._options.disk_mb)]
        for group in groups:
            words += ["join", str(cgroups.join_file(group))]
        for layer in layers(project):
            words += [method, str(project.source(layer))]
        return [*words, "--"]

    def _stage_beside(self, box: Process, groups: list[Path]) -> list[str]:
        """`box` is the box's bwrap, which stays in the first stage. Its one child is in the box."""
        children = []
        with suppress(psutil.Error):
            children = psutil.Process(box.pid).children()
        if box.returncode is not None or len(children) != 1:
            raise BoxStopped("")
        words = ["/bin/sh", "-c", _JOIN_GROUPS, "goal-auditor"]
        words += [str(cgroups.join_file(group)) for group in groups]
        words += ["--", str(self._programs.unshare.with_name("nsenter"))]
        words += [f"--mount=/proc/{box.pid}/ns/mnt", f"--net=/proc/{children[0].pid}/ns/net"]
        if not _may_mount():
            words += [f"--user=/proc/{box.pid}/ns/user", "--preserve-credentials"]
        return words

    async def _launch(self, stage: list[str], arguments: list[str]) -> Process:
        """Each program in the command line becomes the next."""
        programs = self._programs
        nesting = ["--disable-userns"] if programs.forbids_nesting else []
        try:
            with _readable(keyring_filter()) as seccomp:
                return await asyncio.create_subprocess_exec(
                    *(*stage, str(programs.bwrap), "--seccomp", str(seccomp), *nesting, *arguments),
                    *("/bin/sh", "-c", script("boot.sh")),
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=STDOUT,
                    cwd="/",
                    # None of the user's environment: whatever bwrap is given, it keeps in /proc.
                    env={
                        "PATH": programs.path,
                        "OVERLAY_OPTIONS": "redirect_dir=on" if _may_mount() else "userxattr",
                        "SERVICES": " ".join(service.name for service in self._options.services),
                    },
                    pass_fds=[seccomp],
                    start_new_session=True,
                )
        except OSError as error:
            raise SandboxError(f"Cannot start bubblewrap: {error}. Run `goal-auditor doctor`.") from error

    @asynccontextmanager
    async def _limits(self) -> AsyncIterator[list[Path]]:
        groups = []
        try:
            groups = cgroups.create(self._options)
        except OSError as error:
            if self._options.untrusted:
                raise SandboxError(
                    "--untrusted needs memory and process limits, and bubblewrap cannot set them "
                    f"here ({error}). Use Docker, or start goal-auditor under `systemd-run --user --scope`."
                ) from error
        try:
            yield groups
        finally:
            for _ in range(1000):
                if cgroups.remove(groups):
                    break
                await asyncio.sleep(0.005)


def _may_mount() -> bool:
    capabilities = read_following_links(Path("/proc/self/status")).partition("CapEff:")[2].split()
    mapping = read_following_links(Path("/proc/self/uid_map")).split()
    return mapping == ["0", "0", "4294967295"] and bool(int(capabilities[0], 16) >> _CAP_SYS_ADMIN & 1)


def _layer_arguments(project: Project, how: str) -> list[str]:
    words = []
    for number, layer in enumerate(layers(project)):
        words += [how, f"/sys/{number}/view", str(layer)]
    return words


def _arguments(view: HostView, user: tuple[int, int], scratch: str, extra: list[str]) -> list[str]:
    words = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
    words += ["--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "localhost"]
    words += ["--uid", str(user[0]), "--gid", str(user[1]), "--chdir", "/"]
    words += ["--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys/hosts", "/etc/hosts"]
    words += ["--bind", f"{scratch}/tmp", "/tmp", "--bind", f"{scratch}/shm", "/dev/shm"]
    words += ["--bind", f"{scratch}/var-tmp", "/var/tmp"]
    for path in SYSTEM_ROOTS:
        if path.is_symlink():
            words += ["--symlink", os.readlink(path), str(path)]
        elif path.is_dir():
            words += ["--ro-bind", str(path), str(path)]
    for mount in view.mounts:
        if not any(mount.is_relative_to(path) for path in SYSTEM_ROOTS):
            words += ["--ro-bind", str(mount), str(mount)]
    words += extra
    # These would otherwise be writable: without a size limit, or to the host's kernel settings.
    return [*words, "--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"]


@contextmanager
def _readable(data: bytes) -> Iterator[int]:
    """A descriptor from which to read `data`, which must fit in a pipe. Some Pythons lack `os.memfd_create`."""
    reading, writing = os.pipe()
    try:
        with open(writing, "wb") as pipe:
            pipe.write(data)
        yield reading
    finally:
        os.close(reading)


@asynccontextmanager
async def _streams(process: Process) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    assert process.stdin and process.stdout
    try:
        yield process.stdout, process.stdin
    finally:
        process.stdin.close()
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        # The output ends when the last process in the box has.
        while await process.stdout.read(1 << 20):
            pass
        await process.wait()
