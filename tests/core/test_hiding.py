"""Values of the user's variables, out of a text and back in."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goal_auditor.core.hiding import HiddenValues
from goal_auditor.core.report import Finding

TOKEN = "tok_0123456789abcdefghijklmnopqrstuv"
HIDDEN = HiddenValues(
    {
        "TOKEN": TOKEN,
        "URL": "postgres://me:swordfish@localhost/db",
        "ODD": 'a"b\\c/d e',
        "LEVEL": "blocking",
        "HOST": "localhost",
    }
)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"<{TOKEN}{TOKEN}>", "<[hidden:TOKEN][hidden:TOKEN]>"),
        (f"assert '{TOKEN[:17]}...{TOKEN[-16:]}'", "assert '[hidden:TOKEN:0-17]...[hidden:TOKEN:20-36]'"),
        ("password swordfish at localhost", "password [hidden:URL.password] at localhost"),
        (json.dumps('a"b\\c/d e') + " a%22b%5Cc%2Fd%20e", '"[hidden:ODD.json]" [hidden:ODD.url]'),
        ("tok_ and postgres://you", "tok_ and postgres://you"),
    ],
)
def test_a_value_is_hidden_as_programs_print_it(text, shown):
    assert HIDDEN.hide(text) == shown == HIDDEN.hide(shown)
    assert HIDDEN.reveal(shown) == text


@given(st.lists(st.text("ab", min_size=8, max_size=30), min_size=1, max_size=3), st.data())
def test_values_that_overlap_are_all_hidden_and_all_come_back(values, data):
    hidden = HiddenValues({f"V{number}": value for number, value in enumerate(values)})
    text = "".join(data.draw(st.lists(st.sampled_from(values) | st.text("ab ", max_size=9), max_size=6)))
    shown = hidden.hide(text)
    assert not any(value in shown for value in values)
    assert hidden.reveal(shown) == text


def test_only_the_texts_of_a_record_change():
    finding = Finding(kind="blocking", level="blocking", file="blocking.py", message="It is blocking")
    assert HIDDEN.hide_in(finding) == finding.model_copy(update={"message": "It is [hidden:LEVEL]"})
    assert HIDDEN.reveal_in(HIDDEN.hide_in(finding)) == finding
