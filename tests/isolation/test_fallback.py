"""Where an overlay will not do, a box gets a copy, with the same guarantees."""

import dataclasses
import os
import subprocess

import pytest

from goal_auditor.core.errors import SandboxError
from goal_auditor.isolation import Project
from goal_auditor.isolation.containers import backend as docker_backend
from goal_auditor.isolation.containers import engine
from tests.support.projects import contents, write
from tests.support.sandboxes import open_box

NOBODY = 65534
KIND = "stat -f -c %T ."


async def test_an_overlay_is_the_rule(box):
    assert (await box.run(KIND, timeout_s=60)).output == "overlayfs\n"


@pytest.mark.root
async def test_a_nested_mount_is_shown_and_not_written(sandbox, root):
    (nested := root / "nested mount").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "nested", nested], check=True)
    try:
        write(nested, {"inner": "inner"})
        async with sandbox.open(Project(root)) as box:
            result = await box.run("cat inner; echo changed >inner", timeout_s=60, cwd="nested mount")
        assert (result.ok, result.output, (nested / "inner").read_text()) == (True, "inner", "inner")
    finally:
        subprocess.run(["umount", "--lazy", nested], check=True)


@pytest.mark.parametrize("foreign", [".", "src"])
@pytest.mark.root
async def test_another_user_s_files_are_still_masked_and_writable(sandbox, root, foreign):
    write(root, {"src/.env": "secret", "run": "#!/bin/sh\necho ran", os.fsdecode(b"\xff" * 200): "odd"})
    (root / "run").chmod(0o755)
    (root / "link").symlink_to("hello.txt")
    os.mkfifo(root / "pipe")
    subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", root / foreign], check=True)
    before = contents(root)
    async with sandbox.open(Project(root, {"src/.env": None})) as box:
        result = await box.run(f"{KIND}; ./run; readlink link; ls -A src; touch src/app.py", timeout_s=60)
        assert (result.ok, result.output.split()) == (True, ["tmpfs", "ran", "hello.txt", "app.py"])
        assert await box.read(os.fsdecode(b"\xff" * 200), max_bytes=9) == b"odd"
    assert contents(root) == before


@pytest.mark.root
async def test_a_copy_over_the_disk_limit_is_refused(backend, root):
    os.chown(write(root, {"big": b"x" * (9 << 20)}), NOBODY, NOBODY)
    with pytest.raises(SandboxError, match="disk limit"):
        await open_box(root, backend, disk_mb=8).__aenter__()


@pytest.mark.docker
async def test_an_engine_that_refuses_the_overlay_gets_a_copy(root, monkeypatch):
    volume = docker_backend.volume
    monkeypatch.setattr(
        docker_backend,
        "volume",
        lambda target, kind, o: volume(target, kind.replace("overlay", "unknownfs"), o),
    )
    async with open_box(root, "docker") as box:
        assert (await box.run(f"{KIND}; cat hello.txt", timeout_s=60)).output == "tmpfs\nhello\n"


@pytest.mark.docker
async def test_an_engine_on_another_machine_gets_a_copy_and_the_image_s_tools(root, monkeypatch):
    remote = dataclasses.replace(engine.connect(), shares_files=False)
    monkeypatch.setattr(engine, "connect", lambda: remote)
    async with open_box(root, "docker") as box:
        result = await box.run(f"{KIND}; cat hello.txt; command -v python3 pytest npm", timeout_s=60)
    assert result.output.split() == ["tmpfs", "hello", "/usr/bin/python3", "/usr/bin/pytest", "/usr/bin/npm"]


def engine_that_ignores_volume_options(monkeypatch, kinds):
    """Podman's Docker socket makes a plain, empty volume whatever the options say."""
    connected = engine.connect()
    create = connected.api.create_container

    def create_without_options(image, host_config, **more):
        for mount in host_config.get("Mounts", ()):
            options = mount.get("VolumeOptions", {})
            if options.get("DriverConfig", {}).get("Options", {}).get("type") in kinds:
                del options["DriverConfig"]
        return create(image, host_config=host_config, **more)

    monkeypatch.setattr(connected.api, "create_container", create_without_options)
    monkeypatch.setattr(engine, "connect", lambda: connected)
    return connected


@pytest.mark.docker
@pytest.mark.root
@pytest.mark.parametrize("kinds", [["overlay"], ["overlay", "tmpfs"]], ids=["overlay", "all"])
async def test_an_engine_that_gives_an_empty_volume_gets_a_copy(root, monkeypatch, kinds):
    engine_that_ignores_volume_options(monkeypatch, kinds)
    async with open_box(write(root, {"src/app.py": "# TODO\n"}), "docker") as box:
        assert (await box.run("! grep -rn TODO .", timeout_s=60)).exit_code == 1


@pytest.mark.docker
@pytest.mark.root
async def test_a_box_without_the_project_or_an_untrusted_one_s_disk_limit_runs_nothing(root, monkeypatch):
    connected = engine_that_ignores_volume_options(monkeypatch, ["overlay", "tmpfs"])
    with pytest.raises(SandboxError, match="--untrusted needs a disk limit"):
        await open_box(root, "docker", untrusted=True).__aenter__()
    monkeypatch.setattr(connected.api, "put_archive", lambda *arguments: True)
    with pytest.raises(SandboxError, match="does not hold the project"):
        await open_box(root, "docker").__aenter__()
