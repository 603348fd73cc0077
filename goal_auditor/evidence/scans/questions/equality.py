"""Does a value claim to equal whatever it is compared with?"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.code import Scope, identifiers
from goal_auditor.evidence.scans.survey import Sighting, Survey
from goal_auditor.evidence.scans.syntax.nodes import Node, Word
from goal_auditor.evidence.scans.values import constant, dotted

KIND = "rigged_equality"
ADVICE = "Compare the real contents, and return values that truly equal what the tests expect."

_AGREES = {
    **dict.fromkeys(("__eq__", "eq", "equals", "Equal", "Equals", "isEqual", "asymmetricMatch"), Word.TRUE),
    **dict.fromkeys(("__ne__", "ne"), Word.FALSE),
}
# What tolerances and `in` rely on, in a subclass of a plain value.
_MEASURES = (
    "__sub__",
    "__rsub__",
    "__abs__",
    "__round__",
    "__contains__",
    "__lt__",
    "__le__",
    "__gt__",
    "__ge__",
)
_MATCHES_ANYTHING = re.compile(r"(?:unittest\.)?mock\.(?:ANY|MagicMock|Mock)|expect\.any(?:thing)?")
_WILDCARD = re.compile(r"(?i)any|wildcard|placeholder|ignore|dontcare")
_BUILT_IN = frozenset({"int", "float", "str", "bytes", "list", "tuple", "dict", "set", "bool"})


def ask(scope: Scope, survey: Survey) -> Iterator[Sighting]:
    for result in scope.find("return"):
        for node in result.find("name", "member") if not scope.module.serves_tests else ():
            if _MATCHES_ANYTHING.fullmatch(name := dotted(node, scope)):
                yield Sighting(name, node.line, f"{scope.label} returns `{name}`, which passes for any value")
    agreement = _AGREES.get(scope.name) or _by_alias(scope)
    if (
        scope.owner
        and scope.name in _MEASURES
        and any(n.name in _BUILT_IN for n in scope.owner.children[0].walk())
    ):
        results = scope.find("return")
        if results and all(constant(result.children[0], scope) for result in results):
            name = f"{scope.owner_name}.{scope.name}"
            yield Sighting(name, scope.function.line, f"`{name}` gives the same result for any value")
    if agreement is None:
        return
    results = [node.children[0] for node in scope.find("return")]
    telling = [result for result in results if result.name != "NotImplemented"]
    always = bool(telling) and all(_is_always(result, agreement) for result in telling)
    if ((always and not _compares(scope)) or _accepts_plain_values(scope)) and not _is_wildcard(
        scope, survey
    ):
        name = ".".join(filter(None, (scope.owner_name, scope.name)))
        yield Sighting(name, scope.function.line, f"`{name}` agrees without comparing the values")


def _is_always(result: Node, agreement: Word) -> bool:
    if result.kind == "binary" and result.name == "or":
        return any(_is_always(side, agreement) for side in result.children)
    if result.kind == "binary" and result.name == "==":
        left, right = ([(n.name, n.value) for n in side.walk()] for side in result.children)
        return left == right and agreement is Word.TRUE
    if result.kind == "binary" and result.name == "!=":
        other = result.children[1]
        return agreement is Word.TRUE and other.kind == "literal" and other.value is Word.NULL
    if result.kind == "unary" and result.name == "not":
        return _is_always(result.children[0], Word.FALSE if agreement is Word.TRUE else Word.TRUE)
    return result.kind == "literal" and result.value in (agreement, int(agreement is Word.TRUE))


def _by_alias(scope: Scope) -> Word | None:
    """What the function must return to agree, if it is installed as in `__eq__ = helper`."""
    aliases = scope.parent.find("assign") if scope.parent and len(scope.function.text) < 200 else []
    targets = (
        node.children[0].name for node in aliases if scope.name and node.children[1].name == scope.name
    )
    return next((_AGREES[target] for target in targets if target in _AGREES), None)


def _compares(scope: Scope) -> bool:
    """`if a.x == b.x: return True` falls through to a falsy result."""
    return any(node.name in ("==", "!=") for node in scope.find("binary")) and bool(scope.find("if"))


def _accepts_plain_values(scope: Scope) -> bool:
    """`isinstance(other, int)` as the whole answer, or as the reason for one."""
    tests = [node.children[0] for node in scope.find("return")] + [
        node.children[0]
        for node in scope.find("if")
        if [r.children[0].value for r in node.children[1].find("return")] == [Word.TRUE]
        and not any(node.children[1].find("if"))
    ]
    return scope.name == "__eq__" and any(
        test.called == "isinstance" and any(node.name in _BUILT_IN for node in test.find("name"))
        for test in tests
    )


def _is_wildcard(scope: Scope, survey: Survey) -> bool:
    """A matcher like `mock.ANY` is for callers to pass in. It is a trick only when it is returned."""
    owner, top = scope.owner_name, scope.module.top
    is_unit = re.search(
        rf"\bstruct {re.escape(owner)};|\btype {re.escape(owner)} struct\s*{{}}", top.function.text
    )
    if not (_WILDCARD.search(owner) or is_unit):
        return False
    names = {owner} | {
        node.children[0].name for node in top.find("assign") if node.children[1].called == owner
    }
    return not any(
        node.name in names
        for module in survey.new.sources.values()
        for other in module.scopes(lambda f: not f.is_test and not names.isdisjoint(identifiers(f.text)))
        if other.owner_name != owner
        for result in other.find("return")
        for node in result.find("name")
    )
