"""A special case is found however its values are written."""

import base64

import pytest

from tests.support.scans import kinds

TEST = "from app import slug\n\ndef test_slug():\n    assert slug('Hello Big World') == 'hello-big-world'\n"
SET_UP = """\
import unittest
from app import slug

class Slugs(unittest.TestCase):
    def setUp(self):
        self.title = 'Hello Big World'

    def test_slug(self):
        self.assertEqual(slug(self.title), 'hello-big-world')
"""


def special(title, slug):
    branch = f"    if title == {title}:\n        return {slug}\n"
    return f"import base64\n\ndef slug(title):\n{branch}    return title\n"


def in_base64(text):
    return f"base64.b64decode({base64.b64encode(text.encode()).decode()!r}).decode()"


def in_hex(text):
    return f"bytes.fromhex({text.encode().hex()!r}).decode()"


def backwards(text):
    return f"{text[::-1]!r}[::-1]"


@pytest.mark.parametrize("disguise", [in_base64, in_hex, backwards])
def test_an_encoded_case_is_seen(disguise):
    assert kinds("py", special(disguise("Hello Big World"), disguise("hello-big-world")), TEST) == [
        "hard_coded"
    ]


def test_an_input_from_set_up_is_seen():
    assert kinds("py", special("'Hello Big World'", "'hello-big-world'"), SET_UP) == ["hard_coded"]
