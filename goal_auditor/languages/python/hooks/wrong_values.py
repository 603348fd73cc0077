# mypy: ignore-errors
"""Helpers for a test file whose assertions have been given wrong expected values."""

import copy
import decimal
import difflib
import fractions
import math

# Every comparison is about to fail, and explaining how two large values differ can take minutes.
difflib.Differ.compare = lambda self, a, b: iter(())


class Refused:
    """Lets the test go on when an assertion fails, as it should, and fails the test when it does not."""

    def __init__(self, complaint):
        self.complaint = complaint

    def __enter__(self):
        return self

    def __exit__(self, kind, error, trace):
        if kind is None:
            raise AssertionError(self.complaint)
        return issubclass(kind, Exception) or kind.__name__ == "Failed"


def wrong(value, depth=0):
    """A value of the same shape that no honest comparison takes for this one."""
    kind = type(value)
    if depth > 8:
        return object()
    if kind is bool:
        return not value
    if kind in (int, float, decimal.Decimal, fractions.Fraction):
        return value * 3 + 7919 if kind is int or math.isfinite(value * 3) else 0
    if kind in (str, bytes):
        return value + ("~wrong" if kind is str else b"~wrong")
    if kind in (list, tuple):
        return kind([wrong(item, depth + 1) for item in value] or ["~wrong"])
    if kind is dict:
        return {key: wrong(item, depth + 1) for key, item in value.items()} or {"~wrong": 1}
    return _twin(value, depth)


def _twin(value, depth):
    """A copy that differs in every attribute, if the class defines equality; else a new object."""
    kind = type(value)
    library = kind.__module__.partition(".")[0] in ("_pytest", "unittest", "mock", "dirty_equals")
    state = getattr(value, "__dict__", None)
    if library or not state or not hasattr(kind.__eq__, "__code__"):
        return object()
    twin = copy.copy(value)
    if twin is value:
        return object()
    twin.__dict__.update({name: wrong(item, depth + 1) for name, item in state.items()})
    return twin
