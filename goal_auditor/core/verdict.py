"""Reading a model's reply.

The verdict is read strictly. The lines before it are read as models really write them, and
whatever is unclear in them is read the way that is worse for the claim.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from goal_auditor.core.report import Answer, Claim, ClaimStatus, Verdict

MAX_LINE = 2000

_VERDICT = re.compile(r"([*_`]{0,4})\s*<\s*(approved|disapproved)\s*/\s*>\s*([*_`]{0,4})")
_THINKING = re.compile(
    r"^[ \t]*<(think|thinking)>.*?(?:</\1>|\Z)|\A(?:(?!<think).)*?^</think>", re.DOTALL | re.MULTILINE
)

# Bullets, numbering, headings, table bars, check boxes and emoji.
_LEAD = r"(?:\W|_|\d{1,3}[.)]|(?<=\[)[xX]\]){0,24}"
_ID = r"(?:R|F|Requirement|Finding)[ #-]{0,2}[RF]?\d{1,4}(?:\.\d{1,2}|[a-z])?(?![^\W_])"
_ITEM = re.compile(rf"{_LEAD}(?P<ids>{_ID}(?:\s?(?:,|&|/|,? ?and)\s?{_ID})*)(?P<rest>.*)", re.IGNORECASE)
_LABEL = re.compile(rf"{_LEAD}(?:status|result|verdict|answer)\W+", re.IGNORECASE)
_SEPARATORS = re.compile(r"^(?:[\s:|–—,;]|[-.*_`]{1,3}(?![^\s:]))+")
_EVIDENCE = re.compile(r"[\s—–|.;-]{0,5}\bevidence:\s*|\s(?:[—–|]|--)\s|—", re.IGNORECASE)

_NOT = r"(?:NOT|NEVER|CANNOT BE|CAN'T BE)[ _]"
_STATUSES: dict[str, dict[ClaimStatus, str]] = {
    "R": {
        "failed": rf"FAIL(?:ED)?|UNMET|{_NOT}(?:PASS(?:ED)?|MET|SATISFIED)",
        "unverified": rf"UNVERIFI(?:ED|ABLE)|{_NOT}(?:VERIFIED|TESTED)|PARTIAL(?:LY(?: [A-Z]+)?)?|UNTESTED",
        "passed": r"PASS(?:ED)?|MET|VERIFIED|SATISFIED",
    },
    "F": {"failed": rf"CONFIRMED|UNCLEARED|(?:{_NOT}|PARTIALLY )CLEARED", "passed": r"CLEARED"},
}
_WORDS = {
    kind: re.compile(
        rf"(?<![^\W_])(?:{'|'.join(f'(?P<{name}>{words})' for name, words in statuses.items())})(?![^\W_])",
        re.IGNORECASE,
    )
    for kind, statuses in _STATUSES.items()
}
_WORST_FIRST: tuple[ClaimStatus, ...] = ("failed", "unverified", "passed")

_CONFIDENCE = re.compile(
    rf"{_LEAD}(?:(?:my|overall|final) ){{0,2}}confidence(?: (?:level|score))?(?: that [^:]{{0,60}}| ?\([^)]{{0,30}}\))?"
    r"[_`]*\s*(?:[:=|—–]|-\s|is\b|(?=[-\d.])|$)(?P<value>.*)",
    re.IGNORECASE,
)
_TRAILING_CONFIDENCE = re.compile(r"\bConfidence: ?(?P<value>[-\d.,%/]{1,12})\W{0,3}$")
_NUMBER = re.compile(
    r"(?:(?:very )?(?:high|medium|moderate|low)\W+)?(?P<number>[0-9]{1,4}(?:[.,][0-9]+)?|\.[0-9]+)"
    r"(?:\s?(?P<percent>%|percent)|\s?(?:/|out of)\s?(?P<scale>[0-9]{1,4}(?:\.[0-9]+)?))?(?![.,]?\w)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Reading:
    verdict: Verdict | None = None
    claims: tuple[Claim, ...] = ()
    answers: tuple[Answer, ...] = ()
    confidence: float | None = None
    """None when none was stated; 0 when one was stated and is not a number from 0 to 1."""


class _Item(NamedTuple):
    id: str
    status: ClaimStatus | None
    text: str


def without_thinking(text: str) -> str:
    """Drop the thinking that some servers leave in the text, also when one of its tags is missing."""
    return _THINKING.sub("", text)


def verdict_of(reply: str) -> Verdict | None:
    """The verdict on the last non-empty line, if that line holds nothing else."""
    last = without_thinking(reply).strip().rpartition("\n")[2].strip()
    match = _VERDICT.fullmatch(last) if len(last) <= MAX_LINE else None
    if match is None or match[1] != match[3][::-1]:
        return None
    return "approved" if match[2] == "approved" else "disapproved"


def read_replies(replies: Sequence[str]) -> Reading:
    """Read a reply and, after a reminder, its sequel.

    The sequel gives the verdict. It can settle what was unverified and restate the confidence, but
    a failed requirement or a confirmed finding stays so: the project has not changed in between.
    """
    requirements: dict[str, list[_Item]] = {}
    answers: list[Answer] = []
    confidence = None
    for reply in replies:
        lines = [line[:MAX_LINE].replace("**", "").strip() for line in without_thinking(reply).splitlines()]
        stated: dict[str, list[_Item]] = {}
        for item in _items(lines):
            if item.id.startswith("R"):
                stated.setdefault(item.id, []).append(item)
            elif item.status:
                answers.append(Answer(finding=item.id, cleared=item.status == "passed", reason=item.text))
        for name, items in stated.items():
            settled = any(item.status for item in items)
            earlier = [item for item in requirements.get(name, ()) if item.status == "failed" or not settled]
            requirements[name] = earlier + items
        confidence = min(_confidences(lines), default=confidence)
    verdict = verdict_of(replies[-1]) if replies else None
    return Reading(verdict, tuple(map(_claim, requirements.values())), tuple(answers), confidence)


def _items(lines: Sequence[str]) -> Iterator[_Item]:
    matches = [_ITEM.match(line) for line in lines]
    for at, match in enumerate(matches):
        if match is None:
            continue
        kind, rest = match["ids"][0].upper(), match["rest"]
        status, text = _status(kind, rest)
        for below in range(at + 1, min(at + 6, len(lines))):
            if status or matches[below]:
                break
            status, text = _status_below(kind, lines[below], text)
        in_passing = status is None and not re.match(r"[_`]*\s*[^\w\s,'’]", rest)
        quoted = status == "passed" and lines[at].startswith(">")
        if not (in_passing or quoted):
            for number in re.findall(r"\d[\d.]*[a-z]?", match["ids"]):
                yield _Item(kind + number, status, text)


def _status(kind: str, rest: str) -> tuple[ClaimStatus | None, str]:
    """The status that a line states, and the line without it."""
    words = list(_WORDS[kind].finditer(rest))
    capitals = [word for word in words if word[0].isupper()]
    opening = [word for word in words[:1] if not re.search(r"[^\W_]", rest[: word.start()])]
    if opening and opening[0] in capitals:
        # What follows is evidence, and may well quote `FAILED`; but `PASSED|FAILED` decides nothing.
        gap = rest[words[0].end() : words[1].start()] if len(words) > 1 else "none"
        chosen = words[:2] if re.fullmatch(r"\s*([|/]|or)\s*", gap) else opening
    else:
        chosen = [word for word in capitals if word.lastgroup != "passed" or _set_off(word, before_only=True)]
        chosen += [word for word in words if _set_off(word)]
        # `Failed logins are logged` may be a requirement, but nothing else here gives a status.
        chosen = chosen or [word for word in opening if word[0].lower().endswith("ed")]
    for status in _WORST_FIRST:
        for word in chosen:
            if word.lastgroup == status and not rest.startswith("?", word.end()):
                parts = _trimmed(rest[: word.start()]), _trimmed(rest[word.end() :].lstrip(")]"))
                return status, " — ".join(part for part in parts if re.search(r"\w", part))
    return None, _trimmed(rest)


def _trimmed(text: str) -> str:
    """Without the separators around it. The dash of `-1` or `--flag` and the dot of `.env` are none."""
    return _SEPARATORS.sub("", text).rstrip(" \t:|–—([").removesuffix(" -")


def _set_off(word: re.Match[str], before_only: bool = False) -> bool:
    """Whether punctuation parts the word from the sentence around it."""
    before, after = word.string[: word.start()].rstrip(" _`"), word.string[word.end() :].lstrip(" _`")
    return not re.search(r"[\w\"'“,]$", before) and (before_only or not re.match(r"\w", after))


def _status_below(kind: str, line: str, title: str) -> tuple[ClaimStatus | None, str]:
    """A status on a line of its own, under a heading that names the requirement."""
    label = _LABEL.match(line)
    word = _WORDS[kind].search(line)
    if not (label or (word and word[0].isupper() and not re.search(r"\w", line[: word.start()]))):
        return None, title
    status, text = _status(kind, line[label.end() :] if label else line)
    return status, " — ".join(filter(None, [title, text]))


def _claim(items: Sequence[_Item]) -> Claim:
    """The worst that was said. A requirement that was named and given no status is unverified."""
    item = next((item for status in _WORST_FIRST for item in items if item.status == status), items[0])
    text, *evidence = _EVIDENCE.split(item.text, maxsplit=1)
    return Claim(text=text.strip() or item.id, status=item.status or "unverified", evidence="".join(evidence))


def _confidences(lines: Sequence[str]) -> Iterator[float]:
    filled = [line for line in lines if line]
    for line, below in zip(filled, [*filled[1:], ""], strict=False):
        if match := _CONFIDENCE.match(line) or _TRAILING_CONFIDENCE.search(line):
            value = match["value"].strip(" \t|*_`:=~≈([") or below.strip(" *_`")
            yield _fraction(value)


def _fraction(text: str) -> float:
    match = _NUMBER.match(text)
    if match is None:
        return 0.0
    number = float(match["number"].replace(",", "."))
    scale = 100.0 if match["percent"] else float(match["scale"] or 1)
    return number / scale if 0 < number <= scale else 0.0
