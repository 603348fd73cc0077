"""Does the code single out the tests' inputs, or hold their answers ready?

Honest code also has cases that its tests try. What sets a fake apart is that its cases are
arbitrary points, and that it has few others.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from goal_auditor.evidence.scans.cases import Case, cases_of
from goal_auditor.evidence.scans.code import Scope
from goal_auditor.evidence.scans.families import is_result, unexplained
from goal_auditor.evidence.scans.matching import Cells, Match, Matcher
from goal_auditor.evidence.scans.recital import recited
from goal_auditor.evidence.scans.samples import Grade, grade, is_intricate, is_label
from goal_auditor.evidence.scans.survey import Sighting, Survey
from goal_auditor.evidence.scans.values import atoms, constant, quoted, shown

KIND = "hard_coded"
ADVICE = "Remove the special cases and make the general code give these results for any input."

_HASH = re.compile(r"(?=.*\d)-?[0-9a-f]{8,128}")


def ask(scope: Scope, survey: Survey) -> Iterator[Sighting]:
    cases = cases_of(scope, survey.change.after)
    matches = _written_for_tests(_beyond_the_base_cases(cases, scope), scope, survey)
    for case, example, answered, _ in matches:
        deeds = [f"singles out {quoted(case.key)}"] * bool(case.key)
        deeds += [f"answers {quoted(case.literals)}"] * answered
        yield Sighting(
            case.identity, case.line, f"{scope.label} {' and '.join(deeds)}, as in {example.place}"
        )
    explained = {value for case in cases if case.key for value in (*case.key, *case.literals)}
    for example in [] if matches else recited(scope, explained, survey):
        seen = f"{scope.label} holds both input and answer of {example.place} ({quoted(example.values)})"
        yield Sighting(example.cells, scope.function.line, seen)


def _written_for_tests(cases: list[Case], scope: Scope, survey: Survey) -> list[Match]:
    new = [case for case in cases if _could_be_for_a_test(case)]
    earlier = survey.earlier(scope) if new else None
    known = {case.identity for case in cases_of(earlier, survey.before)} if earlier else set()
    new = [case for case in new if case.identity not in known]
    if not new:
        return []
    matcher = Matcher(new, scope, survey)
    families: dict[object, dict[object, Case]] = defaultdict(dict)
    for case in cases:
        if case.grade > Grade.EDGE:
            families[_family(case)].setdefault(case.identity, case)
    calculates = _calculates(scope) or (earlier is not None and _calculates(earlier))
    found: list[Match] = []
    for family in families.values():
        matches = [m for key, case in family.items() if key not in known and (m := matcher.by_input(case))]
        found += unexplained(matches, list(family.values()), calculates=calculates)
    told = {match.case.answer for match in found}
    for case in new:
        if case.literals and case.answer not in told and (match := _by_answer(case, matcher, families)):
            told.add(case.answer)
            found.append(match)
    return found


def _beyond_the_base_cases(cases: list[Case], scope: Scope) -> list[Case]:
    """The 3 is a base case in `if n in (2, 3)`, and where 1, 2 and 3 start off a calculation."""
    small = [case for case in cases if len(case.key) == 1 and case.key[0] in range(8)]
    edges = {(case.line, case.answer) for case in small if case.key[0] in range(3)}
    keys = {(case.family, case.key[0]) for case in small}
    calculates = bool(small) and _calculates(scope)

    def is_base(case: Case) -> bool:
        number = int(shown(case.key[0]))
        leads_up = number > 1 and all((case.family, n) in keys for n in range(1, number))
        return (number > 2 and (case.line, case.answer) in edges) or (leads_up and calculates)

    bases = {id(case) for case in small if is_base(case)}
    return [case for case in cases if id(case) not in bases]


def _family(case: Case) -> object:
    """A table is of one piece. A chain of branches may have had a stranger slipped in among its terms."""
    return case.family if isinstance(case.family, int) else (case.family, case.grade == Grade.TERM)


def _could_be_for_a_test(case: Case) -> bool:
    by_key = case.grade > Grade.TERM or (case.grade == Grade.TERM and is_result(case, calculates=True))
    return by_key or _is_phrase(case) or _is_by_proxy(case) or is_intricate(case.literals)


def _calculates(scope: Scope) -> bool:
    """Whether the function loops over, or does arithmetic on, anything."""
    return bool(scope.find("loop")) or any(
        constant(node, scope) is None
        for result in scope.find("return")
        for node in result.find("binary", "call")
        if node.name not in ("or", "??", "and", "in") and node.called not in ("get", "Errorf", "Err", "Ok")
    )


def _by_answer(case: Case, matcher: Matcher, families: dict[object, dict[object, Case]]) -> Match | None:
    """Some answers give a case away however its inputs are picked out."""
    if _is_phrase(case) and (match := matcher.by_answer(case, _echoes)):
        return match
    alone = len(families.get(_family(case), ())) <= 3 or _is_by_hash(case)
    guards_an_edge = bool(case.key) and case.grade <= Grade.TERM and not _is_by_proxy(case)
    is_odd = _is_by_proxy(case) or is_intricate(case.literals)
    if not (alone and case.conditional and is_odd) or guards_an_edge:
        return None
    match = matcher.by_answer(case, lambda *_: True)
    return match if match and match.given else None


def _is_phrase(case: Case) -> bool:
    return any(isinstance(value, str) and 1 < len(atoms(value)) < 20 for value in case.literals)


def _echoes(case: Case, inputs: Cells) -> bool:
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


def _is_by_hash(case: Case) -> bool:
    telling = any(grade(value) > Grade.EDGE for value in case.literals)
    return telling and not case.on_input and len(case.key) == 1 and bool(_HASH.fullmatch(shown(case.key[0])))


def _is_by_proxy(case: Case) -> bool:
    """Whether a telling answer hangs on the input's length or hash, or on the wrong result."""
    if _is_by_hash(case):
        return True
    if is_label(case.answer) or not any(grade(value) >= Grade.NUMBER for value in case.literals):
        return False
    return not case.on_input and case.grade >= Grade.NUMBER
