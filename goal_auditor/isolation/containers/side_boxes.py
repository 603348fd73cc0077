"""A service's side box as a container that joins the network of the box's container.

A built-in service runs, as nobody, from the host's programs where the box could run those, and else from an
image. A `command` gets the box's own image and mounts, read-only. Any other image runs as its author meant it to: most
start as root and hand their files to another user, which takes a few capabilities and a writable system.
"""

import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.services import Service
from goal_auditor.isolation.containers.container import bind, created, limits, running
from goal_auditor.isolation.containers.engine import Engine, EngineRefused
from goal_auditor.isolation.containers.image import Image
from goal_auditor.isolation.protocol import Project, SandboxOptions
from goal_auditor.isolation.runner import BoxStopped
from goal_auditor.isolation.services.built_in import NOBODY
from goal_auditor.isolation.services.serving import SideBox
from goal_auditor.isolation.toolchains import SYSTEM_PATH
from goal_auditor.isolation.view import fill_home, server_view, shown_by_mounts
from goal_auditor.languages.toolchain import HostView

_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID"]


@dataclass(frozen=True)
class Source:
    """Where a service's programs come from."""

    image: Image
    host_program: Path | None = None
    """With one, the host's system is mounted over the image's."""


@dataclass(frozen=True)
class SideContainers:
    """For one box."""

    engine: Engine
    options: SandboxOptions
    sources: dict[str, Source]
    project: Project
    container: str
    user: str
    image: Image
    view: HostView

    @asynccontextmanager
    async def open(self, service: Service) -> AsyncIterator[SideBox]:
        source = self.sources.get(service.name, Source(self.image))
        image, size = source.image, f"{self.options.disk_mb}m"
        scratch = {"/tmp", "/var/tmp", *image.volumes}
        host: dict[str, Any] = {"network_mode": f"container:{self.container}", "shm_size": size}
        user, directory = f"{NOBODY}:{NOBODY}", "/"
        view = HostView(env={"PATH": ":".join(SYSTEM_PATH), "HOME": "/tmp", **image.env})
        if service.sees_project:
            user, directory, view = self.user, str(self.project.root), self.view
            host["volumes_from"] = [f"{self.container}:ro"]
        elif source.host_program:
            view = server_view(source.host_program)
            host["mounts"] = list(map(bind, view.mounts))
            scratch.update(map(str, shown_by_mounts(self.project, view)))
        elif not service.is_built_in:
            user, directory = image.user, image.directory
            # Nothing caps what a container writes to its own system.
            host.update(cap_add=_CAPABILITIES, read_only=self.options.untrusted)
            if self.options.untrusted:
                scratch.add("/run")
        host["tmpfs"] = dict.fromkeys(scratch, f"exec,mode=1777,size={size}")
        env = view.env if service.sees_project else {**view.env, **service.env}
        try:
            async with (
                created(self.engine, image.id, user, **host, **limits(self.engine, self.options)) as name,
                running(self.engine, name, directory, env) as runner,
            ):
                await fill_home(runner, view)
                yield SideBox(runner, shlex.join(image.command))
        except (BoxStopped, EngineRefused) as error:
            raise SandboxError(
                f"The service {service.name} could not start. {str(error).rstrip('.')}. Its image needs /bin/sh."
            ) from error
