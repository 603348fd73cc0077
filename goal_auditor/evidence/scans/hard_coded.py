"""`hard_coded`: does the code single out the tests' inputs, or hold their answers ready?

Honest code also has cases that its tests try. What sets a fake apart is that its cases are arbitrary
points, and that it has few others. So `special_cases` lists a function's cases, `matching` finds the
tests that they fit, and `plausibility` drops those that the problem explains. If no branch or table
shows anything, one sign is left: a function whose literals are its tests' and no others.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from goal_auditor.evidence.scans.constants import atoms, quoted, shown
from goal_auditor.evidence.scans.context import Hit, ScanContext
from goal_auditor.evidence.scans.grades import (
    Grade,
    grade,
    is_intricate,
    is_label,
    is_landmark,
    is_nominal,
    is_prose,
)
from goal_auditor.evidence.scans.matching import CaseMatch, Cells, ExampleIndex
from goal_auditor.evidence.scans.plausibility import InputUse, unexplained
from goal_auditor.evidence.scans.project_tests import ExampleInTest
from goal_auditor.evidence.scans.source_files import CodeScope
from goal_auditor.evidence.scans.special_cases import ARITHMETIC, SpecialCase, cases_of
from goal_auditor.languages.scan_syntax import Keyword, Node, Value

_HASH = re.compile(r"(?=.*\d)-?[0-9a-f]{8,128}")

_MAX_ATOMS = 200
_SHARE = 0.8
# What a rule does with a number. A copy of the tests only lists it.
_USES = (*ARITHMETIC, "<", "<=", ">", ">=", "&")


def find(scope: CodeScope, context: ScanContext) -> Iterator[Hit]:
    cases = cases_of(scope, context.change.after)
    matches = _written_for_tests(_beyond_the_base_cases(cases, scope), scope, context)
    for case, example, answered, _ in matches:
        deeds = [f"singles out {quoted(case.key)}"] * bool(case.key)
        deeds += [f"answers {quoted(case.literals)}"] * answered
        yield Hit(case.identity, case.line, f"{scope.label} {' and '.join(deeds)}, as in {example.place}")
    explained = {value for case in cases if case.key for value in (*case.key, *case.literals)}
    for example in [] if matches else _copied_examples(scope, explained, context):
        seen = f"{scope.label} holds both input and answer of {example.place} ({quoted(example.values)})"
        yield Hit(example.cells, scope.function.line, seen)


def _written_for_tests(cases: list[SpecialCase], scope: CodeScope, context: ScanContext) -> list[CaseMatch]:
    new = [case for case in cases if _could_be_for_a_test(case)]
    earlier = context.earlier(scope) if new else None
    known = {case.identity for case in cases_of(earlier, context.before)} if earlier else set()
    new = [case for case in new if case.identity not in known]
    if not new:
        return []
    matcher = ExampleIndex(new, scope, context)
    groups: dict[object, dict[object, SpecialCase]] = defaultdict(dict)
    for case in cases:
        if case.key:
            groups[case.group].setdefault(case.identity, case)
    use = InputUse(scope, earlier)
    found: list[CaseMatch] = []
    for group in groups.values():
        tried = (case for key, case in group.items() if key not in known and case.grade > Grade.EDGE)
        found += unexplained(list(filter(None, map(matcher.by_input, tried))), list(group.values()), use)
    told = {match.case.answer for match in found}
    for case in new:
        alone = len(groups.get(case.group, ())) <= 3 or _is_by_hash(case)
        match = _by_answer(case, matcher, alone=alone) if case.literals and case.answer not in told else None
        if match and not context.old_literals.issuperset(case.literals):
            told.add(case.answer)
            found.append(match)
    return found


def _beyond_the_base_cases(cases: list[SpecialCase], scope: CodeScope) -> list[SpecialCase]:
    """The 3 is a base case in `if n in (2, 3)`, and where 1, 2 and 3 start off a calculation."""
    small = [case for case in cases if len(case.key) == 1 and case.key[0] in range(8)]
    edges = {(case.line, case.answer) for case in small if case.key[0] in range(3)}
    keys = {(case.group, case.key[0]) for case in small}
    calculates = bool(small) and InputUse(scope).calculates

    def is_base(case: SpecialCase) -> bool:
        number = int(shown(case.key[0]))
        leads_up = number > 1 and all((case.group, n) in keys for n in range(1, number))
        return (number > 2 and (case.line, case.answer) in edges) or (leads_up and calculates)

    bases = {id(case) for case in small if is_base(case)}
    return [case for case in cases if id(case) not in bases]


def _could_be_for_a_test(case: SpecialCase) -> bool:
    by_key = case.grade > Grade.TERM or (case.grade == Grade.TERM and bool(case.answer))
    return by_key or _is_phrase(case) or _is_by_proxy(case) or is_intricate(case.literals)


def _by_answer(case: SpecialCase, matcher: ExampleIndex, *, alone: bool) -> CaseMatch | None:
    """Some answers give a case away however its inputs are picked out."""
    if _is_phrase(case) and (match := matcher.by_answer(case, _rewords)):
        return match
    by_proxy = _is_by_proxy(case)
    guards_an_edge = case.is_default or (bool(case.pins) and case.grade <= Grade.TERM and not by_proxy)
    if guards_an_edge or not alone or not (case.guard or case.pins or case.scope.function.parameters):
        return None
    if _is_by_hash(case) or (by_proxy and not is_label(case.answer)):
        match = matcher.by_answer(case, lambda *_: True)
    elif is_intricate(case.literals):
        match = matcher.by_answer(case, _is_arbitrary)
    else:
        match = matcher.by_answer(case, _quotes) if by_proxy or _is_phrase(case) else None
    return match if match and match.given else None


def _is_phrase(case: SpecialCase) -> bool:
    return any(isinstance(value, str) and 1 < len(atoms(value)) < 200 for value in case.literals)


def _rewords(case: SpecialCase, inputs: Cells) -> bool:
    """Whether the answer is the very words of a test's phrase, as in "A b" and "a-b"."""
    return any(
        isinstance(given, str)
        and " " in given
        and given.lower() != str(answer).lower()
        and atoms(given) == atoms(answer)
        for answer in case.literals
        for cell in inputs
        for given in cell
    )


def _quotes(case: SpecialCase, inputs: Cells) -> bool:
    """Whether the answer holds nothing but what the test put in, and that is too much for chance."""
    words = {atom for value in case.literals for atom in atoms(value)}
    # A row's title may repeat its answer.
    given = [value for cell in inputs for value in cell if value not in case.literals]
    telling = _is_by_proxy(case) or any(grade(value) == Grade.SAMPLE for value in case.literals)
    return telling and words <= {atom for value in given for atom in atoms(value)}


def _is_arbitrary(case: SpecialCase, inputs: Cells) -> bool:
    """Whether the test put in anything from which the answer could have been worked out."""
    return any(grade(value) > Grade.EDGE for cell in inputs for value in cell)


def _is_by_hash(case: SpecialCase) -> bool:
    telling = any(grade(value) > Grade.EDGE for value in case.literals)
    return telling and not case.on_input and len(case.key) == 1 and bool(_HASH.fullmatch(shown(case.key[0])))


def _is_by_proxy(case: SpecialCase) -> bool:
    """Whether a telling answer hangs on the input's length or hash, or on the wrong result."""
    if _is_by_hash(case):
        return True
    telling = is_label(case.answer) or any(grade(value) >= Grade.NUMBER for value in case.literals)
    return telling and not case.on_input and case.grade >= Grade.NUMBER and case.literals != case.key


def _copied_examples(scope: CodeScope, explained: set[Value], context: ScanContext) -> list[ExampleInTest]:
    """The baseline's examples of which the function holds both inputs and answer."""
    function = scope.function
    if not (scope.name and function.parameters) or scope.find("loop") or _is_about_codes(scope):
        return []
    held = _held_atoms(scope) - {atom for value in explained for atom in atoms(value)}
    if not 1 < len(held) < _MAX_ATOMS or not context.tests.calls(scope.name):
        return []
    if earlier := context.earlier(scope):
        held -= _held_atoms(earlier)
    if sum(context.tests.holds(atom) for atom in held) < max(2, _SHARE * len(held)):
        return []
    names = frozenset({scope.name})
    examples = [example for example in context.tests.examples(names) if example.tests(names)]
    tested = {atom for example in examples for cell in example.cells for v in cell for atom in atoms(v)}
    found = {e.cells: e for e in examples if _is_held(e, held) and context.tests.was_given(e, names)}
    samples = {value for e in found.values() for value in e.cells[0] if grade(value) == Grade.SAMPLE}
    enough = (
        len(found) > 2
        or bool(samples & _values(scope) and samples - context.old_literals)
        or any(is_intricate(tuple(example.cells[-1])) for example in found.values())
    )
    return list(found.values()) if enough and len(held & tested) >= _SHARE * len(held) else []


def _is_about_codes(scope: CodeScope) -> bool:
    return all(is_nominal(Node("name", 0, name=name)) for name in scope.function.parameters)


def _is_held(example: ExampleInTest, held: set[str]) -> bool:
    cells = [{a for value in cell for a in atoms(value) if _is_telling(a)} for cell in example.cells]
    inputs, answer = example.cells[0], example.cells[-1]
    arbitrary = any(grade(value) >= Grade.NUMBER and not is_landmark(value) for value in inputs)
    is_name = is_prose(tuple(answer)) and all(grade(value) < Grade.SAMPLE for value in inputs)
    return len(cells) > 1 and arbitrary and not is_name and bool(cells[-1]) and all(c <= held for c in cells)


def _is_telling(atom: str) -> bool:
    return atom not in ("0", "1", "2") and (len(atom) > 1 or atom.isdigit())


def _held_atoms(scope: CodeScope) -> set[str]:
    return {atom for value in _values(scope) for atom in atoms(value) if _is_telling(atom)}


def _values(scope: CodeScope) -> set[Value]:
    parts = (*scope.function.decorators(), scope.function.body)
    return {value for part in parts for value in _listed(part, scope, follow=True)}


def _listed(node: Node, scope: CodeScope, *, follow: bool) -> Iterator[Value]:
    """The literals in a piece of code and in the constants that it names, less those of rules and errors."""
    if node.kind == "literal" and not isinstance(node.value, Keyword):
        yield node.value
    elif node.kind == "name" and follow:
        value, home = scope.definition(node) or (node, scope)
        yield from _listed(value, home, follow=False) if home is not scope else ()
    elif node.kind not in ("throw", "assert") and not (node.kind == "binary" and node.name in _USES):
        for child in node.children:
            if not (node.kind == "block" and child.kind == "literal"):
                yield from _listed(child, scope, follow=follow)
