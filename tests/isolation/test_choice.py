"""Which backend `auto` takes, and what the user is told when none works."""

import os
import shutil
import subprocess
import sys

import docker
import pytest

from goal_auditor.core.errors import SandboxError
from goal_auditor.isolation import SandboxOptions, choose_sandbox, diagnose
from goal_auditor.isolation.choice import namespace_fix
from goal_auditor.isolation.containers import image
from tests.support.projects import write
from tests.support.sandboxes import docker_api


async def choose(root, **options):
    events = []
    sandbox = await choose_sandbox(SandboxOptions(**options), root, events.append)
    return sandbox.name, [event.text for event in events if event.kind == "warning"]


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")


@pytest.fixture
def no_bubblewrap(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))


@pytest.fixture
def unbuilt(monkeypatch, tmp_path):
    """Our image is missing. The real build is tested elsewhere; this one only tags."""
    built, name, builds = image.OWN_IMAGE, f"goal-auditor-test-{abs(hash(tmp_path))}:1", []
    monkeypatch.setattr(image, "OWN_IMAGE", name)
    monkeypatch.setattr(
        image, "build", lambda engine, emit: builds.append(engine.api.tag(built, *name.split(":")))
    )
    yield builds
    if builds:
        with docker_api() as api:
            api.remove_image(name)


@pytest.mark.docker
async def test_docker_comes_first(root):
    assert await choose(root) == ("docker", [])


@pytest.mark.root
async def test_without_an_engine_bubblewrap_serves(root, no_engine):
    assert await choose(root) == await choose(root, untrusted=True) == ("bubblewrap", [])
    _, [warning] = await choose(root, image="mine")
    assert "mine is ignored" in warning
    for options in ({"backend": "docker"}, {"setup": "true"}):
        with pytest.raises(SandboxError, match=r"No Docker engine answers at unix://.*none\. Start Docker"):
            await choose(root, **options)


async def test_bubblewrap_comes_before_a_build_unless_untrusted(root, unbuilt):
    assert (await choose(root), unbuilt) == (("bubblewrap", []), [])
    assert (await choose(root, untrusted=True), unbuilt) == (("docker", []), [True])


async def test_the_last_resort_is_a_build(root, unbuilt, no_bubblewrap):
    assert (await choose(root), unbuilt) == (("docker", []), [True])


async def test_with_nothing_each_fix_is_named(root, no_engine, no_bubblewrap):
    with pytest.raises(SandboxError, match=r"(?s)No sandbox works.*Start Docker.*apt-get install bubblewrap"):
        await choose(root)


@pytest.fixture
def bwrap(tmp_path, monkeypatch):
    def install(body):
        (write(tmp_path / "bin", {"bwrap": f"#!/bin/sh\n{body}"}) / "bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    return install


async def test_a_bubblewrap_that_is_installed_but_fails_is_not_chosen(root, bwrap):
    bwrap("echo 'bwrap: No permissions to create a namespace'; exit 1")
    with pytest.raises(SandboxError, match=r"No permissions to create a namespace\. .*or use Docker"):
        await choose(root, backend="bubblewrap")


async def test_an_old_bubblewrap_serves_unless_untrusted(root, bwrap):
    bwrap(f'case "$*" in --help | *--disable-userns*) exit 1; esac; exec {shutil.which("bwrap")} "$@"')
    assert await choose(root, backend="bubblewrap") == ("bubblewrap", [])
    with pytest.raises(SandboxError, match=r"too old.*0\.8 or later"):
        await choose(root, backend="bubblewrap", untrusted=True)


def test_ubuntu_s_restriction_is_named(tmp_path):
    setting = "kernel/apparmor_restrict_unprivileged_userns"
    assert "AppArmor" not in namespace_fix(write(tmp_path, {setting: "0\n"}))
    assert "sysctl kernel.apparmor_restrict" in namespace_fix(write(tmp_path, {setting: "1\n"}))


@pytest.mark.docker
async def test_docker_contexts_are_honoured(root, tmp_path, monkeypatch):
    config = write(tmp_path / "docker", {"config.json": '{"currentContext": "mine"}'})
    monkeypatch.setenv("DOCKER_CONFIG", str(config))
    docker.ContextAPI.create_context("mine", host=os.environ["DOCKER_HOST"])
    monkeypatch.delenv("DOCKER_HOST")
    assert await choose(root, backend="docker") == ("docker", [])
    monkeypatch.setenv("DOCKER_CONTEXT", "gone")
    with pytest.raises(SandboxError, match="context does not exist"):
        await choose(root, backend="docker")


async def test_a_malformed_address_is_explained(root, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "nonsense://x")
    with pytest.raises(SandboxError, match="Check DOCKER_HOST"):
        await choose(root, backend="docker")


def test_doctor_passes_when_one_backend_works(unbuilt):
    overall, engine, bubblewrap = diagnose(SandboxOptions())
    assert (overall.ok, overall.detail, bubblewrap.ok) == (True, "audits run in bubblewrap", True)
    assert (engine.ok, engine.fix, unbuilt) == (False, "Run `goal-auditor image build`.", [])


def test_doctor_fails_when_none_does(no_engine, no_bubblewrap):
    assert [(line.ok, bool(line.fix)) for line in diagnose(SandboxOptions())] == [(False, True)] * 3


def test_importing_the_package_loads_no_backend():
    code = "import sys, goal_auditor.isolation; print([m for m in sys.modules if 'docker' in m or 'bubble' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
