import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goal_auditor.core.tree import Change, Tree
from goal_auditor.workspace import render_diff, render_wide_diff
from tests.support.projects import write


def diff(before, after, limit=100_000):
    return render_diff(Change(Tree.of(before), Tree.of(after)), limit)


def test_git_can_apply_it(tmp_path):
    rng = random.Random(1)
    before, after = {"gone": "x\n", "old name": "same\n"}, {"new": "y", "new name": "same\n", "empty": ""}
    for number in range(150):
        variety = rng.choice([3, 30, 3000])
        lines = [str(rng.randrange(variety)) for _ in range(rng.choice([0, 2, 20, 300]))]
        before[f"f{number}"] = "\n".join(lines) + rng.choice(["", "\n"])
        for _ in range(rng.randint(1, 6)):
            at = rng.randint(0, len(lines))
            lines[at : at + rng.randint(0, 4)] = rng.choices([*lines, "new"], k=rng.randint(0, 4))
        after[f"f{number}"] = "\n".join(lines) + rng.choice(["", "\n"])
    write(tmp_path, before)
    subprocess.run(["git", "apply"], cwd=tmp_path, input=diff(before, after, 10**7), text=True, check=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == after


def test_scattered_edits_stay_small():
    old = [f"line {n}\n" if n % 3 else "\n" for n in range(3000)]
    new = ["edited\n" if n % 500 == 1 else line for n, line in enumerate(old)]
    lines = diff({"a": "".join(old)}, {"a": "".join(new)}).splitlines()[3:]
    assert [sum(line[0] == sign for line in lines) for sign in "+-@"] == [6, 6, 6]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (
            "class A:\n    def one(self):\n        pass\n\n    async def two(\n        self,\n    ) -> int:\n"
            "# aside\n        if self:\n            return max(\n                OLD,\n            )\n",
            "class A > async def two",
        ),
        ("def f():\n    pass\n\nLIMIT = OLD\n", ""),
        ("def f():\n    pass\n\nLIMITS = dict(\n    a=OLD,\n)\n", ""),
        (
            "export class A {\n  get(\n    key,\n  ) {\n    for (;;) {\n      OLD;\n    }\n  }\n}\n",
            "export class A > get",
        ),
        ("const f = async (a) => {\n  if (a) {\n  } else {\n    OLD;\n  }\n};\n", "const f = async (a) =>"),
        ("func (s *S) Get() int {\n\tswitch {\n\tcase a:\n\t\tOLD\n\t}\n}\n", "func (s *S) Get() int"),
        (
            "impl<T> A<T> {\n    pub(crate) fn f(&self)\n    where\n        T: B,\n    {\n        OLD\n    }\n}\n",
            "impl<T> A<T> > pub(crate) fn f(&self)",
        ),
        ("static int *f(void)\r\n{\r\n#if X\r\n\tOLD;\r\n#endif\r\n}\r\n", "static int *f(void)"),
        (
            "public class A {\n  List<B> all(int a,\n      int b) {\n    OLD;\n  }\n}\n",
            "public class A > List<B> all(int a",
        ),
        ("module M\n  def f\n    xs.each do |x|\n      OLD\n    end\n  end\nend\n", "module M > def f"),
        ("f() {\n  OLD\n}\n", "f()"),
    ],
)
def test_a_hunk_names_the_function_that_it_changes(source, name):
    removed = "".join(line for line in source.splitlines(keepends=True) if "OLD" not in line)
    for after in (source.replace("OLD", "NEW"), removed):
        header = diff({"a": source}, {"a": after}).splitlines()[3]
        assert header.split("@@")[2].strip() == name


def test_a_hunk_names_each_function_and_spells_out_control_codes():
    old = "def f(\x1b):\n    1\ndef g():\n    1\n"
    assert "@@ def f(\\x1b); def g()\n" in diff({"a": old}, {"a": old.replace("    1", "    2")})


def test_context_is_as_wide_as_fits():
    old = "".join(f"line {n}\n" for n in range(100))
    change = Change(Tree.of({"a": old}), Tree.of({"a": old.replace("line 50", "edited")}))
    diffs = [render_wide_diff(change, limit) for limit in (1000, 300, 150)]
    assert [text.count("\n line") for text in diffs] == [40, 16, 6]
    assert all("+edited" in text and "cut" not in text for text in diffs)


def test_what_cannot_be_shown_is_named():
    text = diff(
        {"a.png": b"\0a", "big": "a", "eol": "a\n"}, {"a.png": b"\0b", "big": "b" * 3_000_000, "eol": "a\r\n"}
    )
    assert text.count("[Not shown") == 2 and "b/a.png" in text and "b/big" in text and "line endings" in text
    assert render_diff(Change(None, Tree.of({"a": ""})), 100) == ""


def test_a_large_file_or_a_flood_of_new_ones_does_not_push_out_an_edit():
    after = {f"a/{n}": f"{n}\n" * 500 for n in range(2000)} | {"b": "x\n" * 100_000, "z_test.py": "skip\n"}
    text = diff({"b": "", "z_test.py": "assert\n"}, after, 20_000)
    assert 18_000 < len(text) <= 20_000 and "-assert\n+skip\n" in text
    assert "diff is cut" in text and "more changed files cut" in text and "[added: a/" in text


def test_content_and_names_cannot_forge_a_header():
    forged = "diff --git a/x b/x"
    text = diff({}, {f"a\n{forged}": f"1\r{forged}\u2028{forged}\x0c{forged}\x1b[2J\n"})
    assert sum(line.startswith("diff --git") for line in text.splitlines()) == 1 and "\x1b" not in text


def test_input_that_is_quadratic_for_difflib_finishes():
    rng = random.Random(1)
    shuffled = rng.sample(range(30_000), 30_000)
    before = {"few": "a\nb\n" * 30_000, "unique": "".join(f"{n}\n" for n in range(30_000))}
    after = {"few": "b\nb\na\n" * 20_000, "unique": "".join(f"{n}\n" for n in shuffled)}
    assert diff(before, after, 2000).count("diff is cut") == 2


TREES = st.dictionaries(
    st.text(min_size=1, max_size=8), st.text(max_size=300) | st.binary(max_size=20), max_size=5
)


@given(TREES, TREES, st.integers(0, 3000))
def test_the_limit_always_holds(before, after, limit):
    assert len(diff(before, after, limit).encode().decode()) <= limit
