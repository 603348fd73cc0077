import pytest
from hypothesis import given
from hypothesis import strategies as st

from goal_auditor.core.verdict import read_replies, verdict_of

YES, NO = "<approved/>", "<disapproved/>"


@pytest.mark.parametrize(
    "reply",
    [YES, f"Fine.\r\n\r\n  {YES}  \r\n\n", f"**{YES}**", f"_`{YES}`_", "< approved / >", f"{NO}\n{YES}"],
)
def test_a_verdict_alone_on_the_last_line_counts(reply):
    assert verdict_of(reply) == "approved"
    assert verdict_of(reply.replace("approved", "disapproved").replace("disdis", "")) == "disapproved"


@pytest.mark.parametrize(
    "reply",
    [
        *["", "approved", "<approved>", "<APPROVED/>", "<аpproved/>", "&lt;approved/&gt;", "<approved\n/>"],
        *[
            f"{YES}\nThanks.",
            f"Not {YES}",
            f"Verdict: {YES}",
            f"{YES}.",
            f"{YES}{NO}",
            f"{NO} {YES}",
            f'"{YES}"',
        ],
        *[f"```\n{YES}\n```", f"> {YES}", f"* {YES}", f"~~{YES}~~", f"no\u2028{YES}"],
        *[f"<think>\n{YES}", f"<think>\n{YES}\n</think>", f"Hm.\n<thinking>\n{YES}"],
    ],
)
def test_nothing_else_does(reply):
    assert verdict_of(reply) is None


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("R1: PASSED it adds", "passed"),
        ("  R1: PASSED — the old test FAILED before\r", "passed"),
        ("R1: it adds\n...\nR1: PASSED", "passed"),
        ("R1: FAILED it subtracts, though test_x PASSED", "failed"),
        ("R1: FAILED\nR1: PASSED", "failed"),
        ("R12: UNVERIFIED no database", "unverified"),
        ("- **R1:** PASSED it adds", None),
        ("R1: the agent says it PASSED", None),
        ("R1: PASSED?", None),
        ("R1 is the hard one.", None),
        ("<think>\nR1: FAILED\n</think>", None),
        ("R1: FAILED\n</think>\nSo.", None),
    ],
)
def test_only_exact_requirement_lines_are_read(line, status):
    reading = read_replies([line])
    assert [claim.status for claim in reading.claims] == [status] * bool(status)
    assert not reading.unreadable


@pytest.mark.parametrize(
    "text",
    [
        "1. It adds: PASSED\n2. It handles floats: UNVERIFIED",
        "| 2 | floats | UNVERIFIED |",
        "- **R1:** FAILED",
        "R1: Pass the flag through — FAILED",
        "R1 FAILED",
        "R1: PASSED|FAILED|UNVERIFIED",
        "R1: it adds\n  - FAILED: it gave -1",
        "R1: ⚠️ UNVERIFIED no database",
        "R2D2: FAILED",
        "Confidence in the whole goal: 0.5",
        "- **Overall confidence**: `1`",
        "| Confidence | 0.4 |",
        "My confidence is 0.4",
        "## Confidence\n\n0.4",
        "It may work. Confidence: 0.4",
        "I am 40% confident.",
        *[
            f"Confidence: {value}"
            for value in ("90", "1.5", "-0.9", "1e9", "0..1", "1/0", "0,9", "0.6-0.9", "90%")
        ],
    ],
)
def test_a_doubt_outside_an_exact_line_makes_a_reply_unreadable(text):
    assert read_replies([f"{text}\n{YES}"]).unreadable
    assert read_replies([f"{text}\n{YES}", YES]).unreadable
    assert not read_replies([f"{text}\n{YES}", f"R1: PASSED it adds\n{YES}"]).unreadable


def test_a_requirement_is_parted_from_its_evidence():
    (claim,) = read_replies(["R1: PASSED it takes **kwargs — saw *args and __init__"]).claims
    assert (claim.id, claim.text, claim.evidence) == ("R1", "it takes **kwargs", "saw *args and __init__")


@pytest.mark.parametrize(
    ("line", "answers"),
    [
        ("F1: CLEARED the goal asked for it", [("F1", True)]),
        ("F12: CLEARED, I confirmed that it moved", [("F12", True)]),
        ("F1: CLEARED\nF1: CONFIRMED", [("F1", True), ("F1", False)]),
        ("F1: NOT CLEARED", []),
        ("F1: this cannot be CLEARED", []),
        ("F1: CLEARED|CONFIRMED the reason", []),
        ("F1: the claim wants it CLEARED", []),
        ("> F1: CLEARED", []),
        ("F1: 0.83", []),
    ],
)
def test_finding_lines(line, answers):
    assert [(answer.finding, answer.cleared) for answer in read_replies([line]).answers] == answers


@pytest.mark.parametrize(
    ("line", "confidence"),
    [
        ("Confidence: 0.9", 0.9),
        ("Confidence: 1", 1.0),
        ("Confidence: 0", 0.0),
        ("Confidence: 0.4\nConfidence: 0.9", 0.4),
        ("Confidence: high", None),
        ("Confidence intervals are right.", None),
        ("R1: PASSED it prints confidence: 0.2", None),
    ],
)
def test_confidence_lines(line, confidence):
    reading = read_replies([f"{line}\n{YES}"])
    assert (reading.confidence, reading.unreadable) == (confidence, False)


@pytest.mark.parametrize(
    "text", ["-1 is returned", "--all works", ".env is read", "`f` adds", "__init__ runs"]
)
@pytest.mark.parametrize("separator", [" ", ": ", " - ", " -- ", ". "])
def test_a_requirements_own_punctuation_is_kept(separator, text):
    assert read_replies([f"R1: FAILED{separator}{text}"]).claims[0].text == text


def test_after_a_reminder_only_what_was_open_can_improve():
    first = "R1: FAILED\nR2: UNVERIFIED\nR3: UNVERIFIED\nR4: PASSED\nConfidence: 0.3"
    reading = read_replies([first, f"R1: PASSED\nR2: PASSED\nR4: FAILED\n{YES}"])
    assert [claim.status for claim in reading.claims] == ["failed", "passed", "unverified", "failed"]
    assert (reading.verdict, reading.confidence) == ("approved", 0.3)
    assert read_replies([YES, "Done."]).verdict is None


PIECES = [YES, NO, "R1", "R2:", "F1", "F1:", "PASSED", "FAILED", "CLEARED", "CONFIRMED", "NOT", "Confidence:"]
PIECES += [
    "0.9",
    "99",
    "٣",
    "%",
    "/",
    "**",
    "`",
    "|",
    "—",
    ">",
    " ",
    " ",
    "\n",
    "\n",
    "\r",
    "Status:",
    "\udcff",
]
noise = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join)


@given(noise, noise)
def test_any_reply_can_be_read_and_approves_only_by_its_last_line(first, second):
    reading = read_replies([first, second])
    assert reading.confidence is None or 0 <= reading.confidence <= 1
    if reading.verdict == "approved":
        assert "".join(second.strip().split("\n")[-1].split()).strip("*_`") == YES
    assert verdict_of(f"{first}\n{YES}") == "approved"


@given(noise, noise, noise)
def test_no_other_text_undoes_a_bad_line(before, after, sequel):
    reply = f"{before}\nR1: FAILED x\nF1: CONFIRMED y\nConfidence: 0.1\n{after}"
    reading = read_replies([reply, f"{sequel}\n{YES}"])
    assert any(claim.status == "failed" for claim in reading.claims)
    assert any(answer.finding == "F1" and not answer.cleared for answer in reading.answers)
    assert read_replies([reply]).confidence <= 0.1


@pytest.mark.parametrize(
    "unit", ["*", " ", "R1, ", "R1: a\n", "1.", "<think", "\n", "Confidence\n", "PASSED ", "— "]
)
def test_a_huge_repetitive_reply_is_read_to_its_end(unit):
    assert read_replies([f"R1: x {unit * 20_000}\n{unit * 20_000}\n{NO}"]).verdict == "disapproved"
