"""Other images than goal-auditor's own."""

import asyncio
import os
import venv

import pytest

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import ignore
from goal_auditor.core.tree import Content
from goal_auditor.isolation import build_image
from goal_auditor.isolation.containers.image import OWN_IMAGE
from tests.support.projects import write
from tests.support.sandboxes import BASE_IMAGE, MINIMAL_IMAGE, open_box


@pytest.mark.docker
async def test_an_image_with_only_busybox_serves(root):
    write(root, {".env": "secret"})
    async with open_box(root, "docker", {".env": None}, image=MINIMAL_IMAGE) as box:
        result = await box.run("echo $FROM_IMAGE; id -u; ls -A; stat -f -c %T /data; exit 3", timeout_s=60)
        assert result.exit_code == 3
        assert result.output.split() == ["yes", str(os.getuid()), "hello.txt", "src", "tmpfs"]
        data = bytes(range(256)) * 3000
        await box.apply({"a/new\nline": Content(data), "src": Content(b"hello.txt", "symlink")})
        assert await box.read("a/new\nline", max_bytes=1 << 30) == data
        assert await box.read("src", max_bytes=5) == b"hello"
        assert (await box.run("sleep 600 & sleep 600", timeout_s=0.3)).timed_out
        assert (await box.run("kill -9 $PPID", timeout_s=60)).exit_code == 137
        assert "denied" in (await box.run("cat /proc/1/environ", timeout_s=60)).output


@pytest.mark.docker
async def test_a_named_image_keeps_its_system_and_gains_the_project_s_interpreter(root):
    venv.create(root / ".venv", symlinks=True)
    async with open_box(root, "docker", image=OWN_IMAGE) as box:
        result = await box.run("python -c 'import sys; print(sys.prefix)'; command -v pytest", timeout_s=60)
    assert result.output == f"{root}/.venv\n/usr/bin/pytest\n"


@pytest.mark.docker
async def test_the_image_builds_through_the_sdk():
    events = []
    assert await asyncio.to_thread(build_image, events.append, base=BASE_IMAGE, network="host") == OWN_IMAGE
    assert [(event.kind, event.ok) for event in events] == [("started", True), ("finished", True)]


@pytest.mark.docker
def test_a_failed_build_says_why():
    with pytest.raises(SandboxError, match=r"did not build.*apt-get: not found.*Debian base image"):
        build_image(ignore, base=MINIMAL_IMAGE, network="none")
