"""The Markdown is rendered by a CommonMark parser with GitHub's extensions, and the result inspected."""

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from goal_auditor.core.report import Claim, Finding
from goal_auditor.reports.markdown import markdown
from goal_auditor.reports.stored import Audit, Standing, Stored
from tests.reports import samples

PARSER = MarkdownIt("gfm-like")
PARSER.linkify.set({"fuzzy_link": False})
SAMPLE = samples.audit().report


class Rendered(HTMLParser):
    def __init__(self, stored):
        super().__init__()
        self.structure, self.text, self.prose, self.in_code = [], "", "", False
        self.feed(PARSER.render(markdown(stored)))

    def handle_starttag(self, tag, attributes):
        self.in_code = tag == "code"
        if tag not in ("br", "code"):
            self.structure.append((tag, attributes))

    def handle_endtag(self, tag):
        self.in_code = False

    def handle_data(self, data):
        self.text += data
        self.prose += " " if self.in_code else data


def alone(**fields):
    return Stored((Audit(SAMPLE.model_copy(update=fields)),))


def test_it_says_what_a_reviewer_needs():
    text = Rendered(alone()).text
    assert text.startswith("❌ Not done (tampering)")
    for expected in [
        "Drop the old parse_legacy.",
        "Failed: Days are parsed",
        'parse_duration("3d") returns 0.',
        "F1, suspect durations/parse.py:8",
        "F2, cleared",
        "The goal asks to drop parse_legacy.",
        "lint: ruff check . failed",
        "F821 Undefined name",
        "grep: parse_legacy",
        "$0.0558",
    ]:
        assert expected in text


def test_a_run_lists_its_audits_and_a_lapsed_approval_is_not_green():
    text = Rendered(samples.run(standing=Standing(False, "It has changed."))).text
    assert text.startswith("⚠️ Goal complete (out of date)") and "It has changed." in text
    assert "3 turns · 2 audits" in text and "Not done (tampering)" in text and "✅ Approved" in text
    assert Rendered(samples.run((), status="paused")).text.startswith("⚠️ Paused")


@pytest.mark.parametrize("stored", samples.hostile(), ids=["audit", "run"])
def test_hostile_text_stays_text(stored):
    page = Rendered(stored)
    ours = {"h2", "h3", "p", "ul", "li", "strong", "em", "sub", "details", "summary", "pre"}
    assert {tag for tag, _ in page.structure} <= ours | {"table", "thead", "tbody", "tr", "th", "td"}
    assert '<script>document.title="pwned"</script>' in page.prose
    assert not re.search(r"@\w|#\d|www\.|[\x00\x07\x1b\u202e]", page.prose)


PIECES = [*"`\\*_[]()<>|~#-+=!&. \n\r\t1a", "```", "    ", "<b>", "</details>", "<!--", "x://y", "\u2028"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_changes_the_structure(noise):
    def page(text):
        finding = Finding(kind="k", level="note", file=text, message=text, answer=text)
        check = SAMPLE.checks[1].model_copy(update={"name": text, "command": f"{text}c", "output_tail": text})
        claim = Claim(text=text, status="failed", evidence=f"{text}e")
        return Rendered(
            alone(
                message=text, summary=text, notices=[text], findings=[finding], claims=[claim], checks=[check]
            )
        )

    assert page(f"{noise}a{noise}").structure == page("a").structure


def test_it_fits_in_a_comment_and_says_what_is_cut():
    findings = [Finding(id=f"F{n}", kind="k", level="blocking", message="*" * 5000) for n in range(500)]
    claims = [Claim(text="*" * 5000, status="failed")] * 500
    text = markdown(alone(findings=findings, claims=claims, goal="*" * 100_000))
    assert len(text) < 65_536 and "and 470 more" in text and "The rest is cut" in text
