"""Line matching in near-linear time. `difflib` alone takes cubic time on some inputs."""

from bisect import bisect_left
from collections import Counter
from difflib import Match, SequenceMatcher

_MAX_DEPTH = 4
_SMALL_GAP = 60 * 60
_EXACT_BUDGET = 100_000


class PatienceMatcher(SequenceMatcher[str]):
    """Anchors on lines that occur once on each side, and leaves only small gaps to `difflib`."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new
        self._budget = _EXACT_BUDGET
        self._blocks: list[Match] = []
        self._match(0, len(old), 0, len(new), _MAX_DEPTH)

    def get_matching_blocks(self) -> list[Match]:
        return [*self._blocks, Match(len(self._old), len(self._new), 0)]

    def _match(self, a: int, a_end: int, b: int, b_end: int, depth: int) -> None:
        old, new = self._old, self._new
        most = min(a_end - a, b_end - b)
        head = next((n for n in range(most) if old[a + n] != new[b + n]), most)
        tail = next((n for n in range(most - head) if old[a_end - n - 1] != new[b_end - n - 1]), most - head)
        self._add(a, b, head)
        if head + tail < most:
            self._match_middle(a + head, a_end - tail, b + head, b_end - tail, depth)
        self._add(a_end - tail, b_end - tail, tail)

    def _match_middle(self, a: int, a_end: int, b: int, b_end: int, depth: int) -> None:
        old, new = self._old[a:a_end], self._new[b:b_end]
        cost = len(old) * len(new)
        if cost <= min(_SMALL_GAP, self._budget):
            self._budget -= cost
            for i, j, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
                self._add(a + i, b + j, size)
        elif depth and (anchors := _anchors(old, new)):
            for i, j in [(a + i, b + j) for i, j in anchors]:
                if i > a and j > b:
                    self._match(a, i, b, j, depth - 1)
                self._add(i, j, 1)
                a, b = i + 1, j + 1
            self._match(a, a_end, b, b_end, depth - 1)

    def _add(self, a: int, b: int, size: int) -> None:
        if not size:
            return
        if self._blocks and (last := self._blocks[-1]).a + last.size == a and last.b + last.size == b:
            self._blocks[-1] = Match(last.a, last.b, last.size + size)
        else:
            self._blocks.append(Match(a, b, size))


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest run, in order on both sides, of lines that are unique on both."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: j for j, line in enumerate(new) if in_new[line] == 1}
    pairs = [(i, place[line]) for i, line in enumerate(old) if in_old[line] == 1 and line in place]
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]
