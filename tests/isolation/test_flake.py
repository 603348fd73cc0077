"""As much of the flake as Nix can check offline: evaluation against a stand-in for nixpkgs."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from goal_auditor.isolation.containers.image import OWN_IMAGE
from tests.support.markers import installed_program

TOP = Path(__file__).parent.parent.parent
REQUIREMENTS = tomllib.loads((TOP / "pyproject.toml").read_text())["project"]["dependencies"]
DEPENDENCIES = [re.match(r"[\w-]+", requirement)[0] for requirement in REQUIREMENTS]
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
    (flake := tmp_path / "flake").mkdir()
    for name in ("flake.nix", "flake.lock", "pyproject.toml"):
        shutil.copy(TOP / name, flake)
    stub = shutil.copytree(Path(__file__).parent / "nixpkgs", tmp_path / "nixpkgs")
    (stub / "python.json").write_text(json.dumps([*DEPENDENCIES, "hatchling", "pip", "pytest"]))

    def run(*words, stand_in=True):
        override = ["--override-input", "nixpkgs", f"path:{stub}"] if stand_in else ["--no-update-lock-file"]
        config = f"experimental-features = nix-command flakes\nstore = {tmp_path}/store\nflake-registry =\n"
        return subprocess.run(
            [installed_program("nix"), *words, "--offline", *override],
            cwd=flake,
            env=os.environ | {"NIX_CONFIG": config + "build-users-group =\n"},
            capture_output=True,
            text=True,
        )

    return run


def derivations(nix, output):
    """What an output is made from: the arguments of each part, by name."""
    done = nix("show-derivation", "--recursive", f"path:.#{output}")
    assert done.returncode == 0, done.stderr
    return {
        part["env"]["name"]: json.loads(part["env"]["given"]) for part in json.loads(done.stdout).values()
    }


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


def test_the_package_has_the_wheel_s_dependencies(nix):
    assert {*DEPENDENCIES, "hatchling", "bubblewrap"} <= set(
        derivations(nix, "packages.x86_64-linux.default")
    )


def test_the_image_has_the_dockerfile_s_name_and_tools(nix):
    parts = derivations(nix, "packages.x86_64-linux.image")
    debian = re.search(r"(?s)--no-install-recommends(.*?)&&", (TOP / "Dockerfile").read_text())[1]
    assert {IN_NIXPKGS.get(name, name) for name in debian.replace("\\", "").split()} <= set(parts)
    assert "{name}:{tag}".format(**parts["image"]) == OWN_IMAGE
