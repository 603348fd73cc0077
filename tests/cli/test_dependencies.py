"""A package that arrives only as another's dependency can go away with that one's next release."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name.partition(".")[0]
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


def names_of(requirements):
    return {canonicalize_name(Requirement(requirement).name) for requirement in requirements}


def test_every_package_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    distributions = packages_distributions()
    undeclared = []
    for path in (ROOT / "goal_auditor").rglob("*.py"):
        if not path.with_name("__init__.py").exists():
            continue  # It runs in the sandbox, with the project's packages.
        place = path.relative_to(ROOT / "goal_auditor")
        declared = names_of(project["dependencies"])
        if place.parts[0] == "batch":
            declared |= names_of(project["optional-dependencies"]["batch"])
        for module in set(imported_by(path)) - sys.stdlib_module_names - {"goal_auditor"}:
            if not declared & names_of(distributions.get(module, [])):
                undeclared.append(f"{place}: {module}")
    assert undeclared == []
