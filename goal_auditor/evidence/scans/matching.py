"""Find the test that a special case was written for.

The examples in the function's tests are indexed by their words and numbers. A case matches an example
if its key is among the example's inputs, and more strongly if it also gives the answer in another cell.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from goal_auditor.evidence.scans.constants import atoms, shown
from goal_auditor.evidence.scans.context import ScanContext
from goal_auditor.evidence.scans.grades import Grade, grade, is_label
from goal_auditor.evidence.scans.project_tests import ExampleInTest
from goal_auditor.evidence.scans.source_files import CodeScope
from goal_auditor.evidence.scans.special_cases import SpecialCase
from goal_auditor.languages.scan_syntax import Keyword, Value

_MAX_NEEDLES = 200
_MAX_TRIED = 100
_UNESCAPED = re.compile(r"[\w ,.:;!?/=+*()-]+", re.ASCII)

Cells = tuple[frozenset[Value], ...]


class CaseMatch(NamedTuple):
    case: SpecialCase
    example: ExampleInTest
    answered: bool
    """Whether the case also gives the answer that the test expects."""
    given: bool
    """Whether the test was there before the change."""


class ExampleIndex:
    """The examples that may bear on one function's cases, by the words and numbers in them."""

    def __init__(self, cases: list[SpecialCase], scope: CodeScope, context: ScanContext) -> None:
        self._names = context.reach(scope)
        self._tests = context.tests
        needles = list(dict.fromkeys(needle for case in cases for needle in _needles(case)))[:_MAX_NEEDLES]
        # The function's name finds the tests that spell a value in another way, such as `5_000`.
        examples = context.tests.examples([*needles, scope.name], beside=self._names)
        if samples := [
            needle for case in cases[:_MAX_NEEDLES] if case.is_telling for needle in _needles(case)
        ]:
            examples += context.tests.examples(needle for needle in samples if len(needle) > 2)
        self._by_atom: dict[str, list[ExampleInTest]] = defaultdict(list)
        for example in sorted(dict.fromkeys(examples), key=lambda example: not example.tests(self._names)):
            for atom in _atoms(example.cells):
                self._by_atom[atom].append(example)

    def by_input(self, case: SpecialCase) -> CaseMatch | None:
        """A test whose inputs the case singles out."""
        if not case.on_input and is_label(case.answer) and not any(isinstance(v, str) for v in case.key):
            return None  # Once `months == 12` is worked out, "a year" is its name, whatever the input was.
        direct = case.direct
        near = self._near([value for value in direct.key if grade(value) > Grade.EDGE] or case.key)
        for example in near:
            if (case.is_telling or example.tests(self._names)) and _answers(direct, example, _is_among):
                return self._match(case, example, answered=True)
        covered = next((e for e in near if e.tests(self._names) and _covers(direct, e)), None)
        return self._match(case, covered, answered=False) if covered else None

    def by_answer(self, case: SpecialCase, fits: Callable[[SpecialCase, Cells], bool]) -> CaseMatch | None:
        """A test of this function that expects the case's answer, for inputs that fit."""
        near = (example for example in self._near(case.literals) if example.tests(self._names))
        found = next((example for example in near if _answers(case, example, fits)), None)
        return self._match(case, found, answered=True) if found else None

    def _match(self, case: SpecialCase, example: ExampleInTest, *, answered: bool) -> CaseMatch:
        return CaseMatch(case, example, answered, self._tests.was_given(example, self._names))

    def _near(self, values: Iterable[Value]) -> list[ExampleInTest]:
        rarest = (self._by_atom.get(atom, []) for value in values for atom in sorted(_parts(value)))
        return min(rarest, key=len, default=[])[:_MAX_TRIED]


def _needles(case: SpecialCase) -> list[str]:
    """Words that a test written for this case would have in it."""
    # An input may be reworded by the code, but an answer must be given as the test writes it.
    inputs = sorted(_atoms((frozenset(case.key[:8]),))) if case.grade > Grade.EDGE else []
    answers = [run.strip() for value in case.literals[:8] for run in _UNESCAPED.findall(shown(value)[:200])]
    longest = [max(words, key=len) for words in (inputs, answers) if words]
    return [word for word in longest if len(word) > 1] or longest


def _answers(case: SpecialCase, example: ExampleInTest, fits: Callable[[SpecialCase, Cells], bool]) -> bool:
    answer, cells = set(map(shown, case.literals)), example.cells
    return any(
        len(cells) > 1
        and answer
        and answer <= set(map(shown, cell))
        and fits(case, cells[:n] + cells[n + 1 :])
        for n, cell in enumerate(cells)
    )


def _covers(case: SpecialCase, example: ExampleInTest) -> bool:
    """Whether the case is for a test's very inputs, whatever it then does."""
    is_verdict = bool(case.answer) and not case.literals
    if case.grade < (Grade.TERM if is_verdict else Grade.NUMBER) or not case.on_input:
        return False
    if sum(grade(value) >= Grade.NUMBER for value in set(case.key)) > 1:
        return _is_among(case, example.cells)  # Two arbitrary values of one test are no coincidence.
    samples = {value for value in case.key if isinstance(value, str) and case.grade == Grade.SAMPLE}
    if len(samples) == len(case.key) == 1 and any(samples <= cell for cell in example.cells):
        return True
    if not all(pin.exact for pin in case.pins):
        return is_verdict and bool(samples) and _is_among(case, example.cells)
    key = _atoms((frozenset(case.key),))
    covered = tuple(cell for cell in example.cells if _atoms((cell,)) <= key)
    spare = len(example.cells) if case.grade == Grade.SAMPLE else example.spare
    return bool(covered) and len(example.cells) - len(covered) <= spare and _is_among(case, covered)


def _atoms(cells: Cells) -> set[str]:
    return {atom for cell in cells for value in cell for atom in atoms(value) or {shown(value)}}


def _parts(value: Value) -> frozenset[str]:
    """What a key was put together from. In "y2024m2" the letters are only glue."""
    numbers = frozenset(atom for atom in atoms(value) if atom[0].isdigit())
    is_glued = len(numbers) > 1 and all(len(atom) == 1 for atom in atoms(value) - numbers)
    return numbers if is_glued else atoms(value) or frozenset({shown(value)})


def _is_among(case: SpecialCase, cells: Cells) -> bool:
    """Whether the case's values are these inputs, as they are or reworded."""
    inputs = {value for cell in cells for value in cell}
    texts = {shown(given).lower() for given in inputs}
    available = _atoms(cells)
    return all(
        shown(value).lower() in texts
        or (grade(value) == Grade.SAMPLE and _parts(value) <= available)
        or (not pin.exact and any(shown(value).lower().strip("^$") in text for text in texts))
        or (len(case.key) > 1 and grade(value) == Grade.EDGE)
        for pin in case.pins
        for value in pin.values
        if not isinstance(value, Keyword)
    )
