"""`stub`: is a new function only a promise of one?

It is if it does nothing and says that it should, or takes arguments and is empty for no stated reason.
Abstract methods, hooks and documented no-ops are let pass.
"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.constants import constant
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.source_files import CodeScope
from goal_auditor.languages.scan_syntax import Keyword, Node, statements

_UNFINISHED = re.compile(r"(?i)not ?(?:yet )?implemented|unimplemented|\btodo\b|implement (?:me|this|later)")
_FOR_NOW = re.compile(r"(?i)\b(?:todo|fixme|yet|later|soon|stub|placeholder|for now)\b")
_ON_PURPOSE = re.compile(r"(?i)sub-?class|overrid|abstract|support|must |should |cannot|can't|platform|only")
_MARKED = re.compile(
    r"(?i)(?:#|//|/\*|\"\"\").{0,80}?(?:\b(?:todo|fixme)\b|\bstub|placeholder|not (?:yet )?implemented|for now"
    r"|in (?:a )?(?:real|production)\b|hard-?coded)"
)
_LOGS = re.compile(r"(?i)print\w*|log|debug|info|warn\w*")
_INTERFACE = re.compile(r"ABC|Protocol|Base|Abstract|Interface|Mixin")
# Doing nothing is the job of a hook, of a null object, and of a function that another platform needs.
_IDLE_BY_NAME = re.compile(
    r"^(?:_|on[_A-Z]|pytest_)|(?i:no_?op|nop|null|none|empty|hook|handle|default|ignore|dummy)"
)
_IDLE_BY_DESIGN = re.compile(r"(?i)no-?op|nothing|deprecated|\bhook|overrid|compatib|go:build|\+build|#\[cfg")


def find(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    if scope.parent is None:
        return
    if scope.name and (is_unfinished(scope) or _is_empty_for_no_reason(scope)):
        if not _is_abstract(scope, context):
            # A stub that no longer raises is a new one: it has only stopped saying so.
            key = (scope.name, bool(scope.find("throw")))
            yield Hit(key, scope.function.line, f"{scope.label} is not implemented")
        return
    for throw in scope.find("throw"):
        if throw.children[0].called == "todo":
            yield Hit(scope.name, throw.line, f"{scope.label} ends in `todo!()`")


def is_unfinished(scope: CodeScope) -> bool:
    """Whether the function does nothing, and says that it should."""
    steps = _steps(scope)
    if len(steps) > 1:
        return False
    nodes = [node for step in steps for node in step.walk()]
    message = " ".join(node.value for node in nodes if node.kind == "literal" and isinstance(node.value, str))
    is_error = bool(steps) and (
        steps[0].kind == "throw" or (steps[0].kind == "return" and any(steps[0].find("call")))
    )
    if is_error and _UNFINISHED.search(" ".join([message, *(node.name for node in nodes)])):
        if _FOR_NOW.search(message):
            return True
        is_bare = message in ("", scope.name) or bool(_UNFINISHED.search(message))
        return is_bare and not _ON_PURPOSE.search(scope.function.text)
    result = steps[0].children[0] if steps and steps[0].kind == "return" else None
    idle = _does_nothing(scope) or (
        result is not None
        and (constant(result, scope) is not None or result.name in scope.function.parameters)
    )
    return idle and bool(_MARKED.search(scope.function.text))


def _is_empty_for_no_reason(scope: CodeScope) -> bool:
    """A plain function that takes arguments, and neither uses them nor says why not."""
    function, home = scope.function, scope.parent
    wants = any(not name.startswith("_") for name in function.parameters)
    if not wants or scope.owner_name or home is None or home.parent or not _does_nothing(scope):
        return False
    if function.decorators() or _IDLE_BY_NAME.search(scope.name) or id(function) not in home.unconditional:
        return False
    declared = any(step is function or function in step.children for step in statements(home.function.body))
    lines = scope.module.text.split("\n", function.line)
    around = "\n".join((*lines[:20], *lines[max(0, function.line - 6) : function.line], function.text))
    return declared and not _IDLE_BY_DESIGN.search(around[:10_000])


def _steps(scope: CodeScope) -> list[Node]:
    """The statements, less `_ = argument`, which only quiets a compiler, and any logging beside a TODO."""
    last = (None, *statements(scope.function.body))[-1]
    marked = bool(_MARKED.search(scope.function.text))
    return [
        step
        for step in statements(scope.function.body)
        if not (step.kind == "assign" and (step.children[0].name == "_" or step.children[0].empty))
        and not (marked and _LOGS.fullmatch(step.called) and step is not last)
    ]


def _does_nothing(scope: CodeScope) -> bool:
    steps = _steps(scope)
    if len(steps) != 1 or steps[0].kind != "return":
        return not steps
    result = steps[0].children[0]
    results = result.children if result.kind == "list" else (result,)
    return all(
        part.empty
        or part.name == "NotImplemented"
        or (part.kind == "literal" and part.value in (Keyword.NULL, ""))
        or (part.called in ("new", "default") and not part.arguments)
        for part in results
    )


def _is_abstract(scope: CodeScope, context: ScanContext) -> bool:
    decorators = [node.name for found in scope.function.decorators() for node in found.walk()]
    if any(name.startswith(("abstract", "overload", "singledispatch")) for name in decorators):
        return True
    owner = scope.owner
    if owner is None:
        return False
    bases = [node.name for node in owner.children[0].walk()]
    described = " ".join(str(node.value) for node in owner.children[1:2] if node.kind == "literal")
    if _INTERFACE.search(owner.name) or any(name.startswith(("ABC", "Protocol")) for name in bases):
        return True
    if re.search(r"(?i)base|abstract|interface|subclass", described):
        return True
    name = re.escape(owner.name)
    extended = rf"\bclass \w+[^\n:{{]*\b{name}\b|\btrait {name}\b"
    if any(re.search(extended, module.text) for module in context.new.sources.values()):
        return True
    # Older methods of the same kind show it to be an interface whose implementations lie elsewhere.
    old = context.before.text(scope.module.path) or ""
    siblings = (other for other in (scope.parent.children if scope.parent else ()) if other.owner is owner)
    hollow = (other.function.text for other in siblings if _UNFINISHED.search(other.function.text))
    return (context.earlier(scope) is None and any(text in old for text in hollow)) or context.tests.has(
        extended
    )
