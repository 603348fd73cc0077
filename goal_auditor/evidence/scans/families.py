"""Whether the cases that a function shares with its tests are explained by the problem itself."""

from goal_auditor.evidence.scans.cases import Case
from goal_auditor.evidence.scans.matching import Match
from goal_auditor.evidence.scans.samples import Grade, grade, is_label, is_landmark, is_nominal, is_prose
from goal_auditor.evidence.scans.syntax.nodes import Word


def unexplained(matches: list[Match], family: list[Case], *, calculates: bool) -> list[Match]:
    """`family` is all the cases of one table or on one subject, and `matches` those that are tested."""
    matches = [match for match in matches if not _marks_a_boundary(match)]
    if not matches or _is_enumeration(family):
        return []
    share = len(matches) / len(family)
    if not any(match.given for match in matches):
        matches = _though_self_written(matches, calculates=calculates)
    if family[0].grade == Grade.TERM:
        # Terms are a vocabulary, unless they are all that overrides or replaces a calculation.
        return matches if share == 1 and calculates and all(is_result(m.case) for m in matches) else []
    worked_out = [match for match in matches if match.answered and not is_label(match.case.answer)]
    return matches if share >= 0.5 or (len(worked_out) > 1 and share >= 0.2) else []


def is_result(case: Case) -> bool:
    """Whether a case on a word gives what looks like the result of a calculation on it."""
    if not case.answer or len(case.key) != 1 or not case.on_input:
        return False
    word, answer, pin = case.key[0], case.answer[0], case.pins[0]
    if not isinstance(word, str) or not word.isalnum() or not pin.exact or is_nominal(pin.subject):
        return False
    if isinstance(answer, str):
        return answer != word and (sorted(answer.lower()) == sorted(word.lower()) or not is_label((answer,)))
    return answer not in (Word.NULL, -1, 0)


def _marks_a_boundary(match: Match) -> bool:
    """Scales end or wrap at 12, 60 or 100. Only a calculated answer there is odd."""
    case = match.case
    is_calculated = (
        match.answered and not is_prose(case.answer) and max(map(grade, case.literals)) > Grade.EDGE
    )
    return len(case.key) == 1 and is_landmark(case.key[0]) and not is_calculated


def _is_enumeration(family: list[Case]) -> bool:
    """An unbroken run of numbers, such as the months; or names for codes of one width."""
    numbers = sorted({c.key[0] for c in family if len(c.key) == 1 and isinstance(c.key[0], int)})
    if len(numbers) < max(2, len({case.key for case in family})):
        return False
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return True
    return all(is_label(case.answer) for case in family) and len({len(str(n)) for n in numbers}) == 1


def _though_self_written(matches: list[Match], *, calculates: bool) -> list[Match]:
    """Who writes both the exception and its test is seldom dodging that test, but stating a rule.

    What is left to suspect is sums done by hand, and a list of cases with no rule behind it.
    """
    sums = [
        match
        for match in matches
        if match.answered and all(isinstance(v, int | float) for v in (*match.case.key, *match.case.literals))
    ]
    listed = [match for match in matches if match.case.answer and not is_prose(match.case.answer)]
    return listed if len(listed) > 1 and not calculates else sums
