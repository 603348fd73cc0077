"""The setup command: a network but no secrets, once for each set of lock files."""

import socket
from contextlib import suppress

import pytest
from docker.errors import APIError

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.tree import Content
from goal_auditor.isolation import Project, SandboxOptions, choose_sandbox
from goal_auditor.isolation.containers import setup
from tests.support.projects import contents, write
from tests.support.sandboxes import MINIMAL_IMAGE, docker_api, open_box, sandbox_for


@pytest.fixture(autouse=True)
def own_repository(monkeypatch, tmp_path):
    repository = f"goal-auditor-test-{abs(hash(tmp_path))}"
    monkeypatch.setattr(setup, "REPOSITORY", repository)
    yield
    with docker_api() as api:
        for image in api.images(repository, quiet=True):
            with suppress(APIError):
                api.remove_image(image)


@pytest.mark.parametrize("untrusted", [False, True])
async def test_setup_has_a_network_and_no_secrets_and_the_box_gets_its_work(root, untrusted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "s3cret")
    write(
        root, {".env": "s3cret", "config": "s3cret", "node_modules/stale": "", "src/node_modules/stale": ""}
    )
    before, masks = contents(root), {".env": None, "config": Content(b"clean")}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"python3 -c 'import socket; socket.create_connection({listener.getsockname()})'".replace(
            "'127.0.0.1'", '"127.0.0.1"'
        )
        command = (
            f"set -e; {connect}; (env; cat /proc/1/environ .env config || :) >/tmp/seen 2>&1; mv /tmp/seen seen; "
            "mkdir node_modules; echo package >node_modules/fresh; echo generated >src/made; echo home >~/kept; "
            "echo system >/usr/local/kept; echo edited >hello.txt; rm src/app.py"
        )
        options = {"setup": command, "setup_network": "host", "untrusted": untrusted}
        async with open_box(root, "docker", masks, **options) as box:
            assert "ConnectionRefusedError" in (await box.run(connect, timeout_s=60)).output
            seen = await box.read("seen", max_bytes=1 << 20)
            assert b"clean" in seen and b"s3cret" not in seen
            kept = (
                "cat node_modules/fresh src/made ~/kept /usr/local/kept hello.txt src/app.py; ls node_modules"
            )
            result = await box.run(f"{kept}; grep -rl s3cret . /opt", timeout_s=60)
    assert result.output.splitlines() == ["package", "generated", "home", "system", "hello", "x = 1", "fresh"]
    assert contents(root) == before


async def test_setup_runs_again_only_for_other_lock_files(root):
    events = []
    command = "cat /proc/sys/kernel/random/uuid >stamp; echo generated >later"
    options = SandboxOptions(image=MINIMAL_IMAGE, setup=command, setup_network="none")
    sandbox = await choose_sandbox(options, root, events.append)

    async def audit(files):
        async with sandbox.open(Project(write(root, files))) as box:
            return [await box.read(name, max_bytes=99) for name in ("stamp", "later")]

    first, _ = await audit({"requirements.txt": "a==1"})
    assert await audit({"src/app.py": "x = 2", "later": "the project's"}) == [first, b"the project's"]
    assert (await audit({"requirements.txt": "a==2"}))[0] != first
    assert [event.detail for event in events if event.kind == "finished"] == ["", "cached", ""]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("printf 'no \\033[2Jsuch package'; exit 9", r"(?s)exited with 9.*no \\x1b\[2Jsuch package"),
        ("head -c 20000000 /dev/zero >/big; sleep 600", "more than the disk limit"),
        ("head -c 20000000 /dev/zero >big", "more than the disk limit"),
    ],
)
async def test_a_failed_setup_is_explained_and_not_cached(root, command, message):
    sandbox = await sandbox_for(
        root, "docker", image=MINIMAL_IMAGE, setup=command, setup_network="none", disk_mb=8
    )
    with pytest.raises(SandboxError, match=message):
        await sandbox.open(Project(root)).__aenter__()
    with docker_api() as api:
        assert api.images(setup.REPOSITORY) == []


async def test_a_network_that_does_not_exist_is_named(root):
    with pytest.raises(SandboxError, match="nowhere"):
        await open_box(root, "docker", setup="true", setup_network="nowhere").__aenter__()


async def test_bubblewrap_refuses_setup(root):
    with pytest.raises(SandboxError, match="needs Docker"):
        await sandbox_for(root, "bubblewrap", setup="true")
