"""Reads what a model concluded.

Nothing here guesses. The verdict is a tag alone on the last line. The assessment comes from the `assess`
tool or, from a model that does not call it, from lines of exactly these forms:

    R1: PASSED|FAILED|UNVERIFIED text
    F1: CLEARED|CONFIRMED reason
    Confidence: 0.9

A reply that says FAILED or UNVERIFIED, or gives a confidence, in any other way is *unreadable*. It may hold
a doubt that was not understood, so it cannot approve.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from goal_auditor.core.report import Answer, Claim, ClaimStatus, Verdict

MAX_LINE = 2000

_VERDICT = re.compile(r"([*_`]{0,4})\s*<\s*(approved|disapproved)\s*/\s*>\s*([*_`]{0,4})")
_THINKING = re.compile(
    r"^[ \t]*<(think|thinking)>.*?(?:</\1>|\Z)|\A(?:(?!<think).)*?^</think>", re.DOTALL | re.MULTILINE
)

_TEXT = r"(?:[.:,]?\s+(?:(?:[—–]|--?)\s+)?(?P<text>.*)|\.?)"
_REQUIREMENT_LINE = re.compile(rf"(?P<id>R\d{{1,4}}): +(?P<status>PASSED|FAILED|UNVERIFIED){_TEXT}")
_FINDING_LINE = re.compile(rf"(?P<id>F\d{{1,4}}): +(?P<status>CLEARED|CONFIRMED){_TEXT}")
_CONFIDENCE_LINE = re.compile(r"Confidence: +(?P<value>0(?:\.[0-9]+)?|1(?:\.0+)?)")
_EVIDENCE = re.compile(r"\s(?:[—–]|--)\s")

_DOUBT = re.compile(r"FAILED|UNVERIFIED")
# The number may follow in the same line, start the next line, or come just before.
_CONFIDENCE = re.compile(r"confiden(?:ce|t)[^\n\d]{0,200}(?:\n\W{0,20})?\d|\d\W{0,4}confiden", re.IGNORECASE)

_STATUSES: dict[str, ClaimStatus] = {"PASSED": "passed", "UNVERIFIED": "unverified", "FAILED": "failed"}
_BEST_FIRST = list(_STATUSES.values())


@dataclass(frozen=True)
class Reading:
    verdict: Verdict | None = None
    claims: tuple[Claim, ...] = ()
    answers: tuple[Answer, ...] = ()
    confidence: float | None = None
    """None when none was stated."""
    notes: str = ""
    unreadable: bool = False
    assessed: bool = False
    """Whether it came, in part at least, from the `assess` tool."""


def without_thinking(text: str) -> str:
    """Drop the thinking that some servers leave in the text, also when one of its tags is missing."""
    return _THINKING.sub("", text)


def verdict_of(reply: str) -> Verdict | None:
    """The verdict on the last non-empty line, if that line holds nothing else."""
    last = without_thinking(reply).strip().rpartition("\n")[2].strip()
    if len(last) > MAX_LINE:
        return None
    match = _VERDICT.fullmatch(last)
    if match is None or match[1] != match[3][::-1]:
        return None
    if match[2] == "approved":
        return "approved"
    return "disapproved"


def read_reply(reply: str) -> Reading:
    claims, answers, confidences, other_lines = [], [], [], []
    for line in map(str.strip, without_thinking(reply).splitlines()):
        requirement = _REQUIREMENT_LINE.fullmatch(line)
        finding = _FINDING_LINE.fullmatch(line)
        confidence = _CONFIDENCE_LINE.fullmatch(line)
        if requirement:
            claims.append(_claim(requirement))
        elif finding:
            reason = (finding["text"] or "")[:MAX_LINE]
            answers.append(
                Answer(finding=finding["id"], cleared=finding["status"] == "CLEARED", reason=reason)
            )
        elif confidence:
            confidences.append(float(confidence["value"]))
        elif line:
            other_lines.append(line)
    rest = "\n".join(other_lines)
    return Reading(
        verdict=verdict_of(reply),
        claims=worst_of_each(claims),
        answers=tuple(answers),
        confidence=min(confidences, default=None),
        unreadable=bool(_DOUBT.search(rest) or _CONFIDENCE.search(rest)),
    )


def _claim(line: re.Match[str]) -> Claim:
    text, *evidence = _EVIDENCE.split((line["text"] or "")[:MAX_LINE], maxsplit=1)
    status = _STATUSES[line["status"]]
    return Claim(id=line["id"], text=text.strip() or line["id"], status=status, evidence="".join(evidence))


def worst_of_each(claims: Sequence[Claim]) -> tuple[Claim, ...]:
    """Of claims that were made together under one id, the worst counts."""
    worst: dict[str, Claim] = {}
    for claim in claims:
        known = worst.setdefault(claim.id, claim)
        if _BEST_FIRST.index(claim.status) > _BEST_FIRST.index(known.status):
            worst[claim.id] = claim
    return tuple(worst.values())


def followed_by(earlier: Reading, later: Reading) -> Reading:
    """What a model has said so far, and then one more reply or assessment.

    The later one gives the verdict. It can settle what was unverified and restate the confidence, but a
    failed requirement or a confirmed finding stays so: the project has not changed in between.
    """
    if earlier.assessed and not later.assessed:
        later = _only_the_worse(later, earlier)
    claims = {claim.id: claim for claim in earlier.claims}
    for claim in later.claims:
        if claim.id not in claims or claims[claim.id].status != "failed":
            claims[claim.id] = claim
    confidence = later.confidence
    if confidence is None:
        confidence = earlier.confidence
    # A bare tag does not take back a doubt that could not be read.
    restated = earlier.assessed or later.assessed or bool(later.claims) or later.confidence is not None
    return Reading(
        verdict=later.verdict,
        claims=tuple(claims.values()),
        answers=earlier.answers + later.answers,
        confidence=confidence,
        notes=later.notes or earlier.notes,
        unreadable=later.unreadable or (earlier.unreadable and not restated),
        assessed=earlier.assessed or later.assessed,
    )


def _only_the_worse(reply: Reading, assessment: Reading) -> Reading:
    """Once there is an assessment, a reply's lines can only lower it."""
    confidence = reply.confidence
    if confidence is not None and assessment.confidence is not None:
        confidence = min(confidence, assessment.confidence)
    return replace(
        reply,
        claims=tuple(claim for claim in reply.claims if claim.status != "passed"),
        answers=tuple(answer for answer in reply.answers if not answer.cleared),
        confidence=confidence,
    )


def read_replies(replies: Sequence[str]) -> Reading:
    """Read a reply and, after a reminder, its sequel."""
    reading = Reading()
    for reply in replies:
        reading = followed_by(reading, read_reply(reply))
    return reading
