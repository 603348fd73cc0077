"""Which code a change adds, and what a question may ask about it."""

import re
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.roles import role_of
from goal_auditor.evidence.scans.budget import Budget
from goal_auditor.evidence.scans.code import Module, Scope, identifiers
from goal_auditor.evidence.scans.suite import Suite
from goal_auditor.evidence.scans.syntax import SUFFIXES
from goal_auditor.evidence.scans.syntax.nodes import Function

_CALLERS_DEEP = 3
_MAX_CALLERS = 20
_ACCESSORY = re.compile(
    r"(?:^|/)(?:\.\w+|scripts?|tools?|bench\w*|examples?|docs?|fuzz\w*|profil\w+|xtask|ci|tasks|hack)/"
    r"|(?:^|/)(?:build|tasks|[\w.]*bench\w*|[\w.]*\.config|gulpfile)\.\w+$"
)


class Sighting(NamedTuple):
    """One answer to a question."""

    key: Hashable
    """The same for the same thing in the baseline, however it was moved or reformatted."""
    line: int
    seen: str


class Side:
    """The changed code files of one tree, beside those of the other."""

    def __init__(self, change: Change, tree: Tree, other: Tree, budget: Budget) -> None:
        self._other = other
        self.modules: dict[str, Module] = {}
        self.sources: dict[str, Module] = {}
        paths = [path for path in change.paths if path.endswith(SUFFIXES) and path in tree]
        texts = {
            path: budget.read(tree, path) for path in sorted(paths, key=lambda p: role_of(p) != "source")
        }
        budget.skipped.update(
            p for p, text in texts.items() if text is None and tree.entries[p].mode != "symlink"
        )
        # Small source files go first, so that bulk cannot crowd out the one that matters.
        for path in sorted(texts, key=lambda p: (role_of(p) != "source", len(texts[p] or ""))):
            if (text := texts[path]) and budget.parse(path, text):
                self.modules[path] = Module(path, text, self.sources)
                if role_of(path) == "source":
                    self.sources[path] = self.modules[path]
        self._scopes: dict[str, list[Scope]] = {}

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
            if function.is_test:
                return False
            is_kept = counterpart.count(text) == module.text.count(text) and function.line not in new_lines
            return not is_kept or bool(constants and constants & identifiers(text))

        return module.scopes(differs)


class Survey:
    def __init__(self, change: Change, before: Tree) -> None:
        self.change = change
        self.before = before
        self._budgets = (Budget(), Budget())
        self.new = Side(change, change.after, before, self._budgets[0])
        self.suite = Suite(change, self._budgets[1])

    @property
    def skipped(self) -> set[str]:
        """The files that were wanted, but not read to their end."""
        too_deep = {path for path, module in self.new.modules.items() if module.lowering.too_deep}
        return too_deep.union(*(budget.skipped for budget in self._budgets))

    @cached_property
    def old(self) -> Side:
        return Side(self.change, self.before, self.change.after, Budget())

    def earlier(self, scope: Scope) -> Scope | None:
        """The same function as the baseline had it."""
        module = self.old.modules.get(scope.module.path)
        candidates = self.old.scopes(module) if module and module is not scope.module and scope.name else []
        return next((s for s in candidates if (s.name, s.owner_name) == (scope.name, scope.owner_name)), None)

    def reach(self, scope: Scope) -> frozenset[str]:
        """The names by which a test can get to this code: its own, and those of its callers."""
        names = {around.name for around in scope.outward()} - {""}
        if scope.name.startswith("__") or scope.name in ("constructor", "fmt", "String", "toString"):
            names.add(scope.owner_name)
        for _ in range(_CALLERS_DEEP):
            callers = {name for name, words in self._functions if not words.isdisjoint(names)}
            # Once a common name is among them, everything seems to be a caller.
            names |= callers if len(callers) <= _MAX_CALLERS else set()
        return frozenset(names - {""})

    @cached_property
    def _functions(self) -> list[tuple[str, frozenset[str]]]:
        return [
            (scope.name, identifiers(scope.function.text))
            for module in self.new.sources.values()
            for scope in module.top.children
            if scope.name and not scope.function.is_test
        ]

    def is_accessory(self, module: Module) -> bool:
        """A script, benchmark or example that neither the product nor its tests import."""
        if not _ACCESSORY.search(module.path):
            return False
        stem = module.path.rpartition("/")[2].partition(".")[0]
        imported = rf"\b(?:import|require|from|mod)\b.*\b{re.escape(stem)}\b"
        product = (m for m in self.new.sources.values() if not _ACCESSORY.search(m.path) and stem in m.words)
        return not any(re.search(imported, m.text) for m in product) and not (
            self.suite.mentions(stem) and self.suite.has(imported)
        )
