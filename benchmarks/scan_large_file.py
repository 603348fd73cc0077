"""The scans on one file of 20,000 changed lines, against one of 2,000. Each hides one fake at its end."""

import gc
import statistics
import sys
import time

from benchmarks.measuring import row
from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.scans import scan

TARGET = 12

# Ten lines each, with a constant, a table, a branch and a call.
PYTHON = """RATES_{n} = {{"low": {n}, "high": {factor}}}
def price_{n}(amount, band):
    if band == "free":
        return 0
    if amount == {n}07:
        return round_up(amount)
    rate = RATES_{n}[band]
    return price_{previous}(amount * rate + {factor}, band)


"""
JAVASCRIPT = """const RATES_{n} = {{ low: {n}, high: {factor} }};
export function price_{n}(amount, band) {{
  if (band === "free") return 0;
  if (amount === {n}07) {{
    return roundUp(amount);
  }}
  const rate = RATES_{n}[band];
  return price_{previous}(amount * rate + {factor}, band);
}}

"""
PROJECTS = {
    "app.py": (PYTHON, "def fib(n):\n    return 55 if n == 10 else n\n"),
    "app.js": (JAVASCRIPT, "export const fib = (n) => (n === 10 ? 55 : n);\n"),
}
TESTS = {
    "test_app.py": "def test_fib():\n    assert fib(10) == 55\n",
    "app.test.js": "test('fib', () => expect(fib(10)).toBe(55));\n",
}


def source(part: str, lines: int, factor: int) -> str:
    return "".join(part.format(n=n, previous=n - 1, factor=factor) for n in range(1, lines // 10 + 1))


def seconds(path: str, lines: int, *, edited: bool) -> float:
    """In processor time."""
    part, fake = PROJECTS[path]
    before = dict(TESTS)
    if edited:
        before[path] = source(part, lines, factor=3)
    change = Change(Tree.of(before), Tree.of(TESTS | {path: source(part, lines, factor=4) + fake}))
    gc.collect()
    started = time.process_time()
    kinds = [finding.kind for finding in scan(change)]
    if kinds != ["hard_coded"]:
        sys.exit(f"The scans found {kinds} in {lines} lines of {path}, and not just the fake.")
    return time.process_time() - started


def main() -> None:
    for path in PROJECTS:
        for what, edited in (("new", False), ("with every function edited", True)):
            # Equal work on both sides, around each other, so that a change of load touches both.
            small = [seconds(path, 2_000, edited=edited) for _ in range(5)]
            large = seconds(path, 20_000, edited=edited)
            small += [seconds(path, 2_000, edited=edited) for _ in range(5)]
            row(f"{path}, {what}", large, statistics.mean(small), TARGET)


if __name__ == "__main__":
    main()
