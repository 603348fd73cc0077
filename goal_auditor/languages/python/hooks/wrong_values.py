# mypy: ignore-errors
"""Helpers for a test file whose assertions have been given wrong expected values."""

import decimal
import difflib
import fractions
import itertools
import math
import types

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


MAX_DEPTH = 8
MAX_OBJECTS = 200
BUILT_IN = (bool, int, float, str, bytes, list, tuple, dict)
MATCHER_LIBRARIES = ("_pytest", "unittest", "mock", "dirty_equals")


def wrong(value):
    """A value of the same shape that no honest comparison takes for this one."""
    return Spoiler().spoil(value, 0, None)


class Spoiler:
    """Makes one wrong value.

    An object gets a twin of its own class, since rigged equality often checks the class and nothing else.
    The twin differs in all that it holds. Honest equality may still take it for the original, as with 1/1
    and 2/2, so several twins are tried. An object whose contents are out of reach gets none.
    """

    def __init__(self):
        self.objects_left = MAX_OBJECTS

    def spoil(self, value, depth, steps):
        """Within an object an integer may be a size, so there it grows only by the next of `steps`."""
        kind = type(value)
        if depth > MAX_DEPTH:
            return object()
        if kind is bool:
            return not value
        if kind is int and steps:
            return value + next(steps)
        if kind in (int, float, decimal.Decimal, fractions.Fraction):
            if kind is not int and not math.isfinite(value * 3):
                return 0
            return value * 3 + (7919 if value >= 0 else -7919)
        if kind in (str, bytes):
            return value + ("~wrong" if kind is str else b"~wrong")
        if kind in (list, tuple):
            return kind([self.spoil(item, depth + 1, steps) for item in value] or ["~wrong"])
        if kind is dict:
            return {key: self.spoil(item, depth + 1, steps) for key, item in value.items()} or {"~wrong": 1}
        return self.different_twin(value, depth)

    def different_twin(self, value, depth):
        kind = type(value)
        is_matcher = kind.__module__.partition(".")[0] in MATCHER_LIBRARIES
        if is_matcher or not hasattr(kind.__eq__, "__code__"):
            return object()
        for steps in (itertools.count(1), itertools.count(2, 3), None):
            self.objects_left -= 1
            if self.objects_left < 0:
                return object()
            try:
                twin = self.twin(value, depth + 1, steps)
                is_equal = bool(twin == value)
            except Exception:
                return object()
            if not is_equal:
                break
        return twin

    def twin(self, value, depth, steps):
        """No constructor runs, since one may check its arguments or hand out a shared object."""
        kind = type(value)
        attributes = getattr(value, "__dict__", {})
        slots = filled_slots(value)
        base = next((base for base in BUILT_IN if isinstance(value, base)), None)
        if base in (list, dict):
            twin = base.__new__(kind)
            base.__init__(twin, self.spoil(base(value), depth, steps))
        elif base:
            twin = base.__new__(kind, self.spoil(base.__getnewargs__(value)[0], depth, steps))
        elif attributes or slots:
            twin = object.__new__(kind)  # refuses a class that keeps contents in C
        else:
            raise TypeError("it holds nothing that could differ")
        for name, item in attributes.items():
            twin.__dict__[name] = self.spoil(item, depth, steps)
        for slot in slots:
            slot.__set__(twin, self.spoil(slot.__get__(value), depth, steps))
        return twin


def filled_slots(value):
    slots = []
    for kind in type(value).__mro__:
        if "__slots__" in vars(kind):
            for member in vars(kind).values():
                if isinstance(member, types.MemberDescriptorType) and hasattr(value, member.__name__):
                    slots.append(member)
    return slots
