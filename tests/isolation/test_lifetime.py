"""Nothing is left behind, however a box ends."""

import asyncio
import os
import secrets
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from goal_auditor.core.errors import SandboxError
from goal_auditor.isolation import Project
from goal_auditor.isolation.containers.engine import OWNER_LABEL, owner
from goal_auditor.isolation.containers.image import OWN_IMAGE
from tests.support.sandboxes import containers_of, docker_api, open_box, processes_named, sandbox_for, until

HOST = """
import asyncio, sys
from tests.support.sandboxes import open_box

async def main():
    async with open_box(sys.argv[1], sys.argv[2]) as box:
        await box.run(f"trap '' TERM HUP; exec -a {sys.argv[3]} sleep 600", timeout_s=None)

asyncio.run(main())
"""


def volumes_of(containers):
    return {mount["Name"] for found in containers for mount in found["Mounts"] if mount["Type"] == "volume"}


def volumes_left_by(pid):
    with docker_api() as api:
        volumes = api.volumes(filters={"label": f"{OWNER_LABEL}={owner(pid)}"})["Volumes"] or []
    return {volume["Name"] for volume in volumes}


def existing(volumes):
    with docker_api() as api:
        return volumes & {volume["Name"] for volume in api.volumes()["Volumes"] or ()}


async def test_a_box_ends_when_the_host_is_killed(backend, root, tmp_path, pytestconfig):
    marker = secrets.token_hex(8)
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", HOST, root, backend, marker]
    with subprocess.Popen(
        command, cwd=pytestconfig.rootpath, env=os.environ | {"TMPDIR": str(scratch)}
    ) as host:
        try:
            await until(lambda: processes_named(marker))
            volumes = volumes_of(containers_of(host.pid))
            assert bool(volumes) == (backend == "docker")
        finally:
            host.kill()
    await until(lambda: not (processes_named(marker) or containers_of(host.pid) or existing(volumes)))
    with open("/proc/self/mountinfo") as mounts:
        assert not any(str(root) in line or any(name in line for name in volumes) for line in mounts)
    assert list(scratch.iterdir()) == []


async def test_cancelling_at_any_moment_of_opening_leaves_nothing(sandbox, root):
    async def hold():
        async with sandbox.open(Project(root)):
            opened.set()
            await asyncio.Event().wait()

    opened, delay, before = asyncio.Event(), 0.002, set(psutil.Process().children())
    while not opened.is_set():
        task = asyncio.create_task(hold())
        await asyncio.sleep(delay)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert containers_of(os.getpid()) == [] and set(psutil.Process().children()) <= before
        delay *= 1.7


async def test_twenty_boxes_at_once(sandbox, root):
    together = asyncio.Barrier(20)
    # A test that removes a container behind the host's back leaves its volumes until this process ends.
    earlier = volumes_left_by(os.getpid())

    async def use(number):
        async with sandbox.open(Project(root)) as box:
            await box.run(f"echo {number} >hello.txt", timeout_s=300)
            await together.wait()
            return int(await box.read("hello.txt", max_bytes=9))

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(use(number)) for number in range(20)]
    assert [task.result() for task in tasks] == list(range(20))
    assert containers_of(os.getpid()) == []
    await until(lambda: volumes_left_by(os.getpid()) <= earlier)


async def test_containers_of_a_dead_host_are_swept_and_a_live_host_s_kept(root):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as host, docker_api() as api:
        api.create_container(OWN_IMAGE, "true", labels={OWNER_LABEL: owner(host.pid)})
        volumes = {api.create_volume(labels={OWNER_LABEL: owner(host.pid)})["Name"]}
        await sandbox_for(root, "docker")
        assert len(containers_of(host.pid)) == 1 and existing(volumes)
    await sandbox_for(root, "docker")
    await until(lambda: not (containers_of(host.pid) or existing(volumes)))


async def test_an_engine_that_goes_away_is_a_sandbox_error(root, tmp_path, monkeypatch):
    """The engine is reached through a relay, which is then cut."""
    engine, writers, marker = os.environ["DOCKER_HOST"], [], secrets.token_hex(8)

    async def carry(reader, writer):
        writers.append(writer)
        with suppress(OSError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_unix_connection(engine.removeprefix("unix://"))
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    server = await asyncio.start_unix_server(relay, tmp_path / "relay")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/relay")
    sandbox = await sandbox_for(root, "docker")
    monkeypatch.setenv("DOCKER_HOST", engine)
    async with sandbox.open(Project(root)) as box:
        running = asyncio.create_task(box.run(f"exec -a {marker} sleep 600", timeout_s=None))
        await until(lambda: processes_named(marker))
        server.close()
        for writer in writers:
            writer.transport.abort()
        with pytest.raises(SandboxError, match="stopped unexpectedly"):
            await running
        with pytest.raises(SandboxError, match="has stopped"):
            await box.read("hello.txt", max_bytes=9)
    with pytest.raises(SandboxError, match="engine went away"):
        await sandbox.open(Project(root)).__aenter__()
    await until(lambda: not containers_of(os.getpid()))


async def test_a_box_killed_from_outside_is_a_sandbox_error(backend, root):
    marker = secrets.token_hex(8)
    async with open_box(root, backend) as box:
        running = asyncio.create_task(box.run(f"exec -a {marker} sleep 600", timeout_s=None))
        await until(lambda: processes_named(marker))
        processes_named(marker)[0].parent().parent().kill()
        with pytest.raises(SandboxError, match="stopped unexpectedly"):
            await running
