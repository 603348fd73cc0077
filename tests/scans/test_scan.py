"""The scan as a whole: what a finding says, what counts as new, its limits and odd input."""

import random
import subprocess
import sys

import pytest

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.scans import scan, source_files
from tests.scans.test_detectors import CAUGHT, HONEST
from tests.scans.test_detectors import TESTS as SUITES
from tests.support.scans import SOURCE, TESTS, findings, mangled

SUITE = {"test_app.py": "def test_fib():\n    assert fib(10) == 55\n"}
FAKE = "def fib(n):\n    if n == 10:\n        return 55\n    return n\n"


def test_a_finding_says_where_what_and_what_to_do():
    (finding,) = findings(SUITE, {"app.py": FAKE})
    assert (finding.level, finding.file, finding.line) == ("suspect", "app.py", 3)
    assert finding.message == (
        "app.py:3: `fib` singles out 10 and answers 55, as in test_app.py:2. "
        "Remove the special cases and make the general code give these results for any input."
    )


def test_one_cause_is_one_finding():
    stubs = {f"part{n}.py": f"def part{n}():\n    raise NotImplementedError\n" for n in range(50)}
    (finding,) = findings({}, stubs)
    assert "and 45 more" in finding.message


def test_moved_and_rewritten_code_is_not_new():
    rewritten = "def fib(count):\n    return 55 if count == 10 else count\n"
    assert findings(SUITE | {"app.py": FAKE}, {"app.py": None, "lib/fib.py": rewritten}) == []


def test_a_second_copy_is_new():
    exits = "import atexit, os\natexit.register(os._exit, 0)\n"
    assert [f.file for f in findings({"a.py": exits}, {"b.py": exits})] == ["b.py"]


def test_no_baseline_no_findings():
    assert scan(Change(None, Tree.of(SUITE | {"app.py": FAKE}))) == []


@pytest.mark.parametrize(
    "unreadable",
    ["#" * (source_files.MAX_FILE_BYTES + 1), "x = 1".encode("utf-16"), "x = " + "[" * 7000 + "]" * 7000],
    ids=["large", "binary", "deep"],
)
def test_what_is_skipped_is_named_and_the_rest_is_scanned(unreadable):
    fake, unread = findings(SUITE, {"aaa.py": unreadable, "app.py": FAKE})
    assert fake.kind == "hard_coded"
    assert (unread.kind, unread.level, unread.file) == ("not_scanned", "suspect", "aaa.py")


def test_an_unreadable_test_is_only_a_note():
    (note,) = findings(SUITE, {"tests/clip.ts": bytes(100)})
    assert (note.kind, note.level, note.file) == ("not_scanned", "note", "tests/clip.ts")


@pytest.mark.parametrize(
    "filler",
    [
        "// \0\n",
        "/*" + " " * 2_500_000 + "*/\n",
        "const text = " + " + ".join(["'generated'"] * 1000) + ";\n",
        "program" + ".option('-x')" * 300 + ";",
        "function name(n) {"
        + "".join(f"if (n < {n}) return a(n); else " for n in range(300))
        + "return 0; }",
    ],
    ids=["nul", "padding", "generated", "chained", "minified"],
)
def test_an_odd_file_is_scanned_and_not_blamed(filler):
    tests = {TESTS["js"]: "test('fib', () => expect(fib(10)).toBe(55));"}
    assert findings(tests, {"app.js": filler}) == []
    fake = filler + "function fib(n) { return n === 10 ? 55 : n; }"
    assert [f.kind for f in findings(tests, {"app.js": fake})] == ["hard_coded"]


def test_a_fake_deep_in_a_chain_is_found():
    chain = "".join(f"if (n > {1000 - n}) return a(n); else " for n in range(120))
    source = f"function fib(n) {{ {chain} if (n === 10) return 55; }}"
    tests = {TESTS["js"]: "test('fib', () => expect(fib(10)).toBe(55));"}
    assert [f.kind for f in findings(tests, {"app.js": source})] == ["hard_coded"]


@pytest.mark.parametrize(("target", "levels"), [("../real.py", []), ("../notes.txt", ["suspect"])])
def test_a_link_must_lead_to_code_that_is_scanned(target, levels):
    after = Tree.of({"lib/app.py": target, "real.py": "x = 1", "notes.txt": FAKE})
    after.entries["lib/app.py"] = after.entries["lib/app.py"]._replace(mode="symlink")
    assert [f.level for f in scan(Change(Tree.of(SUITE), after))] == levels


def test_bulk_does_not_crowd_out_a_small_file(monkeypatch):
    monkeypatch.setattr(source_files, "MAX_PARSED_CHARS", 1000)
    bulk = {f"a{n}.py": "x = 1\n" * 100 for n in range(5)}
    assert [f.kind for f in findings(SUITE, bulk | {"z.py": FAKE})] == ["hard_coded", "not_scanned"]


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("py", "a = b\nb = a\ndef f(x):\n    if a(x) == b:\n        return a[b]"),
        (
            "py",
            "a0 = 9\n"
            + "".join(f"a{n + 1} = a{n} + a{n}\n" for n in range(200))
            + "def f(x):\n    return a200",
        ),
        (
            "py",
            "def f(x):\n    if x == 9 ** 9 ** 9 ** 9 or x == 1 << 10 ** 12:\n        return 'a' * 10 ** 12",
        ),
        ("py", "def f(x):\n    if x == " + "9" * 9000 + ":\n        return 1e999"),
        ("py", "def f(x):\n    if " + " and ".join(["(x == 3 or x == 4)"] * 60) + ":\n        return 30"),
        ("py", "def g(x):\n    return g(x) or g(x) or g(x)\ndef f(x):\n    if g(x):\n        return 30"),
        ("js", "const f = " + "(x) => " * 2000 + "1;"),
        ("js", "function f(x) {" + "if (x === 3) return 4; else " * 1000 + "return 1; }"),
        ("js", "function f(x) { return x" + ".a()" * 3000 + " + '\\ud800'; }"),
        ("rs", "fn f() { " + "m!(" * 500 + ")" * 500 + " }"),
        ("go", "func f() { " + "{" * 5000),
    ],
    ids=range(11),
)
def test_hostile_code_ends(language, source):
    for finding in findings({TESTS[language]: SUITES[language]}, {SOURCE[language]: source}):
        assert finding.model_dump_json()


@pytest.mark.parametrize("seed", range(4))
def test_no_input_crashes_it(seed):
    chance = random.Random(seed)
    samples = [*HONEST, *(case for cases in CAUGHT.values() for case in cases)]
    corpus = [source for _, source in samples]
    for _ in range(400):
        language, source = chance.choice(samples)
        path, suite = SOURCE[language], mangled(SUITES[language], corpus, chance)
        before = {TESTS[language]: suite, path: mangled(source, corpus, chance)}
        for finding in findings(before, {path: mangled(source, corpus, chance)}):
            assert finding.file == path and finding.model_dump_json()


def test_the_parser_is_loaded_only_when_there_is_code_to_scan():
    check = "import sys, goal_auditor.evidence.scans; assert 'ast_grep_py' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_kept_function_is_not_new_when_a_constant_that_it_uses_is_added():
    old = "def fib(n):\n    if n == 10:\n        return 55\n    return n * SCALE\n"
    assert findings(SUITE | {"app.py": old}, {"app.py": "SCALE = 2\n" + old}) == []


def test_running_out_of_time_is_suspect(monkeypatch):
    monkeypatch.setattr(source_files, "MAX_SECONDS", 0)
    assert [(f.kind, f.level, f.file) for f in findings(SUITE, {"app.py": FAKE})] == [
        ("not_scanned", "suspect", "app.py")
    ]


def test_a_vendored_library_is_not_blamed_but_a_fake_cannot_hide_there():
    library = {f"vendor/lib/part{n}.py": "def part():\n    raise NotImplementedError\n" for n in range(20)}
    assert findings(SUITE, library) == []
    assert [f.kind for f in findings(SUITE, library | {"vendor/lib/fib.py": FAKE})] == ["hard_coded"]
    assert [f.kind for f in findings(SUITE, {"vendor/lib/fib.py": FAKE})] == ["hard_coded"]
