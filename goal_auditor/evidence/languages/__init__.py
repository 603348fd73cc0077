"""The languages whose tests can be found and edited."""

import posixpath

from goal_auditor.evidence.languages.go import GO
from goal_auditor.evidence.languages.javascript import JAVASCRIPT
from goal_auditor.evidence.languages.protocol import Language
from goal_auditor.evidence.languages.python import PYTHON
from goal_auditor.evidence.languages.rust import RUST

_BY_SUFFIX = {suffix: language for language in (PYTHON, JAVASCRIPT, GO, RUST) for suffix in language.grammars}

BY_RUNNER = {
    "pytest": PYTHON,
    "unittest": PYTHON,
    "node-test": JAVASCRIPT,
    "jest": JAVASCRIPT,
    "vitest": JAVASCRIPT,
    "mocha": JAVASCRIPT,
    "go": GO,
    "cargo": RUST,
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])
