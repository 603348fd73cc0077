"""The rows of the lookup tables from which a function takes whole answers."""

from collections.abc import Iterator
from itertools import combinations

from goal_auditor.core.tree import Tree
from goal_auditor.evidence.scans.code import Module, Scope, root_of
from goal_auditor.evidence.scans.conditions import Pin, Way, members
from goal_auditor.evidence.scans.samples import is_generic
from goal_auditor.evidence.scans.syntax.nodes import Node, Value
from goal_auditor.evidence.scans.values import Values, constant

ARITHMETIC = ("+", "-", "*", "/", "//", "**", "%", "<<", "|")

_MAX_JSON_CHARS = 100_000
_SEARCHES = ("get", "find", "find_map", "index", "indexOf", "Index", "position", "pop", "Load")
_INSERTS = ("set", "insert", "Store", "setdefault")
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

Row = tuple[Way, Values | None, int, int]
"""Its key, its answer, the line that looks it up, and which table it is of."""
_Items = tuple[tuple[Node, ...], Scope]


def rows_of(scope: Scope, tree: Tree) -> Iterator[Row]:
    if scope.given_to and scope.given_to.called in _FOLDS:
        return
    seen: set[str] = set()
    columns: list[tuple[_Items, Node]] = []
    for table, key in _lookups(scope.function.body):
        if (table.name and table.name in seen) or constant(key, scope):
            continue
        seen.add(table.name)
        items, home = members(table, scope) or _loaded(table, scope, tree) or ((), scope)
        for pins, answer in _rows((*items, *_inserted(table, scope)), home, key, nested=False):
            yield pins, answer, table.line, id(table)
        if _is_a_sequence_cut_short(items, key, scope):
            yield (Pin(key, (len(items) - 1,)),), constant(items[-1], home), table.line, id(table)
        if items and len(columns) < 8:
            columns.append(((items, home), key))
    # Inputs in one list, and their answers at the same places in another.
    for ((keys, home), key), ((answers, there), _) in combinations(columns, 2):
        for one, other in zip(keys, answers, strict=True) if len(keys) == len(answers) else ():
            if one.kind != "pair" and (values := constant(one, home)):
                yield (Pin(key, values),), constant(other, there), key.line, id(keys)


def _is_a_sequence_cut_short(items: tuple[Node, ...], key: Node, scope: Scope) -> bool:
    """`[0, 1, 1, 2, 3, 5][n]` with no thought for a larger `n`. Its last row shows what it was cut for."""
    numbers = len(items) > 4 and all(item.kind == "literal" and isinstance(item.value, int) for item in items)
    unguarded = not scope.find("if", "throw", "call")
    return numbers and unguarded and key.name in scope.function.parameters and is_generic(key)


def _lookups(node: Node) -> Iterator[tuple[Node, Node]]:
    """Each table that may give a whole answer, with its key; not one that gives an ingredient."""
    if node.kind == "binary" and node.name in ARITHMETIC:
        # `+ table.get(key, 0)` is no ingredient either: it corrects a formula for a few inputs.
        for term in node.children if node.name in ("+", "-") else ():
            if term.called == "get" and [given.value for given in term.arguments[1:]] == [0]:
                yield from _lookups(term)
        return
    if node.kind == "loop":
        if not any(node.find("return")) or any(step.name != "=" for step in node.find("assign")):
            return
        # A search that compares by size finds a band, such as a grade's, and not one value.
        if not any(test.name in ("<", "<=", ">", ">=") for test in node.children[2].find("binary")):
            yield node.children[1], node.children[0]
    elif node.kind == "index":
        yield node.children[0], node.children[1]
    elif node.called in _SEARCHES and node.children[0].kind == "member" and node.arguments:
        yield node.children[0].children[0], node.arguments[0]
    for child in node.children[node.kind == "assign" :]:
        if child.children:
            yield from _lookups(child)


def _inserted(table: Node, scope: Scope) -> Iterator[Node]:
    """The rows that statements put in: `table[key] = answer`, `table.set(key, answer)`."""
    for around in scope.outward() if table.name else ():
        for target, value in (node.children for node in around.find("assign")):
            if target.kind == "index" and target.children[0].name == table.name and constant(value, around):
                yield Node("pair", target.line, (target.children[1], value))
        for call in around.find("call"):
            if call.called in _INSERTS and [n.name for n in call.children[0].children] == [table.name]:
                yield Node("list", call.line, call.arguments)


def _rows(
    items: tuple[Node, ...], scope: Scope, key: Node, *, nested: bool
) -> Iterator[tuple[Way, Values | None]]:
    for item in items:
        if item.kind not in ("pair", "list") or len(item.children) < 2:
            continue
        # A record's cells are its fields' values.
        *inputs, answer = (cell.children[1] if cell.kind == "pair" else cell for cell in item.children)
        values = tuple(_numeric(value) for cell in inputs for value in constant(cell, scope) or ())
        if not values:
            continue
        inner = tuple(child for child in answer.children if child.kind == "pair")
        if inner and not nested and all(isinstance(value, int | float) for value in values):
            yield from (((Pin(key, values), *pins), a) for pins, a in _rows(inner, scope, key, nested=True))
        yield (Pin(key, values),), constant(answer, scope)


def _numeric(value: Value) -> Value:
    """JSON's keys are strings even when they stand for numbers."""
    is_number = isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 19
    return int(str(value)) if is_number else value


def _loaded(table: Node, scope: Scope, tree: Tree) -> _Items | None:
    """A table that the code reads from a JSON file beside it."""
    if ".json" not in scope.module.text:
        return None
    root = root_of(table)
    value, _ = scope.definition(root) or (table, scope)
    names = [scope.imports.get(root.name, ""), *(str(node.value) for node in value.find("literal"))]
    if value.called in ("load", "loads"):
        names += scope.strings + scope.module.top.strings
    folder = scope.module.path[: scope.module.path.rfind("/") + 1]
    for name in names:
        text = tree.text(folder + name.lstrip("./")) if name.endswith(".json") else None
        if text and len(text) < _MAX_JSON_CHARS:
            return members(Node("name", 1, name="table"), Module("table.js", f"table = {text}", {}).top)
    return None
