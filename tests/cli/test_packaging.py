"""The ways to install, on the oldest and the newest Python; and the files that say what is installed."""

import os
import re
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from tests.support.installs import (
    DEBIAN_PYTHON,
    NEWEST_PYTHON,
    TOP,
    WHEELS,
    copy_source,
    do_the_main_job,
    locked_wheels,
    source_files,
)
from tests.support.projects import repository

METADATA = tomllib.loads((TOP / "pyproject.toml").read_text())
OUTDATED = "wheels.lock is out of date: run `python .ci/wheels.py`"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return repository(copy_source(tmp_path_factory.mktemp("clone")), {})


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    built = tmp_path_factory.mktemp("built")
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", built]
    subprocess.run(command, cwd=clone, check=True)
    return next(built.glob("*.whl"))


@pytest.mark.tools
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("python", [DEBIAN_PYTHON, NEWEST_PYTHON], ids=["debian", "conda-forge"])
def test_the_main_job(python, source, wheel, clone, tmp_path):
    package = wheel if source == "wheel" else f"git+{clone.as_uri()}"
    command = ["uv", "tool", "install", "--no-index", "--find-links", WHEELS, "--python", python, package]
    folders = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    subprocess.run(command, cwd=tmp_path, env=os.environ | folders, check=True)
    do_the_main_job(tmp_path / "bin/goal-auditor", tmp_path)


def test_the_wheel_ships_every_prompt_hook_and_other_file(wheel):
    expected = {"goal_auditor/_sandbox/Dockerfile"}
    for name in source_files():
        if name.startswith(("goal_auditor/", "sandbox/")):
            expected.add(re.sub("^sandbox/", "goal_auditor/_sandbox/", name))
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.tools
def test_the_newest_python_that_we_admit_is_the_one_that_is_tested():
    minor = int(subprocess.check_output([NEWEST_PYTHON, "-c", "import sys; print(sys.version_info.minor)"]))
    admitted = SpecifierSet(METADATA["project"]["requires-python"])
    assert f"3.{minor}" in admitted and f"3.{minor + 1}" not in admitted
    assert f"Programming Language :: Python :: 3.{minor}" in METADATA["project"]["classifiers"]
    assert f"Python 3.11 to 3.{minor}" in (TOP / "README.md").read_text()


@pytest.mark.parametrize("system", ["x86_64-linux", "aarch64-linux", "aarch64-darwin"])
def test_the_two_locks_and_the_metadata_agree(system):
    tested = set(re.findall(r"^\S+", (TOP / "requirements.lock").read_text(), re.M))
    versions = {}
    for locked in locked_wheels(system):
        name, version, _, _ = parse_wheel_filename(locked.file)
        pin = f"{locked.requirement.name}{locked.requirement.specifier}"
        assert pin == f"{name}=={version}" and pin in tested, OUTDATED
        versions[name] = version
    for text in METADATA["project"]["dependencies"] + METADATA["build-system"]["requires"]:
        wanted = Requirement(text)
        version = versions.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, OUTDATED
