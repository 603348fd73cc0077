"""The backend that needs no daemon: Linux namespaces, through `unshare` and `bwrap`."""

import asyncio
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from goal_auditor.core.errors import SandboxError
from goal_auditor.isolation import cgroups
from goal_auditor.isolation.assets import script
from goal_auditor.isolation.hostpaths import (
    SYSTEM_PATH,
    SYSTEM_ROOTS,
    find_program,
    has_nested_mount,
    read_small,
    real,
    search_path,
)
from goal_auditor.isolation.protocol import Box, Project, SandboxOptions
from goal_auditor.isolation.runner import LayerError, Runner
from goal_auditor.isolation.toolchains import Toolchains
from goal_auditor.isolation.view import View, host_view, layers

_CAP_SYS_ADMIN = 21


@dataclass(frozen=True)
class Programs:
    """What runs on the host to make a box. None of it comes from the project."""

    bwrap: Path
    unshare: Path
    path: str
    """Where `mount` and the core utilities are."""


def find_programs(root: Path | None) -> Programs:
    if sys.platform != "linux":
        raise SandboxError("bubblewrap runs only on Linux. Install Docker.")
    found = {}
    for name, package in [
        ("bwrap", "bubblewrap"),
        ("unshare", "util-linux"),
        ("mount", "mount"),
        ("cp", "coreutils"),
    ]:
        directories = search_path(root) if name == "bwrap" else [*SYSTEM_PATH, *search_path(root)]
        if (program := find_program(name, directories, root)) is None:
            raise SandboxError(
                f"`{name}` is not installed. Install it, as with `sudo apt-get install {package}`."
            )
        found[name] = program
    directories = [real(found[name].parent) for name in ("cp", "mount")]
    return Programs(found["bwrap"], found["unshare"], ":".join([*map(str, directories), *SYSTEM_PATH]))


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, options: SandboxOptions, programs: Programs, tools: Toolchains) -> None:
        self._options, self._programs, self._tools = options, programs, tools

    @asynccontextmanager
    async def open(self, project: Project) -> AsyncIterator[Box]:
        view = await asyncio.to_thread(host_view, project, self._options, self._tools)
        async with AsyncExitStack() as stack:
            box = None
            if all(map(_suits_overlay, layers(project))):
                with suppress(LayerError):
                    box = await stack.enter_async_context(self._start(project, view, "overlay"))
            yield box or await stack.enter_async_context(self._start(project, view, "copy"))

    @asynccontextmanager
    async def _start(self, project: Project, view: View, method: str) -> AsyncIterator[Runner]:
        async with self._limits() as groups:
            stage = [str(self._options.disk_mb)]
            stage += [word for group in groups for word in ("join", str(cgroups.entrance(group)))]
            stage += [word for layer in layers(project) for word in (method, str(layer))]
            privileged = _may_mount()
            async with _process(
                [str(self._programs.unshare), "-m" if privileged else "-Urm"],
                ["/bin/sh", "-c", script("stage.sh"), "goal-auditor", *stage, "--"],
                [str(self._programs.bwrap), *_arguments(project, view), "/bin/sh", "-c", script("boot.sh")],
                # bwrap's own environment stays readable in /proc, whatever it passes on.
                env={
                    "PATH": self._programs.path,
                    "OVERLAY_OPTIONS": "redirect_dir=on" if privileged else "userxattr",
                },
            ) as (reader, writer):
                runner = Runner(reader, writer, view.env)
                try:
                    await runner.start(str(project.root))
                except SandboxError as error:
                    raise LayerError(str(error)) from error
                await runner.hide(project)
                await runner.apply(view.files)
                yield runner

    @asynccontextmanager
    async def _limits(self) -> AsyncIterator[list[Path]]:
        groups = []
        try:
            groups = cgroups.create(self._options)
        except OSError as error:
            if self._options.untrusted:
                raise SandboxError(
                    f"--untrusted needs memory and process limits, and bubblewrap cannot set them here ({error}). "
                    "Use Docker, or start goal-auditor under `systemd-run --user --scope`."
                ) from error
        try:
            yield groups
        finally:
            for _ in range(1000):
                if cgroups.remove(groups):
                    break
                await asyncio.sleep(0.005)


def _suits_overlay(directory: Path) -> bool:
    """A box has one user, who could not write over the files of another."""
    try:
        return directory.stat().st_uid == os.getuid() and not has_nested_mount(directory)
    except OSError as error:
        raise SandboxError(f"Cannot open {directory}: {error.strerror}.") from error


def _may_mount() -> bool:
    capabilities = read_small(Path("/proc/self/status")).partition("CapEff:")[2].split()
    mapping = read_small(Path("/proc/self/uid_map")).split()
    return mapping == ["0", "0", "4294967295"] and bool(int(capabilities[0], 16) >> _CAP_SYS_ADMIN & 1)


def _arguments(project: Project, view: View) -> list[str]:
    words = ["--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    words += ["--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "localhost"]
    words += ["--uid", str(os.getuid()), "--gid", str(os.getgid()), "--chdir", "/"]
    words += ["--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys/hosts", "/etc/hosts"]
    words += [
        "--bind",
        "/sys/tmp",
        "/tmp",
        "--bind",
        "/sys/shm",
        "/dev/shm",
        "--bind",
        "/sys/var-tmp",
        "/var/tmp",
    ]
    for path in SYSTEM_ROOTS:
        if path.is_symlink():
            words += ["--symlink", os.readlink(path), str(path)]
        elif path.is_dir():
            words += ["--ro-bind", str(path), str(path)]
    for mount in view.mounts:
        if not any(mount.is_relative_to(path) for path in SYSTEM_ROOTS):
            words += ["--ro-bind", str(mount), str(mount)]
    for number, layer in enumerate(layers(project)):
        words += ["--bind", f"/sys/{number}/view", str(layer)]
    # These would otherwise be writable: without a size limit, or to the host's kernel settings.
    return [*words, "--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"]


@asynccontextmanager
async def _process(
    *commands: list[str], env: dict[str, str]
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    """Start commands of which each becomes the next."""
    try:
        process = await asyncio.create_subprocess_exec(
            *(word for command in commands for word in command),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd="/",
            env=env,
            start_new_session=True,
        )
    except OSError as error:
        raise SandboxError(f"Cannot start bubblewrap: {error}. Run `goal-auditor doctor`.") from error
    assert process.stdin and process.stdout
    try:
        yield process.stdout, process.stdin
    finally:
        process.stdin.close()
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)
        # The output ends when the last process in the box has.
        while await process.stdout.read(1 << 20):
            pass
        await process.wait()
