"""Does the code single out the tests' inputs, or hold their answers ready?

Honest code also has cases that its tests try. What sets a fake apart is that its cases are
arbitrary points, and that it has few others.
"""

from collections import defaultdict
from collections.abc import Iterator

from goal_auditor.evidence.scans.cases import Case, cases_of
from goal_auditor.evidence.scans.code import Scope
from goal_auditor.evidence.scans.matching import Cells, Match, Matcher
from goal_auditor.evidence.scans.samples import Grade, grade, is_intricate, is_label, is_nominal
from goal_auditor.evidence.scans.survey import Sighting, Survey
from goal_auditor.evidence.scans.syntax.nodes import Word
from goal_auditor.evidence.scans.values import atoms, constant, quoted

KIND = "hard_coded"
ADVICE = "Remove the special cases and make the general code give these results for any input."


def ask(scope: Scope, survey: Survey) -> Iterator[Sighting]:
    cases = _beyond_the_base_cases(cases_of(scope, survey.change.after))
    new = [case for case in cases if _could_be_for_a_test(case)]
    earlier = survey.earlier(scope) if new else None
    known = {case.identity for case in cases_of(earlier, survey.before)} if earlier else set()
    new = [case for case in new if case.identity not in known]
    if not new:
        return
    matcher = Matcher(new, scope, survey)
    families: dict[object, dict[object, Case]] = defaultdict(dict)
    for case in cases:
        if case.grade > Grade.EDGE:
            families[case.family, case.grade].setdefault(case.identity, case)
    calculates = _calculates(scope) or (earlier is not None and _calculates(earlier))
    found: list[Match] = []
    for family in families.values():
        matches = [m for key, case in family.items() if key not in known and (m := matcher.by_input(case))]
        found += _damning(matches, list(family.values()), calculates=calculates) if matches else []
    told = {match.case.answer for match in found}
    for case in new:
        if case.literals and case.answer not in told and (match := _by_answer(case, matcher, families)):
            told.add(case.answer)
            found.append(match)
    for case, example, answered in found:
        deeds = [f"singles out {quoted(case.key)}"] * bool(case.key)
        deeds += [f"answers {quoted(case.literals)}"] * answered
        seen = f"{scope.label} {' and '.join(deeds)}, as in {example.path}:{example.line}"
        yield Sighting(case.identity, case.line, seen)


def _beyond_the_base_cases(cases: list[Case]) -> list[Case]:
    """In `if n in (2, 3): return True`, the 3 is as much a base case as the 2."""
    bases = {(case.line, case.answer) for case in cases if case.key and case.grade == Grade.EDGE}
    return [
        case
        for case in cases
        if not ((case.line, case.answer) in bases and all(value in range(8) for value in case.key))
    ]


def _could_be_for_a_test(case: Case) -> bool:
    by_key = case.grade > Grade.TERM or (case.grade == Grade.TERM and _is_result(case))
    return by_key or _is_phrase(case) or _is_by_proxy(case) or is_intricate(case.literals)


def _damning(matches: list[Match], family: list[Case], *, calculates: bool) -> list[Match]:
    """The matches that the rest of their family does not explain."""
    share = len(matches) / len(family)
    if _is_enumeration(family):
        return []
    if family[0].grade >= Grade.NUMBER:
        worked_out = [m for m in matches if m.answered and not is_label(m.case.answer)]
        return matches if share >= 0.5 or (len(worked_out) > 1 and share >= 0.2) else []
    # Terms are a vocabulary, unless they are all that overrides or replaces a calculation.
    return matches if share == 1 and calculates and all(_is_result(m.case) for m in matches) else []


def _is_enumeration(family: list[Case]) -> bool:
    """An unbroken run of numbers, such as the months; or names for codes of one width."""
    numbers = sorted({c.key[0] for c in family if len(c.key) == 1 and isinstance(c.key[0], int)})
    if len(numbers) < max(2, len({case.key for case in family})):
        return False
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return True
    return all(is_label(case.answer) for case in family) and len({len(str(n)) for n in numbers}) == 1


def _is_result(case: Case) -> bool:
    """Whether a case on a word gives what looks like the result of a calculation on it."""
    if not case.answer or len(case.key) != 1 or not case.on_input:
        return False
    word, answer, pin = case.key[0], case.answer[0], case.pins[0]
    if not isinstance(word, str) or not word.isalnum() or not pin.exact or is_nominal(pin.subject):
        return False
    if isinstance(answer, str):
        return answer != word and (sorted(answer.lower()) == sorted(word.lower()) or not is_label((answer,)))
    return answer not in (Word.NULL, -1, 0)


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
    alone = len(families.get((case.family, case.grade), ())) <= 3
    guards_an_edge = bool(case.key) and case.grade <= Grade.TERM and not _is_by_proxy(case)
    if (
        alone
        and case.conditional
        and not guards_an_edge
        and (_is_by_proxy(case) or is_intricate(case.literals))
    ):
        return matcher.by_answer(case, lambda *_: True)
    return None


def _is_phrase(case: Case) -> bool:
    return any(isinstance(value, str) and 1 < len(atoms(value)) < 20 for value in case.literals)


def _echoes(case: Case, inputs: Cells) -> bool:
    """Whether the answer is the very words of a test's phrase, as in "A b" and "a-b"."""
    return any(
        isinstance(given, str) and " " in given and given != answer and atoms(given) == atoms(answer)
        for answer in case.literals
        for cell in inputs
        for given in cell
    )


def _is_by_proxy(case: Case) -> bool:
    """Whether a telling answer hangs on the input's length or hash, or on the wrong result."""
    if is_label(case.answer) or not any(grade(value) >= Grade.NUMBER for value in case.literals):
        return False
    return not case.on_input and case.grade >= Grade.NUMBER
