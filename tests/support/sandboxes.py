"""Real sandboxes for tests."""

import asyncio
import os
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from goal_auditor.core.events import ignore
from goal_auditor.isolation import Project, SandboxOptions, choose_sandbox

BACKENDS = ["bubblewrap", "docker"]
# Made by .ci/docker.sh.
BASE_IMAGE = "goal-auditor-base:bookworm"
MINIMAL_IMAGE = "goal-auditor-minimal:busybox"


async def sandbox_for(root, backend="bubblewrap", **options):
    return await choose_sandbox(SandboxOptions(backend=backend, **options), Path(root), ignore)


async def box_opener(root, backend="bubblewrap", masks=None, **options):
    """An `OpenBox` on the project at `root`."""
    sandbox = await sandbox_for(root, backend, **options)
    return lambda: sandbox.open(Project(Path(root), masks or {}))


@asynccontextmanager
async def open_box(root, backend="bubblewrap", masks=None, **options):
    async with (await box_opener(root, backend, masks, **options))() as box:
        yield box


@pytest.mark.tools
def share_go_cache(user_dirs):
    """Let this test use the compiled standard library that earlier ones left, rather than make its own."""
    shared = Path(tempfile.gettempdir(), f"goal-auditor-tests-go-{os.getuid()}")
    shared.mkdir(mode=0o700, exist_ok=True)
    (cache := user_dirs / "cache" / "goal-auditor").mkdir(exist_ok=True)
    if not (cache / "go").exists():
        (cache / "go").symlink_to(shared)


@pytest.mark.docker
def docker_api():
    import docker

    return docker.from_env().api


def containers_of(pid):
    """The containers that a host process made, running or not."""
    from goal_auditor.isolation.containers.engine import OWNER_LABEL, owner

    with docker_api() as api:
        return api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner(pid)}"})


def processes_named(marker):
    """The host's view of processes, in any box, whose first argument is `marker`."""
    return [
        found for found in psutil.process_iter(["cmdline"]) if (found.info["cmdline"] or [""])[0] == marker
    ]


async def until(condition, seconds=120):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.05)
