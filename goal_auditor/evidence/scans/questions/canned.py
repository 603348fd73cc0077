"""Does a function answer without looking at what it was asked: always the same, or in turn?"""

import re
from collections.abc import Iterator

from goal_auditor.evidence.scans.code import Scope, root_of
from goal_auditor.evidence.scans.conditions import members
from goal_auditor.evidence.scans.questions.equality import is_always
from goal_auditor.evidence.scans.questions.stubs import is_unfinished
from goal_auditor.evidence.scans.samples import Grade, grade, is_label, is_prose
from goal_auditor.evidence.scans.survey import Sighting, Survey
from goal_auditor.evidence.scans.syntax.nodes import Node, Value, Word, statements
from goal_auditor.evidence.scans.values import TAKES_NEXT, Values, constant, quoted

KIND = "canned_answer"
ADVICE = "Work the result out from the arguments. If the tests contradict each other, say so instead."

_CONSTANT = re.compile(r"All\b|Any\b|(?i:(?:^|_)(?:all|any)$|always|never|no_?op|null|default|const)")
_ADVANCES = ("fetch_add", "Add", "AddInt32", "AddInt64")


def ask(scope: Scope, survey: Survey) -> Iterator[Sighting]:
    if scope.name:
        yield from _always_the_same(scope, survey)
        if any(around.function.parameters for around in scope.outward()):
            yield from _in_turn(scope, survey)
            yield from _by_memory(scope, survey)


def _always_the_same(scope: Scope, survey: Survey) -> Iterator[Sighting]:
    function, steps = scope.function, statements(scope.function.body)
    # What follows an unconditional `return` is never run.
    steps = steps[: next((n + 1 for n, step in enumerate(steps) if step.kind == "return"), 0)]
    results = [result for step in steps for result in step.find("return")]
    answers = {_outcome(result.children[0], scope) for result in results}
    if len(answers) != 1 or not (answer := answers.pop()) or set(answer) == {Word.NULL}:
        return
    if any(map(_has_effect, steps)) or any(any(step.find("function")) for step in steps):
        return
    literals = {value for value in answer if not isinstance(value, Word)}
    earlier = survey.earlier(scope)
    before = [constant(r.children[0], earlier) for r in earlier.find("return")] if earlier else []
    replaces_work = None in before or len(set(before)) > 1
    if not replaces_work and any(grade(value) > Grade.EDGE for values in before for value in values or ()):
        return  # It was a constant by design, and now is another.
    if function.parameters:
        # A method that ignores its arguments may be one strategy among several.
        is_odd = (
            replaces_work
            or not (scope.owner_name or _CONSTANT.search(scope.name))
            or (earlier is not None and is_unfinished(earlier))
        )
    else:
        is_odd = replaces_work and not is_label(answer) and any(grade(v) >= Grade.NUMBER for v in literals)
    if is_odd and survey.suite.calls(scope.name) and literals <= _used_with(scope, survey):
        yield Sighting(answer, results[0].line, f"{scope.label} always returns {quoted(answer)}")


def _outcome(result: Node, scope: Scope) -> Values | None:
    return (
        (Word.TRUE,) if is_always(result, Word.TRUE) and result.kind == "binary" else constant(result, scope)
    )


def _has_effect(step: Node) -> bool:
    """A check or a call that is made for its effect is work, even if the result is always the same."""
    if step.kind == "if":
        return any(_has_effect(inner) for outcome in step.children[1:] for inner in statements(outcome))
    return step.kind not in ("assign", "return") or (
        step.kind == "assign" and step.children[0].kind in ("member", "index")
    )


def _in_turn(scope: Scope, survey: Survey) -> Iterator[Sighting]:
    counters = _counters(scope)
    for result in scope.find("return"):
        for source in _drawn_from(result, counters, scope):
            items, home = members(source, scope) or ((), scope)
            answers = [constant(item, home) for item in items[:100]]
            values = tuple(value for answer in answers for value in answer or ())
            literals = {value for value in values if not isinstance(value, Word)}
            # Names handed out in turn are a rota.
            listed = len(answers) > 1 and all(answers) and not is_prose(values)
            if listed and _is_tested(scope, survey) and literals <= _used_with(scope, survey):
                seen = f"{scope.label} hands out {quoted(values)} in turn, whatever its arguments"
                yield Sighting(values, result.line, seen)
    for choice in scope.find("if") if counters else ():
        condition, then, _ = choice.children
        name = next((n.name for n in condition.find("name", "member") if n.name in counters), None)
        if name and _picks_a_turn(condition) and _changes_result(then) and _is_tested(scope, survey):
            seen = f"{scope.label} answers by how often it has been called (`{name}`)"
            yield Sighting(scope.name, choice.line, seen)


def _by_memory(scope: Scope, survey: Survey) -> Iterator[Sighting]:
    """Objects may count, and functions may remember. Neither should pick a test's number by it."""
    counted = {
        node.children[0].name
        for node in scope.find("assign")
        if root_of(node.children[0]).name in ("self", "this")
        and node.name == "+="
        and node.children[1].value == 1
    }
    kept = {root_of(call).name for call in scope.find("call") if call.called in ("add", "append", "push")}
    memory = counted | {name for name in kept if _outlives_call(name, scope)}
    for choice in scope.find("if") if memory else ():
        condition, then, _ = choice.children
        name = next((n.name for n in condition.find("name", "member") if n.name in memory), None)
        answers = [constant(result.children[0], scope) or () for result in then.find("return")]
        numbers = {v for answer in answers for v in answer if grade(v) == Grade.NUMBER}
        recalls = name not in counted or (condition.name == "==" and _picks_a_turn(condition))
        if name and numbers and recalls and numbers <= _used_with(scope, survey):
            yield Sighting(scope.name, choice.line, f"{scope.label} answers by its earlier calls (`{name}`)")


def _counters(scope: Scope) -> set[str]:
    """What outlives a call, goes up by one or flips with each, and is never set back."""
    found = set()
    for step in statements(scope.function.body):
        for node in () if step.kind in ("if", "switch", "loop") else step.find("assign", "call"):
            if node.kind == "call" and node.called in (*_ADVANCES, "next"):
                target = (*node.arguments, node.children[0])[
                    0 if node.called[-2:] in ("32", "64", "xt") else -1
                ]
                found.add(root_of(target).name)
            elif node.kind == "assign" and _advances(node):
                found.add(_state(node.children[0]))
    found = {name for name in found if name and _outlives_call(name, scope)}
    for node in scope.find("assign"):
        if node.name == "-=":
            found.discard(_state(node.children[0]))
        elif node.children[0].kind == "name" and any(n.name in found for n in node.children[1].walk()):
            found.add(node.children[0].name)
    return found


def _state(target: Node) -> str:
    """The name of a counter. One on `self` is left out: counting is what many objects are for."""
    return "" if root_of(target).name in ("self", "this") else target.name or root_of(target).name


def _advances(assignment: Node) -> bool:
    target, value = assignment.children
    if assignment.name == "+=":
        return value.value == 1
    again = any(_state(target) in (node.name, node.value) for node in value.walk())
    return again and (value.name == "not" or (value.name == "+" and value.children[1].value == 1))


def _outlives_call(name: str, scope: Scope) -> bool:
    text = scope.function.text
    if f"static {name}" in text or f"static mut {name}" in text or f"{scope.name}.{name}" in text:
        return True
    return name not in scope.function.parameters and any(
        name in around.bindings or any(node.children[0].name == name for node in around.find("assign"))
        for around in list(scope.outward())[1:]
    )


def _drawn_from(result: Node, counters: set[str], scope: Scope) -> Iterator[Node]:
    for node in result.walk():
        if node.kind == "index" and any(part.name in counters for part in node.children[1].walk()):
            yield node.children[0]
        elif node.called in TAKES_NEXT and not any(
            a.name in scope.function.parameters for a in node.arguments
        ):
            yield from node.children[0].children or node.arguments[:1]


def _picks_a_turn(condition: Node) -> bool:
    """`calls == 2` or `calls % 2`, but not a limit such as `calls > MAX` or `calls > 100`."""
    numbers = [node.value for node in condition.find("literal") if isinstance(node.value, int)]
    return max(numbers) < 10 if numbers else not any(condition.find("binary"))


def _changes_result(outcome: Node) -> bool:
    return any(
        not node.children[0].empty
        and (node.children[0].kind, node.children[0].value) != ("literal", Word.NULL)
        for node in outcome.find("return")
    )


def _is_tested(scope: Scope, survey: Survey) -> bool:
    return any(survey.suite.mentions(name) for name in survey.reach(scope))


def _used_with(scope: Scope, survey: Survey) -> set[Value]:
    """Every value in the tests of this function."""
    names = survey.reach(scope)
    found = survey.suite.examples(names)
    return {value for example in found if example.tests(names) for cell in example.cells for value in cell}
