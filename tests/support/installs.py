"""For tests that install goal-auditor as a user does: the Pythons, the locked wheels, and a trial of the result."""

import os
import platform
import re
import shutil
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.cli import cli
from tests.support.model_server import ModelServer, call
from tests.support.projects import CALC, FIXED, git, repository, write

TOP = Path(__file__).parents[2]
# .ci/tools.sh installs these three.
DEBIAN_PYTHON = (TOP / ".tools/bin/system-python").resolve()
NEWEST_PYTHON = (TOP / ".tools/python/bin/python").resolve()
WHEELS = (TOP / ".tools/wheels").resolve()

# It claims at once, and does the work only when that is refused.
AGENT = """
if grep -q '<objections>'; then printf %s "$FIXED" >calc.py; else echo '# Checked.' >>calc.py; fi
goal-auditor update-goal complete --summary 'It adds.'
"""


class Wheel(NamedTuple):
    requirement: Requirement
    sha256: str
    file: str


def locked_wheels(system):
    """The lines of wheels.lock that pip would take on a system, given by its name in Nix."""
    machine, _, kernel = system.replace("aarch64-darwin", "arm64-darwin").partition("-")
    wheels = []
    lines = re.findall(r"^(\w.*) --hash=sha256:(\w+) # \S+ (\S+)$", (TOP / "wheels.lock").read_text(), re.M)
    for text, sha256, file in lines:
        marker = Requirement(text).marker
        if marker is None or marker.evaluate({"sys_platform": kernel, "platform_machine": machine}):
            wheels.append(Wheel(Requirement(text), sha256, file))
    return wheels


def locked_versions():
    versions = {}
    for wheel in locked_wheels(f"{platform.machine()}-linux"):
        versions[wheel.requirement.name] = str(wheel.requirement.specifier).removeprefix("==")
    return versions


def installed_versions(environment):
    """The libraries in a virtualenv, apart from goal-auditor itself and pip."""
    (packages,) = environment.glob("lib/*/site-packages")
    versions = {canonicalize_name(found.name): found.version for found in distributions(path=[str(packages)])}
    del versions["goal-auditor"]
    versions.pop("pip", None)
    return versions


def source_files():
    """What a commit of the checkout as it stands would hold."""
    listed = git(TOP, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    return [name for name in listed if (TOP / name).is_file()]


def copy_source(target):
    for name in source_files():
        if not name.startswith(("tests/", "benchmarks/")):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(TOP / name, target / name)
    return target


def do_the_main_job(program, directory):
    """`doctor`, a `run` and an `audit`, in bubblewrap and far from the checkout."""
    root = repository(directory / "project", CALC)
    script = [call("bash", command="python -c 'import calc; print(calc.add(40, 2))'"), "<approved/>"]
    with ModelServer(script) as server:
        env = {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": ""}
        options = {"cwd": root, "command": [program], "env": env | server.env() | {"FIXED": FIXED}}
        assert cli("doctor", **options).code == 0

        done = cli("run", "Make add() add", "--json", "--no-model", "--", "sh", "-c", AGENT, **options)
        assert [audit["reason"] for audit in done.json["audits"]] == ["checks_failed", "approved"]

        write(root, {"calc.py": FIXED + "\n"})
        report = cli("audit", "Make add() add", "--json", **options).json
    assert (report["verdict"], report["sandbox"]) == ("approved", "bubblewrap")
    assert "42" in server.requests[1].last.text
