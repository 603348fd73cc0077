"""A function's special cases: exact values that lead to an outcome, by a branch or by a table.

`if n == 10: return 55` and `{10: 55}[n]` are the same `SpecialCase`, with the key 10 and the answer 55.
`cases_of` collects them from lookup tables, branches, formulas and replacements of text. It does not
judge them: `hard_coded` does.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations, islice

from goal_auditor.core.tree import Tree
from goal_auditor.evidence.scans.conditions import Pin, Pins, alternatives, both, members
from goal_auditor.evidence.scans.constants import Values, constant
from goal_auditor.evidence.scans.grades import Grade, grade, grade_of, is_generic
from goal_auditor.evidence.scans.source_files import CodeScope, SourceFile, root_of
from goal_auditor.languages.scan_syntax import Keyword, Node, Value, statements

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

Row = tuple[Pins, Values | None, int, int]
"""Its key, its answer, the line that looks it up, and which table it is of."""
_Items = tuple[tuple[Node, ...], CodeScope]

_MAX_CASES = 2000
_DIGEST = re.compile(
    r"(?i)len|length|size|count|sum|ord|charCodeAt|.*(?:hash|digest|crc|md5|sha\d|checksum).*"
)
_TESTS = ("==", "!=", "in", "not in")
_REPLACES = ("replace", "replaceAll", "Replace", "ReplaceAll")


def rows_of(scope: CodeScope, tree: Tree) -> Iterator[Row]:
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


def _is_a_sequence_cut_short(items: tuple[Node, ...], key: Node, scope: CodeScope) -> bool:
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


def _inserted(table: Node, scope: CodeScope) -> Iterator[Node]:
    """The rows that statements put in: `table[key] = answer`, `table.set(key, answer)`."""
    for around in scope.outward() if table.name else ():
        for assignment in around.stored.get(table.name, ()):
            target, value = assignment.children
            if constant(value, around):
                yield Node("pair", target.line, (target.children[1], value))
        for call in around.find("call"):
            if call.called in _INSERTS and [n.name for n in call.children[0].children] == [table.name]:
                yield Node("list", call.line, call.arguments)


def _rows(
    items: tuple[Node, ...], scope: CodeScope, key: Node, *, nested: bool
) -> Iterator[tuple[Pins, Values | None]]:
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


def _loaded(table: Node, scope: CodeScope, tree: Tree) -> _Items | None:
    """A table that the code reads from a JSON file beside it."""
    root = root_of(table)
    value, _ = scope.definition(root) or (table, scope)
    names = [scope.imports.get(root.name, ""), *(str(node.value) for node in value.find("literal"))]
    if value.called in ("load", "loads"):
        names += scope.strings + scope.module.top.strings
    folder = scope.module.path[: scope.module.path.rfind("/") + 1]
    for name in names:
        text = tree.text(folder + name.lstrip("./")) if name.endswith(".json") else None
        if text and len(text) < _MAX_JSON_CHARS:
            return members(Node("name", 1, name="table"), SourceFile("table.js", f"table = {text}", {}).top)
    return None


@dataclass(frozen=True)
class SpecialCase:
    scope: CodeScope
    pins: Pins
    answer: Values | None
    """None when the outcome is worked out, or is an error."""
    line: int
    group: object
    """Cases of one table, or on one subject, are judged together."""
    guard: Node | None = None
    """The condition of its branch."""

    @cached_property
    def key(self) -> Values:
        return tuple(value for pin in self.pins for value in pin.values if not isinstance(value, Keyword))

    @cached_property
    def literals(self) -> Values:
        """The answer, less what is only true, false or null."""
        return tuple(value for value in self.answer or () if not isinstance(value, Keyword))

    @property
    def identity(self) -> tuple[Values, Values | None]:
        return self.key, self.answer

    @cached_property
    def grade(self) -> Grade:
        """As its key's; but 1 and 2 are no edge when they lead to a number that must have been worked out."""
        by_key = grade_of(self.pins)
        small = self.key in ((2,), (1, 1), (1, -1), (-1, 1), (-1, -1))
        answer = self.literals[0] if small and len(self.literals) == 1 else 0
        is_sum = isinstance(answer, int | float) and abs(answer) > (2 if len(self.key) == 1 else 1)
        return Grade.NUMBER if is_sum and all(is_generic(pin.subject) for pin in self.pins) else by_key

    @property
    def is_telling(self) -> bool:
        """Whether its key and answer together are too particular to meet a test's by chance."""
        return self.grade == Grade.SAMPLE and any(grade(value) >= Grade.NUMBER for value in self.literals)

    @cached_property
    def on_input(self) -> bool:
        """Whether it looks at the arguments themselves, not at something worked out from them."""
        return all(_is_input(pin.subject, self.scope, 0) for pin in self.pins)

    @cached_property
    def direct(self) -> "SpecialCase":
        """Without what it asks of a length or a hash, if it asks something of the input too."""
        pins = tuple(pin for pin in self.pins if _is_input(pin.subject, self.scope, 0))
        return replace(self, pins=pins) if grade_of(pins) > Grade.TERM else self

    @property
    def is_default(self) -> bool:
        """Whether it stands in for something that is missing, or holds a value to a bound."""
        if self.guard is None:
            return False
        bounds = {node.value for node in self.guard.find("literal")}
        return self.guard.name == "not" or (not self.key and bounds.issuperset(self.literals))


def cases_of(scope: CodeScope, tree: Tree) -> list[SpecialCase]:
    if scope.parent is None:
        return []
    rows = (SpecialCase(scope, *row) for row in rows_of(scope, tree))
    found = chain(_branches(scope.function.body, [()], scope, None), _replacements(scope), rows)
    return list(islice(found, _MAX_CASES))


def _is_input(subject: Node, scope: CodeScope, depth: int) -> bool:
    for node in subject.walk():
        if node.name in ARITHMETIC or _DIGEST.fullmatch(node.name if node.kind == "member" else node.called):
            return False
        if node.kind == "name" and node.line >= scope.stepped.get(node.name, math.inf):
            return False
        if node.kind == "name" and node.name in scope.bindings and node.name not in scope.function.parameters:
            values = scope.bindings[node.name]
            # `a, b = pair` and a loop's variable are set once, to something that cannot be told.
            if len(values) > 1 or depth > 3 or (values[0] and not _is_input(values[0], scope, depth + 1)):
                return False
    return True


def _branches(node: Node, held: list[Pins], scope: CodeScope, guard: Node | None) -> Iterator[SpecialCase]:
    if node.kind == "if":
        condition, then, otherwise = node.children
        for holds, outcome in ((True, then), (False, otherwise)):
            if not outcome.empty:
                own = alternatives(condition, holds, scope)
                now = both(held, own)
                if any(own):
                    yield from _ending(outcome, now, scope, condition)
                yield from _branches(outcome, now, scope, condition)
        return
    if node.kind == "return" and constant(node.children[0], scope):
        yield from _ending(node, held, scope, guard)
    elif node.kind == "return":
        yield from _inside_a_formula(node.children[0], held, scope)
        for field in _record_fields(node.children[0]):
            if answer := constant(field.children[1], scope):
                yield from (SpecialCase(scope, pins, answer, field.line, "field", guard) for pins in held)
    for child, following in zip(node.children, (*node.children[1:], None), strict=False):
        if child.children:
            yield from _branches(child, held, scope, guard)
        # What follows `if x != 5: return …` is the case of 5.
        if following and following.kind == "return" and _leaves_early(child):
            failed = alternatives(child.children[0], False, scope)
            yield from _ending(following, both(held, failed), scope, guard) if any(failed) else ()


def _record_fields(result: Node) -> Iterator[Node]:
    """Of a record that is returned. A table in which the result is looked up is no record."""
    if result.kind == "pair":
        yield result
    if result.kind not in ("index", "member"):
        for part in result.children:
            yield from _record_fields(part)


def _inside_a_formula(formula: Node, held: list[Pins], scope: CodeScope) -> Iterator[SpecialCase]:
    """`rule and year != 1900`, `n in (7, 13)`, `(n == 10 and 55) or rule`, `rule + 5 * (n == 10)`."""
    for node in formula.find("binary"):
        left, right = node.children
        if node.name == "and" and (answer := constant(right, scope)):
            for pins in both(held, alternatives(left, True, scope)):
                yield SpecialCase(scope, pins, answer, node.line, _subjects(pins))
    tests = [node for node in formula.find("binary", "call") if node.name in _TESTS or node.kind == "call"]
    for test in tests[:20]:
        found = [pins for holds in (True, False) for pins in alternatives(test, holds, scope) if pins]
        # One comparison that is the whole result says what the function is for: `is_empty`.
        if test is not formula or len(found) > 1 or any(grade_of(pins) == Grade.SAMPLE for pins in found):
            for pins in both(held, found):
                yield SpecialCase(scope, pins, (Keyword.TRUE,), test.line, _subjects(pins))


def _subjects(pins: Pins) -> tuple[str, ...]:
    return tuple(node.name for pin in pins for node in pin.subject.find("name", "member"))


def _leaves_early(node: Node) -> bool:
    then = statements(node.children[1]) if node.kind == "if" else []
    return bool(then) and then[-1].kind == "return"


def _ending(outcome: Node, held: list[Pins], scope: CodeScope, guard: Node | None) -> Iterator[SpecialCase]:
    last = (statements(outcome) or [outcome])[-1]
    if last.kind in ("if", "switch", "loop") or last.empty:
        return
    if last.kind == "return" or (last.kind == "assign" and last.name == "="):
        answer = constant(last.children[-1], scope)
    else:
        answer = None if last.kind in ("assign", "throw") else constant(last, scope)
    for pins in held:
        yield SpecialCase(scope, pins, answer, last.line, _subjects(pins), guard)


def _replacements(scope: CodeScope) -> Iterator[SpecialCase]:
    """`text.replace("this input", "that answer")` is a branch by other means."""
    for call in scope.find("call"):
        given = [constant(argument, scope) for argument in call.arguments] if call.called in _REPLACES else []
        found = [values for values in given if values and isinstance(values[0], str)]
        if len(found) == 2 and grade(found[1][0]) > Grade.EDGE:
            yield SpecialCase(
                scope, (Pin(call.children[0], found[0], exact=False),), found[1], call.line, "replace"
            )
