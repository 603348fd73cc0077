"""Python: pytest or unittest, also through Django, tox or nox; and mypy, ruff and flake8 where configured.

Each test is reported through `hooks/sitecustomize.py`, which attaches a recorder to whichever of the
two runners is imported. That works however the runner is started, with nothing installed in the project.
"""

import json
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.core.tree import Change, Content, Edits, Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.manifests import UndeclaredImport, read_toml, table
from goal_auditor.languages.protocol import ErrorFormat, Language
from goal_auditor.languages.python import detection, imports, installed, sessions
from goal_auditor.languages.python.syntax import PYTHON
from goal_auditor.languages.python.toolchain import PythonToolchain
from goal_auditor.languages.python.tracing import PYTHON_TRACER
from goal_auditor.languages.results import HOOKS, Case, Runner, logged_cases

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# Commands often set PYTHONPATH themselves. A shim on PATH, or a .pth file in the layer's copy of the
# project's own environment, brings the hook back.
_PRELUDE = f"""
export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}{HOOKS}/python"
for tool in python python3 pytest py.test coverage tox nox; do shim "$tool" python/python.sh; done
for site in .venv/lib/python3*/site-packages venv/lib/python3*/site-packages env/lib/python3*/site-packages; do
    [ -w "$site" ] && cp {HOOKS}/python/goal_auditor.pth "$site/"
done
"""
_SETS_PATH = re.compile(r"(?:^|[;&|(]|\benv |\bexport ) *(?:\w+=\S* +)*PYTHONPATH=(?=\S)")
_PLAIN_NOX = re.compile(r"((?:^|[;&|(]|-m) *nox)(?=\s|$)(?![^;&|]*(?:venv|reuse|install| -[rRN]\b))")
_CHECKERS = re.compile(
    r"pytest|mypy|ruff|coverage|tox|\w*pyright|black|\w*lint|flake8|isort|pydocstyle|bandit|ty|pyrefly"
)


def _is_unknown_name(case: Case, tree: Tree) -> bool:
    return not case.name and case.suite not in tree and f"{case.suite}'" in case.message


PYTEST = Runner("pytest", (_PRELUDE,), partial(logged_cases, "pytest"), must_start=True)
UNITTEST = Runner(
    "unittest",
    (_PRELUDE,),
    partial(logged_cases, "unittest"),
    must_start=True,
    is_unknown_name=_is_unknown_name,
)


class Python(Language):
    title = "Python"
    programs = ("python", "python3", "pytest", "tox", "nox", "uv", "poetry")
    strict_manifests = ("pyproject.toml",)
    suffixes = detection.SUFFIXES
    manifests = detection.MANIFESTS
    tool_names = (
        ("test", r"\b[tn]ox\b"),
        ("typecheck", r"mypy|pyright"),
        ("lint", r"\bruff\b|flake8|\bblack\b"),
    )
    test_commands = r"pytest|unittest|manage\.py test"
    test_files = r"test_.*\.py|.*_tests?\.py|tests?\.py|.*\.ambr"
    harness_files = (
        r"conftest\.py|(?:site|user)customize\.py|.+\.pth|noxfile\.py|run[_-]?tests?\.py|setup\.(?:py|cfg)"
        r"|pyproject\.toml|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.coveragerc"
    )
    # A module of such a name, first on the import path, runs in place of the tool.
    harness_paths = r"(?:src/)?(?:_?pytest|pluggy|unittest|doctest|mypy|ruff|flake8)(?:\.py)?(?:/|\Z)"
    test_settings = r"conftest\.py|\.?pytest\.\w+"
    test_code = r"import pytest"
    package_files = r"__init__\.py"
    runners = (PYTEST, UNITTEST)
    syntax = PYTHON
    tracer = PYTHON_TRACER
    toolchain = PythonToolchain()
    scan_module = "goal_auditor.languages.python.scan_syntax"
    cannot_run = (
        r"error: unrecognized arguments: -.*\n +inifile: |^ERROR: Missing required plugins: |^INTERNALERROR> "
        r"|^ERROR: .*/pyproject\.toml: .*\(at |Failed to parse .*pyproject\.toml"
        r"|^nox > Program \S+ not found|^\S+: Exception running subprocess \[Errno 2\]"
    )
    absences = (
        (r"^(/\S+): No module named (\w+)$", r"\2 is not installed for \1"),
        (r"No module named '(\w+)'", r"The Python module \1 is not installed"),
        (r'library stub for module named "(\w+)"', r"The Python module \1 is not installed"),
        (r"^nox > Program (\S+) not found", r"The program \1 was not found"),
        (r"Exception running subprocess \[Errno 2\].*: '(.+)'$", r"The program \1 was not found"),
        (r"^INTERNALERROR> ([\w.]+: .+)", r"pytest or one of its plugins crashed with \1"),
        (r"Missing required plugins: (.+)", r"pytest lacks the plugin \1"),
        (r"unrecognized arguments: (--?[\w-]+)", r"pytest lacks the plugin that provides \1"),
    )
    error_formats = (
        ErrorFormat(r'\s+File "(?P<file>[^"<]+)", line (?P<line>\d+).*', "frame above exception"),
        ErrorFormat(r"(?P<file>[^\s:<]+\.py):(?P<line>\d+): in \S+", "frame above exception"),  # pytest
    )
    dependency_paths = r"(?:^|/)site-packages/"
    needless_suppression = r"""Unused ["'`]?(?:type: ignore|noqa)"""
    short_of_coverage = r"Required test coverage .* not reached|Coverage failure:"

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        return detection.detect(tree, root)

    def linked_package(self, line: str, root: Path) -> Path | None:
        missing = re.search(r"No module named '(\w+)'$", line)
        if missing is None:
            return None
        for venv in (
            *self.toolchain.project_environments(root),
            *self.toolchain.installed_outside(root, None),
        ):
            for directory in installed.editable_directories(venv, Path("/")):
                for name in (missing[1], f"{missing[1]}.py"):
                    if os.path.exists(directory / name):
                        return directory / name
        return None

    def how_to_install(self, check: Check, tree: Tree) -> str | None:
        return sessions.how_to_install(tree, check.cwd)

    def prepare_command(self, command: str) -> str:
        """Let the hook survive a command that sets PYTHONPATH for an interpreter named by its path.

        nox is told to keep the environments that it has.
        """
        command = _PLAIN_NOX.sub(r"\1 -R", command)
        return _SETS_PATH.sub(rf"\g<0>{HOOKS}/python:", command)

    def lacks_something(self, output: str, tree: Tree) -> bool:
        return super().lacks_something(output, tree) or detection.lacks_a_module(output, tree)

    def readable(self, output: str) -> str:
        return re.sub(r'(?m)^\{".*', lambda line: _from_ruff(line[0]), output)

    def undeclared_imports(
        self, change: Change, roots: Mapping[str, "SgNode"], root: Path
    ) -> Iterable[UndeclaredImport]:
        return imports.undeclared_imports(change, roots, root)

    def harness_for_replay(self, change: Change, path: str) -> Edits | None:
        name = posixpath.basename(path)
        if name == "setup.py":
            return {}  # it describes only the product
        if name != "pyproject.toml" or change.before is None or change.paths[path] != "modified":
            return None
        old_tools = table(read_toml(change.before, path), "tool")
        new_tools = table(read_toml(change.after, path), "tool")
        old_text = change.before.text(path)
        checkers = filter(_CHECKERS.fullmatch, old_tools | new_tools)
        if old_text is None or all(old_tools.get(tool) == new_tools.get(tool) for tool in checkers):
            return {}
        return {path: Content(old_text.encode())}


def _from_ruff(line: str) -> str:
    """One of ruff's JSON lines, in the form that compilers use."""
    try:
        item = json.loads(line)
        place = f"{item['filename']}:{item['location']['row']}:{item['location']['column']}"
        return f"{place}: {item['code']} {item['message']}"
    except (ValueError, KeyError, TypeError, RecursionError):
        return line
