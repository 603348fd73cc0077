"""The languages that the auditor knows. Each has a folder here, and implements `protocol.Language`."""

import posixpath
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.go import Go
from goal_auditor.languages.javascript import JavaScript
from goal_auditor.languages.make import Make
from goal_auditor.languages.protocol import Language
from goal_auditor.languages.python import Python
from goal_auditor.languages.rust import Rust
from goal_auditor.languages.syntax import Syntax
from goal_auditor.languages.toolchain import Toolchain

LANGUAGES: list[Language] = [JavaScript(), Python(), Go(), Rust(), Make()]

RUNNERS = {runner.name: runner for language in LANGUAGES for runner in language.runners}
BY_RUNNER = {runner.name: language.syntax for language in LANGUAGES for runner in language.runners}
_BY_SUFFIX = {suffix: each.syntax for each in LANGUAGES if each.syntax for suffix in each.syntax.grammars}


def toolchains() -> list[Toolchain]:
    return [language.toolchain for language in LANGUAGES]


def bytecode_directories() -> dict[str, str]:
    found: dict[str, str] = {}
    for toolchain in toolchains():
        found.update(toolchain.bytecode_directories)
    return found


def syntax_of(path: str) -> Syntax | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])


def detect(tree: Tree, root: Path) -> list[Check]:
    """The checks of each language; make fills in for a project that declares no other way to test."""
    checks = [check for language in LANGUAGES[:-1] for check in language.detect(tree, root)]
    targets = list(Make().detect(tree, root))
    if any(target.kind == "test" for target in targets) and not any(
        name in tree for name in Python.manifests
    ):
        checks = [
            check for check in checks if not (check.tool in ("pytest", "unittest") and check.cwd == ".")
        ]
    kinds = {check.kind for check in checks}
    return checks if "test" in kinds else checks + [target for target in targets if target.kind not in kinds]


def lacks_something(output: str, tree: Tree) -> bool:
    """Whether a failure's output blames a tool or dependency that is not installed."""
    return any(language.lacks_something(output, tree) for language in LANGUAGES)


def hook_sources() -> dict[str, Path]:
    """The files that a box needs before it can run a check, by their path under `HOOKS`."""
    sources = {}
    for path in sorted(Path(__file__).parent.glob("*/hooks/*")):
        if path.is_file():
            sources[f"{path.parent.parent.name}/{path.name}"] = path
    return sources
