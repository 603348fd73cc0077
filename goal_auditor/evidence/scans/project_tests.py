"""The project's tests, and the values that each test uses together.

Assertion styles are endless, so none is recognised. Every call, comparison and row of a table is an
`ExampleInTest`, whose cells hold the literals that flow into each of its operands. Test suites are
large, so `ProjectTests` first searches their text, and parses only the tests that hold a wanted word.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.scans.constants import atoms, atoms_in
from goal_auditor.evidence.scans.source_files import (
    RULES,
    SUFFIXES,
    CodeScope,
    ScanBudget,
    SourceFile,
    bound_by,
    identifiers,
    is_own,
    root_of,
    suffix_of,
)
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.scan_syntax import FunctionNode, Keyword, Node, Value

_MAX_CELLS = 16
_MAX_VALUES = 64
_SEPARATOR = re.compile(r"\s*(?:[,;|\t]|:\s|[-=]>|\s=\s)\s*")

# What the text of `5_000`, `2.50` or `"\n"` has that its value has not.
_SPELLING = re.compile(r"(?<=\d)_(?=\d)|(?<=\d)\.0+\b|(?<=\.\d)0+\b")
_ESCAPE = re.compile(r"\\[ntr]")
# In a file of this size a value turns up everywhere, so each test must name the function too.
_LARGE = 30_000
_WITH_TESTS_INSIDE = tuple(suffix for suffix, rules in RULES.items() if rules.usually_inline)
_DATA = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".yaml", ".yml")


@dataclass(frozen=True, eq=False)
class ExampleInTest:
    path: str
    line: int
    cells: tuple[frozenset[Value], ...]
    calls: frozenset[str] | None
    """The names that it may be a test of. None for a data file, which may test anything."""
    spare: int
    """How many cells may hold something other than inputs: the answer, a row's title."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def values(self) -> tuple[Value, ...]:
        return tuple(value for cell in self.cells for value in sorted(cell, key=str))

    def tests(self, names: frozenset[str]) -> bool:
        return self.calls is None or not self.calls.isdisjoint(names)


class _Flow(NamedTuple):
    values: frozenset[Value] = frozenset()
    calls: frozenset[str] = frozenset()


def _joined(flows: Iterable[_Flow]) -> _Flow:
    values: set[Value] = set()
    calls: set[str] = set()
    for flow in flows:
        if len(values) < _MAX_VALUES:
            values |= flow.values
        if len(calls) < _MAX_VALUES:
            calls |= flow.calls
    return _Flow(frozenset(values), frozenset(calls))


def in_code(scope: CodeScope) -> list[ExampleInTest]:
    reader = _Reader(scope)
    for around in reversed(list(scope.outward())[1:]):
        for set_up in around.set_ups:
            if set_up is not scope and set_up.owner in (None, scope.owner):
                reader.read(set_up.function.body)
    reader.examples.clear()
    for node in (*scope.function.decorators(), scope.function.body):
        reader.read(node)
    return reader.examples


class _Reader:
    def __init__(self, scope: CodeScope) -> None:
        self.scope = scope
        self.variables: dict[str, _Flow] = {}
        self.examples: list[ExampleInTest] = []
        # The rows of `it.each([…])(…)` or of a file's table are used by code outside this scope.
        self.mentioned = identifiers(scope.function.text)

    def read(self, node: Node, *, in_list: bool = False) -> _Flow:
        if node.kind == "literal":
            flow = _Flow() if isinstance(node.value, Keyword) else _Flow(frozenset({node.value}))
            if in_list:
                self._note(node, [flow], self.mentioned, spare=0)
            return flow
        if is_own(node) and node.name in self.variables:
            return self.variables[node.name]
        if node.kind == "name":
            return self.variables.get(node.name) or self._outer(node)
        if node.kind == "assign":
            return self._assign(node)
        flows = [self.read(child, in_list=node.kind == "list") for child in node.children]
        whole = _joined(flows)
        if node.kind in ("call", "member"):
            whole = _Flow(whole.values, whole.calls | self._names(node))
        if node.kind == "call":
            spare = 2 if in_list or self._helper(node) else 0
            self._note(node, flows, self.mentioned if in_list else whole.calls, spare)
            self._mutate(node, whole)
        elif node.kind == "binary" and node.name in ("==", "!=", "in", "-"):
            self._note(node, flows, whole.calls, spare=1)
        elif in_list and node.kind in ("list", "pair"):
            self._note(node, flows, self.mentioned, spare=2)
        return whole

    def _names(self, node: Node) -> frozenset[str]:
        """What a call is to; for a helper of the test file, all that the helper mentions."""
        name = node.called or node.name
        if name in self.scope.function.parameters and node.kind == "call":
            return self.scope.module.words  # `check(candidate)` may be given anything.
        if helper := self._helper(node):
            return identifiers(helper.text[:2000]) | {name}
        return frozenset({name, self.scope.imports.get(name, name).rpartition(".")[2]})

    def _helper(self, call: Node) -> FunctionNode | None:
        home = self.scope.home_of(call.called) if call.called else None
        found = home.bindings[call.called][0] if home else None
        return found if isinstance(found, FunctionNode) else None

    def _outer(self, node: Node) -> _Flow:
        fixture = self.scope.module.top.bindings.get(node.name, [None])[0]
        if isinstance(fixture, FunctionNode) and node.name in self.scope.function.parameters:
            value, calls = fixture.body, identifiers(fixture.text[:2000])
        elif defined := self.scope.definition(node):
            value, calls = defined[0], frozenset()
        else:
            return _Flow(calls=frozenset({node.name}))
        literals = zip(value.find("literal"), range(_MAX_VALUES), strict=False)
        flow = _Flow(frozenset(n.value for n, _ in literals if not isinstance(n.value, Keyword)), calls)
        return self.variables.setdefault(node.name, flow)

    def _assign(self, node: Node) -> _Flow:
        target, value = node.children
        flow = self.read(value)
        self.variables.update(dict.fromkeys([target.name] if is_own(target) else bound_by(target), flow))
        if target.kind in ("member", "index"):
            self._mutate(target, flow)
        return flow

    def _mutate(self, node: Node, flow: _Flow) -> None:
        """After `cart.add(3)`, the 3 flows into whatever is asked of `cart`."""
        name = next((part.name for part in node.find("member") if is_own(part)), "")
        name = name if name in self.variables else root_of(node).name
        if name in self.variables:
            self.variables[name] = _joined((self.variables[name], flow))

    def _note(self, node: Node, flows: list[_Flow], calls: frozenset[str], spare: int) -> None:
        cells = tuple(flow.values for flow in flows if flow.values)
        if 0 < len(cells) <= _MAX_CELLS:
            self.examples.append(ExampleInTest(self.scope.module.path, node.line, cells, calls, spare))


def in_data(path: str, text: str) -> list[ExampleInTest]:
    """Each record of a JSON file, or each line of any other."""
    try:
        rows = [(1, row) for row in _records(json.loads(text), 0)]
    except (ValueError, RecursionError):
        rows = [(n, _fields(line[:1000])) for n, line in enumerate(text.splitlines(), 1)]
    return [ExampleInTest(path, n, tuple(row), None, 2) for n, row in rows if 1 < len(row) <= _MAX_CELLS]


def _fields(line: str) -> list[frozenset[Value]]:
    fields = [field.strip("\"' ") for field in _SEPARATOR.split(line)]
    return [_readings(field) for field in (fields if len(fields) > 1 else line.split()) if field]


def _readings(field: str) -> frozenset[Value]:
    with suppress(ValueError):
        return frozenset({field, float(field)})
    return frozenset({field})


def _records(data: object, depth: int) -> Iterator[list[frozenset[Value]]]:
    if depth > 6 or not isinstance(data, dict | list):
        return
    items = list(data.values()) if isinstance(data, dict) else data
    yield [cell for item in items[: _MAX_CELLS + 1] if (cell := _leaves(item, 0))]
    if isinstance(data, dict):
        yield from ([_readings(key), _leaves(item, 0)] for key, item in data.items())
    for item in items:
        yield from _records(item, depth + 1)


def _leaves(data: object, depth: int) -> frozenset[Value]:
    if isinstance(data, dict | list):
        items = [*data, *data.values()] if isinstance(data, dict) else data
        inside = items[:_MAX_CELLS] if depth < 3 else []
        return frozenset(value for item in inside for value in _leaves(item, depth + 1))
    return frozenset({data} if isinstance(data, str | int | float) and not isinstance(data, bool) else ())


def _start_of_tests(path: str, text: str) -> int | None:
    if role_of(path) == "test":
        return 0
    rules = RULES.get(suffix_of(path))
    if rules and rules.inline_tests:
        marker = rules.inline_tests.search(text)
        if marker:
            return marker.start()
    return None


def _whole(needle: str) -> str:
    """A pattern for a whole word or number; `30` is in `1h30m`, but not in `300`."""
    edge = r"\d" if needle[0].isdigit() else r"[^\W\d_]"
    return rf"{re.escape(needle)}(?<!{edge}{re.escape(needle)})(?!{edge})"


class ProjectTests:
    def __init__(self, change: Change) -> None:
        self._change = change
        self.budget = ScanBudget()
        self._modules: dict[str, SourceFile | None] = {}
        self._examples: dict[CodeScope | str, list[ExampleInTest]] = {}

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
            *(path for path in tree.entries if path.endswith(_WITH_TESTS_INSIDE)),
            *(path for path in change.paths if path.endswith(SUFFIXES) and path in tree),
        }
        nearest = sorted(
            candidates,
            key=lambda p: (p not in change.paths, p.endswith(_DATA), p.rpartition("/")[0] not in folders, p),
        )
        return {path: text for path in nearest if (text := self._tests_in(tree, path))}

    def _tests_in(self, tree: Tree, path: str) -> str | None:
        text = self.budget.read(tree, path)
        if text and _start_of_tests(path, text) is not None:
            return text
        return None

    @cached_property
    def _code(self) -> dict[str, str]:
        """The text of all test code, without the source that it shares a file with."""
        code = {}
        for path, text in self._files.items():
            if path.endswith(SUFFIXES):
                code[path] = text[_start_of_tests(path, text) :]
        return code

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

    def was_given(self, example: ExampleInTest, names: frozenset[str]) -> bool:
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

    def examples(self, needles: Iterable[str], beside: frozenset[str] | None = None) -> list[ExampleInTest]:
        """The examples of each test that holds one of these words, in files that mention a name in `beside`."""
        wanted = sorted({needle.lower() for needle in needles} - {""})
        found: list[ExampleInTest] = []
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
    ) -> Iterator[ExampleInTest]:
        text = self._files[path]
        if path.endswith(_DATA):
            if path not in self._examples:
                self._examples[path] = in_data(path, text) if self.budget.parse(path, text) else []
            yield from self._examples[path]
            return
        if path not in self._modules:
            self._modules[path] = SourceFile(path, text, {}) if self.budget.parse(path, text) else None
        module, is_test = self._modules[path], role_of(path) == "test"

        def wanted(function: FunctionNode) -> bool:
            named = names is None or any(name in function.text for name in names)
            return named and bool(pattern.search(function.text))

        for scope in module.scopes(wanted) if module else ():
            if is_test or any(around.function.is_test for around in scope.outward()):
                if scope not in self._examples:
                    self._examples[scope] = in_code(scope)
                yield from self._examples[scope]
