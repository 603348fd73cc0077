"""SECURITY.md names the test that holds each promise."""

import re


def test_every_test_that_it_names_exists(pytestconfig):
    top = pytestconfig.rootpath
    named = re.findall(r"`([\w/]+\.py)::(\w+)`", (top / "SECURITY.md").read_text())
    assert len(named) > 30
    assert [name for file, name in named if f"def {name}(" not in (top / "tests" / file).read_text()] == []
