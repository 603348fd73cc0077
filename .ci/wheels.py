"""Writes wheels.lock, from which the flake and the GitHub Action install. Needs uv.

It takes its versions from requirements.lock, which the tests run on, and adds each wheel's hash.
pip reads it as a requirements file. Nix needs a file's name as well, and finds that in the comment.
"""

import subprocess
import tomllib
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
PYTHON = "3.14"
# By Nix's name for a system: uv's name for it, and pip's.
SYSTEMS = {
    "x86_64-linux": ("x86_64-manylinux_2_28", "sys_platform == 'linux' and platform_machine == 'x86_64'"),
    "aarch64-linux": ("aarch64-manylinux_2_28", "sys_platform == 'linux' and platform_machine == 'aarch64'"),
    "aarch64-darwin": ("aarch64-apple-darwin", "sys_platform == 'darwin' and platform_machine == 'arm64'"),
}
HEADER = f"""\
# What builds and runs goal-auditor on Python {PYTHON}, at the versions in requirements.lock.
# Written by .ci/wheels.py. The comments are for flake.nix: the system, and the wheel's name.
"""


def resolve(platform: str) -> list[dict]:
    project = tomllib.loads((TOP / "pyproject.toml").read_text())
    requirements = project["project"]["dependencies"] + project["build-system"]["requires"]
    command = ["uv", "pip", "compile", "-", "--quiet", "--constraints=requirements.lock"]
    command += ["--format=pylock.toml", "--only-binary=:all:"]
    command += [f"--python-version={PYTHON}", f"--python-platform={platform}"]
    lock = subprocess.check_output(command, input="\n".join(requirements), cwd=TOP, text=True)
    return tomllib.loads(lock)["packages"]


def choose_wheel(package: dict) -> tuple[str, str]:
    """Its name and hash. Pure Python is preferred, since one file then serves every system."""
    hashes = {}
    for wheel in package["wheels"]:
        hashes[wheel["url"].rpartition("/")[2]] = wheel["hashes"]["sha256"]
    pure = [name for name in hashes if name.endswith("-any.whl")]
    name = max(pure or hashes)
    return name, hashes[name]


def main() -> None:
    systems_of: dict[tuple[str, str, str], list[str]] = {}
    for system, (platform, _) in SYSTEMS.items():
        for package in resolve(platform):
            pin = f"{package['name']}=={package['version']}"
            systems_of.setdefault((pin, *choose_wheel(package)), []).append(system)

    lines = [HEADER]
    for (pin, name, digest), systems in sorted(systems_of.items()):
        if len(systems) == len(SYSTEMS):
            lines.append(f"{pin} --hash=sha256:{digest} # all {name}\n")
        else:
            for system in systems:
                lines.append(f"{pin} ; {SYSTEMS[system][1]} --hash=sha256:{digest} # {system} {name}\n")
    (TOP / "wheels.lock").write_text("".join(lines))


if __name__ == "__main__":
    main()
