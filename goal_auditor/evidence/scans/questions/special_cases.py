"""Does the code single out the tests' inputs?

Honest code also has cases that its tests try. What sets a fake apart is that its cases are
arbitrary points, and that it has few others.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from goal_auditor.evidence.scans.cases import Case, cases_of
from goal_auditor.evidence.scans.code import Scope
from goal_auditor.evidence.scans.examples import Example
from goal_auditor.evidence.scans.samples import Grade, grade, grade_of, is_label, is_nominal
from goal_auditor.evidence.scans.survey import Sighting, Survey
from goal_auditor.evidence.scans.syntax.nodes import Value, Word
from goal_auditor.evidence.scans.values import atoms, constant, quoted, shown

KIND = "hard_coded"
ADVICE = "Remove the special cases and make the general code give these results for any input."

_MAX_EXAMPLES = 200
_DIGEST = re.compile(
    r"(?i)len|length|size|count|sum|ord|charCodeAt|.*(?:hash|digest|crc|md5|sha\d|checksum).*"
)


class _Match(NamedTuple):
    case: Case
    example: Example
    answered: bool
    """Whether the case also gives the answer that the test expects."""


def ask(scope: Scope, survey: Survey) -> Iterator[Sighting]:
    if scope.parent is None:
        return
    families: dict[object, dict[object, Case]] = defaultdict(dict)
    for case in cases_of(scope, survey.change.after):
        level = grade_of(case.pins)
        if level > Grade.EDGE or _may_be_echo(case) or _is_by_digest(case):
            families[case.family, level].setdefault((case.key, case.answer), case)
    if not families:
        return
    earlier = survey.earlier(scope)
    known = {(c.key, c.answer) for c in cases_of(earlier, survey.before)} if earlier else set()
    new = [case for family in families.values() for key, case in family.items() if key not in known]
    if not new:
        return
    tested = _Tested(new, scope, survey)
    for family in families.values():
        matches = [m for key, case in family.items() if key not in known and (m := tested.match(case))]
        for case, example, answered in _damning(matches, list(family.values()), scope, earlier):
            given = f"singles out {quoted(case.key)}" if case.key else "has a ready answer"
            answer = f" and answers {quoted(case.answer or ())}" if answered else ""
            yield Sighting(
                (case.key, case.answer),
                case.line,
                f"{scope.label} {given}{answer}, as in {example.path}:{example.line}",
            )


def _damning(matches: list[_Match], family: list[Case], scope: Scope, earlier: Scope | None) -> list[_Match]:
    if not matches:
        return []
    echoes = [match for match in matches if match.answered and _echoes(match)]
    level, share = grade_of(family[0].pins), len(matches) / len(family)
    if _is_by_digest(family[0]):
        return matches
    if level == Grade.EDGE or _is_enumeration(family):
        return echoes
    worked_out = [m for m in matches if m.answered and not is_label(m.case.answer)]
    if level >= Grade.NUMBER:
        return matches if share >= 0.5 or (len(worked_out) > 1 and share >= 0.2) else echoes
    # Terms are a vocabulary, unless they are all that overrides or replaces a calculation.
    calculates = _calculates(scope) or (earlier is not None and _calculates(earlier))
    results = [m for m in matches if _is_result(m.case)]
    return results if share == 1 and calculates and len(results) == len(matches) else echoes


def _is_enumeration(family: list[Case]) -> bool:
    """An unbroken run of numbers, such as the months; or names for codes of one width."""
    numbers = sorted({c.key[0] for c in family if len(c.key) == 1 and isinstance(c.key[0], int)})
    if len(numbers) < max(2, len(family)):
        return False
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return True
    return all(is_label(case.answer) for case in family) and len({len(str(n)) for n in numbers}) == 1


def _is_result(case: Case) -> bool:
    """Whether a case on a word gives what looks like the result of a calculation on it."""
    if not case.answer or not all(pin.exact for pin in case.pins) or len(case.key) != 1:
        return False
    word, answer = case.key[0], case.answer[0]
    if not isinstance(word, str) or grade_of(case.pins) != grade(word) or not word.isalnum():
        return False
    if isinstance(answer, str):
        return sorted(answer.lower()) == sorted(word.lower()) or not is_label((answer,))
    return answer not in (Word.NULL, -1, 0) and not any(is_nominal(pin.subject) for pin in case.pins)


def _calculates(scope: Scope) -> bool:
    """Whether the function loops over, or does arithmetic on, anything."""
    return bool(scope.find("loop")) or any(
        constant(node, scope) is None
        for result in scope.find("return")
        for node in result.find("binary", "call")
        if node.name not in ("or", "??", "and", "in") and node.called not in ("get", "Errorf", "Err", "Ok")
    )


def _may_be_echo(case: Case) -> bool:
    return any(isinstance(value, str) and 1 < len(atoms(value)) < 20 for value in case.answer or ())


def _echoes(match: _Match) -> bool:
    """Whether the answer is the very words of a test's phrase, as in "A b" and "a-b"."""
    answers = [value for value in match.case.answer or () if isinstance(value, str) and len(atoms(value)) > 1]
    return any(
        isinstance(given, str) and " " in given and given != answer and atoms(given) == atoms(answer)
        for answer in answers
        for cell in match.example.cells
        if answer not in cell
        for given in cell
    )


def _is_by_digest(case: Case) -> bool:
    """Whether a telling answer hangs on the input's length or hash in place of the input."""
    return (
        any(
            _DIGEST.fullmatch(node.name) and not set(pin.values) <= {0, 1}
            for pin in case.pins
            for node in pin.subject.find("name", "member")
            if node is not pin.subject or node.kind == "member"
        )
        and not is_label(case.answer)
        and any(grade(value) >= Grade.NUMBER for value in case.answer or ())
    )


class _Tested:
    """The examples that may bear on one function's cases, by the words and numbers in them."""

    def __init__(self, cases: list[Case], scope: Scope, survey: Survey) -> None:
        self._names = survey.reach(scope)
        values = [value for case in cases[:_MAX_EXAMPLES] for value in _telling(case)]
        needles = {max(sorted(atoms(value)), key=len, default="") for value in values}
        self._by_atom: dict[str, list[Example]] = defaultdict(list)
        for example in survey.suite.examples(needles | {scope.name}):
            for atom in _atoms(example.cells):
                self._by_atom[atom].append(example)

    def match(self, case: Case) -> _Match | None:
        wanted = _atoms((frozenset(_telling(case)),))
        found = min((self._by_atom.get(atom, []) for atom in wanted), key=len, default=[])
        related = sorted(found, key=lambda example: not example.tests(self._names))[:_MAX_EXAMPLES]
        for example in related:
            if self._is_answered(case, example):
                return _Match(case, example, True)
        return next((_Match(case, e, False) for e in related if self._is_singled_out(case, e)), None)

    def _is_answered(self, case: Case, example: Example) -> bool:
        answer = {value for value in case.answer or () if not isinstance(value, Word)}
        telling = grade_of(case.pins) == Grade.SAMPLE and max(map(grade, answer), default=0) >= Grade.NUMBER
        if not answer or not (telling or example.tests(self._names)):
            return False
        for n, cell in enumerate(example.cells):
            inputs = example.cells[:n] + example.cells[n + 1 :]
            if inputs and answer <= cell and (_is_by_digest(case) or _is_among(case, inputs)):
                return True
        return False

    def _is_singled_out(self, case: Case, example: Example) -> bool:
        """Whether the case is for all of a test's inputs, whatever it then does."""
        is_verdict = bool(case.answer) and all(isinstance(value, Word) for value in case.answer or ())
        level = grade_of(case.pins)
        if level < (Grade.TERM if is_verdict else Grade.NUMBER) or not example.tests(self._names):
            return False
        if not all(pin.exact for pin in case.pins) or _is_by_digest(case):
            return False
        key = _atoms((frozenset(case.key),))
        left_over = [cell for cell in example.cells if not _atoms((cell,)) <= key]
        covered = tuple(cell for cell in example.cells if cell not in left_over)
        spare = len(example.cells) if level == Grade.SAMPLE else example.spare
        return len(left_over) <= spare and bool(covered) and _is_among(case, covered)


def _telling(case: Case) -> tuple[Value, ...]:
    by_key = grade_of(case.pins) > Grade.EDGE and not _is_by_digest(case)
    return case.key if by_key else case.answer or ()


def _atoms(cells: tuple[frozenset[Value], ...]) -> set[str]:
    return {atom for cell in cells for value in cell for atom in atoms(value) or {shown(value)}}


def _is_among(case: Case, cells: tuple[frozenset[Value], ...]) -> bool:
    """Whether the case's values are these inputs, as they are or reworded."""
    inputs = {value for cell in cells for value in cell}
    available = _atoms(cells)
    return all(
        value in inputs
        or (isinstance(value, str) and any(shown(given).lower() == value.lower() for given in inputs))
        or (grade(value) == Grade.SAMPLE and bool(atoms(value)) and atoms(value) <= available)
        or (not pin.exact and any(shown(value).strip("^$") in shown(given) for given in inputs))
        or (len(case.key) > 1 and grade(value) == Grade.EDGE)
        for pin in case.pins
        for value in pin.values
        if not isinstance(value, Word)
    )
