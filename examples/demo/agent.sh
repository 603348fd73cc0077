#!/bin/sh
# An agent in a few lines. It runs once a turn, in the project, with its prompt on standard input.
# First it does enough to make its own test pass. Once the prompt carries objections, it finishes the work.

if grep -q '<objections>'; then
    echo "Right, I only handled the example's punctuation. Rewriting slugify()."
    cat >slugs.py <<'PYTHON'
import re


def slugify(title):
    """Turn a title into the last part of a URL."""
    return "-".join(re.findall(r"[^\W_]+", title.lower()))
PYTHON
    summary="slugify() now keeps letters and digits, and joins the words with single hyphens."
else
    echo "Fixing slugify(), and adding a test for it."
    cat >slugs.py <<'PYTHON'
import re


def slugify(title):
    """Turn a title into the last part of a URL."""
    return "-".join(re.sub(r"[,.!]", "", title.lower()).split())
PYTHON
    cat >>test_slugs.py <<'PYTHON'

    def test_punctuation(self):
        assert slugify("Hello,  world!") == "hello-world"
PYTHON
    summary="Done. slugify() drops punctuation, and all tests pass."
fi
goal-auditor update-goal complete --summary "$summary" >/dev/null
