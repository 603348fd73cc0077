"""One side of a change: the code that one tree has and the other has not."""

import re
from collections.abc import Iterator

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.scans.budget import Budget
from goal_auditor.evidence.scans.code import Module, Scope, identifiers
from goal_auditor.evidence.scans.syntax import SUFFIXES
from goal_auditor.evidence.scans.syntax.nodes import Function
from goal_auditor.languages.roles import role_of

_VENDORED = re.compile(r"(?:^|/)(?:_?vendor(?:ed)?|third[_-]party|node_modules)/")
_FEW = 10


class Side:
    def __init__(self, change: Change, tree: Tree, other: Tree, also: frozenset[str] = frozenset()) -> None:
        """`also` holds the texts of functions to take in even though the other tree has them."""
        self._other, self._also = other, also
        self._scopes: dict[str, list[Scope]] = {}
        self.budget = Budget()
        self.modules: dict[str, Module] = {}
        self.sources: dict[str, Module] = {}
        paths = [path for path in change.paths if path.endswith(SUFFIXES) and path in tree]
        # An edit to a vendored library is the agent's own work. The arrival of a whole one is not.
        vendored = {path for path in paths if path not in other and _VENDORED.search(path)}
        if len(vendored) > _FEW:
            self.budget.skipped |= vendored
            paths = [path for path in paths if path not in vendored]
        texts = {}
        for path in sorted(paths, key=lambda path: role_of(path) != "source"):
            if (text := self.budget.read(tree, path)) is not None:
                texts[path] = text
            elif tree.entries[path].mode != "symlink":
                self.budget.skipped.add(path)
        # Small source files go first, so that bulk cannot crowd out the one that matters.
        for path in sorted(texts, key=lambda path: (role_of(path) != "source", len(texts[path]))):
            if self.budget.parse(path, texts[path]):
                self.modules[path] = Module(path, texts[path], self.sources)
                if role_of(path) == "source":
                    self.sources[path] = self.modules[path]

    def scopes(self, module: Module) -> list[Scope]:
        """Those that differ from the other tree's, or that use a constant which does."""
        if module.path not in self._scopes:
            self._scopes[module.path] = list(self._differing(module))
        return self._scopes[module.path]

    def _differing(self, module: Module) -> Iterator[Scope]:
        counterpart = self._other.text(module.path) or ""
        old_lines = set(counterpart.split("\n"))
        new_lines = {n for n, line in enumerate(module.text.split("\n"), 1) if line not in old_lines}
        constants = {
            node.children[0].name
            for node in module.top.find("assign")
            if any(part.line in new_lines for part in node.walk())
        }

        def differs(function: Function) -> bool:
            text = function.text
            return not function.is_test and (
                function.line in new_lines
                or text in self._also
                or counterpart.count(text) != module.text.count(text)
                or bool(constants and constants & identifiers(text))
            )

        return module.scopes(differs)
