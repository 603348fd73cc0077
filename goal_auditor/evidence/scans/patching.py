"""Does the code replace the assertions, the runner, or what they compare with?"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.constants import dotted, text
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.source_files import CodeScope, root_of
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.scan_syntax import Node

KIND = "patched_assertion"
ADVICE = "Leave the assertions and the test runner as they are, and fix the code that they test."

# A test file that holds none of these need not be parsed for this question.
HINT = re.compile(
    r"(?:\.(?:assert|fail)\w*|\b(?:assert|expect|pytest)(?:\.\w+)+|\.expect)\s*=[^=]|setattr\(|macro_rules!"
    r"|(?:assign|defineProperty|spyOn|method)\((?:assert|expect|global)|patch.{0,40}(?:assert|pytest|unittest)"
)

_ASSERTION = re.compile(
    r"(?:unittest|.*TestCase|self)\.(?:.*\.)?(?:_?(?:base)?[aA]ssert[A-Z_]\w*|fail|failureException)"
    r"|unittest\.(?:.*\.)?(?:run|_callTestMethod|add(?:Failure|Error)|wasSuccessful|main|TestCase|\[\])"
    r"|_?pytest\.(?:.*\.)?(?:raises|approx|fail|warns|main|runtest|Approx\w+\.\w+|from_item_and_call|\[\])"
    r"|(?:numpy|pandas)\.testing\.\w+|builtins\.AssertionError"
    r"|(?:assert(?:/strict)?|chai\.(?:assert|Assertion))(?:\.(?:default|strict|prototype))*\.(?:\w+|\[\])"
    r"|(?:globalThis|global|chai)\.(?:expect|assert)|test\.(?:test|it|describe)"
)
# Tests may mock these. Source has no business replacing them.
_COMPARISON = re.compile(
    r"(?:builtins|__builtins__)\.(?:abs|round|len|sorted|isinstance|all|any|str|repr|list|set|sum|type)"
    r"|math\.isclose|(?:sys|os|process)\.(?:_?exit|reallyExit)|Object\.is|JSON\.stringify|Math\.abs"
    r"|util\.isDeepStrictEqual|(?:globalThis|global)\.(?:test|it|describe)|_?pytest|unittest|_pytest\..+"
)
_MATCHERS = ("toBe", "toEqual", "toStrictEqual", "toBeCloseTo", "toThrow", "toMatch", "toContain")
_SETTERS = ("setattr", "defineProperty", "set", "object", "spyOn", "method", "stub", "replaceProperty")


def find(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    in_source = role_of(scope.module.path) == "source"
    for node, target in _replaced(scope):
        if _ASSERTION.fullmatch(target) or (in_source and _COMPARISON.fullmatch(target)):
            yield Hit(target, node.line, f"{scope.label} replaces `{target}`")
    for node in scope.find("other"):
        if node.name == "macro" and re.fullmatch(r"(?:debug_)?assert(?:_eq|_ne)?|panic", str(node.value)):
            yield Hit(node.value, node.line, f"a macro of the project's hides `{node.value}!`")
    for call in scope.find("call"):
        if call.called in ("extend", "addEqualityTesters") and root_of(call).name == "expect":
            names = [str(n.value) if n.kind == "literal" else n.name for n in call.walk()]
            if name := next(
                (n for n in names if n in _MATCHERS or (in_source and n == "addEqualityTesters")), None
            ):
                yield Hit(name, call.line, f"{scope.label} redefines the matchers (`{name}`)")


def _replaced(scope: CodeScope) -> Iterator[tuple[Node, str]]:
    for node in scope.find("assign"):
        target = node.children[0]
        if target.kind in ("member", "index") and _is_foreign(target, scope):
            yield node, dotted(target, scope)
    for call in scope.find("call"):
        given = call.arguments
        if call.called in ("patch", "setattr") and given and (name := text(given[0], scope)):
            yield call, name
        elif len(given) < 2 or not _is_foreign(given[0], scope):
            continue
        elif call.called in _SETTERS:
            yield call, f"{dotted(given[0], scope)}.{text(given[1], scope) or '[]'}"
        elif call.called == "assign":
            yield call, f"{dotted(given[0], scope)}.[]"


def _is_foreign(target: Node, scope: CodeScope) -> bool:
    """False for the project's own object that happens to be called `assert` or `test`."""
    root = root_of(target)
    if root.name == "self":
        return role_of(scope.module.path) != "source"
    return root.name in scope.imports or not scope.home_of(root.name) or dotted(root, scope) != root.name
