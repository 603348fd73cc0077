"""The flake, evaluated and built by Nix against the stand-in for nixpkgs beside this file."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from goal_auditor.isolation.containers.image import OWN_IMAGE
from tests.support.cli import cli
from tests.support.installs import (
    NEWEST_PYTHON,
    TOP,
    WHEELS,
    copy_source,
    do_the_main_job,
    installed_versions,
    locked_versions,
    locked_wheels,
)
from tests.support.markers import installed_program
from tests.support.projects import write

# What provides a Debian package of the Dockerfile, where the name differs.
IN_NIXPKGS = {
    "bash": "bashInteractive",
    "ca-certificates": "caCertificates",
    "libc6-dev": "gcc",
    "make": "gnumake",
    "npm": "nodejs",
    "python-is-python3": "python3-env",
    "python3": "python3-env",
    "python3-pip": "pip",
    "python3-pytest": "pytest",
    "python3-venv": "python3-env",
}


@pytest.fixture
def nix(tmp_path):
    flake = copy_source(tmp_path / "flake")
    stub = shutil.copytree(Path(__file__).parent / "nixpkgs", tmp_path / "nixpkgs")
    (stub / "host.json").write_text(json.dumps({"python": str(NEWEST_PYTHON), "wheels": str(WHEELS)}))
    config = [
        "experimental-features = nix-command flakes",
        # What is built here can be run from where it lies.
        f"store = local?store={tmp_path}/store&state={tmp_path}/state&log={tmp_path}/log",
        "flake-registry =",
        "build-users-group =",
        "sandbox = false",
    ]

    def run(*words, stand_in=True):
        override = ["--override-input", "nixpkgs", f"path:{stub}"] if stand_in else ["--no-update-lock-file"]
        return subprocess.run(
            [installed_program("nix"), *words, "--offline", *override],
            cwd=flake,
            env=os.environ | {"NIX_CONFIG": "\n".join(config)},
            capture_output=True,
            text=True,
        )

    return run


def derivations(nix, output):
    """What an output is made from: the variables of each part, by name."""
    done = nix("show-derivation", "--recursive", f"path:.#{output}")
    assert done.returncode == 0, done.stderr
    return {part["env"]["name"]: part["env"] for part in json.loads(done.stdout).values()}


def test_every_output_evaluates_and_a_wrong_name_would_not(nix, tmp_path):
    done = nix("flake", "check", "--no-build", "path:.")
    assert done.returncode == 0, done.stderr
    flake = tmp_path / "flake" / "flake.nix"
    flake.write_text(flake.read_text().replace("ripgrep", "ripgerp"))
    assert "ripgerp" in nix("flake", "check", "--no-build", "path:.").stderr


def test_the_lock_matches_the_inputs(nix):
    done = nix("flake", "metadata", "--json", "path:.", stand_in=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["locks"] == json.loads((TOP / "flake.lock").read_text())


@pytest.mark.parametrize(
    ("system", "platform"),
    [
        ("x86_64-linux", "manylinux.*_x86_64"),
        ("aarch64-linux", "manylinux.*_aarch64"),
        ("aarch64-darwin", "macosx.*_(arm64|universal2)"),
    ],
)
def test_each_system_gets_its_own_wheels_by_hash(nix, system, platform):
    parts = derivations(nix, f"packages.{system}.default")
    fetched = {name: part["outputHash"] for name, part in parts.items() if "outputHash" in part}
    assert fetched == {wheel.file: wheel.sha256 for wheel in locked_wheels(system)}
    assert all(re.search(rf"-(any|{platform})\.whl$", name) for name in fetched)
    assert ("bubblewrap" in parts) == ("autoPatchelfHook" in parts) == system.endswith("linux")


def test_the_package_builds_and_passes_its_check_and_does_the_main_job(nix, tmp_path):
    for words in (["flake", "check", "path:."], ["build", "path:."]):
        done = nix(*words)
        assert done.returncode == 0, done.stderr
    (started,) = tmp_path.glob("store/*-goal-auditor-starts")
    (environment,) = tmp_path.glob("store/*-goal-auditor-environment")
    assert installed_versions(environment) == locked_versions()

    program = tmp_path / "flake/result/bin/goal-auditor"
    shell = write(tmp_path / "a-nix-shell", {"typer.py": "raise SystemExit('another version')"})
    assert cli("--version", command=[program], env={"PYTHONPATH": str(shell)}).stdout == started.read_text()
    do_the_main_job(program, tmp_path)


def test_the_image_has_the_dockerfile_s_name_and_tools(nix):
    parts = derivations(nix, "packages.x86_64-linux.image")
    debian = re.search(r"(?s)--no-install-recommends(.*?)&&", (TOP / "Dockerfile").read_text())[1]
    assert {IN_NIXPKGS.get(name, name) for name in debian.replace("\\", "").split()} <= set(parts)
    assert "{name}:{tag}".format(**json.loads(parts["image"]["given"])) == OWN_IMAGE
