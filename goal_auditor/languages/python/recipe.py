"""Python under `--setup auto`. Whatever the installer, all goes into one `.venv` at the project's top."""

import posixpath
import re
import shlex

from goal_auditor.core.tree import Tree
from goal_auditor.languages.manifests import folders_with, outermost, read_toml, table
from goal_auditor.languages.paths import join
from goal_auditor.languages.recipe import Recipe, first_allowed, in_folder, number_in, pinned

# The very newest comes late, since older lock files have no wheels for it.
SERIES = ("3.13", "3.12", "3.11", "3.10", "3.9", "3.8", "3.14", "3.15")

_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py", "tox.ini", "noxfile.py")
_FOR_CHECKS = ("test", "tests", "testing", "dev", "develop", "development", "local", "lint", "typing")
_REQUIREMENTS = re.compile(
    rf"(requirements|requirements[-_./](base|common|{'|'.join(_FOR_CHECKS)})"
    rf"|({'|'.join(_FOR_CHECKS)})[-_/]requirements)\.txt"
)
_PIP = "python -m pip install"


def recipe(tree: Tree) -> Recipe | None:
    folders = folders_with(tree, *_MARKS)
    if not folders:
        return None
    locked = folders_with(tree, "uv.lock", "poetry.lock")
    commands = [
        "python3 -m venv .venv",
        'export VIRTUAL_ENV="$PWD/.venv" UV_PROJECT_ENVIRONMENT="$PWD/.venv"',
    ]
    for folder in dict.fromkeys([*outermost(folders), *locked]):
        for command in _install(tree, folder):
            commands.append(in_folder(folder, command))
    commands.append(f"python -c 'import pytest' 2>/dev/null || {_PIP} pytest")
    for tool, file in (("tox", "tox.ini"), ("nox", "noxfile.py")):
        if folders_with(tree, file):
            commands.append(f"{_PIP} {tool}")
    return Recipe(f"python:{_version(tree, [*locked, *folders][0])}", commands)


def _version(tree: Tree, folder: str) -> str:
    exact = number_in(pinned(tree, folder, (".python-version", "runtime.txt"), ("python",)))
    project = read_toml(tree, join(folder, "pyproject.toml"))
    wanted = table(project, "project").get("requires-python")
    return exact or first_allowed(
        SERIES, wanted or table(project, "tool", "poetry", "dependencies").get("python")
    )


def _install(tree: Tree, folder: str) -> list[str]:
    # Extras and groups may be declared to conflict, and then only the usual ones are installed.
    if join(folder, "uv.lock") in tree:
        sync = "UV_PYTHON_DOWNLOADS=never uv sync --frozen --inexact --all-packages"
        return [_tool("uv"), f"{{ {sync} --all-extras --all-groups || {sync}; }}"]
    if join(folder, "poetry.lock") in tree:
        install = "poetry install --no-interaction --no-cache"
        return [_tool("poetry"), f"{{ {install} --all-extras --all-groups || {install}; }}"]
    words = []
    for path in sorted(tree.entries):
        name = path.endswith(".txt") and posixpath.relpath(path, folder)
        if name and _REQUIREMENTS.fullmatch(name):
            words += ["-r", name]
    project = read_toml(tree, join(folder, "pyproject.toml"))
    commands = []
    for group in table(project, "dependency-groups"):
        if group in _FOR_CHECKS:
            commands = [f"{_PIP} 'pip>=25.1'"]
            words += ["--group", group]
    if "build-system" in project or "project" in project or join(folder, "setup.py") in tree:
        words += ["-e", _with_extras(project)]
    if words:
        commands.append(f"{_PIP} {shlex.join(words)}")
    return commands


def _with_extras(project: dict[str, object]) -> str:
    """What `setup.py` or `setup.cfg` declares is not read: pip only warns of an extra that is not there."""
    extras = list(_FOR_CHECKS)
    if "project" in project:
        extras = [name for name in table(project, "project", "optional-dependencies") if name in extras]
    return f".[{','.join(extras)}]" if extras else "."


def _tool(name: str) -> str:
    """In an environment of its own, so that its dependencies are not the project's."""
    install = f"python3 -m venv /opt/{name} && /opt/{name}/bin/pip install {name}"
    return f"{install} && ln -sf /opt/{name}/bin/{name} /usr/local/bin"
