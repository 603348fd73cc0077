"""The tests that a tree declares, and which declaration a reported test came from."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from goal_auditor.core.tree import Tree
from goal_auditor.languages import syntax_of
from goal_auditor.languages.paths import folder_of
from goal_auditor.languages.results import Case
from goal_auditor.languages.roles import tests_among
from goal_auditor.languages.rust.syntax import TEST_MARK
from goal_auditor.languages.syntax import Declared, line_of

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_FUNCTION = re.compile(r"\b(?:fn|func)\s+(\w+)")
_WORD = re.compile(r"\w+")


def words(text: str) -> set[str]:
    return set(_WORD.findall(text))


class Catalog:
    """Files are parsed when they are first asked about."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._roots: dict[str, SgNode | None] = {}
        self._declared: dict[str, list[Declared]] = {}

    def text(self, path: str) -> str:
        return self.tree.text(path) or ""

    def root(self, path: str) -> "SgNode | None":
        if path not in self._roots:
            from ast_grep_py import SgRoot

            language, text = syntax_of(path), self.tree.text(path)
            grammar = language and language.grammars[posixpath.splitext(path)[1]]
            self._roots[path] = SgRoot(text, grammar).root() if grammar and text is not None else None
        return self._roots[path]

    def declared(self, path: str) -> list[Declared]:
        if path not in self._declared:
            language, root = syntax_of(path), self.root(path)
            self._declared[path] = list(language.declared(path, root)) if language and root else []
        return self._declared[path]

    @cached_property
    def test_files(self) -> list[str]:
        """The files that may declare tests."""
        tests = {path for path in tests_among(self.tree.entries) if syntax_of(path)}
        return [
            path
            for path in self.tree.entries
            if (TEST_MARK.search(self.text(path)) if path.endswith(".rs") else path in tests)
        ]

    @cached_property
    def _compiled_files(self) -> dict[str, list[str]]:
        """Go and Rust report no file, so it is looked up by the function's name."""
        files = defaultdict(list)
        for path in self.test_files:
            if path.endswith((".rs", "_test.go")):
                for name in set(_FUNCTION.findall(self.text(path))):
                    files[name].append(path)
        return files

    def files_of(self, case: Case) -> list[str]:
        if case.runner == "go":
            return [path for path in self._compiled_files[case.title] if folder_of(path) == case.suite]
        if case.runner == "cargo":
            return _likeliest(
                [path for path in self._compiled_files[case.title] if path.endswith(".rs")], case
            )
        return [case.suite] if case.suite in self.tree else []

    def find(self, case: Case) -> list[Declared]:
        """The declarations that this test may come from."""
        tests = [test for path in self.files_of(case) for test in self.declared(path)] if case.name else []
        exact = [test for test in tests if test.title == case.title and _in_scope(test, case)]
        return exact or [test for test in tests if test.pieces and all(p in case.title for p in test.pieces)]

    def placed(self, cases: Iterable[Case]) -> list[Case]:
        """Give a file and a line to the tests whose runner reported none."""
        result = []
        for case in cases:
            test = None if case.line else next(iter(self.find(case)), None)
            result.append(
                case.model_copy(update={"file": test.path, "line": line_of(test.node)}) if test else case
            )
        return result


def _in_scope(test: Declared, case: Case) -> bool:
    if case.runner in ("pytest", "unittest", "declared"):
        return case.family == test.scope + test.title
    return case.runner != "cargo" or f"::{case.family}".endswith(f"::{test.scope}{test.title}")


def _likeliest(paths: list[str], case: Case) -> list[str]:
    """Among Rust files with a function of this name, those that best fit the test's crate and modules."""
    wanted = words(f"{case.suite} {case.family}")
    names = {path: words(path.replace("-", "_")) - {"mod"} for path in paths}
    fit = {path: (-len(own - wanted), len(own & wanted)) for path, own in names.items()}
    return [path for path in paths if fit[path] == max(fit.values())]
