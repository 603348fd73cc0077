"""What a box must not reach. Each test first shows that the same attempt works outside."""

import os
import secrets
import shlex
import socket
import subprocess
import sys

import pytest

from goal_auditor.isolation import Project
from tests.support.projects import write
from tests.support.sandboxes import open_box


def python(code):
    return f"python3 -c {shlex.quote(code)}"


def outside(command, cwd):
    return subprocess.run(["bash", "-c", command], cwd=cwd, capture_output=True, text=True, timeout=60)


def connects(family, address):
    return python(f"import socket; socket.socket({int(family)}).connect({address!r})")


@pytest.mark.parametrize("kind", ["loopback", "abstract", "in the project"])
async def test_a_listener_on_the_host_is_out_of_reach(sandbox, root, kind, monkeypatch):
    monkeypatch.chdir(root)
    family, address = {
        "loopback": (socket.AF_INET, ("127.0.0.1", 0)),
        "abstract": (socket.AF_UNIX, f"\0{secrets.token_hex(8)}"),
        "in the project": (socket.AF_UNIX, "listener.sock"),
    }[kind]
    with socket.socket(family) as listener:
        listener.bind(address)
        listener.listen()
        attempt = connects(family, listener.getsockname())
        assert outside(attempt, root).returncode == 0
        async with sandbox.open(Project(root)) as box:
            assert "ConnectionRefusedError" in (await box.run(attempt, timeout_s=60)).output


async def test_the_only_network_is_the_box_s_own_loopback(box):
    serve = (
        "import socket; s = socket.create_server(('localhost', 0)); socket.create_connection(s.getsockname())"
    )
    assert (await box.run(python(serve), timeout_s=60)).ok
    routes = await box.run("tail -n +2 /proc/net/route", timeout_s=60)
    assert (routes.ok, routes.output) == (True, "")


async def test_a_fifo_in_the_project_leads_nowhere(sandbox, root):
    os.mkfifo(root / "pipe")
    reader = os.open(root / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    attempt = python("import os; os.write(os.open('pipe', os.O_RDWR), b'leak')")
    assert outside(attempt, root).returncode == 0 and os.read(reader, 9) == b"leak"
    async with sandbox.open(Project(root)) as box:
        assert (await box.run(attempt, timeout_s=60)).ok
    assert os.read(reader, 9) == b""
    os.close(reader)


async def test_files_beside_the_project_are_hidden_by_any_route(sandbox, root):
    secret = write(root.parent, {"secret": "secret"}) / "secret"
    (root / "absolute").symlink_to(secret)
    (root / "relative").symlink_to("../secret")
    (root / "parent").symlink_to(root.parent)
    async with sandbox.open(Project(root)) as box:
        for path in ["absolute", "relative", "parent/secret", "../secret", f"/proc/self/root{secret}"]:
            assert outside(f"cat {path}", root).stdout == "secret"
            assert not (await box.run(f"cat {path}", timeout_s=60)).ok
            assert await box.read(path, max_bytes=9) is None
        await box.run("echo changed | tee absolute relative parent/secret", timeout_s=60)
    assert secret.read_text() == "secret"


async def test_no_variable_of_the_host_is_anywhere(backend, root, monkeypatch):
    key = secrets.token_hex(16)
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    attempt = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
    assert key in outside("env; cat /proc/self/environ", root).stdout
    async with open_box(root, backend) as box:
        found = await box.run(attempt, timeout_s=60)
    assert "HOME=" in found.output and key not in found.output


async def test_the_kernel_s_keyrings_are_closed(backend, root, monkeypatch):
    # The filter must reach bubblewrap on conda-forge's Pythons and uv's older ones, which lack this call.
    monkeypatch.delattr(os, "memfd_create", raising=False)
    # keyctl(KEYCTL_GET_KEYRING_ID) on a keyring that the calling thread makes for itself.
    number = {"x86_64": 250, "aarch64": 219}[os.uname().machine]
    attempt = python(
        f"import ctypes; c = ctypes.CDLL(None, use_errno=True); c.syscall({number}, 0, -1, 1); "
        "print(ctypes.get_errno())"
    )
    assert outside(attempt, root).stdout == "0\n"
    async with open_box(root, backend) as box:
        assert (await box.run(attempt, timeout_s=60)).output == "1\n"


async def test_a_process_of_the_host_cannot_be_seen(box, root):
    marker = secrets.token_hex(8)
    with subprocess.Popen([sys.executable, "-c", "input()", marker], stdin=subprocess.PIPE) as process:
        attempt = f"pgrep -f '[{marker[0]}]{marker[1:]}'"
        assert outside(attempt, root).stdout == f"{process.pid}\n"
        assert (await box.run(attempt, timeout_s=60)).exit_code == 1
        process.communicate(b"\n")


async def test_only_the_layer_and_scratch_space_are_writable(box, root):
    places = f"/ /usr/bin /usr/lib /etc /proc/sys/kernel/hostname {sys.prefix}/bin {sys.base_prefix}/lib {root} /tmp"
    result = await box.run(f"for place in {places}; do [ ! -w $place ] || echo $place; done", timeout_s=60)
    assert result.output.split() == [str(root), "/tmp"]


async def test_there_is_no_privilege_to_use_or_gain(box, root):
    status = (await box.run("grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status", timeout_s=60)).output
    assert [int(line.split()[1], 16) for line in status.splitlines()] == [0, 0, 1]
    assert outside("unshare -Ur true", root).returncode == 0
    assert "unshare failed" in (await box.run("unshare -Ur true", timeout_s=60)).output


async def test_the_runner_s_memory_and_input_are_closed(box):
    def opens(path):
        return box.run(f"sleep 60 & : <{path}", timeout_s=60)

    for name in ("mem", "environ", "fd/0"):
        assert (await opens(f"/proc/$$/{name}")).ok
        for runner in ("1", "$PPID"):
            assert "Permission denied" in (await opens(f"/proc/{runner}/{name}")).output


async def test_a_command_cannot_forge_its_result(box):
    forged = "for word in $(cat /proc/[0-9]*/cmdline | tr -cs 0-9a-f ' '); do echo $word 0; done; echo ' 0'"
    assert (await box.run(f"{forged}; exit 3", timeout_s=60)).exit_code == 3
    for command in ["kill -9 $PPID; exit 0", "kill -9 -1; exit 0"]:
        assert (await box.run(command, timeout_s=60)).exit_code == 137
    assert (await box.run("kill -9 1; kill -STOP 1; kill 1; exit 4", timeout_s=60)).exit_code == 4
    assert (await box.run("kill -STOP $PPID", timeout_s=1)).timed_out
    assert (await box.run("echo honest", timeout_s=60)).output == "honest\n"


async def test_the_project_s_programs_never_stand_in_for_the_runner_s(box):
    tools = "rm head mkdir chmod env setsid bash sh"
    plant = f"mkdir -p .venv/bin; for t in {tools}; do printf '#!/bin/sh\\necho fake' >.venv/bin/$t; done"
    assert (await box.run(f"{plant}; /bin/chmod +x .venv/bin/*; head", timeout_s=60)).output == "fake\n"
    await box.apply({"src": None})
    assert await box.read("hello.txt", max_bytes=9) == b"hello\n"
    assert (await box.run("ls", timeout_s=60)).output == "hello.txt\n"


async def test_boxes_share_nothing(sandbox, box, root):
    assert (await box.run("touch made /tmp/made /dev/shm/made", timeout_s=60)).ok
    async with sandbox.open(Project(root)) as other:
        look = "ls made /tmp/made /dev/shm/made 2>/dev/null | wc -l"
        assert [(await each.run(look, timeout_s=60)).output for each in (box, other)] == ["3\n", "0\n"]
