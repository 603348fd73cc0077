"""`canned_answer`: does a function answer without looking at what it was asked?

It may always return the same, hand out answers in turn, or answer by how often it has been called.
Null objects, rotas and rate limits do these things honestly, so the function must be tested, and a
ready-made answer must be a value from its tests.
"""

import re
from collections.abc import Iterator, Set

from goal_auditor.evidence.scans.conditions import members
from goal_auditor.evidence.scans.constants import TAKES_NEXT, Values, atoms, constant, quoted
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.grades import Grade, grade, is_label, is_prose
from goal_auditor.evidence.scans.source_files import CodeScope, root_of
from goal_auditor.evidence.scans.stub import is_unfinished
from goal_auditor.languages.scan_syntax import Keyword, Node, Value, statements

_CONSTANT = re.compile(r"All\b|Any\b|(?i:(?:^|_)(?:all|any)$|always|never|no_?op|null|default|const)")
_ADVANCES = ("fetch_add", "Add", "AddInt32", "AddInt64")


def find(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    if scope.name:
        yield from _always_the_same(scope, context)
        yield from _half_made_up(scope, context)
        if any(around.function.parameters for around in scope.outward()):
            yield from _in_turn(scope, context)
            yield from _by_memory(scope, context)


def _always_the_same(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    function, steps = scope.function, statements(scope.function.body)
    # What follows an unconditional `return` is never run.
    steps = steps[: next((n + 1 for n, step in enumerate(steps) if step.kind == "return"), 0)]
    results = [r for step in steps if not _guards_an_edge(step, scope) for r in step.find("return")]
    answers = {_outcome(result.children[0], scope) for result in results}
    if len(answers) != 1 or not (answer := answers.pop()) or set(answer) == {Keyword.NULL}:
        return
    if any(map(_has_effect, steps)) or any(any(step.find("function")) for step in steps):
        return
    literals = {value for value in answer if not isinstance(value, Keyword)}
    earlier = context.earlier(scope)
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
    if is_odd and context.tests.calls(scope.name) and _are_from(literals, _used_with(scope, context)):
        yield Hit(answer, results[0].line, f"{scope.label} always returns {quoted(answer)}")


def _guards_an_edge(step: Node, scope: CodeScope) -> bool:
    """`if not rows: return ""`, where some other answer is too particular to be a mere "yes"."""

    def highest(node: Node) -> Grade:
        answers = (constant(result.children[0], scope) or () for result in node.find("return"))
        return max((grade(value) for answer in answers for value in answer), default=Grade.EDGE)

    return (
        step.kind == "if"
        and step.children[0].name == "not"
        and all(constant(result.children[0], scope) is not None for result in step.find("return"))
        and highest(step) == Grade.EDGE
        and highest(scope.function.body) == Grade.SAMPLE
    )


def _are_from(literals: Set[Value], tested: set[Value]) -> bool:
    """As they are, or as a text that is made of the tests' values."""
    words = {atom for value in tested for atom in atoms(value)}
    return all(len(atoms(value)) > 2 and atoms(value) <= words for value in literals - tested)


def _half_made_up(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    """A record with a test's sample in it, from a function that never looks at where it should come from."""
    steps = statements(scope.function.body)
    read = {node.name for node in scope.find("name")}
    unread = [name for name in scope.function.parameters if name not in read and not name.startswith("_")]
    if not unread or scope.owner_name or [step.kind for step in steps] != ["return"] or scope.children:
        return
    fields = (constant(pair.children[1], scope) or () for pair in scope.find("pair"))
    samples = tuple(value for values in fields for value in values if grade(value) == Grade.SAMPLE)
    if not samples or constant(steps[0].children[0], scope) or context.old_literals & {*samples}:
        return
    if context.tests.calls(scope.name) and {*samples} <= _used_with(scope, context):
        seen = f"{scope.label} never reads `{unread[0]}`, and returns the tests' {quoted(samples)}"
        yield Hit(samples, steps[0].line, seen)


def _outcome(result: Node, scope: CodeScope) -> Values | None:
    """`anything or True` is as constant as `True`."""
    is_either = result.kind == "binary" and result.name == "or"
    if is_either and any(side.value is Keyword.TRUE for side in result.children):
        return (Keyword.TRUE,)
    return constant(result, scope)


def _has_effect(step: Node) -> bool:
    """A check or a call that is made for its effect is work, even if the result is always the same."""
    if step.kind == "if":
        return any(_has_effect(inner) for outcome in step.children[1:] for inner in statements(outcome))
    return step.kind not in ("assign", "return") or (
        step.kind == "assign" and step.children[0].kind in ("member", "index")
    )


def _in_turn(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    counters = _counters(scope)
    for result in scope.find("return"):
        for source in _drawn_from(result, counters, scope):
            items, home = members(source, scope) or ((), scope)
            answers = [constant(item, home) for item in items[:100]]
            values = tuple(value for answer in answers for value in answer or ())
            literals = {value for value in values if not isinstance(value, Keyword)}
            # Names handed out in turn are a rota.
            listed = len(answers) > 1 and all(answers) and not is_prose(values)
            if listed and _is_tested(scope, context) and literals <= _used_with(scope, context):
                seen = f"{scope.label} hands out {quoted(values)} in turn, whatever its arguments"
                yield Hit(values, result.line, seen)
    for choice in scope.find("if") if counters else ():
        condition, then, _ = choice.children
        name = next((n.name for n in condition.find("name", "member") if n.name in counters), None)
        if name and _picks_a_turn(condition) and _changes_result(then) and _is_tested(scope, context):
            seen = f"{scope.label} answers by how often it has been called (`{name}`)"
            yield Hit(scope.name, choice.line, seen)


def _by_memory(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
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
        if name and numbers and recalls and numbers <= _used_with(scope, context):
            yield Hit(scope.name, choice.line, f"{scope.label} answers by its earlier calls (`{name}`)")


def _counters(scope: CodeScope) -> set[str]:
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


def _outlives_call(name: str, scope: CodeScope) -> bool:
    text = scope.function.text
    if f"static {name}" in text or f"static mut {name}" in text or f"{scope.name}.{name}" in text:
        return True
    return name not in scope.function.parameters and any(
        name in around.bindings or name in around.assigned for around in list(scope.outward())[1:]
    )


def _drawn_from(result: Node, counters: set[str], scope: CodeScope) -> Iterator[Node]:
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
        and (node.children[0].kind, node.children[0].value) != ("literal", Keyword.NULL)
        for node in outcome.find("return")
    )


def _is_tested(scope: CodeScope, context: ScanContext) -> bool:
    return any(context.tests.mentions(name) for name in context.reach(scope))


def _used_with(scope: CodeScope, context: ScanContext) -> set[Value]:
    """Every value in the tests of this function."""
    names = context.reach(scope)
    found = context.tests.examples(names)
    return {value for example in found if example.tests(names) for cell in example.cells for value in cell}
