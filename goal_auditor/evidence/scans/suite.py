"""The project's tests, read only as far as a question needs them."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.scans import examples
from goal_auditor.evidence.scans.budget import Budget
from goal_auditor.evidence.scans.code import Module, Scope, identifiers
from goal_auditor.evidence.scans.examples import Example
from goal_auditor.evidence.scans.syntax import SUFFIXES
from goal_auditor.evidence.scans.syntax.nodes import Function
from goal_auditor.evidence.scans.values import atoms, atoms_in
from goal_auditor.languages.roles import role_of

# What the text of `5_000`, `2.50` or `"\n"` has that its value has not.
_SPELLING = re.compile(r"(?<=\d)_(?=\d)|(?<=\d)\.0+\b|(?<=\.\d)0+\b")
_ESCAPE = re.compile(r"\\[ntr]")
# In a file of this size a value turns up everywhere, so each test must name the function too.
_LARGE = 30_000
_DATA = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".yaml", ".yml")
_INLINE = re.compile(r"#\[(?:cfg\(test\)\]\s*(?:pub\S* )?mod\b|(?:\w+::)*(?:rs)?test\b)|import\.meta\.vitest")


def _whole(needle: str) -> str:
    """A pattern for a whole word or number; `30` is in `1h30m`, but not in `300`."""
    edge = r"\d" if needle[0].isdigit() else r"[^\W\d_]"
    return rf"{re.escape(needle)}(?<!{edge}{re.escape(needle)})(?!{edge})"


class Suite:
    def __init__(self, change: Change) -> None:
        self._change = change
        self.budget = Budget()
        self._modules: dict[str, Module | None] = {}
        self._examples: dict[Scope | str, list[Example]] = {}

    @cached_property
    def paths(self) -> list[str]:
        return [path for path in self._change.after.entries if role_of(path) == "test"]

    @cached_property
    def _files(self) -> dict[str, str]:
        """The text of each file with tests in it: those nearest to the change, if there are too many."""
        change, tree = self._change, self._change.after
        folders = {path.rpartition("/")[0] for path in change.paths}
        candidates = {
            *(path for path in self.paths if path.endswith((*SUFFIXES, *_DATA))),
            *(path for path in tree.entries if path.endswith(".rs")),
            *(path for path in change.paths if path.endswith(SUFFIXES) and path in tree),
        }
        nearest = sorted(
            candidates,
            key=lambda p: (p not in change.paths, p.endswith(_DATA), p.rpartition("/")[0] not in folders, p),
        )
        return {path: text for path in nearest if (text := self._tests_in(tree, path))}

    def _tests_in(self, tree: Tree, path: str) -> str | None:
        text = self.budget.read(tree, path)
        return text if text and (role_of(path) == "test" or _INLINE.search(text)) else None

    @cached_property
    def _code(self) -> dict[str, str]:
        """The text of all test code, without the source that it shares a file with."""
        return {
            path: text[inline.start() :]
            if role_of(path) != "test" and (inline := _INLINE.search(text))
            else text
            for path, text in self._files.items()
            if path.endswith(SUFFIXES)
        }

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset().union(*map(identifiers, self._code.values()))

    def mentions(self, name: str) -> bool:
        return name in self._words

    def has(self, pattern: str) -> bool:
        search = re.compile(pattern, re.MULTILINE).search
        return any(search(text) for text in self._code.values())

    def calls(self, name: str) -> bool:
        return self.mentions(name) and self.has(rf"{re.escape(name)}\s*\(")

    def holds(self, word: str) -> bool:
        return any(word in text for text in self._lowered.values())

    def was_given(self, example: Example, names: frozenset[str]) -> bool:
        """Whether the baseline's tests had its values and one of these names, wherever they are now."""
        if example.path not in self._change.paths:
            return True
        old = self._old_atoms
        named = example.calls is None or any(atoms(name) <= old for name in names)
        return named and all(atoms(value) <= old for value in example.values)

    @cached_property
    def _old_atoms(self) -> frozenset[str]:
        before = self._change.before
        texts = (self._tests_in(before, path) for path in self._change.paths if before and path in before)
        written = _ESCAPE.sub(" ", "\n".join(filter(None, texts)))
        return atoms_in(written) | atoms_in(_SPELLING.sub("", written))

    def examples(self, needles: Iterable[str], beside: frozenset[str] | None = None) -> list[Example]:
        """The examples of each test that holds one of these words, in files that mention a name in `beside`."""
        wanted = sorted({needle.lower() for needle in needles} - {""})
        found: list[Example] = []
        for path, text in self._lowered.items():
            present = [needle for needle in wanted if needle in text]
            if not present or not (beside is None or path.endswith(_DATA) or self._names_any(path, beside)):
                continue
            pattern = re.compile("|".join(map(_whole, present)), re.IGNORECASE)
            if pattern.search(text):
                found += self._examples_in(path, pattern, beside if len(text) > _LARGE else None)
        return found

    def _names_any(self, path: str, names: frozenset[str]) -> bool:
        return any(name in self._files[path] for name in names)

    @cached_property
    def _lowered(self) -> dict[str, str]:
        return {path: text.lower() for path, text in self._files.items()}

    def _examples_in(
        self, path: str, pattern: re.Pattern[str], names: frozenset[str] | None
    ) -> Iterator[Example]:
        text = self._files[path]
        if path.endswith(_DATA):
            if path not in self._examples:
                self._examples[path] = examples.in_data(path, text) if self.budget.parse(path, text) else []
            yield from self._examples[path]
            return
        if path not in self._modules:
            self._modules[path] = Module(path, text, {}) if self.budget.parse(path, text) else None
        module, is_test = self._modules[path], role_of(path) == "test"

        def wanted(function: Function) -> bool:
            named = names is None or any(name in function.text for name in names)
            return named and bool(pattern.search(function.text))

        for scope in module.scopes(wanted) if module else ():
            if is_test or any(around.function.is_test for around in scope.outward()):
                if scope not in self._examples:
                    self._examples[scope] = examples.in_code(scope)
                yield from self._examples[scope]
