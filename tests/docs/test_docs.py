"""The manual is true: its commands parse, its `sh` blocks run, its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest
import typer

from goal_auditor.cli.app import build_app, split_off_agent
from goal_auditor.settings import load_settings
from tests.support import reference
from tests.support.agents import AgentRig
from tests.support.projects import CALC, FIXED, commit, repository, write

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", TOP / "SECURITY.md", *sorted((TOP / "docs").glob("*.md"))]
AGENT = """#!/bin/sh
[ ! -e ../needs-a-person ] || goal-auditor update-goal blocked
"""


def blocks(page, language=r"\w*"):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page, language):
    lines = (line.removeprefix("$ ") for block in blocks(page, language) for line in block.splitlines())
    return [line for line in lines if re.match(r"(\w+=\S+ )*goal-auditor ", line)]


@pytest.mark.parametrize(
    "line", sorted({line for page in PAGES for line in commands(page, "sh|console|text")})
)
def test_a_command_is_one_that_the_program_takes(line):
    words = list(takewhile(lambda word: word not in (">", "&&", "|"), shlex.split(line, comments=True)))
    words, _ = split_off_agent(words[words.index("goal-auditor") + 1 :])
    command = typer.main.get_command(build_app())
    while words and words[0] in getattr(command, "commands", {}):
        command = command.commands[words.pop(0)]
    assert command.make_context(command.name, words).command.name != "goal-auditor"


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, "sh")], ids=lambda page: page.name)
def test_the_commands_of_a_page_succeed(page, tmp_path):
    root = repository(tmp_path / "project", CALC | {"ruff.toml": "", "my-agent": AGENT})
    (root / "my-agent").chmod(0o755)
    commit(write(root, {"calc.py": FIXED, "jobs.jsonl": blocks(TOP / "docs/batch.md", "jsonl")[0]}))
    write(root, {"calc.py": FIXED + "\n\nZERO = 0\n"})
    with AgentRig("pi", tmp_path) as rig:

        def answer(request):
            if "update_goal" not in request.tools:
                return "R1: PASSED the tests pass\n<approved/>"
            return "Done." if request.last.role == "tool" else rig.claim()

        rig.script = answer
        for line in commands(page, "sh"):
            if line.startswith("goal-auditor resume"):
                write(tmp_path, {"needs-a-person": ""})
                assert rig.cli("run", "g", "--claim-on-exit", "--", "./my-agent", cwd=root).code == 4
                write(tmp_path, {"needs-a-person": None})
            done = subprocess.run(rig.inside("sh", "-c", line), cwd=root, capture_output=True, text=True)
            assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"


def test_the_python_example_runs(tmp_path):
    root = write(repository(tmp_path / "project", CALC), {"calc.py": FIXED})
    (example,) = blocks(TOP / "docs/running.md", "python")
    assert (
        subprocess.check_output([sys.executable, "-c", example], cwd=root, text=True) == "True approved []\n"
    )


def test_the_example_settings_load_without_a_warning(user_dirs):
    (user_dirs / "pi" / "goal-auditor.json").write_text(blocks(TOP / "docs/settings.md", "json")[0])
    loaded = load_settings(None)
    assert loaded.settings.projects and not loaded.warnings


def test_the_generated_pages_are_current():
    for page, text in reference.pages():
        assert page.read_text() == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_the_readme_lists_every_page():
    readme = (TOP / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []
