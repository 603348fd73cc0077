"""The persona file, as people save it and as they get it wrong."""

import os

import pytest

from goal_auditor.auditor import TOOL_NAMES
from goal_auditor.core.errors import UsageError
from goal_auditor.turn_check.persona import Persona, load_persona
from tests.support.projects import write

CLEAN = "---\nmax_loops: 5\ntools: read, grep\n---\nBe strict.\n"


@pytest.fixture
def load(user_dirs, tmp_path):
    def load(content, **options):
        write(user_dirs / "pi", {"personas/verifier.yaml": content})
        return load_persona(tmp_path, **options)

    return load


def test_the_shipped_persona(tmp_path):
    persona, warnings = load_persona(tmp_path)
    assert (persona.max_loops, persona.tools, warnings) == (3, TOOL_NAMES, [])
    assert persona.prompt.startswith("You are the verifier.")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace(": ", ":\u00a0"),
        f"```yaml\n{CLEAN}```\n",
        "\n# mine\n" + CLEAN,
        CLEAN.removeprefix("---\n"),
        CLEAN.replace("5", '"5"  # loops'),
        CLEAN.replace("read, grep", "[Read, GREP, verifier_prompt]"),
        CLEAN.replace("read, grep", "\n  - read\n  - grep"),
    ],
)
def test_every_spelling_reads_the_same(load, content):
    assert load(content) == (Persona(prompt="Be strict.", max_loops=5, tools=("read", "grep")), [])


def test_a_file_may_be_only_settings_or_only_a_prompt(load, tmp_path):
    shipped, _ = load_persona(tmp_path)
    assert load("max_loops: 0\n") == (Persona(prompt=shipped.prompt, max_loops=0, tools=TOOL_NAMES), [])
    assert load("Note: be strict.\n---\nVery.") == (
        Persona(prompt="Note: be strict.\n---\nVery.", max_loops=3, tools=TOOL_NAMES),
        [],
    )
    assert load("") == (shipped, [])


@pytest.mark.parametrize(
    ("old", "new", "named", "max_loops", "tools"),
    [
        ("5", "-1", "max_loops", 3, ("read", "grep")),
        ("5", "2.5", "max_loops", 3, ("read", "grep")),
        ("5", "true", "max_loops", 3, ("read", "grep")),
        ("5", "[1]", "max_loops", 3, ("read", "grep")),
        ("5", "5\nmodel: big", '"model"', 5, ("read", "grep")),
        ("5", "5\nmax_loops: 6", "line 3", 3, TOOL_NAMES),
        ("grep", "edit", "never changes", 5, ("read",)),
        ("grep", "curl", '"curl"', 5, ("read",)),
        ("read, grep", "{a: b}", "list of names", 5, TOOL_NAMES),
        ("read, grep", "[]", "none of", 5, TOOL_NAMES),
        ("read, grep", "read: grep", "line 3, column 12", 3, TOOL_NAMES),
        ("grep\n---", "grep", "two lines of ---", 3, TOOL_NAMES),
    ],
)
def test_a_mistake_is_named_and_ignored(load, old, new, named, max_loops, tools):
    persona, (warning,) = load(CLEAN.replace(old, new))
    assert named in warning and "verifier.yaml" in warning
    assert (persona.max_loops, persona.tools) == (max_loops, tools)
    with pytest.raises(UsageError, match="--untrusted"):
        load(CLEAN.replace(old, new), strict=True)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"a\n\xe9t\xe9", "line 2 is not UTF-8"),
        ("x" * 300_000, "256 KiB"),
        ("---\na: " + "[" * 5000, "whole file"),
    ],
    ids=["latin-1", "huge", "deep"],
)
def test_a_file_that_is_not_a_persona(load, content, named):
    persona, (warning,) = load(content)
    assert named in warning and persona.max_loops == 3


def test_a_pipe_is_not_opened(user_dirs, tmp_path):
    (user_dirs / "pi/personas").mkdir()
    os.mkfifo(user_dirs / "pi/personas/verifier.yaml")
    assert "not a regular file" in load_persona(tmp_path)[1][0]


@pytest.mark.parametrize("linked", [False, True])
def test_one_inside_the_project_is_never_read(user_dirs, tmp_path, monkeypatch, linked):
    write(tmp_path, {".pi/personas/verifier.yaml": CLEAN})
    assert load_persona(tmp_path)[0].max_loops == 3
    if linked:
        (user_dirs / "pi/personas").symlink_to(tmp_path / ".pi/personas")
    else:
        monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / ".pi"))
    persona, (warning,) = load_persona(tmp_path)
    assert persona.max_loops == 3 and "inside the audited project" in warning
