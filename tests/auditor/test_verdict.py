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
        ("- **R1:** PASSED — the old test FAILED before", "passed"),
        ("1. **R1: ✅ PASS** it adds", "passed"),
        ("R1 (it adds): PASSED, saw 5", "passed"),
        ("| R1 | it adds | Passed | saw 5 |", "passed"),
        ("R1: Failed logins are logged — PASSED", "passed"),
        ("R1: passed with add(2, 3)", "passed"),
        ("R1: it adds\n...\nR1: PASSED", "passed"),
        ("### R1: it adds\n\n**Status:** PASSED", "passed"),
        ("- [x] R1 [PASSED] it adds", "passed"),
        ("R1: FAILED it subtracts, though test_x PASSED", "failed"),
        ("Requirement 1 - FAIL", "failed"),
        ("r1: failed", "failed"),
        ("R1: Pass the flag through — FAILED", "failed"),
        ("R1: NOT PASSED", "failed"),
        ("R1: it adds: not met.", "failed"),
        ("R1 FAILED", "failed"),
        ("R1 has FAILED badly", "failed"),
        ("R1: PASSED|FAILED|UNVERIFIED", "failed"),
        ("R1: PASSED or FAILED or UNVERIFIED the requirement", "failed"),
        ("R1: PASSED or UNVERIFIED", "unverified"),
        ("R1: FAILED\nR1: PASSED", "failed"),
        ("R1: it adds\n  - FAILED: it gave -1", "failed"),
        ("R1: PARTIALLY PASSED", "unverified"),
        ("R1: ⚠️ UNVERIFIED no database", "unverified"),
        ("R1: NOT VERIFIED", "unverified"),
        ("R1: the agent says it PASSED", "unverified"),
        ("R1: Pass the flag through", "unverified"),
        ("R1: PASSED?", "unverified"),
        ("R1: SKIPPED", "unverified"),
        ("R1: ❌ broken", "unverified"),
        ("R1 is the hard one.", None),
        ("R2D2: FAILED", None),
        ("<think>\nR1: FAILED\n</think>", None),
        ("R1: FAILED\n</think>\nSo.", None),
    ],
)
def test_requirement_lines(line, status):
    assert [claim.status for claim in read_replies([line]).claims] == [status] * bool(status)


@pytest.mark.parametrize(
    "line",
    [
        "R1: PASSED it adds — saw 5",
        "| R1 | it adds | PASSED | saw 5 |",
        "**R1**: PASSED: it adds. Evidence: saw 5",
    ],
)
def test_a_requirement_is_parted_from_its_evidence(line):
    (claim,) = read_replies([line]).claims
    assert (claim.text, claim.evidence) == ("it adds", "saw 5")


@pytest.mark.parametrize(
    ("line", "answers"),
    [
        ("F1: CLEARED the goal asked for it", [("F1", True)]),
        ("* **F12** (test_gone): Cleared — renamed", [("F12", True)]),
        ("F1: CLEARED, I confirmed that it moved", [("F1", True)]),
        ("F1, F2 and F3: CLEARED", [("F1", True), ("F2", True), ("F3", True)]),
        ("Finding F1: CONFIRMED", [("F1", False)]),
        ("F1: NOT CLEARED", [("F1", False)]),
        ("F1: this cannot be CLEARED", []),
        ("F1: CLEARED or CONFIRMED the reason", [("F1", False)]),
        ("F1: CLEARED\nF1: CONFIRMED", [("F1", True), ("F1", False)]),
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
        *[
            (f"Confidence: {v}", 0.9)
            for v in ("0.9", ".9", "0,9", "90%", "9/10", "0.9.", "~0.9 (ran it)", "High (0.9)")
        ],
        *[
            (f"Confidence: {v}", 0.0)
            for v in ("high", "90", "1.5", "-0.9", "nan", "inf", "1e9", "0..1", "1/0", "")
        ],
        ("- **Overall confidence**: `1`", 1.0),
        ("| Confidence | 0.4 |", 0.4),
        ("My confidence is 0.4", 0.4),
        ("## Confidence\n\n0.4", 0.4),
        ("It may work. Confidence: 0.4", 0.4),
        ("Confidence: 0.6-0.9", 0.6),
        ("Confidence: 0.4\nConfidence: 0.9", 0.4),
        ("Confidence intervals are right.", None),
        ("R1: PASSED it prints confidence: 0.2", None),
    ],
)
def test_confidence_lines(line, confidence):
    assert read_replies([f"{line}\n{YES}"]).confidence == confidence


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
