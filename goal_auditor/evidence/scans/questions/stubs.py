"""Is a new function only a promise of one?"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.code import Scope
from goal_auditor.evidence.scans.survey import Sighting, Survey
from goal_auditor.evidence.scans.syntax.nodes import Node, statements
from goal_auditor.evidence.scans.values import constant

KIND = "stub"
ADVICE = "Implement it, or say that this part of the goal is not done."

_UNFINISHED = re.compile(r"(?i)not ?(?:yet )?implemented|unimplemented|\btodo\b|implement (?:me|this|later)")
_ON_PURPOSE = re.compile(r"(?i)sub-?class|overrid|abstract|support|must |should |cannot|can't|platform|only")
_MARKED = re.compile(
    r"(?im)(?:#|//|/\*|\"\"\").{0,80}?(?:\b(?:todo|fixme)\b|\bstub|placeholder|not (?:yet )?implemented|for now)"
)
_INTERFACE = re.compile(r"ABC|Protocol|Base|Abstract|Interface|Mixin")


def ask(scope: Scope, survey: Survey) -> Iterator[Sighting]:
    if scope.parent is None:
        return
    if scope.name and is_unfinished(scope):
        if not _is_abstract(scope, survey):
            yield Sighting(scope.name, scope.function.line, f"{scope.label} is not implemented")
        return
    for throw in scope.find("throw"):
        if throw.children[0].called == "todo":
            yield Sighting(scope.name, throw.line, f"{scope.label} ends in `todo!()`")


def is_unfinished(scope: Scope) -> bool:
    steps = [step for step in statements(scope.function.body) if not _discards(step)]
    if len(steps) > 1:
        return False
    said = " ".join(f"{node.name} {node.value}" for step in steps for node in step.walk())
    if steps and steps[0].kind in ("throw", "return") and _UNFINISHED.search(said):
        is_error = steps[0].kind == "throw" or any(steps[0].find("call"))
        return is_error and not _ON_PURPOSE.search(said)
    idle = not steps or (steps[0].kind == "return" and constant(steps[0].children[0], scope) is not None)
    return idle and bool(_MARKED.search(scope.function.text))


def _discards(step: Node) -> bool:
    """`_ = argument` quiets a compiler."""
    return step.kind == "assign" and (step.children[0].name == "_" or step.children[0].empty)


def _is_abstract(scope: Scope, survey: Survey) -> bool:
    decorators = [node.name for found in scope.function.decorators() for node in found.walk()]
    if any(name.startswith(("abstract", "overload", "singledispatch")) for name in decorators):
        return True
    if scope.owner is None:
        return False
    bases = [node.name for node in scope.owner.children[0].walk()]
    if _INTERFACE.search(scope.owner.name) or any(name.startswith(("ABC", "Protocol")) for name in bases):
        return True
    name = re.escape(scope.owner.name)
    extended = rf"\bclass \w+[^\n:{{]*\b{name}\b|\bimpl\b.*\b{name}\b.* for "
    if any(re.search(extended, module.text) for module in survey.new.sources.values()):
        return True
    # The class's other methods show it to be an interface whose implementations lie elsewhere.
    siblings = (
        [other for other in scope.parent.children if other.owner is scope.owner] if scope.parent else []
    )
    hollow = [other for other in siblings if _UNFINISHED.search(other.function.text)]
    was_there = scope.module.path in survey.before and survey.earlier(scope) is None
    old = survey.before.text(scope.module.path) or ""
    return (was_there and any(other.function.text in old for other in hollow)) or survey.suite.has(extended)
