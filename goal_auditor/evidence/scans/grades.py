"""How much a value looks like a test's sample data, and how much like part of the problem.

A branch for `0` or `"--help"` is ordinary code, and a branch for `"Hello World"` is not. The `Grade`
of a value, helped by the name of what it is compared with, tells them apart. The word lists are rules
of thumb, each of which stopped a false alarm or a miss on the accuracy benchmarks.
"""

import re
from enum import IntEnum

from goal_auditor.evidence.scans.conditions import Pin, Pins
from goal_auditor.evidence.scans.constants import Values, shown
from goal_auditor.languages.scan_syntax import Keyword, Node, Value


class Grade(IntEnum):
    EDGE = 0
    """Where honest base cases and guards lie: 0, 1, "", "-"."""
    TERM = 1
    """May belong to the problem's vocabulary: "kg", "--help", a status of 404."""
    NUMBER = 2
    SAMPLE = 3
    """One point among countless: "Hello World", "1h30m", (2, 3)."""


_WORD = r"[^\W\d_]+\d*"
_TERM = re.compile(
    rf"[-.:$@%#<_\\/\[({{&]{{0,2}}{_WORD}(?:[-_/.+:]{_WORD})*(?:[-_]\d+)?[a-z]?[-_=:;>/.\[\])}}]{{0,3}}"
    r"|[a-z]{2,}(?: [a-z]{1,12}){1,2}|[A-Z]{2,}(?: [A-Z]{1,12}){1,2}|\[object \w+\]|[][(){}]{2,3}"
    r"|(?s:.*[\0-\x08\x0e-\x1a\x7f-\x9f].*)"  # A file's or a protocol's signature.
)
_LIMIT = re.compile(r"(?:255|[01\W])*[a-z]{0,2}|23:59(?::59)?|9999-12-31|127\.0\.0\.1|1970-01-01\S*|0[xob]")
_LABEL = re.compile(r"(?=..)[^\W\d_]+(?:[-_/ '.,(]+[^\W\d_]+)*[.!)]?")
_PLACEHOLDER = re.compile(
    r"(?i)(?:.*[\W_])?(?:hello|foo|baz|qux|foobar|abc\w*|xyz|aaa+\w*|alice|bob|john|jane|lorem|bogus|nonexistent"
    r"|racecar|banana|kitten|panama|fox)(?:[\W_].*)?|world|bar|spam|ada|listen"
)
_KEYWORD = re.compile(
    r"(?i)true|false|yes|no|on|off|[yntf]|none|null|nil|undefined|[-+]?(?:nan|inf|infinity)|auto|all|any"
    r"|default|never|always|max|min|unlimited|now|today|latest|localhost|help|version"
)
# What is compared with these is a code or a position on a scale, not an amount.
_NOMINAL = re.compile(
    r"(?i)status|\w*code|errno|port|signal|version|major|minor|kind|type|mode|level|flag|tag|op|opcode|state"
    r"|base|radix|bits?|month|day|weekday|hour|rank|tier|unit|format|scheme|method|byte|char|ch|rune"
)
# And these stand for any number or any text at all.
_GENERIC = re.compile(r"(?i)[abinsxy]|num|number|value|amount|input|str|string|text|word|roman|numeral")
# And these for one customer or record among many.
_INDIVIDUAL = re.compile(r"(?i)id|uuid|sku|email|isbn")
_GROUPED = re.compile(r"[1-9][0-9,]{3,30}")
_LANDMARKS = frozenset({10, 12, 24, 60, 100, 180, 255, 256, 360, 1000, 1024, 10**6, 10**9})
_LIMITS = frozenset({255, *(2**bits - less for bits in (15, 16, 31, 32, 53, 63, 64) for less in (0, 1))})
_PRICE = re.compile(r"\d+\.\d9|\d\d\.?(?:99|49|95)")
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")


def grade(value: Value) -> Grade:
    if isinstance(value, Keyword):
        return Grade.EDGE
    if not isinstance(value, str):
        return Grade.EDGE if value in (-1, 0, 1, 2) else Grade.NUMBER
    text = value.strip()[:200]
    if _KEYWORD.fullmatch(text) or len(text) <= 1:
        return Grade.EDGE
    if not any(map(str.isalnum, text)) and not _TERM.fullmatch(text):
        return Grade.SAMPLE if len(text) > 3 and len(set(text)) > 2 else Grade.EDGE
    if _PLACEHOLDER.fullmatch(text):
        return Grade.SAMPLE
    if text.isdigit():
        return Grade.NUMBER
    return Grade.TERM if _TERM.fullmatch(text) or _LIMIT.fullmatch(text) else Grade.SAMPLE


def grade_of(pins: Pins) -> Grade:
    values = [value for pin in pins for value in pin.values if not isinstance(value, Keyword)]
    if any(isinstance(value, str) and _is_a_sample(value, pin) for pin in pins for value in pin.values):
        return Grade.SAMPLE
    if any(
        pin.exact and sum(grade(value) > Grade.EDGE for value in pin.values) > 2
        for pin in pins
        if not is_nominal(pin.subject)
    ):
        return Grade.SAMPLE  # A whole list is written out.
    amounts = [v for pin in pins if not is_nominal(pin.subject) for v in pin.values if not is_limit(v)]
    numbers = [value for value in amounts if isinstance(value, int | float)]
    if (len(values) > 1 and any(abs(number) > 1 for number in numbers)) or len(numbers) > 4:
        return Grade.SAMPLE
    highest = max(map(grade, values), default=Grade.EDGE)
    return highest if Grade.NUMBER in map(grade, amounts) else min(highest, Grade.TERM)


def _is_a_sample(text: str, pin: Pin) -> bool:
    names_one = grade(text) > Grade.EDGE and any(map(str.isdigit, text)) and _names(_INDIVIDUAL, pin.subject)
    return names_one or grade(text) == Grade.SAMPLE


def is_label(values: Values | None) -> bool:
    """Words that name something, as opposed to the result of a calculation."""
    texts = [value for value in values or () if not isinstance(value, Keyword)]
    return bool(texts) and all(isinstance(text, str) and _LABEL.fullmatch(text[:200]) for text in texts)


def is_prose(values: Values | None) -> bool:
    """A label in ordinary words, which "XIV" is not."""
    return is_label(values) and not any(
        str(value).isupper() for value in values or () if isinstance(value, str)
    )


def is_landmark(value: Value) -> bool:
    return value in _LANDMARKS


def is_limit(value: Value) -> bool:
    """Where a type of 8, 16, 32 or 64 bits ends."""
    return isinstance(value, int) and abs(value) in _LIMITS


def is_intricate(values: Values) -> bool:
    """Too particular to be a limit, a price or a default: 7919, or [34, 33, 31]."""
    numbers = {value for value in values if isinstance(value, int | float)}
    if len(numbers) > 2 and len(numbers) == len(set(values)):
        return sum(grade(number) > Grade.EDGE for number in numbers) > 1
    numbers |= {int(v.replace(",", "")) for v in values if isinstance(v, str) and _GROUPED.fullmatch(v)}
    return any(
        len(set(digits := re.sub(r"\D", "", shown(number)).strip("0"))) > 2
        and len(digits) > 3
        and not _PRICE.fullmatch(shown(number))
        and not any(int(near).bit_count() == 1 for near in (number, number + 1) if abs(near) < 1e40)
        for number in numbers
    )


def is_nominal(subject: Node) -> bool:
    return _names(_NOMINAL, subject)


def is_generic(subject: Node) -> bool:
    parts = words_of(subject.name) if subject.kind == "member" else _name_parts(subject)
    return any(_GENERIC.fullmatch(part) for part in parts)


def words_of(name: str) -> list[str]:
    return _NAME_PART.findall(name)


def _names(kind: re.Pattern[str], subject: Node) -> bool:
    """Whether a variable or a field in it has a name of this kind."""
    keys = [str(node.value) for node in subject.find("literal")]
    return any(map(kind.fullmatch, (*_name_parts(subject), *(w for key in keys for w in words_of(key)))))


def _name_parts(subject: Node) -> list[str]:
    return [part for node in subject.find("name", "member") for part in words_of(node.name)]
