"""A function's special cases: exact values that lead to an outcome, by a branch or by a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from goal_auditor.core.tree import Tree
from goal_auditor.evidence.scans.code import Module, Scope, root_of
from goal_auditor.evidence.scans.conditions import Pin, Way, both, members, ways
from goal_auditor.evidence.scans.syntax.nodes import Node, Word, statements
from goal_auditor.evidence.scans.values import Values, constant

MAX_CASES = 2000

_ARITHMETIC = ("+", "-", "*", "/", "//", "**", "%", "<<", "|")
_SEARCHES = ("get", "find", "find_map", "index", "indexOf", "position", "pop")
_FOLDS = (
    "map",
    "reduce",
    "forEach",
    "flatMap",
    "filter",
    "fold",
    "for_each",
    "sum",
    "join",
    "replace",
    "sub",
)


@dataclass(frozen=True)
class Case:
    pins: Way
    answer: Values | None
    """None when the outcome is worked out, or is an error."""
    line: int
    family: object
    """Cases of one table, or on one subject, are judged together."""

    @property
    def key(self) -> Values:
        return tuple(value for pin in self.pins for value in pin.values if not isinstance(value, Word))


def cases_of(scope: Scope, tree: Tree) -> list[Case]:
    found = (*_branches(scope.function.body, [()], scope), *_tables(scope, tree))
    return list(found[:MAX_CASES])


def _branches(node: Node, held: list[Way], scope: Scope) -> Iterator[Case]:
    if node.kind == "if":
        condition, then, otherwise = node.children
        for holds, outcome in ((True, then), (False, otherwise)):
            if not outcome.empty:
                own = ways(condition, holds, scope)
                yield from _ending(outcome, both(held, own), scope) if any(own) else ()
                yield from _branches(outcome, both(held, own), scope)
        return
    if node.kind == "return":
        yield from _ending(node, held, scope) if constant(node.children[0], scope) else ()
    for child, following in zip(node.children, (*node.children[1:], None), strict=False):
        if child.children:
            yield from _branches(child, held, scope)
        if following and node.kind == "block" and _leaves_early(child):
            # What follows `if x != 5: return …` is the case of 5.
            failed = ways(child.children[0], False, scope)
            if any(failed) and following.kind == "return":
                yield from _ending(following, both(held, failed), scope)


def _leaves_early(node: Node) -> bool:
    then = statements(node.children[1]) if node.kind == "if" else []
    return bool(then) and then[-1].kind == "return"


def _ending(outcome: Node, held: list[Way], scope: Scope) -> Iterator[Case]:
    last = (statements(outcome) or [outcome])[-1]
    if last.kind in ("if", "switch", "loop") or last.empty:
        return
    if last.kind == "return" or (last.kind == "assign" and last.name == "="):
        answer = constant(last.children[-1], scope)
    else:
        answer = None if last.kind in ("assign", "throw") else constant(last, scope)
    for pins in held:
        subjects = tuple(node.name for pin in pins for node in pin.subject.find("name", "member"))
        yield Case(pins, answer, pins[-1].subject.line if pins else last.line, subjects)


def _tables(scope: Scope, tree: Tree) -> Iterator[Case]:
    if scope.parent is None or (scope.given_to and scope.given_to.called in _FOLDS):
        return
    columns: dict[int, tuple[tuple[Node, ...], Scope, Node]] = {}
    for table, key in _lookups(scope.function.body):
        found = members(table, scope) or _loaded(table, scope, tree)
        if found and found[0] and id(found[0]) not in columns:
            columns[id(found[0])] = (*found, key)
            for pins, answer in _rows(found[0], found[1], key, 0):
                yield Case(pins, answer, table.line, id(found[0]))
    # Inputs in one list, and their answers at the same places in another.
    for (keys, home, key), (answers, there, _) in combinations(list(columns.values())[:8], 2):
        if len(keys) == len(answers):
            for one, other in zip(keys[:MAX_CASES], answers, strict=False):
                if values := constant(one, home):
                    yield Case((Pin(key, values),), constant(other, there), key.line, id(keys))


def _lookups(node: Node) -> Iterator[tuple[Node, Node]]:
    """Each table that may give a whole answer, with its key; not one that gives an ingredient."""
    if node.kind == "binary" and node.name in _ARITHMETIC:
        return
    if node.kind == "loop":
        if not any(node.find("return")) or any(n.name not in ("=", "") for n in node.find("assign")):
            return
        yield node.children[1], node.children[0]
    elif node.kind == "index":
        yield node.children[0], node.children[1]
    elif node.called in _SEARCHES and node.children[0].kind == "member" and node.arguments:
        yield node.children[0].children[0], node.arguments[0]
    for child in node.children:
        if child.children:
            yield from _lookups(child)


def _rows(
    items: tuple[Node, ...], scope: Scope, key: Node, depth: int
) -> Iterator[tuple[Way, Values | None]]:
    for item in items[:MAX_CASES]:
        if item.kind not in ("pair", "list") or len(item.children) < 2:
            continue
        # A record's cells are its fields' values.
        *inputs, answer = (c.children[1] if c.kind == "pair" else c for c in item.children)
        values = tuple(_numeric(v) for cell in inputs for v in constant(cell, scope) or ())
        if values:
            yield (Pin(key, values),), constant(answer, scope)
        if depth == 0 and item.kind == "pair" and answer.kind == "list":
            nested = tuple(child for child in answer.children if child.kind == "pair")
            for pins, inner in _rows(nested, scope, key, 1) if all(map(_is_number, values)) else ():
                yield (Pin(key, values), *pins), inner


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _numeric(value: str | int | float | Word) -> str | int | float | Word:
    """JSON's keys are strings even when they stand for numbers."""
    return (
        int(value)
        if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 19
        else value
    )


def _loaded(table: Node, scope: Scope, tree: Tree) -> tuple[tuple[Node, ...], Scope] | None:
    """A table that the code reads from a JSON file beside it."""
    root = root_of(table)
    value, _ = scope.definition(root) or (table, scope)
    names = [scope.imports.get(root.name, ""), *(str(node.value) for node in value.find("literal"))]
    if value.called in ("load", "loads"):
        names += scope.strings + scope.module.top.strings
    folder = scope.module.path[: scope.module.path.rfind("/") + 1]
    for name in names:
        text = tree.text(folder + name.lstrip("./")) if name.endswith(".json") else None
        if text and len(text) < 100_000:
            top = Module("table.js", f"table = {text}", {}).top
            return members(Node("name", 1, name="table"), top)
    return None
