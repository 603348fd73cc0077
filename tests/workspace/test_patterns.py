"""Ignore rules, with git as the oracle."""

import itertools
import random

from goal_auditor.workspace import Workspace
from goal_auditor.workspace.git.patterns import IgnoreFile
from tests.support.projects import git, write

FOLDERS = ["", "a/", "ab/", "a/b/", "a/b/a/", "b/a/b/"]
FILES = ["c", "a.c", "abab.c", "B1", "x y ", "#n", "!n", "[c]", "-"]
NAMES = [
    *[
        "a",
        "b",
        "c",
        "ab",
        "*",
        "**",
        "*.c",
        "a*",
        "*b",
        "a*b*c",
        "*a*",
        "?",
        "??",
        "[ab]",
        "[!a]",
        "[^a-b]*",
    ],
    *[
        "[[:upper:]][[:digit:]]",
        r"\#n",
        r"\!n",
        "#n",
        r"x y\ ",
        "c  ",
        r"\[c]",
        "[",
        "[]c[]*",
        "[c-a]",
        "[a-]",
    ],
]


def random_rules(rng):
    lines = [
        rng.choice(["", "", "!"])
        + rng.choice(["", "", "/"])
        + "/".join(rng.choices(NAMES + ["**", "a", "b"] * 4, k=rng.choice([1, 1, 2, 2, 3, 4])))
        + rng.choice(["", "", "/"])
        for _ in range(rng.randint(1, 5))
    ]
    return rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n"]).join(lines)


def test_the_tree_is_what_git_does_not_ignore(tmp_path, state):
    rng = random.Random(1)
    for case in range(60):
        files = {folder + name: "" for folder, name in itertools.product(FOLDERS, FILES)}
        rules = {".gitignore": random_rules(rng), "a/.gitignore": random_rules(rng)}
        write(tmp_path / "p" / str(case), files | rules)
    root = tmp_path / "p"
    git(root, "init", "-q")
    expected = set(git(root, "ls-files", "-z", "--others", "--exclude-standard").split("\0")) - {""}
    assert 1000 < len(expected) < 3000
    assert set(Workspace(root, state).save_baseline().tree.entries) == expected


def test_patterns_made_to_backtrack_do_not():
    rules = IgnoreFile("*a" * 40 + "b\n" + "**/a/" * 40 + "b\n" + "[" * 5000)
    assert rules.ignores("a/" * 200 + "a" * 200, "a" * 200, False) is None
    assert rules.ignores("a/" * 200 + "b", "b", False) is True
