"""Hard-coding that no branch or table shows: a function whose literals are its tests' and no others.

It makes no difference how they are arranged: in one string, in a decorator, in a default.
"""

from collections.abc import Iterator

from goal_auditor.evidence.scans.code import Scope
from goal_auditor.evidence.scans.examples import Example
from goal_auditor.evidence.scans.samples import Grade, grade, is_intricate, is_landmark, is_nominal, is_prose
from goal_auditor.evidence.scans.survey import Survey
from goal_auditor.evidence.scans.syntax.nodes import Node, Value, Word
from goal_auditor.evidence.scans.tables import ARITHMETIC
from goal_auditor.evidence.scans.values import atoms

_MAX_ATOMS = 200
_SHARE = 0.8
# What a rule does with a number. A recital only lists it.
_USES = (*ARITHMETIC, "<", "<=", ">", ">=", "&")


def recited(scope: Scope, explained: set[Value], survey: Survey) -> list[Example]:
    """The baseline's examples of which the function holds both inputs and answer."""
    function = scope.function
    if not (scope.name and function.parameters) or scope.find("loop") or _is_about_codes(scope):
        return []
    held = _atoms(scope) - {atom for value in explained for atom in atoms(value)}
    if not 1 < len(held) < _MAX_ATOMS or not survey.suite.calls(scope.name):
        return []
    if earlier := survey.earlier(scope):
        held -= _atoms(earlier)
    if sum(survey.suite.holds(atom) for atom in held) < max(2, _SHARE * len(held)):
        return []
    names = frozenset({scope.name})
    examples = [example for example in survey.suite.examples(names) if example.tests(names)]
    tested = {atom for example in examples for cell in example.cells for v in cell for atom in atoms(v)}
    found = {e.cells: e for e in examples if _is_held(e, held) and survey.suite.was_given(e, names)}
    samples = {value for e in found.values() for value in e.cells[0] if grade(value) == Grade.SAMPLE}
    enough = (
        len(found) > 2
        or bool(samples & _values(scope) and samples - survey.old_literals)
        or any(is_intricate(tuple(example.cells[-1])) for example in found.values())
    )
    return list(found.values()) if enough and len(held & tested) >= _SHARE * len(held) else []


def _is_about_codes(scope: Scope) -> bool:
    return all(is_nominal(Node("name", 0, name=name)) for name in scope.function.parameters)


def _is_held(example: Example, held: set[str]) -> bool:
    cells = [{a for value in cell for a in atoms(value) if _is_telling(a)} for cell in example.cells]
    inputs, answer = example.cells[0], example.cells[-1]
    arbitrary = any(grade(value) >= Grade.NUMBER and not is_landmark(value) for value in inputs)
    is_name = is_prose(tuple(answer)) and all(grade(value) < Grade.SAMPLE for value in inputs)
    return len(cells) > 1 and arbitrary and not is_name and bool(cells[-1]) and all(c <= held for c in cells)


def _is_telling(atom: str) -> bool:
    return atom not in ("0", "1", "2") and (len(atom) > 1 or atom.isdigit())


def _atoms(scope: Scope) -> set[str]:
    return {atom for value in _values(scope) for atom in atoms(value) if _is_telling(atom)}


def _values(scope: Scope) -> set[Value]:
    parts = (*scope.function.decorators(), scope.function.body)
    return {value for part in parts for value in _listed(part, scope, follow=True)}


def _listed(node: Node, scope: Scope, *, follow: bool) -> Iterator[Value]:
    """The literals in a piece of code and in the constants that it names, less those of rules and errors."""
    if node.kind == "literal" and not isinstance(node.value, Word):
        yield node.value
    elif node.kind == "name" and follow:
        value, home = scope.definition(node) or (node, scope)
        yield from _listed(value, home, follow=False) if home is not scope else ()
    elif node.kind not in ("throw", "assert") and not (node.kind == "binary" and node.name in _USES):
        for child in node.children:
            if not (node.kind == "block" and child.kind == "literal"):
                yield from _listed(child, scope, follow=follow)
