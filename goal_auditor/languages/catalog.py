"""The tests that a tree declares, and which declaration a reported test came from."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from goal_auditor.core.tree import Tree
from goal_auditor.languages import runner_named, syntax_of
from goal_auditor.languages.results import Case
from goal_auditor.languages.roles import tests_among
from goal_auditor.languages.syntax import Declared, line_of

if TYPE_CHECKING:
    from ast_grep_py import SgNode


class Catalog:
    """Files are parsed when they are first asked about."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._roots: dict[str, SgNode] = {}
        self._declared: dict[str, list[Declared]] = {}

    def text(self, path: str) -> str:
        return self.tree.text(path) or ""

    def root(self, path: str) -> "SgNode | None":
        if path not in self._roots:
            from ast_grep_py import SgRoot

            syntax = syntax_of(path)
            text = self.tree.text(path)
            if syntax is None or text is None:
                return None
            self._roots[path] = SgRoot(text, syntax.grammars[posixpath.splitext(path)[1]]).root()
        return self._roots[path]

    def declared(self, path: str) -> list[Declared]:
        if path not in self._declared:
            syntax, root = syntax_of(path), self.root(path)
            if syntax is None or root is None:
                return []
            self._declared[path] = list(syntax.declared(path, root))
        return self._declared[path]

    @cached_property
    def test_files(self) -> list[str]:
        """The files that may declare tests."""
        named_as_tests = set(tests_among(self.tree.entries))
        files = []
        for path in self.tree.entries:
            syntax = syntax_of(path)
            if syntax and syntax.test_mark:
                if syntax.test_mark.search(self.text(path)):
                    files.append(path)
            elif syntax and path in named_as_tests:
                files.append(path)
        return files

    @cached_property
    def _files_by_function(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for path in self.test_files:
            syntax = syntax_of(path)
            if syntax and syntax.function_name:
                for name in set(syntax.function_name.findall(self.text(path))):
                    files[name].append(path)
        return files

    def files_of(self, case: Case) -> list[str]:
        choose_files = runner_named(case.runner).choose_files
        if choose_files:
            return choose_files(case, self._files_by_function[case.title])
        if case.suite in self.tree:
            return [case.suite]
        return []

    def find(self, case: Case) -> list[Declared]:
        """The declarations that this test may come from."""
        if not case.name:
            return []
        runner = runner_named(case.runner)
        exact, generated = [], []
        for path in self.files_of(case):
            for test in self.declared(path):
                if test.title == case.title and runner.is_named(case, test.scope + test.title):
                    exact.append(test)
                elif test.pieces and all(piece in case.title for piece in test.pieces):
                    generated.append(test)
        return exact or generated

    def placed(self, cases: Iterable[Case]) -> list[Case]:
        """Give a file and a line to the tests whose runner reported none."""
        return [self._placed(case) for case in cases]

    def _placed(self, case: Case) -> Case:
        if not case.line or not case.file:
            for test in self.find(case):
                return case.model_copy(update={"file": test.path, "line": case.line or line_of(test.node)})
        return case
