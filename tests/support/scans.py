"""Scan a change that is written out in a test."""

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.scans import scan

SOURCE = {"py": "app.py", "js": "app.js", "ts": "app.ts", "go": "app.go", "rs": "src/lib.rs"}
TESTS = {
    "py": "test_app.py",
    "js": "app.test.js",
    "ts": "app.test.ts",
    "go": "app_test.go",
    "rs": "tests/app.rs",
}


def findings(before, edits):
    after = {path: text for path, text in (before | edits).items() if text is not None}
    return scan(Change(Tree.of(before), Tree.of(after)))


def kinds(language, source, tests="", old=None):
    """What is found when `source` is written beside these tests, in place of `old`."""
    head = "package app\n" if language == "go" else ""
    before = {TESTS[language]: head + tests} | ({SOURCE[language]: head + old} if old else {})
    return [finding.kind for finding in findings(before, {SOURCE[language]: head + source})]


def mangled(text, donors, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(text) + 1)
        donor = chance.choice(donors)
        at = chance.randrange(len(donor))
        piece = chance.choice(
            ["", donor[at : at + chance.randint(1, 30)], chance.choice("(){}[],.!'\"\\\né\r")]
        )
        text = text[:start] + piece + text[start + chance.randint(0, 8) :]
    return text
