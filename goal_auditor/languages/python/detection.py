"""Python: pytest or unittest, and mypy, ruff and flake8 where the project configures them."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check, Kind
from goal_auditor.languages.manifests import folders_with, is_own, read_toml, table
from goal_auditor.languages.paths import folder_of, join, within

SUFFIXES = (".py", ".pyi")
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")

_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests?)\.py$")
_OWN_FILES = {
    "pytest": ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
}
_NEEDS_PYTEST = re.compile(r"^(?:import pytest|from pytest|(?:async )?def test|class Test\w*:)", re.MULTILINE)
_NO_MODULE = re.compile(r"No module named '?(\w+)'?$", re.MULTILINE)
_NO_PLUGIN = re.compile(
    r"error: unrecognized arguments: -.*\n +inifile: |^ERROR: Missing required plugins: ", re.MULTILINE
)
_REQUIREMENTS = re.compile(r"(?:^|[/_-])requirements[^/]*(?:/[^/]*)?\.(?:txt|in)$")
_LISTED = re.compile(r"^[ \t]*([\w.-]+)", re.MULTILINE)
_SETUP_LISTS = re.compile(r"(?:install_requires|tests_require) *= *(\[[^\]]*)")
_INI_LISTS = re.compile(r"^(?:install_requires|tests_require|deps) *=(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


def detect(tree: Tree, root: Path) -> Iterator[Check]:
    tests = [path for path in tree.entries if "test" in path and _TEST_FILE.search(path) and is_own(path)]
    folders = list(dict.fromkeys([".", *folders_with(tree, *MANIFESTS)]))
    owned: dict[str, list[str]] = {folder: [] for folder in folders}
    one_suite = _configures(tree, ".", "pytest")
    for path in tests:
        owner = next(folder for folder in reversed(folders) if within(path, folder))
        owned["." if one_suite else owner].append(path)
    for folder in folders:
        if owned[folder]:
            inner = [f for f in folders if f != folder and within(f, folder) and owned[f]]
            yield _tests(tree, root, folder, owned[folder], inner)
        if _configures(tree, folder, "mypy"):
            yield _tool(root, folder, "typecheck", "mypy", _mypy_targets(tree, folder))
        if _configures(tree, folder, "ruff") and (folder == "." or not _configures(tree, ".", "ruff")):
            yield _tool(root, folder, "lint", "ruff", "check --no-fix --output-format json-lines .")
        if _configures(tree, folder, "flake8"):
            yield _tool(root, folder, "lint", "flake8", "--extend-exclude .venv,venv,node_modules")


def lacks_something(output: str, tree: Tree) -> bool:
    """A tool or a declared dependency is not installed. A module that is yet to be written is neither."""
    missing = {name.lower() for name in _NO_MODULE.findall(output)}
    if missing & set(_OWN_FILES) or _NO_PLUGIN.search(output):
        return True
    names = {name.lower().replace("-", "_") for name in _dependencies(tree)} if missing else set()
    return any({module, f"py{module}", f"python_{module}"} & names for module in missing)


def _dependencies(tree: Tree) -> Iterator[str]:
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


def _settings(tree: Tree, folder: str, tool: str) -> str:
    """The tool's part of the folder's configuration, as text; empty if there is none."""
    parts = [tree.text(join(folder, name)) or "#" for name in _OWN_FILES[tool] if join(folder, name) in tree]
    tools = table(read_toml(tree, join(folder, "pyproject.toml")), "tool")
    if tool in tools and tool != "flake8":
        parts.append("\n".join(["#", *(f"{key} = {value}" for key, value in table(tools, tool).items())]))
    for name in ("setup.cfg", "tox.ini"):
        parts += re.findall(
            rf"^\[(?:tool:)?{tool}\][^\[]*", tree.text(join(folder, name)) or "", re.MULTILINE
        )
    return "\n".join(parts)


def _configures(tree: Tree, folder: str, tool: str) -> bool:
    return bool(_settings(tree, folder, tool))


def _tests(tree: Tree, root: Path, folder: str, files: Sequence[str], inner: Sequence[str]) -> Check:
    # With a src layout the tests would otherwise import an installed copy, or nothing.
    prefix = "PYTHONPATH=src " if _has_src_layout(tree, folder) else ""
    names = [posixpath.relpath(path, folder) for path in files]
    if not _uses_pytest(tree, folder, files):
        top = posixpath.commonpath([posixpath.dirname(name) for name in names])
        packaged = all(
            join(folder_of(path), "__init__.py") in tree or folder_of(path) == folder for path in files
        )
        start = f" -s {shlex.quote(top)}" if top and not (packaged and "/" not in top) else ""
        command = f"{prefix}{_python(root, folder)} -m unittest discover{start}"
        return Check("test", "unittest", command, folder, suffixes=SUFFIXES)
    arguments = [f"--ignore={posixpath.relpath(other, folder)}" for other in inner]
    if all(posixpath.basename(name) in ("test.py", "tests.py") for name in names):
        arguments += [] if _configures(tree, folder, "pytest") else names
    return _tool(root, folder, "test", "pytest", shlex.join(arguments), prefix)


def _uses_pytest(tree: Tree, folder: str, files: Sequence[str]) -> bool:
    """Unless every test is one that unittest's discovery finds and runs."""
    folders = {folder_of(path) for path in files}
    if _configures(tree, folder, "pytest") or any(join(f, "conftest.py") in tree for f in (folder, *folders)):
        return True
    if len(folders) > 1 and any(join(f, "__init__.py") not in tree for f in folders - {folder}):
        return True
    texts = [tree.text(path) or "" for path in files]
    return (
        any(not posixpath.basename(path).startswith("test") for path in files)
        or any(_NEEDS_PYTEST.search(text) for text in texts)
        or not any("unittest" in text for text in texts)
    )


def _mypy_targets(tree: Tree, folder: str) -> str:
    if re.search(r"^(?:files|packages|modules) *=", _settings(tree, folder, "mypy"), re.MULTILINE):
        return ""
    return "src" if _has_src_layout(tree, folder) else "."


def _has_src_layout(tree: Tree, folder: str) -> bool:
    start = join(folder, "src") + "/"
    return any(path.startswith(start) and path.endswith(SUFFIXES) for path in tree.entries)


def _tool(root: Path, folder: str, kind: Kind, tool: str, arguments: str, prefix: str = "") -> Check:
    command = f"{prefix}{_python(root, folder)} -m {tool} {arguments}".strip()
    return Check(
        kind, tool, command, folder, fallback=f"{prefix}{tool} {arguments}".strip(), suffixes=SUFFIXES
    )


def _python(root: Path, folder: str) -> str:
    for place in (folder, "."):
        for name in (".venv", "venv", "env"):
            python = join(place, f"{name}/bin/python")
            if os.path.lexists(root / python):
                return posixpath.relpath(python, folder)
    return "python3"
