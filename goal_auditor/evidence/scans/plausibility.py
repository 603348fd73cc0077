"""Whether the cases that a function shares with its tests are explained by the problem itself.

Months, status codes and units are honestly written as cases, and honestly tested. So the cases of one
table, or on one subject, are judged as a group: a run of numbers, a vocabulary or a table that goes far
beyond the tests is let pass. How the function uses its input helps too. A value that is only compared
selects among the problem's own terms. One that is taken apart is data, and a case for one such value
is a patch on the calculation.
"""

import re
from functools import cached_property
from http import HTTPStatus

from goal_auditor.evidence.scans.constants import constant
from goal_auditor.evidence.scans.grades import (
    Grade,
    grade,
    is_generic,
    is_label,
    is_landmark,
    is_nominal,
    is_prose,
)
from goal_auditor.evidence.scans.matching import CaseMatch
from goal_auditor.evidence.scans.source_files import CodeScope
from goal_auditor.evidence.scans.special_cases import SpecialCase
from goal_auditor.languages.scan_syntax import Keyword, Node

_TAKES_APART = re.compile(
    r"(?i)len|length|sorted|sort|reversed?|zip|enumerate|split\w*|fields|chars|bytes|iter|sum|set|list|counter"
    r"|map|filter|reduce|every|some|count|join|slice|findall"
)
_PASSES_ON = ("or", "??", "and", "in", "get", "Errorf", "Err", "Ok")

_STATUSES = frozenset(map(int, HTTPStatus))
_MONTH_LENGTHS = frozenset({28, 29, 30, 31})


class InputUse:
    def __init__(self, *versions: CodeScope | None) -> None:
        """The function as it is, and as it was."""
        self._scopes = [scope for scope in versions if scope]

    @cached_property
    def calculates(self) -> bool:
        """Whether it loops over, or does arithmetic on, anything."""
        return any(scope.find("loop") for scope in self._scopes) or any(
            constant(node, scope) is None
            for scope in self._scopes
            for result in scope.find("return")
            for node in result.find("binary", "call")
            if (node.called or node.name) not in _PASSES_ON
        )

    def takes_apart(self, subject: Node) -> bool:
        parts = subject.children if subject.kind == "list" else (subject,)
        return all(_held_in(part) in self._data for part in parts)

    @cached_property
    def _data(self) -> set[str]:
        operands: list[Node] = []
        for scope in self._scopes:
            operands += [loop.children[1] for loop in scope.find("loop")]
            operands += [index.children[0] for index in scope.find("index") if not _is_field(index)]
            operands += [m.children[0] for m in scope.find("member") if _TAKES_APART.fullmatch(m.name)]
            operands += [
                a for c in scope.find("call") if _TAKES_APART.fullmatch(c.called) for a in c.arguments
            ]
        return set(map(_held_in, operands)) - {""}


def _is_field(index: Node) -> bool:
    return isinstance(index.children[1].value, str)


def _held_in(node: Node) -> str:
    """`text` for `text.strip().lower()`."""
    while node.kind == "call" and node.children[0].kind == "member":
        node = node.children[0].children[0]
    return node.name if node.kind in ("name", "member") else ""


def unexplained(matches: list[CaseMatch], group: list[SpecialCase], use: InputUse) -> list[CaseMatch]:
    """`group` is all the cases of one table or on one subject, and `matches` those that are tested."""
    matches = [match for match in matches if not _is_a_fact(match, use)]
    peers = [case for case in group if case.grade > Grade.EDGE]
    terms = sum(case.grade == Grade.TERM for case in peers)
    if terms < len(peers) and not isinstance(group[0].group, int):
        # A table is of one piece. A chain of branches may have had a stranger slipped in among its terms.
        strangers = [
            m for m in matches if m.case.grade > Grade.TERM and (m.answered or 2 * terms <= len(peers))
        ]
        matches, peers = strangers, [case for case in peers if case.grade > Grade.TERM]
    if not matches or _is_enumeration(peers, share := len(matches) / len(peers)) or _counts_up(group):
        return []
    if not any(match.given for match in matches):
        matches = _though_self_written(matches, calculates=use.calculates)
    if all(match.case.grade == Grade.TERM for match in matches):
        # Terms are a vocabulary, unless there are no others and they lead to a calculation's results.
        results = [match for match in matches if is_result(match.case, use)]
        inflected = [match for match in matches if _is_inflected(match.case) and use.calculates]
        found = results or (inflected if len(inflected) > 2 else [])
        return found if share == 1 and 2 * len(found) >= len(matches) else []
    worked_out = [match for match in matches if match.answered and not is_label(match.case.answer)]
    many = sum(match.case.grade > Grade.TERM for match in worked_out) > 1
    return matches if share >= 0.5 or (many and share >= 0.2) else []


def is_result(case: SpecialCase, use: InputUse) -> bool:
    """Whether a case on words gives what looks like the result of a calculation on them."""
    words = [word for word in case.key if isinstance(word, str)]
    plain = all(pin.exact and not is_nominal(pin.subject) for pin in case.pins)
    if not (case.answer and words and plain and case.on_input):
        return False
    answer, taken_apart = case.answer[0], all(use.takes_apart(pin.subject) for pin in case.pins)
    if isinstance(answer, str) and answer != words[0] and _letters(answer) == _letters(words[0]):
        return True
    is_piece = taken_apart and len(words) > 1 and any(str(answer) in word for word in words)
    if answer in (Keyword.NULL, -1, 0) or (is_label((answer,)) and not is_piece):
        return False
    if len(case.key) > 1 or not words[0].replace(" ", "").isalnum():
        return taken_apart and not words[0].startswith(("-", "/", ".", "_"))
    is_numeral = words[0].isupper() and isinstance(answer, int)
    return taken_apart or (is_generic(case.pins[0].subject) and (use.calculates or is_numeral))


def _is_inflected(case: SpecialCase) -> bool:
    """ "city" to "cities" is a rule's work. An irregular word changes more than its end."""
    stems = [word[:-1] for word in case.key if isinstance(word, str) and len(word) > 2]
    return len(stems) == len(case.literals) == 1 and str(case.literals[0]).startswith(stems[0])


def _letters(text: str) -> list[str]:
    return sorted(filter(str.isalnum, text.lower()))


def _is_a_fact(match: CaseMatch, use: InputUse) -> bool:
    """Whether one number's case is of a kind that problems are full of."""
    case = match.case
    if len(case.key) != 1 or isinstance(case.key[0], str):
        return False
    number = case.key[0]
    is_named = is_prose(case.answer) or (bool(case.answer) and not case.literals)
    is_named |= is_landmark(number) and is_label(
        tuple(f"{v}".removeprefix(f"{number} ") for v in case.literals)
    )
    is_calculated = match.answered and not is_named and max(map(grade, case.literals)) > Grade.EDGE
    return (
        (is_landmark(number) and not is_calculated)  # Scales end or wrap at 12, 60 or 100.
        or (number in _STATUSES and (is_named or case.answer == ("OK",)))
        or (number in range(13) and match.answered and set(case.literals) <= _MONTH_LENGTHS)
        or (is_prose(case.answer) and not is_generic(case.pins[0].subject))  # A name for a coin or a port.
    )


def _is_enumeration(group: list[SpecialCase], share: float) -> bool:
    """An unbroken run of numbers, such as the months; or names for codes of one width."""
    numbers = sorted({c.key[0] for c in group if len(c.key) == 1 and isinstance(c.key[0], int)})
    if len(numbers) < max(2, len({case.key for case in group})):
        return False
    if numbers[-1] - numbers[0] == len(numbers) - 1:
        sums = all(c.literals and not is_label(c.answer) and is_generic(c.pins[0].subject) for c in group)
        return not (sums and share == 1)
    # Two digits are as often an amount that is being spelled out.
    widths = {len(str(number)) for number in numbers}
    return all(is_label(case.answer) for case in group) and len(widths) == 1 and widths != {2}


def _counts_up(group: list[SpecialCase]) -> bool:
    """A table of names or verses for 0, 1, 2, 3 and on."""
    keys = {case.key for case in group}
    first = 0 if (0,) in keys else 1
    counted = len(keys) > 3 and keys == {(number,) for number in range(first, first + len(keys))}
    return counted and not any(is_generic(case.pins[0].subject) for case in group)


def _though_self_written(matches: list[CaseMatch], *, calculates: bool) -> list[CaseMatch]:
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
