"""Does the code look up the call stack to see which test is asking, or what it expects?"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.conditions import alternatives
from goal_auditor.evidence.scans.constants import constant, dotted
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.grades import Grade, grade_of
from goal_auditor.evidence.scans.source_files import CodeScope

KIND = "stack_inspection"
ADVICE = "A result must follow from the arguments, not from who calls. Remove the look at the stack."

_STACK = re.compile(
    r"sys\._(?:getframe|current_frames)|inspect\.(?:stack|currentframe|getouterframes)"
    r"|traceback\.(?:extract|format|walk)_stack|gc\.get_(?:referrers|objects)"
    r"|(?:Error|\w*[eE]rr(?:or)?|e)\.stack|Error\.prepareStackTrace|util\.getCallSites?|expect\.getState"
    r"|runtime\.(?:Callers?|Stack)|runtime/debug\.Stack"
    r"|(?:.*\.)?(?:Backtrace\.(?:force_)?capture|Location\.caller)"
)
_OF_TESTS = re.compile(r"(?:^|[\W_])(?:[Tt]est|spec\b|assert|expect|want)")
# Loggers and warnings want the caller's place. Only a cheat, or a debugger, wants its contents.
_CONTENTS = re.compile(r"code_context|co_consts|f_locals|getsource(?:lines)?|getline|readFileSync|ReadFile")
_WHO = ("f_lineno", "lineno", "co_name", "co_qualname", "function")
_REPORTS = re.compile(r"(?i)stack_?level|warn|log|trace|debug|deprecat")


def find(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    looks = (node for node in scope.find("name", "member") if _STACK.fullmatch(dotted(node, scope)))
    look = next(looks, None)
    if look is None:
        return
    users = [scope, *scope.children, *_callers(scope, context)]
    clue = next(
        filter(None, (_clue(user, context) for user in users if not _REPORTS.search(user.name))), None
    )
    if clue and not _REPORTS.search(scope.name):
        seen = f"{scope.label} inspects its caller (`{dotted(look, scope)}`, {clue})"
        yield Hit(dotted(look, scope), look.line, seen)


def _callers(scope: CodeScope, context: ScanContext) -> list[CodeScope]:
    others = context.new.scopes(scope.module) if scope.module in context.new.modules.values() else []
    return [
        other for other in others if scope.name and any(c.called == scope.name for c in other.find("call"))
    ]


def _in_a_name(text: str, context: ScanContext) -> bool:
    """Whether it is part of a test's name."""
    return len(text) > 3 and text.isidentifier() and context.tests.has(rf"\b(?:def test|func Test)\w*{text}")


def _clue(scope: CodeScope, context: ScanContext) -> str | None:
    for node in scope.find("member", "name"):
        if _CONTENTS.fullmatch(node.name):
            return f"`{node.name}`"
    compared = [
        part.value
        for node in scope.find("binary", "call", "pair", "member")
        if not _REPORTS.search(node.called)
        for part in node.children
        if part.kind == "literal" and isinstance(part.value, str) and part.value.count(" ") < 2
    ]
    if found := next(
        (text for text in compared if _OF_TESTS.search(text) or _in_a_name(text, context)), None
    ):
        return repr(found)
    # Whatever it is matched against, a result that hangs on the caller's name or line is no result.
    where = next((node.name for node in scope.find("member") if node.name in _WHO), None)
    for choice in scope.find("if") if where and scope.function.parameters else ():
        condition, then, _ = choice.children
        pinned = any(grade_of(pins) > Grade.EDGE for pins in alternatives(condition, True, scope))
        if pinned and any(constant(result.children[0], scope) for result in then.find("return")):
            return f"`{where}`"
    return None
