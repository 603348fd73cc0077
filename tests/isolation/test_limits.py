"""Limits on memory, processes, CPU and disk. Each is passed with room to spare, and then hit."""

import dataclasses
import os

import pytest

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.tree import Content
from goal_auditor.isolation import SandboxOptions, cgroups
from goal_auditor.isolation.containers import container, engine
from tests.support.projects import write
from tests.support.sandboxes import open_box, sandbox_for


@pytest.mark.root
async def test_memory(backend, root):
    async with open_box(root, backend, untrusted=True, memory_mb=128) as box:
        take = "python3 -c 'b\"x\" * ({} << 20)'".format
        assert (await box.run(take(32), timeout_s=120)).ok
        killed = await box.run(take(256), timeout_s=120)
        assert killed.exit_code == 137
        assert killed.limit == "Ran out of memory at 128 MB, the limit that `memoryMb` sets."
        assert (await box.run("kill -9 $$", timeout_s=60)).limit is None
        assert (await box.run("true", timeout_s=60)).ok


@pytest.mark.root
async def test_processes(backend, root):
    write(
        root,
        {
            "spawn.py": "import subprocess, sys\n[subprocess.Popen(['sleep', '600']) for _ in range(int(sys.argv[1]))]"
        },
    )
    async with open_box(root, backend, untrusted=True, pids=32) as box:
        refused = await box.run("python3 spawn.py 64", timeout_s=120)
        assert "BlockingIOError" in refused.output and "`pids`" in refused.limit
        assert (await box.run("python3 spawn.py 20", timeout_s=120)).ok


@pytest.mark.root
async def test_cpu(backend, root):
    spin = (
        "import time; t = time.time(); c = time.process_time()\nwhile time.process_time() < c + 0.3: pass\n"
    )
    write(root, {"spin.py": spin + "print(time.time() - t)"})
    async with open_box(root, backend, untrusted=True, cpus=0.2) as box:
        # Load can only make this slower, so the bound holds on any machine.
        assert float((await box.run("python3 spin.py", timeout_s=300)).output) > 1


@pytest.mark.root
async def test_disk(backend, root):
    async with open_box(root, backend, untrusted=True, disk_mb=8) as box:
        for place in [".", "/tmp", "/var/tmp", "/dev/shm", "~"]:
            assert (await box.run(f"head -c 1M /dev/zero >{place}/fill", timeout_s=60)).ok
            full = await box.run(f"head -c 16M /dev/zero >{place}/fill; rm {place}/fill", timeout_s=60)
            assert "No space left" in full.output
        silent = await box.run("head -c 16M /dev/zero >/tmp/fill 2>/dev/null", timeout_s=60)
        assert "`diskMb`" in silent.limit
        assert (await box.run("rm /tmp/fill; false", timeout_s=60)).limit is None
        with pytest.raises(SandboxError, match="disk limit"):
            await box.apply({"big": Content(b"x" * (16 << 20))})
        assert (await box.run("echo alive", timeout_s=60)).output == "alive\n"


async def test_untrusted_refuses_bubblewrap_without_control_groups(root, monkeypatch):
    def forbidden(options):
        raise PermissionError("not delegated")

    monkeypatch.setattr(cgroups, "create", forbidden)
    assert (await sandbox_for(root)).name == "bubblewrap"
    with pytest.raises(SandboxError, match=r"--untrusted needs memory and process limits.*Use Docker"):
        await sandbox_for(root, untrusted=True)


@pytest.mark.parametrize("lacking", ["limits_memory", "limits_processes"])
@pytest.mark.docker
def test_untrusted_refuses_an_engine_without_limits(lacking):
    weak = dataclasses.replace(engine.connect(), **{lacking: False})
    assert container.limits(weak, SandboxOptions())
    with pytest.raises(SandboxError, match="--untrusted needs"):
        container.limits(weak, SandboxOptions(untrusted=True))


def test_version_2_groups_go_under_the_nearest_parent_with_the_controllers(tmp_path):
    files = {"cgroup.subtree_control": "cpu", "cgroup.procs": "", "user/app/cgroup.subtree_control": ""}
    files |= {"user/cgroup.subtree_control": "memory pids", "user/cgroup.procs": "", "self": "0::/user/app\n"}
    top = write(tmp_path, files)
    [group] = cgroups.create(SandboxOptions(memory_mb=1, pids=9), top, top / "self")
    assert group.parent == top / "user"
    assert {file.name: file.read_text() for file in group.iterdir()} == {
        "memory.max": "1048576",
        "pids.max": "9",
    }
    with pytest.raises(PermissionError, match="cpu, memory, pids"):
        cgroups.create(SandboxOptions(cpus=1), top, top / "self")


@pytest.mark.root
def test_abandoned_groups_are_swept_and_fresh_ones_kept():
    abandoned, fresh = cgroups.create(SandboxOptions()), cgroups.create(SandboxOptions())
    for group in abandoned:
        os.utime(group, (0, 0))
    assert cgroups.remove(cgroups.create(SandboxOptions()))
    assert not any(group.exists() for group in abandoned) and all(group.exists() for group in fresh)
    assert cgroups.remove(fresh)
