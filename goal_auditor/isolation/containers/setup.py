"""Installs a project's dependencies, in the only container that has a network.

The result is an image. What the command added to the project and to the home directory is kept
there under `_KEPT`, and copied into each box. What it changed in the project is dropped.
"""

import asyncio
import hashlib
import os
import posixpath
import shlex
import stat
import time
from contextlib import suppress
from fnmatch import fnmatch

from goal_auditor.core.errors import SandboxError, SetupFailed
from goal_auditor.core.events import Emit, step
from goal_auditor.core.text import printable
from goal_auditor.core.tree import Content
from goal_auditor.isolation.containers import image as images
from goal_auditor.isolation.containers.archive import Listing, archive, listing
from goal_auditor.isolation.containers.container import created, limits, running
from goal_auditor.isolation.containers.engine import Engine, EngineRefused, call
from goal_auditor.isolation.containers.image import Image
from goal_auditor.isolation.protocol import Project, SandboxOptions
from goal_auditor.isolation.runner import ShellBox
from goal_auditor.isolation.view import setup_env
from goal_auditor.languages import bytecode_directories, toolchains
from goal_auditor.languages.toolchain import HOME

REPOSITORY = "goal-auditor-setup"
_LABEL = "goal-auditor.setup"
_KEPT = "/opt/goal-auditor"
_TIMEOUT_S = 1800
_KEPT_FOR = "336h"
_LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml")
# What a package manager needs, as root, to install system packages.
_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"]


def is_dependency_directory(path: str) -> bool:
    """The user's own copy may be built for another system, so `setup` starts without it."""
    return any(toolchain.is_install_target(path) for toolchain in toolchains())


async def prepare(
    engine: Engine, base: Image, project: Project, options: SandboxOptions, emit: Emit
) -> Image:
    with step(emit, "Installing dependencies") as outcome:
        files = await asyncio.to_thread(
            listing,
            project.source(project.root),
            lambda path: path in project.masks or is_dependency_directory(path),
            options.disk_mb,
        )
        key = await asyncio.to_thread(_key, base, project, options, files)
        image = await call("look for an image", lambda: images.find(engine, f"{REPOSITORY}:{key}"))
        outcome.detail = "cached" if image else ""
        return image or await _install(engine, base, project, options, files, key)


async def copy_into(box: ShellBox, project: Project) -> None:
    """Copy what `setup` made into a box. A file that the project has gained since then stays."""
    record = await box.read(f"{_KEPT}/added", max_bytes=64 << 20) or b""
    source = project.source(project.root)
    added = []
    commands = ["set -e", f"cp -RPp {_KEPT}/home/. {HOME}"]
    for path in os.fsdecode(record).split("\0"):
        if path and (is_dependency_directory(path) or not os.path.lexists(source / path)):
            added.append(path)
            copy = f"cp -RPp {_KEPT}/project/{shlex.quote(path)} {_word(path)}"
            commands.append(f"[ ! -d {_word(posixpath.dirname(path))} ] || {copy}")
    await box.apply(dict.fromkeys(added))
    await _must(box, "\n".join(commands), "copy the dependencies")


def _word(path: str) -> str:
    return shlex.quote(f"./{path}")


def _key(base: Image, project: Project, options: SandboxOptions, files: Listing) -> str:
    # Virtualenvs name the project's path. An untrusted project must not fill a trusted one's cache.
    digest = hashlib.sha256(repr((base.id, options.setup, str(project.root), options.untrusted)).encode())
    digest.update(project.copy_of.encode())
    named = {posixpath.normpath(word) for word in (options.setup or "").split()}
    lock_files = list(_LOCK_FILES)
    for toolchain in toolchains():
        lock_files += toolchain.lock_files
    for path in sorted(files):
        directory, name = posixpath.split(path)
        decides = path in named or posixpath.basename(directory) == "requirements"
        if stat.S_ISREG(files[path].st_mode) and (decides or any(fnmatch(name, lock) for lock in lock_files)):
            with suppress(OSError), open(project.source(project.root) / path, "rb") as file:
                digest.update(os.fsencode(path) + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


async def _install(
    engine: Engine, base: Image, project: Project, options: SandboxOptions, files: Listing, key: str
) -> Image:
    api, root, source = engine.api, str(project.root), project.source(project.root)
    host = {"network_mode": options.setup_network, "read_only": False, "cap_add": _CAPABILITIES}
    async with (
        created(engine, base.id, "0:0", **host, **limits(engine, options)) as name,
        running(engine, name, "/", setup_env(project.root, base.env)) as box,
    ):
        await _must(box, f"mkdir -p {HOME} {shlex.quote(root)}", "prepare for the setup command")
        await call("copy the project", lambda: api.put_archive(name, root, archive(source, files, 0, 0)))
        await box.enter(root)
        await box.apply(project.masks)
        await _run_within_disk(engine, name, box, options)
        await _set_aside(box, project, files)
        await _check_disk(engine, name, options)
        changes = f"LABEL {_LABEL}={key}"
        await call("save the dependencies", lambda: api.commit(name, REPOSITORY, key, changes=changes))
    with suppress(EngineRefused):
        old = {"label": _LABEL, "until": _KEPT_FOR, "dangling": False}
        await call("remove old dependencies", lambda: api.prune_images(old))  # type: ignore[no-untyped-call]
    image = await call("look for an image", lambda: images.find(engine, f"{REPOSITORY}:{key}"))
    if image is None:
        raise SandboxError("The image with the dependencies vanished. Run the audit again.")
    return image


async def _run_within_disk(engine: Engine, name: str, box: ShellBox, options: SandboxOptions) -> None:
    """Few engines can cap a container's own file system, so its size is watched instead."""
    command = asyncio.create_task(box.run(options.setup or "", timeout_s=_TIMEOUT_S, max_output=2000))
    try:
        pause = 2.0
        while not (await asyncio.wait([command], timeout=pause))[0]:
            started = time.monotonic()
            await _check_disk(engine, name, options)
            # Measuring walks every file, and must not take the machine from the install.
            pause = min(max(2.0, 4 * (time.monotonic() - started)), 10.0)
    finally:
        command.cancel()
        await asyncio.wait([command])
    result = command.result()
    if not result.ok:
        how = f"ran for over {_TIMEOUT_S} s" if result.timed_out else f"exited with {result.exit_code}"
        raise SetupFailed(
            f"The setup command {how}. Correct it, or name an `image` that has its tools.\n"
            + printable(result.output).strip()
        )


async def _check_disk(engine: Engine, name: str, options: SandboxOptions) -> None:
    found = await call(
        "measure a container", lambda: engine.api.containers(size=True, filters={"name": name})
    )
    if any(container.get("SizeRw", 0) > options.disk_mb << 20 for container in found):
        raise SandboxError(
            f"The setup command wrote more than the disk limit of {options.disk_mb} MB. Raise `diskMb`."
        )


async def _set_aside(box: ShellBox, project: Project, files: Listing) -> None:
    # One level below each copied directory is enough to find every addition.
    directories = ["", *(path for path in files if stat.S_ISDIR(files[path].st_mode))]
    words = " ".join(_word(path) for path in directories if ".git" not in path.split("/"))
    walk = f'for d in {words}; do for f in "${{d%/}}"/* "${{d%/}}"/.[!.]*; do '
    walk += '[ ! -e "$f" ] && [ ! -L "$f" ] || printf "%s\\0" "${f#./}"; done; done >/tmp/.present'
    await _must(box, walk, "list the dependencies")
    present = os.fsdecode(await box.read("/tmp/.present", max_bytes=64 << 20) or b"").split("\0")
    bytecode = tuple(bytecode_directories().values())
    added = []
    for path in present:
        is_new = path not in files and path not in project.masks and not path.endswith(bytecode)
        if is_new or is_dependency_directory(path):
            added.append(path)
    sources = [path for path in files if not stat.S_ISDIR(files[path].st_mode)]
    await box.apply(dict.fromkeys(sources) | {"/tmp/.added": Content(os.fsencode("\0".join(added)))})
    await _must(
        box,
        f"set -e; rm -rf {_KEPT}; mkdir -p {_KEPT}; cd {_KEPT}; mv /tmp/.added added; mv {HOME} home; "
        f"mv {shlex.quote(str(project.root))} project; chown -hR 0:0 .; chmod -R a+rX .; rm -rf /tmp/* /tmp/.cache",
        "save the dependencies",
    )


async def _must(box: ShellBox, command: str, doing: str) -> None:
    result = await box.run(command, timeout_s=_TIMEOUT_S, max_output=1000)
    if not result.ok:
        raise SandboxError(f"The sandbox could not {doing}: {printable(result.output).strip()}")
