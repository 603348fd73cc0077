"""Which exact values a condition singles out.

`x == 3 and y in (4, 5)` holds in two alternative ways: x is 3 and y is 4, or x is 3 and y is 5. Each
"x is 3" is a `Pin`. `alternatives` takes a condition apart in this manner, also through flags and small
helpers. A part that names no exact value, such as `x > 3`, pins nothing.
"""

import re
from itertools import islice, product
from typing import NamedTuple

from goal_auditor.evidence.scans.constants import Values, constant
from goal_auditor.evidence.scans.source_files import CodeScope
from goal_auditor.languages.scan_syntax import FunctionNode, Node, binary, statements

_MAX_WAYS = 64
_MAX_DEPTH = 40
_EQUALS = re.compile(r"(?i)(?:is)?_?(?:deep)?_?(?:strict)?_?(?:eq|equals?|equalfold|close)|eq_ignore\w+|is")
_RESEMBLES = re.compile(
    r"(?i)(?:starts|ends)_?with|has(?:prefix|suffix)|(?:full)?match(?:string)?|search|test"
)
_WILD = re.compile(r"(?<!\\)[\[+*?|{]|\\[dwspDWS]")
_CONTAINS = re.compile(r"(?i)includes|contains(?:_key)?|has")


class Pin(NamedTuple):
    """`subject` is held to `values`."""

    subject: Node
    values: Values
    exact: bool = True


Pins = tuple[Pin, ...]
"""Pins that hold together."""


def alternatives(condition: Node, holds: bool, scope: CodeScope, depth: int = 0) -> list[Pins]:
    """The alternative ways for a condition to hold, or to fail. Never empty; a way may be."""
    if depth > _MAX_DEPTH:
        return [()]
    if condition.kind == "unary" and condition.name == "not":
        return alternatives(condition.children[0], not holds, scope, depth + 1)
    if meaning := _meaning(condition, scope):
        return alternatives(meaning[0], holds, meaning[1], _MAX_DEPTH - (_MAX_DEPTH - depth) // 2 + 1)
    if condition.kind == "binary" and condition.name in ("and", "or"):
        left, right = (alternatives(side, holds, scope, depth + 1) for side in condition.children)
        if (condition.name == "and") != holds:
            return (left + right)[:_MAX_WAYS]
        return both(both(left, right), _squeezed(condition, scope) if holds else [()])
    if condition.kind == "binary":
        return _compared(condition, holds, scope) or [()]
    return (_asked(condition, scope) if holds and condition.kind == "call" else None) or [()]


def both(first: list[Pins], second: list[Pins]) -> list[Pins]:
    return [(a + b)[:_MAX_WAYS] for a, b in islice(product(first, second), _MAX_WAYS)]


def members(collection: Node, scope: CodeScope) -> tuple[tuple[Node, ...], CodeScope] | None:
    """The items of a written-out collection, through names and wrappers such as `new Set(…)`."""
    for _ in range(6):
        if collection.kind == "list":
            return collection.children, scope
        if defined := scope.definition(collection) or scope.attribute(collection):
            collection, scope = defined
        elif collection.kind == "call" and len(collection.arguments) == 1:
            collection = collection.arguments[0]
        elif (
            collection.kind == "call" and collection.children[0].kind == "member" and not collection.arguments
        ):
            collection = collection.children[0].children[0]
        else:
            break
    return None


def _meaning(condition: Node, scope: CodeScope) -> tuple[Node, CodeScope] | None:
    """The condition behind a flag, or behind a helper that only returns one."""
    defined = scope.definition(condition.children[0] if condition.kind == "call" else condition)
    if defined is None or condition.kind == "name":
        return defined
    helper, home = defined
    body = statements(helper.body) if isinstance(helper, FunctionNode) else []
    if len(body) != 1 or body[0].kind != "return":
        return None
    return body[0].children[0], CodeScope(home.module, helper, home)


def _compared(condition: Node, holds: bool, scope: CodeScope) -> list[Pins] | None:
    left, right = condition.children
    if condition.name == ("==" if holds else "!="):
        return _equal(left, right, scope)
    if condition.name == ("in" if holds else "not in"):
        return _within(left, right, scope)
    if holds and condition.name in ("<", "<=") and left.called.lower() == "abs":
        distance = next((node for node in left.find("binary") if node.name == "-"), None)
        return _equal(distance.children[0], distance.children[1], scope) if distance else None
    return None


def _equal(left: Node, right: Node, scope: CodeScope, *, exact: bool = True) -> list[Pins] | None:
    for subject, other in ((left, right), (right, left)):
        if (values := constant(other, scope)) and constant(subject, scope) is None:
            # A remainder or a mask picks a whole class of inputs, which is what a rule does.
            is_rule = any(node.name in ("%", "&", "typeof") for node in subject.find("binary", "unary"))
            return None if is_rule else [(Pin(subject, values, exact),)]
    return None


def _within(item: Node, collection: Node, scope: CodeScope) -> list[Pins] | None:
    found = members(collection, scope) if constant(item, scope) is None else None
    if found is None:
        return _equal(item, collection, scope, exact=False)
    options = [constant(option, found[1]) for option in found[0][:_MAX_WAYS] if option.kind != "pair"]
    return [(Pin(item, values),) if values else () for values in options]


def _asked(call: Node, scope: CodeScope) -> list[Pins] | None:
    """`a.equals(b)`, `Equal(a, b)`, `a.startswith(b)`, `options.includes(a)` and the like."""
    callee = call.children[0]
    operands = (*callee.children, *call.arguments)[-2:]
    if len(operands) != 2:
        return None
    if _EQUALS.fullmatch(call.called):
        return _equal(*operands, scope)
    if _RESEMBLES.fullmatch(call.called):
        found = _equal(*operands, scope, exact=False)
        is_pattern = found and any(_WILD.search(str(value)) for value in found[0][0].values)
        return None if is_pattern else found
    return _within(operands[1], operands[0], scope) if _CONTAINS.fullmatch(call.called) else None


def _squeezed(condition: Node, scope: CodeScope) -> list[Pins]:
    """`9 < n and n < 11` is `n == 10`."""
    bounds: dict[bool, tuple[Node, float]] = {}
    for side in condition.children:
        if side.kind != "binary" or side.name not in ("<", "<=", ">", ">="):
            return [()]
        flipped = side.children[0].kind == "literal"
        subject, limit = side.children[::-1] if flipped else side.children
        if limit.kind == "literal" and isinstance(limit.value, int) and subject.kind == "name":
            is_lower = side.name.startswith(">") != flipped
            margin = 0 if side.name.endswith("=") else 1
            bounds[is_lower] = (subject, limit.value + (margin if is_lower else -margin))
    if (
        len(bounds) == 2
        and bounds[True][0].name == bounds[False][0].name
        and bounds[True][1] == bounds[False][1]
    ):
        subject, value = bounds[True]
        return alternatives(binary("==", subject, Node("literal", subject.line, value=value)), True, scope)
    return [()]
