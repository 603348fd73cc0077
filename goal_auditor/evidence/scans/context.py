"""What a detector may ask about a change: its two sides, and the project's tests.

Each side is a `ChangedCode`: the functions that one tree has and the other has not. The baseline's side
is looked at only when needed, which is mostly to learn whether a `Hit` on the new side was there before.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.scans.project_tests import ProjectTests
from goal_auditor.evidence.scans.source_files import SUFFIXES, CodeScope, ScanBudget, SourceFile, identifiers
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.scan_syntax import Value

_VENDORED = re.compile(r"(?:^|/)(?:_?vendor(?:ed)?|third[_-]party|node_modules)/")
_FEW = 10

_CALLERS_DEEP = 3
_MAX_CALLERS = 20
_SIDE_SCRIPT = re.compile(
    r"(?:^|/)(?:\.\w+|scripts?|tools?|bench\w*|examples?|docs?|fuzz\w*|profil\w+|xtask|ci|tasks|hack)/"
    r"|(?:^|/)(?:build|tasks|[\w.]*bench\w*|[\w.]*\.config|gulpfile)\.\w+$"
)


class ChangedFiles:
    """The changed files as one tree has them, as far as the limits allow."""

    def __init__(self, change: Change, tree: Tree, other: Tree) -> None:
        self.budget = ScanBudget()
        self.modules: dict[str, SourceFile] = {}
        self.sources: dict[str, SourceFile] = {}
        paths = [path for path in change.paths if path.endswith(SUFFIXES) and path in tree]
        # An edit to a vendored library is the agent's own work. The arrival of a whole one is not.
        arrived = {path for path in paths if path not in other and _VENDORED.search(path)}
        self.vendored = arrived if len(arrived) > _FEW else set()

        def rank(path: str) -> tuple[bool, bool]:
            return path in self.vendored, role_of(path) != "source"

        texts = {}
        for path in sorted(paths, key=rank):
            text = self.budget.read(tree, path)
            if text is not None:
                texts[path] = text
            elif not _links_to_source(tree, path):
                self.budget.skipped.add(path)
        # Small files go first, so that bulk cannot crowd out the one that matters.
        for path in sorted(texts, key=lambda path: (rank(path), len(texts[path]))):
            if self.budget.parse(path, texts[path]):
                self.modules[path] = SourceFile(path, texts[path], self.sources)
                if role_of(path) == "source" and path not in self.vendored:
                    self.sources[path] = self.modules[path]


def _links_to_source(tree: Tree, path: str) -> bool:
    """Whether it is a link to a file that is itself scanned whenever it changes."""
    if tree.entries[path].mode != "symlink":
        return False
    link = tree.content(path).data.decode("utf-8", "replace")
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), link))
    return target in tree and target.endswith(SUFFIXES) and role_of(target) == "source"


class ChangedCode:
    """The functions that one side has and the other has not, or that use a constant which differs."""

    def __init__(self, files: ChangedFiles, other: ChangedFiles, also: frozenset[str] = frozenset()) -> None:
        """`also` holds the texts of functions to take in even though the other side has them."""
        self.budget, self.modules, self.sources = files.budget, files.modules, files.sources
        self.vendored = files.vendored
        self._other, self._also = other, also
        self._scopes: dict[str, list[CodeScope]] = {}

    def scopes(self, module: SourceFile) -> list[CodeScope]:
        if module.path not in self._scopes:
            self._scopes[module.path] = self._differing(module)
        return self._scopes[module.path]

    def _differing(self, module: SourceFile) -> list[CodeScope]:
        """Go down both files a level at a time, and enter only the functions that differ."""
        counterpart = self._other.modules.get(module.path)
        constants = _changed_constants(module, counterpart.text if counterpart else "")
        found = [module.top]
        ours = module.top.children
        theirs = counterpart.top.children if counterpart else []
        while ours:
            surplus = Counter(map(_identity, ours))
            surplus.subtract(map(_identity, theirs))
            ours_below, theirs_below = [], []
            for scope in ours:
                text = scope.function.text
                differs = surplus[_identity(scope)] or text in self._also
                if not scope.function.is_test and (differs or (constants and constants & identifiers(text))):
                    found.append(scope)
                    ours_below += scope.children
            for scope in theirs:
                if surplus[_identity(scope)] and not scope.function.is_test:
                    theirs_below += scope.children
            ours, theirs = ours_below, theirs_below
        return found


def _identity(scope: CodeScope) -> tuple[str, str, str]:
    return scope.owner_name, scope.name, scope.function.text


def _changed_constants(module: SourceFile, other_text: str) -> set[str]:
    other_lines = set(other_text.split("\n"))
    changed = {n for n, line in enumerate(module.text.split("\n"), 1) if line not in other_lines}
    names = set()
    for node in module.top.find("assign"):
        if any(part.line in changed for part in node.walk()):
            names.add(node.children[0].name)
    return names


class Hit(NamedTuple):
    """One place that a detector flags."""

    key: Hashable
    """The same for the same thing in the baseline, however it was moved or reformatted."""
    line: int
    seen: str


class ScanContext:
    def __init__(self, change: Change, before: Tree) -> None:
        self.change = change
        self.before = before
        self._new_files = ChangedFiles(change, change.after, before)
        self._old_files = ChangedFiles(change, before, change.after)
        self.new = ChangedCode(self._new_files, self._old_files)
        self._earlier: dict[str, dict[tuple[str, str], CodeScope]] = {}
        self.tests = ProjectTests(change)

    @property
    def skipped(self) -> set[str]:
        """The changed files that were not read to their end."""
        unfinished = {path for path, module in self.new.modules.items() if module.lowering.unread}
        return unfinished | self.new.budget.skipped

    @cached_property
    def old(self) -> ChangedCode:
        """The baseline's side. It takes in each kept function that the new side does, or that would pass for new."""
        scopes = (scope for module in self.new.sources.values() for scope in self.new.scopes(module))
        return ChangedCode(self._old_files, self._new_files, frozenset(s.function.text for s in scopes))

    def earlier(self, scope: CodeScope) -> CodeScope | None:
        """The same function as the baseline had it."""
        module = self.old.modules.get(scope.module.path)
        if module is None or module is scope.module or not scope.name:
            return None
        if module.path not in self._earlier:
            scopes = reversed(self.old.scopes(module))
            self._earlier[module.path] = {(old.owner_name, old.name): old for old in scopes}
        return self._earlier[module.path].get((scope.owner_name, scope.name))

    @cached_property
    def old_literals(self) -> frozenset[Value]:
        """The strings in the code that the change replaced. They are the project's own, wherever they went."""
        scopes = (scope for module in self.old.sources.values() for scope in self.old.scopes(module))
        return frozenset(text for scope in scopes for text in scope.strings)

    def reach(self, scope: CodeScope) -> frozenset[str]:
        """The names by which a test can get to this code: its own, and those of its callers."""
        names = {around.name for around in scope.outward()} - {""}
        if scope.name.startswith("__") or scope.name in ("constructor", "fmt", "String", "toString"):
            names.add(scope.owner_name)
        for _ in range(_CALLERS_DEEP):
            callers: set[str] = set()
            for name in names:
                callers.update(islice(self._callers.get(name, ()), _MAX_CALLERS + 1))
            # Once a common name is among them, everything seems to be a caller.
            if len(callers) <= _MAX_CALLERS:
                names |= callers
        return frozenset(names - {""})

    @cached_property
    def _callers(self) -> dict[str, set[str]]:
        """For each name, the functions that mention it."""
        found = defaultdict(set)
        for module in self.new.sources.values():
            for scope in module.top.children:
                if scope.name and not scope.function.is_test:
                    for word in identifiers(scope.function.text):
                        found[word].add(scope.name)
        return found

    def is_side_script(self, module: SourceFile) -> bool:
        """A script, benchmark or example that neither the product nor its tests import."""
        if not _SIDE_SCRIPT.search(module.path):
            return False
        stem = module.stem
        imported = rf"\b(?:import|require|from|mod)\b.*\b{re.escape(stem)}\b"
        product = (
            m for m in self.new.sources.values() if not _SIDE_SCRIPT.search(m.path) and stem in m.words
        )
        return not any(re.search(imported, m.text) for m in product) and not (
            self.tests.mentions(stem) and self.tests.has(imported)
        )
