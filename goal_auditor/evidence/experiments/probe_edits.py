"""The edits that the probes make to test files. Each language's `Syntax` says what to insert, and where."""

import re
from collections.abc import Iterable, Sequence

from goal_auditor.core.tree import Content
from goal_auditor.languages import syntax_of
from goal_auditor.languages.catalog import Catalog
from goal_auditor.languages.syntax import Declared, Splice, Syntax, end_of, inserting, spliced, start_of

_ASSERTS = re.compile(r"assert|expect|\braise\b|\bthrow\b")


class ProbeEdits:
    """Collects changes to the test files of one tree, and turns them into `edits`."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._splices: dict[str, list[Splice]] = {}
        self._helper_files: dict[str, str] = {}

    def fail_at_start(self, tests: Iterable[Declared]) -> "ProbeEdits":
        for test in tests:
            self._add(test.path, [_syntax(test.path).plant(test)])
        return self

    def fail_at_end(self, tests: Iterable[Declared]) -> "ProbeEdits":
        """The tests run first, and with them whatever the code under test does to the test runner."""
        for test in tests:
            self._add(test.path, _syntax(test.path).doom(test))
        return self

    def fail_files(self, paths: Iterable[str], *, scripts_at_start: bool = False) -> "ProbeEdits":
        """Make every test in these files fail. A script with no tests fails after its last assertion."""
        for path in paths:
            tests = [test for test in self._catalog.declared(path) if not test.should_fail]
            if tests:
                self.fail_at_start(tests)
            else:
                self._fail_script(path, scripts_at_start)
        return self

    def expect_wrong_values(self, paths: Iterable[str]) -> "ProbeEdits":
        for path in paths:
            root = self._catalog.root(path)
            if root is None:
                continue
            splices = list(_syntax(path).wrong(path, root))
            if splices:
                self._add(path, splices)
                self._helper_files |= _syntax(path).helpers(path, root)
        return self

    def empty_other_tests(self, paths: Iterable[str], kept: Sequence[Declared]) -> "ProbeEdits":
        """Make the tests in these files do nothing, unless they hold or lie within one that is `kept`."""
        for path in paths:
            for test in self._catalog.declared(path):
                early_return = _syntax(path).leave(test)
                if early_return and not any(_overlap(test, other) for other in kept):
                    self._add(path, [early_return])
        return self

    def edits(self) -> dict[str, Content]:
        edits = {}
        for path, splices in self._splices.items():
            root = self._catalog.root(path)
            assert root is not None, "only a file that could be parsed is edited"
            text = spliced(self._catalog.text(path), [*_syntax(path).prologue(root), *splices])
            edits[path] = Content(text.encode(), self._catalog.tree.entries[path].mode)
        for path, text in self._helper_files.items():
            edits[path] = Content(text.encode())
        return edits

    def _fail_script(self, path: str, at_start: bool) -> None:
        syntax, root = syntax_of(path), self._catalog.root(path)
        if syntax is None or syntax.failure is None or root is None:
            return
        statements = syntax.statements(root)
        for statement in reversed(statements):
            if _ASSERTS.search(statement.text()) and "import" not in statement.kind():
                position = start_of(statements[0]) if at_start else end_of(statement)
                self._add(path, [inserting(position, f"\n{syntax.failure}\n")])
                return

    def _add(self, path: str, splices: Iterable[Splice]) -> None:
        for splice in splices:
            self._splices.setdefault(path, []).append(splice)


def _overlap(one: Declared, other: Declared) -> bool:
    if one.path != other.path:
        return False
    return start_of(one.node) < end_of(other.node) and start_of(other.node) < end_of(one.node)


def _syntax(path: str) -> Syntax:
    syntax = syntax_of(path)
    assert syntax is not None, "only a file that could be parsed is edited"
    return syntax
