"""Which checks a Python project has, and what it depends on."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check, Kind
from goal_auditor.languages.manifests import folders_with, is_own, read_toml, table
from goal_auditor.languages.paths import folder_of, join, within
from goal_auditor.languages.python import sessions

SUFFIXES = (".py", ".pyi")
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "tox.toml")

_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests?)\.py$")
_OWN_FILES = {
    "pytest": ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
}
_NEEDS_PYTEST = re.compile(r"^(?:import pytest|from pytest|(?:async )?def test|class Test\w*:)", re.MULTILINE)
_NO_MODULE = re.compile(r"No module named '?(\w+)'?$", re.MULTILINE)
_NO_MODULE_FOR_MYPY = re.compile(r'Cannot find implementation or library stub for module named "(\w+)"')
_REQUIREMENTS = re.compile(r"(?:^|[/_-])requirements[^/]*(?:/[^/]*)?\.(?:txt|in)$")
_LISTED = re.compile(r"^[ \t]*([\w.-]+)", re.MULTILINE)
_SETUP_LISTS = re.compile(r"(?:install_requires|tests_require) *= *(\[[^\]]*)")
_INI_LISTS = re.compile(r"^(?:install_requires|tests_require|deps) *=(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


def detect(tree: Tree, root: Path) -> Iterator[Check]:
    tests = _tests_by_project(tree)
    for folder, files in tests.items():
        if files:
            inner = [other for other in tests if other != folder and within(other, folder) and tests[other]]
            check = _django(tree, root, folder, files) or _tests(tree, root, folder, files, inner)
            through = sessions.command_for_tests(tree, root, folder)
            if through:
                check = Check("test", *through, folder, fallback=check.command)
            has_manifest = any(join(folder, name) in tree for name in MANIFESTS)
            yield replace(check, guessed=not has_manifest)
        elif not any(tests.values()) and sessions.tox_runs_tests(tree, folder):
            through = sessions.command_for_tests(tree, root, folder) or ("tox", sessions.ANY_PYTHON)
            yield Check("test", *through, folder)
        if _configures(tree, folder, "mypy"):
            yield _tool(root, folder, "typecheck", "mypy", _mypy_targets(tree, folder))
        if _configures(tree, folder, "ruff") and (folder == "." or not _configures(tree, ".", "ruff")):
            yield _tool(root, folder, "lint", "ruff", "check --no-fix --output-format json-lines .")
        if _configures(tree, folder, "flake8"):
            yield _tool(root, folder, "lint", "flake8", "--extend-exclude .venv,venv,node_modules")


def _tests_by_project(tree: Tree) -> dict[str, list[str]]:
    """A test belongs to the nearest manifest above it, unless the top configures pytest for all."""
    tests: dict[str, list[str]] = {".": []}
    for folder in folders_with(tree, *MANIFESTS):
        tests[folder] = []
    one_suite = _configures(tree, ".", "pytest")
    for path in tree.entries:
        if "test" in path and _TEST_FILE.search(path) and is_own(path):
            owner = folder_of(path)
            while owner != "." and (one_suite or owner not in tests):
                owner = folder_of(owner)
            tests[owner].append(path)
    return tests


def lacks_a_module(output: str, tree: Tree) -> bool:
    """A tool or a declared dependency is not installed. A module that is yet to be written is neither."""
    missing = set(map(str.lower, _NO_MODULE.findall(output) + _NO_MODULE_FOR_MYPY.findall(output)))
    if not missing:
        return False
    if missing & {*_OWN_FILES, "django"}:
        return True
    declared = {name.lower().replace("-", "_") for name in dependencies(tree)}
    return any({module, f"py{module}", f"python_{module}"} & declared for module in missing)


def dependencies(tree: Tree) -> Iterator[str]:
    for path in tree.entries:
        if "requirements" in path and _REQUIREMENTS.search(path):
            yield from _LISTED.findall(tree.text(path) or "")
    for folder in folders_with(tree, *MANIFESTS, "Pipfile"):
        manifest = read_toml(tree, join(folder, "pyproject.toml"))
        project, poetry = table(manifest, "project"), table(manifest, "tool", "poetry")
        lists = [
            project.get("dependencies"),
            project.get("optional-dependencies"),
            manifest.get("dependency-groups"),
            table(manifest, "tool", "uv").get("dev-dependencies"),
            *_SETUP_LISTS.findall(tree.text(join(folder, "setup.py")) or ""),
        ]
        yield from set(re.findall(r"""['"]([\w.-]+)""", " ".join(map(str, lists)))) - {project.get("name")}
        for owner in (poetry, *table(poetry, "group").values()):
            yield from (*table(owner, "dependencies"), *table(owner, "dev-dependencies"))
        pipfile = read_toml(tree, join(folder, "Pipfile"))
        yield from (*table(pipfile, "packages"), *table(pipfile, "dev-packages"))
        for name in ("setup.cfg", "tox.ini"):
            yield from _LISTED.findall("\n".join(_INI_LISTS.findall(tree.text(join(folder, name)) or "")))


def _settings(tree: Tree, folder: str, tool: str) -> list[str]:
    """The tool's parts of the folder's configuration, as text. An empty part counts too."""
    parts = []
    for name in _OWN_FILES[tool]:
        if join(folder, name) in tree:
            parts.append(tree.text(join(folder, name)) or "")
    tools = table(read_toml(tree, join(folder, "pyproject.toml")), "tool")
    if tool in tools and tool != "flake8":
        parts.append("\n".join(f"{key} = {value}" for key, value in table(tools, tool).items()))
    for name in ("setup.cfg", "tox.ini"):
        text = tree.text(join(folder, name)) or ""
        parts += re.findall(rf"^\[(?:tool:)?{tool}\][^\[]*", text, re.MULTILINE)
    return parts


def _configures(tree: Tree, folder: str, tool: str) -> bool:
    return bool(_settings(tree, folder, tool))


def _django(tree: Tree, root: Path, folder: str, files: Sequence[str]) -> Check | None:
    """Django's own runner, if it can find and run every test. It looks below the folder it starts in."""
    if _configures(tree, folder, "pytest") or join(folder, "conftest.py") in tree:
        return None
    for path in files:
        is_found = posixpath.basename(path).startswith("test")
        needs_pytest = _NEEDS_PYTEST.search(tree.text(path) or "")
        if needs_pytest or not is_found or join(folder_of(path), "conftest.py") in tree:
            return None
    for place in folders_with(tree, "manage.py"):
        holds_the_tests = within(place, folder) and all(within(path, place) for path in files)
        if holds_the_tests and "django" in (tree.text(join(place, "manage.py")) or "").lower():
            inner = posixpath.relpath(place, folder)
            python = interpreter(root, folder)
            if inner == ".":
                return Check("test", "django", f"{python} manage.py test --noinput", folder)
            if "/" in python:
                python = posixpath.relpath(join(folder, python), place)
            command = f"cd {shlex.quote(inner)} && {python} manage.py test --noinput"
            return Check("test", "django", command, folder)
    return None


def _tests(tree: Tree, root: Path, folder: str, files: Sequence[str], inner: Sequence[str]) -> Check:
    """`inner` are the projects inside this one that have test checks of their own."""
    prefix = ""
    if _has_src_layout(tree, folder):
        prefix = "PYTHONPATH=src "  # or the tests would import an installed copy, or nothing
    names = [posixpath.relpath(path, folder) for path in files]
    if not _uses_pytest(tree, folder, files):
        command = f"{prefix}{interpreter(root, folder)} -m unittest discover"
        start = posixpath.commonpath(list(map(posixpath.dirname, names)))
        if start and ("/" in start or not _in_packages(tree, folder, files)):
            command += f" -s {shlex.quote(start)}"
        return Check("test", "unittest", command, folder)
    arguments = [f"--ignore={posixpath.relpath(other, folder)}" for other in inner]
    # pytest does not find files of these names by itself.
    if set(map(posixpath.basename, names)) <= {"test.py", "tests.py"} and not _configures(
        tree, folder, "pytest"
    ):
        arguments += names
    return _tool(root, folder, "test", "pytest", shlex.join(arguments), prefix)


def _uses_pytest(tree: Tree, folder: str, files: Sequence[str]) -> bool:
    """Unless every test is one that unittest's discovery finds and runs."""
    folders = set(map(folder_of, files))
    if _configures(tree, folder, "pytest"):
        return True
    if any(join(place, "conftest.py") in tree for place in (folder, *folders)):
        return True
    if len(folders) > 1 and not _in_packages(tree, folder, files):
        return True
    mentions_unittest = False
    for path in files:
        text = tree.text(path) or ""
        if not posixpath.basename(path).startswith("test") or _NEEDS_PYTEST.search(text):
            return True
        mentions_unittest |= "unittest" in text
    return not mentions_unittest


def _in_packages(tree: Tree, folder: str, files: Sequence[str]) -> bool:
    """Whether each file lies in a package, or in `folder` itself."""
    return all(place == folder or join(place, "__init__.py") in tree for place in map(folder_of, files))


def _mypy_targets(tree: Tree, folder: str) -> str:
    if re.search(r"^(?:files|packages|modules) *=", "\n".join(_settings(tree, folder, "mypy")), re.MULTILINE):
        return ""
    if _has_src_layout(tree, folder):
        return "src"
    return "."


def _has_src_layout(tree: Tree, folder: str) -> bool:
    start = join(folder, "src") + "/"
    return any(path.startswith(start) and path.endswith(SUFFIXES) for path in tree.entries)


def _tool(root: Path, folder: str, kind: Kind, tool: str, arguments: str, prefix: str = "") -> Check:
    command = f"{prefix}{interpreter(root, folder)} -m {tool} {arguments}".strip()
    return Check(kind, tool, command, folder, fallback=f"{prefix}{tool} {arguments}".strip())


def interpreter(root: Path, folder: str) -> str:
    for place in (folder, "."):
        for name in (".venv", "venv", "env"):
            python = join(place, f"{name}/bin/python")
            if os.path.lexists(root / python):
                return posixpath.relpath(python, folder)
    # A worktree inside its main checkout is lent that checkout's virtualenv for this package.
    if folder != "." and os.path.isfile(root / ".git"):
        main = next((parent for parent in root.parents if os.path.isdir(parent / ".git")), None)
        if main and os.path.lexists(main / folder / ".venv/bin/python"):
            return ".venv/bin/python"
    return "python3"
