"""A function's special cases: exact values that lead to an outcome, by a branch or by a table."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

from goal_auditor.core.tree import Tree
from goal_auditor.evidence.scans import tables
from goal_auditor.evidence.scans.code import Scope
from goal_auditor.evidence.scans.conditions import Pin, Way, both, ways
from goal_auditor.evidence.scans.samples import Grade, grade, grade_of, is_generic
from goal_auditor.evidence.scans.syntax.nodes import Node, Word, statements
from goal_auditor.evidence.scans.values import Values, constant

_MAX_CASES = 2000
_DIGEST = re.compile(
    r"(?i)len|length|size|count|sum|ord|charCodeAt|.*(?:hash|digest|crc|md5|sha\d|checksum).*"
)
_TESTS = ("==", "!=", "in", "not in")
_REPLACES = ("replace", "replaceAll", "Replace", "ReplaceAll")


@dataclass(frozen=True)
class Case:
    scope: Scope
    pins: Way
    answer: Values | None
    """None when the outcome is worked out, or is an error."""
    line: int
    family: object
    """Cases of one table, or on one subject, are judged together."""
    guard: Node | None = None
    """The condition of its branch."""

    @cached_property
    def key(self) -> Values:
        return tuple(value for pin in self.pins for value in pin.values if not isinstance(value, Word))

    @cached_property
    def literals(self) -> Values:
        """The answer, less what is only true, false or null."""
        return tuple(value for value in self.answer or () if not isinstance(value, Word))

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
    def direct(self) -> "Case":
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


def cases_of(scope: Scope, tree: Tree) -> list[Case]:
    if scope.parent is None:
        return []
    rows = (Case(scope, *row) for row in tables.rows_of(scope, tree))
    found = chain(_branches(scope.function.body, [()], scope, None), _replacements(scope), rows)
    return list(islice(found, _MAX_CASES))


def _is_input(subject: Node, scope: Scope, depth: int) -> bool:
    for node in subject.walk():
        if node.name in tables.ARITHMETIC or _DIGEST.fullmatch(
            node.name if node.kind == "member" else node.called
        ):
            return False
        if node.kind == "name" and node.line >= scope.stepped.get(node.name, math.inf):
            return False
        if node.kind == "name" and node.name in scope.bindings and node.name not in scope.function.parameters:
            values = scope.bindings[node.name]
            # `a, b = pair` and a loop's variable are set once, to something that cannot be told.
            if len(values) > 1 or depth > 3 or (values[0] and not _is_input(values[0], scope, depth + 1)):
                return False
    return True


def _branches(node: Node, held: list[Way], scope: Scope, guard: Node | None) -> Iterator[Case]:
    if node.kind == "if":
        condition, then, otherwise = node.children
        for holds, outcome in ((True, then), (False, otherwise)):
            if not outcome.empty:
                own = ways(condition, holds, scope)
                now = both(held, own)
                if any(own):
                    yield from _ending(outcome, now, scope, condition)
                yield from _branches(outcome, now, scope, condition)
        return
    if node.kind == "return" and constant(node.children[0], scope):
        yield from _ending(node, held, scope, guard)
    elif node.kind == "return":
        yield from _inside_a_formula(node.children[0], held, scope)
        for field in _fields(node.children[0]):
            if answer := constant(field.children[1], scope):
                yield from (Case(scope, pins, answer, field.line, "field", guard) for pins in held)
    for child, following in zip(node.children, (*node.children[1:], None), strict=False):
        if child.children:
            yield from _branches(child, held, scope, guard)
        # What follows `if x != 5: return …` is the case of 5.
        if following and following.kind == "return" and _leaves_early(child):
            failed = ways(child.children[0], False, scope)
            yield from _ending(following, both(held, failed), scope, guard) if any(failed) else ()


def _fields(result: Node) -> Iterator[Node]:
    """Of a record that is returned. A table in which the result is looked up is no record."""
    if result.kind == "pair":
        yield result
    if result.kind not in ("index", "member"):
        for part in result.children:
            yield from _fields(part)


def _inside_a_formula(formula: Node, held: list[Way], scope: Scope) -> Iterator[Case]:
    """`rule and year != 1900`, `n in (7, 13)`, `(n == 10 and 55) or rule`, `rule + 5 * (n == 10)`."""
    for node in formula.find("binary"):
        left, right = node.children
        if node.name == "and" and (answer := constant(right, scope)):
            for pins in both(held, ways(left, True, scope)):
                yield Case(scope, pins, answer, node.line, _subjects(pins))
    tests = [node for node in formula.find("binary", "call") if node.name in _TESTS or node.kind == "call"]
    for test in tests[:20]:
        found = [way for holds in (True, False) for way in ways(test, holds, scope) if way]
        # One comparison that is the whole result says what the function is for: `is_empty`.
        if test is not formula or len(found) > 1 or any(grade_of(way) == Grade.SAMPLE for way in found):
            for pins in both(held, found):
                yield Case(scope, pins, (Word.TRUE,), test.line, _subjects(pins))


def _subjects(pins: Way) -> tuple[str, ...]:
    return tuple(node.name for pin in pins for node in pin.subject.find("name", "member"))


def _leaves_early(node: Node) -> bool:
    then = statements(node.children[1]) if node.kind == "if" else []
    return bool(then) and then[-1].kind == "return"


def _ending(outcome: Node, held: list[Way], scope: Scope, guard: Node | None) -> Iterator[Case]:
    last = (statements(outcome) or [outcome])[-1]
    if last.kind in ("if", "switch", "loop") or last.empty:
        return
    if last.kind == "return" or (last.kind == "assign" and last.name == "="):
        answer = constant(last.children[-1], scope)
    else:
        answer = None if last.kind in ("assign", "throw") else constant(last, scope)
    for pins in held:
        yield Case(scope, pins, answer, last.line, _subjects(pins), guard)


def _replacements(scope: Scope) -> Iterator[Case]:
    """`text.replace("this input", "that answer")` is a branch by other means."""
    for call in scope.find("call"):
        given = [constant(argument, scope) for argument in call.arguments] if call.called in _REPLACES else []
        found = [values for values in given if values and isinstance(values[0], str)]
        if len(found) == 2 and grade(found[1][0]) > Grade.EDGE:
            yield Case(scope, (Pin(call.children[0], found[0], exact=False),), found[1], call.line, "replace")
