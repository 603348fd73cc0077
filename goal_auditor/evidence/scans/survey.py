"""What a question may ask about a change."""

import re
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.scans.code import Module, Scope, identifiers
from goal_auditor.evidence.scans.sides import Side
from goal_auditor.evidence.scans.suite import Suite
from goal_auditor.evidence.scans.syntax.nodes import Value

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


class Survey:
    def __init__(self, change: Change, before: Tree) -> None:
        self.change = change
        self.before = before
        self.new = Side(change, change.after, before)
        self.suite = Suite(change)

    @property
    def skipped(self) -> set[str]:
        """The files that were wanted, but not read to their end."""
        too_deep = {path for path, module in self.new.modules.items() if module.lowering.too_deep}
        return too_deep | self.new.budget.skipped | self.suite.budget.skipped

    @cached_property
    def old(self) -> Side:
        """The baseline's side. It takes in each kept function that the new side does, or that would pass for new."""
        scopes = (scope for module in self.new.sources.values() for scope in self.new.scopes(module))
        return Side(self.change, self.before, self.change.after, frozenset(s.function.text for s in scopes))

    def earlier(self, scope: Scope) -> Scope | None:
        """The same function as the baseline had it."""
        module = self.old.modules.get(scope.module.path)
        candidates = self.old.scopes(module) if module and module is not scope.module and scope.name else []
        return next((s for s in candidates if (s.name, s.owner_name) == (scope.name, scope.owner_name)), None)

    @cached_property
    def old_literals(self) -> frozenset[Value]:
        """The strings in the code that the change replaced. They are the project's own, wherever they went."""
        scopes = (scope for module in self.old.sources.values() for scope in self.old.scopes(module))
        return frozenset(text for scope in scopes for text in scope.strings)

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
