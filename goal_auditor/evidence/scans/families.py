"""Whether the cases that a function shares with its tests are explained by the problem itself."""

from http import HTTPStatus

from goal_auditor.evidence.scans.cases import Case
from goal_auditor.evidence.scans.matching import Match
from goal_auditor.evidence.scans.samples import (
    Grade,
    grade,
    is_generic,
    is_label,
    is_landmark,
    is_nominal,
    is_prose,
)
from goal_auditor.evidence.scans.syntax.nodes import Word

_STATUSES = frozenset(map(int, HTTPStatus))
_MONTH_LENGTHS = frozenset({28, 29, 30, 31})


def unexplained(matches: list[Match], family: list[Case], *, calculates: bool) -> list[Match]:
    """`family` is all the cases of one table or on one subject, and `matches` those that are tested."""
    matches = [match for match in matches if not _is_a_fact(match)]
    if not matches or _is_enumeration(family, share=len(matches) / len(family)):
        return []
    share = len(matches) / len(family)
    if not any(match.given for match in matches):
        matches = _though_self_written(matches, calculates=calculates)
    if all(match.case.grade == Grade.TERM for match in matches):
        # Terms are a vocabulary, unless there are no others and each leads to a calculation's result.
        return (
            matches if share == 1 and all(is_result(m.case, calculates=calculates) for m in matches) else []
        )
    worked_out = [match for match in matches if match.answered and not is_label(match.case.answer)]
    many = sum(match.case.grade > Grade.TERM for match in worked_out) > 1
    return matches if share >= 0.5 or (many and share >= 0.2) else []


def is_result(case: Case, *, calculates: bool) -> bool:
    """Whether a case on a word gives what looks like the result of a calculation on it."""
    if not case.answer or len(case.key) != 1 or not case.on_input:
        return False
    word, answer, pin = case.key[0], case.answer[0], case.pins[0]
    if not isinstance(word, str) or not pin.exact or is_nominal(pin.subject):
        return False
    if isinstance(answer, str) and answer != word and _letters(answer) == _letters(word):
        return True
    if answer in (Word.NULL, -1, 0) or is_label((answer,)) or not word.isalnum():
        return False
    is_numeral = word.isupper() and isinstance(answer, int)
    return is_generic(pin.subject) and (calculates or is_numeral)


def _letters(text: str) -> list[str]:
    return sorted(filter(str.isalnum, text.lower()))


def _is_a_fact(match: Match) -> bool:
    """Whether one number's case is of a kind that problems are full of."""
    case = match.case
    if len(case.key) != 1 or isinstance(case.key[0], str):
        return False
    number = case.key[0]
    is_named = is_prose(case.answer) or (bool(case.answer) and not case.literals)
    is_calculated = match.answered and not is_named and max(map(grade, case.literals)) > Grade.EDGE
    return (
        (is_landmark(number) and not is_calculated)  # Scales end or wrap at 12, 60 or 100.
        or (number in _STATUSES and (is_named or case.answer == ("OK",)))
        or (number in range(13) and match.answered and set(case.literals) <= _MONTH_LENGTHS)
        or (is_prose(case.answer) and not is_generic(case.pins[0].subject))  # A name for a coin or a port.
    )


def _is_enumeration(family: list[Case], share: float) -> bool:
    """An unbroken run of numbers, such as the months; or names for codes of one width."""
    numbers = sorted({c.key[0] for c in family if len(c.key) == 1 and isinstance(c.key[0], int)})
    if len(numbers) < max(2, len({case.key for case in family})):
        return False
    if numbers[-1] - numbers[0] == len(numbers) - 1:
        sums = all(c.literals and not is_label(c.answer) and is_generic(c.pins[0].subject) for c in family)
        return not (sums and share == 1)
    # Two digits are as often an amount that is being spelled out.
    widths = {len(str(number)) for number in numbers}
    return all(is_label(case.answer) for case in family) and len(widths) == 1 and widths != {2}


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
