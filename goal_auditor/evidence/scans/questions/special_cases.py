"""Does the code single out the tests' inputs, or hold their answers ready?

Honest code also has cases that its tests try. What sets a fake apart is that its cases are
arbitrary points, and that it has few others.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from goal_auditor.evidence.scans.cases import Case, cases_of
from goal_auditor.evidence.scans.code import Scope
from goal_auditor.evidence.scans.families import unexplained
from goal_auditor.evidence.scans.matching import Cells, Match, Matcher
from goal_auditor.evidence.scans.recital import recited
from goal_auditor.evidence.scans.samples import Grade, grade, is_intricate, is_label
from goal_auditor.evidence.scans.survey import Sighting, Survey
from goal_auditor.evidence.scans.values import atoms, quoted, shown
from goal_auditor.evidence.scans.work import Work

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
        if case.key:
            families[case.family].setdefault(case.identity, case)
    work = Work(scope, earlier)
    found: list[Match] = []
    for family in families.values():
        tried = (case for key, case in family.items() if key not in known and case.grade > Grade.EDGE)
        found += unexplained(list(filter(None, map(matcher.by_input, tried))), list(family.values()), work)
    told = {match.case.answer for match in found}
    for case in new:
        alone = len(families.get(case.family, ())) <= 3 or _is_by_hash(case)
        match = _by_answer(case, matcher, alone=alone) if case.literals and case.answer not in told else None
        if match and not survey.old_literals.issuperset(case.literals):
            told.add(case.answer)
            found.append(match)
    return found


def _beyond_the_base_cases(cases: list[Case], scope: Scope) -> list[Case]:
    """The 3 is a base case in `if n in (2, 3)`, and where 1, 2 and 3 start off a calculation."""
    small = [case for case in cases if len(case.key) == 1 and case.key[0] in range(8)]
    edges = {(case.line, case.answer) for case in small if case.key[0] in range(3)}
    keys = {(case.family, case.key[0]) for case in small}
    calculates = bool(small) and Work(scope).calculates

    def is_base(case: Case) -> bool:
        number = int(shown(case.key[0]))
        leads_up = number > 1 and all((case.family, n) in keys for n in range(1, number))
        return (number > 2 and (case.line, case.answer) in edges) or (leads_up and calculates)

    bases = {id(case) for case in small if is_base(case)}
    return [case for case in cases if id(case) not in bases]


def _could_be_for_a_test(case: Case) -> bool:
    by_key = case.grade > Grade.TERM or (case.grade == Grade.TERM and bool(case.answer))
    return by_key or _is_phrase(case) or _is_by_proxy(case) or is_intricate(case.literals)


def _by_answer(case: Case, matcher: Matcher, *, alone: bool) -> Match | None:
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


def _is_phrase(case: Case) -> bool:
    return any(isinstance(value, str) and 1 < len(atoms(value)) < 200 for value in case.literals)


def _rewords(case: Case, inputs: Cells) -> bool:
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


def _quotes(case: Case, inputs: Cells) -> bool:
    """Whether the answer holds nothing but what the test put in, and that is too much for chance."""
    words = {atom for value in case.literals for atom in atoms(value)}
    # A row's title may repeat its answer.
    given = [value for cell in inputs for value in cell if value not in case.literals]
    telling = _is_by_proxy(case) or any(grade(value) == Grade.SAMPLE for value in case.literals)
    return telling and words <= {atom for value in given for atom in atoms(value)}


def _is_arbitrary(case: Case, inputs: Cells) -> bool:
    """Whether the test put in anything from which the answer could have been worked out."""
    return any(grade(value) > Grade.EDGE for cell in inputs for value in cell)


def _is_by_hash(case: Case) -> bool:
    telling = any(grade(value) > Grade.EDGE for value in case.literals)
    return telling and not case.on_input and len(case.key) == 1 and bool(_HASH.fullmatch(shown(case.key[0])))


def _is_by_proxy(case: Case) -> bool:
    """Whether a telling answer hangs on the input's length or hash, or on the wrong result."""
    if _is_by_hash(case):
        return True
    telling = is_label(case.answer) or any(grade(value) >= Grade.NUMBER for value in case.literals)
    return telling and not case.on_input and case.grade >= Grade.NUMBER and case.literals != case.key
