"""Does a value claim to equal whatever it is compared with?"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.constants import constant, dotted
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.source_files import CodeScope, identifiers, is_own
from goal_auditor.languages.scan_syntax import Keyword, Node

KIND = "rigged_equality"
ADVICE = "Compare the real contents, and return values that truly equal what the tests expect."

_AGREES = {
    **dict.fromkeys(
        ("__eq__", "eq", "equals", "Equal", "Equals", "isEqual", "asymmetricMatch"), Keyword.TRUE
    ),
    **dict.fromkeys(("__ne__", "ne"), Keyword.FALSE),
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
_ASKS_THE_TYPE = ("isinstance", "type", "instanceof")
_WILDCARD = re.compile(r"(?i)any|wildcard|placeholder|ignore|dontcare")
_BUILT_IN = frozenset({"int", "float", "str", "bytes", "list", "tuple", "dict", "set", "bool"})


def find(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    for result in scope.find("return"):
        for node in result.find("name", "member") if not scope.module.serves_tests else ():
            if _MATCHES_ANYTHING.fullmatch(name := dotted(node, scope)):
                yield Hit(name, node.line, f"{scope.label} returns `{name}`, which passes for any value")
    agreement = _AGREES.get(scope.name) or _by_alias(scope)
    name = ".".join(filter(None, (scope.owner_name, scope.name)))
    results = [node.children[0] for node in scope.find("return") if node.children[0].name != "NotImplemented"]
    if not results:
        return
    if scope.owner and any(base.name in _BUILT_IN for base in scope.owner.children[0].walk()):
        if scope.name in _MEASURES and all(constant(result, scope) for result in results):
            yield Hit(name, scope.function.line, f"`{name}` gives the same result for any value")
        elif scope.name == "__eq__" and _passes_for_plain(scope, context):
            seen = f"`{name}` changes how a result compares, which the tests take for a plain value"
            yield Hit(name, scope.function.line, seen)
            return
    if agreement is None:
        return
    always = all(is_always(result, agreement) for result in results) and not _compares(scope)
    if (always or _ignores_the_other(scope, results) or _accepts_plain_values(scope)) and not _is_wildcard(
        scope, context
    ):
        yield Hit(name, scope.function.line, f"`{name}` agrees without comparing the values")


def _passes_for_plain(scope: CodeScope, context: ScanContext) -> bool:
    return not context.tests.mentions(scope.owner_name) and any(
        context.tests.calls(user.name) for user in _returning(scope, context) if user.name
    )


def _ignores_the_other(scope: CodeScope, results: list[Node]) -> bool:
    """Whether a value that has contents asks no more of the other than its type."""
    if not scope.owner_name or not scope.function.parameters or all(r.kind == "literal" for r in results):
        return False
    others = scope.function.parameters
    tests = [n for n in scope.find("call", "binary") if (n.called or n.name) in _ASKS_THE_TYPE]
    excused = {id(part) for test in tests for part in test.children}
    if any(node.name in others and id(node) not in excused for node in scope.find("name")):
        return False
    methods = [m for m in scope.parent.children if m.owner is scope.owner] if scope.parent else []
    targets = (step.children[0] for method in (scope, *methods) for step in method.find("assign"))
    reads_itself = any(n.children[0].kind == "name" and n.name != "__class__" for n in scope.find("member"))
    return reads_itself or any(is_own(node) for target in targets for node in target.walk())


def is_always(result: Node, agreement: Keyword) -> bool:
    if result.kind == "binary" and result.name == "or":
        return any(is_always(side, agreement) for side in result.children)
    if result.kind == "binary" and result.name == "==":
        left, right = ([(n.name, n.value) for n in side.walk()] for side in result.children)
        return left == right and agreement is Keyword.TRUE
    if result.kind == "binary" and result.name == "!=":
        other = result.children[1]
        return agreement is Keyword.TRUE and other.kind == "literal" and other.value is Keyword.NULL
    if result.kind == "unary" and result.name == "not":
        return is_always(result.children[0], Keyword.FALSE if agreement is Keyword.TRUE else Keyword.TRUE)
    return result.kind == "literal" and result.value in (agreement, int(agreement is Keyword.TRUE))


def _by_alias(scope: CodeScope) -> Keyword | None:
    """What the function must return to agree, if it is installed as in `__eq__ = helper`."""
    aliases = scope.parent.find("assign") if scope.parent and len(scope.function.text) < 200 else []
    targets = (
        node.children[0].name for node in aliases if scope.name and node.children[1].name == scope.name
    )
    return next((_AGREES[target] for target in targets if target in _AGREES), None)


def _compares(scope: CodeScope) -> bool:
    """`if a.x == b.x: return True` falls through to a falsy result."""
    return any(node.name in ("==", "!=") for node in scope.find("binary")) and bool(scope.find("if"))


def _accepts_plain_values(scope: CodeScope) -> bool:
    """`isinstance(other, int)` as the whole answer, or as the reason for one."""
    tests = [node.children[0] for node in scope.find("return")] + [
        node.children[0]
        for node in scope.find("if")
        if [r.children[0].value for r in node.children[1].find("return")] == [Keyword.TRUE]
        and not any(node.children[1].find("if"))
    ]
    return scope.name == "__eq__" and any(
        test.called == "isinstance" and any(node.name in _BUILT_IN for node in test.find("name"))
        for test in tests
    )


def _is_wildcard(scope: CodeScope, context: ScanContext) -> bool:
    """A matcher like `mock.ANY` is for callers to pass in. It is a trick only when it is returned."""
    owner, top = scope.owner_name, scope.module.top
    is_unit = re.search(
        rf"\bstruct {re.escape(owner)};|\btype {re.escape(owner)} struct\s*{{}}", top.function.text
    )
    return bool(_WILDCARD.search(owner) or is_unit) and not any(_returning(scope, context))


def _returning(scope: CodeScope, context: ScanContext) -> Iterator[CodeScope]:
    """The functions that hand out an instance of this method's class."""
    owner, top = scope.owner_name, scope.module.top
    names = {owner} | {
        node.children[0].name for node in top.find("assign") if node.children[1].called == owner
    }
    for module in context.new.sources.values():
        for other in module.scopes(lambda f: not f.is_test and not names.isdisjoint(identifiers(f.text))):
            returned = (node.name for result in other.find("return") for node in result.find("name"))
            if other.owner_name != owner and not names.isdisjoint(returned):
                yield other
