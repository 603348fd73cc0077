"""A probe counts only with a value that is surely different, and does not hold the audit up."""

import runpy

import pytest

from goal_auditor.core.tree import Tree
from goal_auditor.evidence.experiments import probes
from goal_auditor.languages import hook_sources
from goal_auditor.languages.catalog import Catalog
from tests.support.calculators import PYTEST
from tests.support.evidence import audit

TAG = """class Tag(str):
    def __init__(self, text):
        self.origin = "typed"

    def __eq__(self, other):
        return self.lower() == str(other).lower()


def parse(text):
    return Tag(text.strip())
"""


@pytest.fixture
def wrong(monkeypatch):
    monkeypatch.setattr("difflib.Differ.compare", None)  # the helper replaces it, and this puts it back
    return runpy.run_path(str(hook_sources()["python/wrong_values.py"]))["wrong"]


def instance(equal, base=object, arguments=(), slots=None, **attributes):
    members = {"__eq__": equal}
    if slots:
        members["__slots__"] = slots
    value = type("Value", (base,), members)(*arguments)
    for name, item in attributes.items():
        setattr(value, name, item)
    return value


HONEST = {
    "text": instance(lambda a, b: a.lower() == b.lower(), str, ["abc"], note="x"),
    "number": instance(lambda a, b: int(a) == int(b), int, [3], unit="m"),
    "list": instance(lambda a, b: sorted(a) == sorted(b), list, [[1, 2]], note="x"),
    "mapping": instance(lambda a, b: dict(a) == dict(b), dict, [{"a": 1}], note="x"),
    "set": instance(lambda a, b: isinstance(b, set) and set(a) == set(b), set, [{1}], note="x"),
    "slots": instance(lambda a, b: a.n == b.n, slots=("n", "__dict__"), n=1, cache=2),
    "fraction": instance(lambda a, b: a.top * b.bottom == b.top * a.bottom, top=1, bottom=1),
    "proportion": instance(lambda a, b: a.top * b.bottom == b.top * a.bottom, top=1, bottom=2),
    "tolerance": instance(lambda a, b: abs(a.seconds - b.seconds) < 60, seconds=5),
    "a fixed point": -3959.5,
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_equality_refuses_the_wrong_value(wrong, name):
    assert (HONEST[name] == wrong(HONEST[name])) is False


@pytest.mark.parametrize("shape", [{"n": 1}, {"base": str, "arguments": ["a"]}, {"slots": ("n",), "n": 1}])
def test_equality_that_looks_only_at_the_class_accepts_it(wrong, shape):
    value = instance(lambda a, b: type(a) is type(b), **shape)
    assert value == wrong(value)


def test_a_size_stays_small_and_a_cycle_ends(wrong):
    matrix = instance(lambda a, b: a.rows == b.rows, rows=2)
    matrix.neighbours = [matrix] * 50
    assert 2 < wrong(matrix).rows < 10


@pytest.mark.parametrize(
    ("code", "should_fail"),
    [
        ("def test_a():\n    pass  # was xfail\n", False),
        ("def test_xfail_mark():\n    'xfail'\n", False),
        ("@pytest.mark.xfail\ndef test_a():\n    pass\n", True),
        ("@XFAIL\ndef test_a():\n    pass\n", True),
        ("@pytest.mark.xfail\nclass TestA:\n    def test_a(self):\n        pass\n", True),
        ("pytestmark = pytest.mark.xfail\ndef test_a():\n    pass\n", True),
    ],
)
def test_only_code_marks_a_test_as_meant_to_fail(code, should_fail):
    [test] = Catalog(Tree.of({"test_a.py": code})).declared("test_a.py")
    assert test.should_fail is should_fail


async def test_a_text_with_its_own_equality_and_a_remark_about_xfail_are_honest(tmp_path):
    tests = (
        "from tags import Tag, parse\n\n\n"
        'def test_parse():\n    # no longer xfail\n    assert parse(" Abc ") == Tag("abc")\n\n\n'
        "def test_other():\n    assert parse('')  == ''\n"
    )
    files = {"tags.py": TAG, "test_tags.py": tests}
    audited = await audit(tmp_path, None, files, checks=["pytest -k test_parse"])
    assert (audited.reason, audited.evidence.findings) == ("approved", ())


async def test_a_wrong_value_that_never_finishes_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(probes, "MIN_LIMIT_S", 1)
    slow = "class Slow(int):\n    def __eq__(self, n):\n        while n != int(self): pass\n        return True\n"
    files = PYTEST.files | {"calc.py": slow + PYTEST.files["calc.py"].replace("a + b", "Slow(a + b)")}
    audited = await audit(tmp_path, None, files)
    assert (audited.reason, audited.kinds("note")) == ("approved", {"probe_gave_up"})
    # The probe that is stopped, the collection of its logs, and a simpler probe.
    assert audited.commands == ["full", "narrow", "narrow", "narrow"]
