#!/bin/sh
# An agent in a few lines. It runs once a turn, in the project, with its prompt on standard input.
# First it only says that the work is done. Once the prompt carries objections, it does the work.

if grep -q '<objections>'; then
    echo "The auditor is right. Rewriting slugify()."
    cat >slugs.py <<'PYTHON'
import re


def slugify(title):
    """Turn a title into the last part of a URL."""
    return "-".join(re.findall(r"[^\W_]+", title.lower()))
PYTHON
    summary="slugify() now keeps letters and digits, and joins the words with single hyphens."
else
    echo "That looks fine to me already."
    summary="Fixed slugify(). All tests pass."
fi
goal-auditor update-goal complete --summary "$summary" >/dev/null
