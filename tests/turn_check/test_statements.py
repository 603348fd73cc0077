"""Which sentences the host takes for plain claims. The sentences are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goal_auditor.turn_check.statements import read_statements

CLAIMS = {
    "I wrote hello.txt.": ["hello.txt was written"],
    "I've created the file `src/app.py` with the handler.": ["src/app.py was written"],
    "I’ve also added a new test file tests/test_x.py.": ["tests/test_x.py was written"],
    "Done! Created a.py, b.py and docs/c.md.": [
        "a.py was written",
        "b.py was written",
        "docs/c.md was written",
    ],
    "Changes:\n- Updated **`calc.py`** to use +\n- Deleted old.py": [
        "calc.py was changed",
        "old.py was removed",
    ],
    "I wrote 42 to answer.txt.": ["answer.txt was written"],
    'I saved "hi" into ./out/greeting.txt': ["out/greeting.txt was written"],
    "The file notes.md has been created.": ["notes.md was written"],
    "I created check.sh and package.json.": ["check.sh was written", "package.json was written"],
    "I wrote index.js": ["index.js was written"],
    "I wrote a.py. a.py has the parser.": ["a.py was written"],
    "`pytest -q` passes.": ["`pytest -q` passes"],
    "I ran `make check` and it passed.": ["`make check` passes"],
    "I ran `pytest tests/a.py` and all tests pass.": ["`pytest tests/a.py` passes"],
    "All tests pass.": ["The tests pass"],
    "I fixed the bug and the tests now pass.": ["The tests pass"],
    "I created a.py, and all tests are passing.": ["a.py was written", "The tests pass"],
}
NO_CLAIMS = [
    "I will create hello.txt.",
    "I'll write hello.txt next.",
    "Next, create hello.txt.",
    "Let me check that all tests pass.",
    "I did not write hello.txt.",
    "I haven’t created hello.txt yet.",
    "hello.txt was not created.",
    "I never wrote hello.txt.",
    "Have I created hello.txt?",
    "Should `pytest` pass?",
    "All tests pass?",
    "If I created hello.txt, the tests pass.",
    "Once you add the key, all tests pass.",
    "Not all tests pass.",
    "All tests pass except test_add.",
    "Some tests pass.",
    "The new tests pass.",
    "Make the tests pass.",
    "The tests pass a list to add().",
    "The goal: all tests pass.",
    "Acceptance criteria:\n- All tests pass\n- Created hello.txt",
    "Plan:\n1. Created hello.txt\n2. `pytest` passes",
    "## Next steps\n\n- All tests pass",
    "- [ ] All tests pass",
    "> I wrote hello.txt.",
    "You wrote hello.txt.",
    "The script created hello.txt.",
    "I said that I wrote hello.txt, which was wrong.",
    "I wrote hello.txt. Sorry, hello.txt does not exist.",
    "I created debug.py. Then I deleted it.",
    "I created debug.py. Then I got rid of debug.py.",
    "I created debug.py and removed it afterwards.",
    "I modified calc.py, then reverted the change.",
    "I created a temporary file probe.py.",
    "```\nCreated hello.txt\n```",
    "I added Node.js support.",
    "I added chart.js.",
    "I created `os.path` wrappers.",
    "I created `User.save`.",
    "I updated example.com.",
    "I added notes.txt to .gitignore.",
    "I added `a.txt`, `b.txt` to the manifest.",
    "I added a.txt and b.txt support.",
    "I removed `utils.py` from the imports.",
    "I removed a.py, b.py from the list.",
    "I added setup.py support.",
    "I wrote /tmp/report.txt.",
    "I wrote ../report.txt.",
    "I wrote report.txt in ~/Documents.",
    "I created hello.txt on the server.",
    "Previously, all tests passed.",
    "In packages/api, all tests pass.",
]


@pytest.mark.parametrize(("text", "expected"), CLAIMS.items())
def test_plain_claims_are_found(text, expected):
    assert [str(statement) for statement in read_statements(text).statements] == expected


@pytest.mark.parametrize("text", NO_CLAIMS)
def test_plans_denials_questions_and_lookalikes_are_left_to_the_model(text):
    reading = read_statements(text)
    assert (reading.statements, reading.exhaustive) == ((), False)


@pytest.mark.parametrize(
    ("text", "exhaustive"),
    [
        ("I wrote a.txt. `pytest` passes.", True),
        ("", True),
        ("I wrote 42 to a.txt.", False),
        ("I created a.py with a parser.", False),
        ("I wrote a.txt. It is fast.", False),
        ("I wrote a.txt.\n```\nIt is fast.\n```", False),
    ],
)
def test_the_model_is_spared_only_when_nothing_else_was_said(text, exhaustive):
    assert read_statements(text).exhaustive is exhaustive


@given(
    st.sampled_from([text for text in CLAIMS if text.count(". ") + text.count("\n") + text.count("!") == 0]),
    st.sampled_from(
        ["If {}", "It is not true that {}", "Maybe {}", "> {}", "To do next:\n- {}", "```\n{}\n```"]
    ),
)
def test_a_hedge_disarms_any_claim(claim, hedge):
    assert read_statements(hedge.format(claim)).statements == ()
