"""Boxes as Docker containers.

A read-only bind would let sockets and FIFOs in the project reach the host, and many tools fail on a
tree that they cannot write. So the project is shown through an overlay that the engine mounts as a
volume, which needs no privilege in the container. Where the engine cannot read the host's files, or
the overlay fails or does not show the project, the project is copied into a tmpfs instead.
"""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from docker.types import Mount

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import Emit
from goal_auditor.core.tree import Content, Edits
from goal_auditor.isolation.containers import setup
from goal_auditor.isolation.containers.archive import archive, listing
from goal_auditor.isolation.containers.container import bind, created, limits, running, volume
from goal_auditor.isolation.containers.engine import Engine, EngineRefused, call
from goal_auditor.isolation.containers.image import Image
from goal_auditor.isolation.containers.side_boxes import SideContainers, Source
from goal_auditor.isolation.limits import LimitWatch
from goal_auditor.isolation.protocol import Box, Project, SandboxOptions
from goal_auditor.isolation.runner import LayerError, ShellBox, self_test
from goal_auditor.isolation.services.serving import Services
from goal_auditor.isolation.toolchains import HostPrograms
from goal_auditor.isolation.view import (
    fill_home,
    host_view,
    image_view,
    landmarks,
    layers,
    suits_overlay,
    visible_project,
    warm_up,
)
from goal_auditor.languages.toolchain import HostView

_STORE = "/goal-auditor-layers"

_Opened = tuple[ShellBox, str]
"""A box, and the name of its container."""


class Docker:
    name = "docker"

    def __init__(
        self,
        options: SandboxOptions,
        engine: Engine,
        image: Image,
        tools: HostPrograms,
        sources: dict[str, Source],
        emit: Emit,
    ) -> None:
        self._options = options
        self._engine = engine
        self.shows_host_tools = engine.shares_files
        self._image = image
        self._tools = tools
        self._sources = sources
        self._services = Services(options)
        self._emit = emit
        self._user = f"{os.getuid()}:{os.getgid()}"
        self._prepared: dict[str, tuple[Project, Image]] = {}
        """By `Project.copy_of`, since a copy's boxes are opened between those of the project itself."""
        self._preparing = asyncio.Lock()

    async def probe(self, project: Project) -> None:
        """Start a container as a box would be started, but without the project."""
        view = self._view(project)
        async with (
            self._container(self._image, view, []) as name,
            running(self._engine, name, "/", view.env) as runner,
            self._served(runner, name, project, self._image, view, on_trial=True) as box,
        ):
            await self_test(box)

    @asynccontextmanager
    async def open(self, project: Project) -> AsyncIterator[Box]:
        image = await self._image_for(project)
        project = visible_project(project, self._options)
        view = await asyncio.to_thread(self._view, project)
        if self._uses_host_system():
            await warm_up(view, project.root, self._emit)
        async with AsyncExitStack() as stack:
            opened = None
            if self._may_overlay(project):
                with suppress(LayerError, EngineRefused):
                    opened = await stack.enter_async_context(self._overlaid(project, image, view))
            box, name = opened or await stack.enter_async_context(self._copied(project, image, view))
            served = await stack.enter_async_context(self._served(box, name, project, image, view))
            await fill_home(box, view)
            if self._options.setup:
                await setup.copy_into(box, project)
            box.limits = LimitWatch(self._options)
            yield served

    def _served(
        self,
        box: Box,
        container: str,
        project: Project,
        image: Image,
        view: HostView,
        *,
        on_trial: bool = False,
    ) -> AbstractAsyncContextManager[Box]:
        side = SideContainers(
            self._engine, self._options, self._sources, project, container, self._user, image, view
        )
        return self._services.around(box, side.open, on_trial=on_trial)

    async def _image_for(self, project: Project) -> Image:
        if not self._options.setup:
            return self._image
        async with self._preparing:
            # The boxes of one audit share a Project. The next audit may bring other lock files.
            prepared = self._prepared.get(project.copy_of)
            if prepared is None or prepared[0] is not project:
                image = await setup.prepare(self._engine, self._image, project, self._options, self._emit)
                prepared = self._prepared[project.copy_of] = project, image
            return prepared[1]

    def _view(self, project: Project) -> HostView:
        options, image = self._options, self._image
        if options.mounts and not self._engine.shares_files:
            raise SandboxError("This Docker engine cannot read the host's files. Remove the extra mounts.")
        if self._uses_host_system():
            return host_view(project, options, self._tools)
        sealed = options.setup or not self._engine.shares_files
        return image_view(project, options, image.env, None if sealed else self._tools)

    def _uses_host_system(self) -> bool:
        """A virtualenv or a native module is linked against the host's libraries, not the image's."""
        return (
            self._engine.shares_files
            and not (self._options.image or self._options.setup)
            and self._image.takes_host_system
        )

    def _may_overlay(self, project: Project) -> bool:
        # An untrusted `setup` may have replaced the `rm` that applies masks; a copy leaves secrets out.
        tainted = self._options.untrusted and self._options.setup
        sources = map(project.source, layers(project))
        return self._engine.shares_files and not tainted and all(map(suits_overlay, sources))

    @asynccontextmanager
    async def _overlaid(self, project: Project, image: Image, view: HostView) -> AsyncIterator[_Opened]:
        """The engine mounts each overlay. Its upper directory must exist by then, on a capped file
        system, so a short-lived second container makes it there. The overlay outlives that one."""
        engine, directories = self._engine, layers(project)
        expected = {layer: landmarks(project, layer) for layer in directories}
        async with AsyncExitStack() as stack, AsyncExitStack() as scaffold:
            helper = await scaffold.enter_async_context(
                created(
                    engine, self._image.id, self._user, mounts=[self._tmpfs(_STORE)], tmpfs={"/tmp": "exec"}
                )
            )
            details = await call("inspect a container", lambda: engine.api.inspect_container(helper))
            store = next(mount["Source"] for mount in details["Mounts"] if mount["Destination"] == _STORE)
            builder = await scaffold.enter_async_context(running(engine, helper, _STORE, {}))
            if not await _is_tmpfs(builder, _STORE):
                raise LayerError("The engine ignores the options of volumes.")
            overlays = []
            for number, directory in enumerate(directories):
                # The link keeps commas and colons in the path out of the mount options.
                lower = os.fsencode(project.source(directory))
                await builder.apply({f"{number}/lower": Content(lower, "symlink")})
                await builder.run(f"mkdir {number}/upper {number}/work", timeout_s=None)
                parts = ",".join(f"{part}dir={store}/{number}/{part}" for part in ("lower", "upper", "work"))
                overlays.append(volume(directory, "overlay", f"{parts},redirect_dir=on"))
            name = await stack.enter_async_context(self._container(image, view, overlays))
            box = await stack.enter_async_context(running(engine, name, str(project.root), view.env))
            dismantling = asyncio.create_task(scaffold.pop_all().aclose())
            stack.push_async_callback(asyncio.wait, [dismantling])
            for layer, names in expected.items():
                await box.prove_it_holds(layer, project.source(layer), names)
            await box.apply_masks(project)
            yield box, name

    @asynccontextmanager
    async def _copied(self, project: Project, image: Image, view: HostView) -> AsyncIterator[_Opened]:
        async with (
            self._container(image, view, [self._tmpfs(layer) for layer in layers(project)]) as name,
            running(self._engine, name, str(project.root), view.env) as box,
        ):
            for layer in layers(project):
                masks = project.masks if layer == project.root else project.git_masks
                if self._options.untrusted and not await _is_tmpfs(box, str(layer)):
                    raise SandboxError(
                        "--untrusted needs a disk limit, and this engine ignores the size of a volume. "
                        "Use --sandbox bubblewrap, or Docker's own engine."
                    )
                names = landmarks(project, layer)
                await call("copy the project", partial(self._copy, name, project.source(layer), layer, masks))
                await box.prove_it_holds(layer, project.source(layer), names)
            await box.apply_masks(project)
            yield box, name

    def _copy(self, container: str, source: Path, directory: Path, masks: Edits) -> None:
        files = listing(source, masks.__contains__, self._options.disk_mb)
        self._engine.api.put_archive(
            container, str(directory), archive(source, files, os.getuid(), os.getgid())
        )

    @asynccontextmanager
    async def _container(self, image: Image, view: HostView, mounts: Sequence[Mount]) -> AsyncIterator[str]:
        size = f"{self._options.disk_mb}m"
        taken = {mount["Target"] for mount in mounts}
        # A volume that the image declares would be writable, on disk and without a limit.
        scratch = dict.fromkeys({"/tmp", "/var/tmp", *image.volumes} - taken, f"exec,mode=1777,size={size}")
        async with created(
            self._engine,
            image.id,
            self._user,
            mounts=[*map(bind, view.mounts), *mounts],
            tmpfs=scratch,
            shm_size=size,
            extra_hosts={service.name: "127.0.0.1" for service in self._options.services},
            **limits(self._engine, self._options),
        ) as name:
            yield name

    def _tmpfs(self, target: Path | str) -> Mount:
        owner = f"uid={os.getuid()},gid={os.getgid()}"
        return volume(target, "tmpfs", f"size={self._options.disk_mb}m,mode=755,{owner}")


async def _is_tmpfs(box: ShellBox, directory: str) -> bool:
    """Podman's Docker socket drops a volume's options, and so gives a plain directory on the disk."""
    result = await box.run(f"stat -f -c %T {shlex.quote(directory)}", timeout_s=None)
    return result.output.strip() == "tmpfs"
