"""The languages that the auditor knows. Each has a folder here, and implements `protocol.Language`.

The modules beside the folders are of two sorts. `check`, `results`, `junit`, `syntax`, `manifests` and
`paths` are what a language is written with. `roles`, `commands`, `catalog` and `replay` put one
question to all the languages, so that their callers need to name none.
"""

import posixpath
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from goal_auditor.core.tree import Tree
from goal_auditor.languages.check import Check
from goal_auditor.languages.cpp import Cpp
from goal_auditor.languages.go import Go
from goal_auditor.languages.javascript import JavaScript
from goal_auditor.languages.jvm import Jvm
from goal_auditor.languages.make import Make
from goal_auditor.languages.php import Php
from goal_auditor.languages.protocol import Language
from goal_auditor.languages.python import Python
from goal_auditor.languages.results import Runner
from goal_auditor.languages.ruby import Ruby
from goal_auditor.languages.rust import Rust
from goal_auditor.languages.syntax import Syntax
from goal_auditor.languages.toolchain import Toolchain

# The order decides which language's check is called `test`, and settings refer to checks by name.
LANGUAGES: tuple[Language, ...] = (JavaScript(), Python(), Go(), Rust(), Jvm(), Cpp(), Ruby(), Php(), Make())

RUNNERS = {runner.name: runner for language in LANGUAGES for runner in language.runners}
_SYNTAXES = {suffix: each.syntax for each in LANGUAGES if each.syntax for suffix in each.syntax.grammars}


def toolchains() -> list[Toolchain]:
    return [language.toolchain for language in LANGUAGES]


def bytecode_directories() -> dict[str, str]:
    found: dict[str, str] = {}
    for toolchain in toolchains():
        found.update(toolchain.bytecode_directories)
    return found


def syntax_of(path: str) -> Syntax | None:
    """None for a file that cannot be parsed."""
    return _SYNTAXES.get(posixpath.splitext(path)[1])


def runner_named(name: str) -> Runner:
    """Any other name gets the defaults, as for tests that were read from the code and never run."""
    return RUNNERS.get(name) or Runner(name, preludes=(), parse=lambda log: iter(()))


def syntaxes_of(runner_names: Iterable[str]) -> list[Syntax]:
    """The syntaxes in which the tests of these runners are written."""
    runners = [RUNNERS.get(name) for name in runner_names]
    syntaxes = []
    for language in LANGUAGES:
        if language.syntax and any(runner in runners for runner in language.runners):
            syntaxes.append(language.syntax)
    return syntaxes


def detect(tree: Tree, root: Path) -> list[Check]:
    """The checks of each language. The fallback fills in for a project that declares no way to test."""
    checks: list[Check] = []
    fallbacks: list[Check] = []
    for language in LANGUAGES:
        if language.is_fallback:
            fallbacks += language.detect(tree, root)
        else:
            checks += [replace(check, suffixes=language.suffixes) for check in language.detect(tree, root)]
    if any(check.kind == "test" for check in fallbacks):
        checks = [check for check in checks if not check.guessed]
    kinds = {check.kind for check in checks}
    if "test" in kinds:
        return checks
    return checks + [check for check in fallbacks if check.kind not in kinds]


def lacks_something(output: str, tree: Tree) -> bool:
    """Whether a failure's output blames a tool or a dependency that is not installed."""
    return any(language.lacks_something(output, tree) for language in LANGUAGES)


def hook_sources() -> dict[str, Path]:
    """The files that a box needs before it can run a check, by their path under `results.HOOKS`."""
    sources = {}
    for path in sorted(Path(__file__).parent.glob("**/hooks/*")):
        if path.is_file():
            sources[f"{path.parent.parent.name}/{path.name}"] = path
    return sources
