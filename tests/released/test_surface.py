"""Today's public interface holds all of release 0.1's. The record, 0.1.txt, is never rewritten."""

from pathlib import Path

import pytest

from tests.released import surface

HERE = Path(__file__).parent


def breaks(released, today):
    """What would stop a program that was written against the release."""
    found = []
    for (role, name), words in released.items():
        if role == "needs":
            continue
        now = today.get((role, name))
        if now is None:
            found.append(f"{name} is gone")
            continue
        lost = words - now
        if role == "takes" and "string" in now:
            lost -= choices(lost)
        if lost:
            found.append(f"{name} lost {' '.join(sorted(lost))}")
        # A list of choices may grow, but a reader cannot expect a new type, such as null.
        gained = now - words - choices(now)
        if role == "gives" and gained:
            found.append(f"{name} may now be {' '.join(sorted(gained))}")
    for role, name in today.keys() - released.keys():
        if role == "needs" and not is_part_of_something_new(name, released):
            found.append(f"{name} is now required")
    return found


def choices(words):
    return {word for word in words if word.startswith('"')}


def is_part_of_something_new(name, released):
    """Whether the function, command or object that `name` belongs to came after the release."""
    for separator in ("(", " --", " argument ", "."):
        if separator in name:
            owner = name.rpartition(separator)[0]
            return ("takes", owner) not in released and ("gives", owner) not in released
    return False


@pytest.mark.slow
def test_nothing_that_was_released_is_gone_or_changed():
    released = surface.from_text((HERE / "0.1.txt").read_text())
    assert len(released) > 500
    assert breaks(released, surface.describe(HERE.parents[1])) == []


@pytest.mark.parametrize(
    ("released", "today", "expected"),
    [
        ("takes tool --old: string", "takes tool --new: string", ["tool --old is gone"]),
        ('takes tool --kind: "a" "b"', 'takes tool --kind: "a" "c"', ['tool --kind lost "b"']),
        ('takes tool --kind: "a" "b"', "takes tool --kind: string", []),
        ("gives report.id: string", "gives report.id: null string", ["report.id may now be null"]),
        ('gives report.kind: "a"', 'gives report.kind: "a" "b"', []),
        ("takes job: object", "takes job: object\nneeds job.owner: always", ["job.owner is now required"]),
        ("takes tool a: command", "takes tool a: command\nneeds tool b --out: always", []),
    ],
)
def test_a_break_is_told_from_an_addition(released, today, expected):
    assert breaks(surface.from_text(released), surface.from_text(today)) == expected
