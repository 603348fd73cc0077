"""Every command in the manual's code blocks is run as it is written, or is listed here with the reason."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.docs.pages import PAGES, TOP, Command, commands
from tests.docs.reader import Reader
from tests.support.agents import AgentRig

BENCHMARK = r"python (-m )?benchmarks\S*( .*)?"
NOT_RUN = {
    r"make test( +#.*)?": "It is what runs this test.",
    r"nix build \.#image && docker load <result": "It downloads nixpkgs. test_flake.py evaluates it offline.",
    BENCHMARK: "It installs other tools, and takes many minutes. Its `--help` is run.",
}
WRITTEN = {page.name: commands(page.read_text()) for page in PAGES}
RUN = {
    name: [command for command in found if not any(re.fullmatch(line, command.line) for line in NOT_RUN)]
    for name, found in WRITTEN.items()
    if name != "tutorial.md"  # It has a test of its own.
}
LINES = sorted({command.line for found in WRITTEN.values() for command in found})


@pytest.mark.parametrize("page", [name for name, found in RUN.items() if found])
def test_a_reader_can_follow_the_page(page, tmp_path):
    with AgentRig("pi", tmp_path) as rig:
        reader = Reader(rig, tmp_path)
        for command in RUN[page]:
            assert reader.run(command) == command.exit_code, f"{command.line}\n{reader.output.read_text()}"
        # An interactive agent exits 0 whatever became of its goal.
        goals = reader.store.goals()
        assert [goal.text for goal in goals if goal.state.status != "complete"] == []
        assert len(goals) >= sum(
            bool(re.search(r"/goal |goal set", f"{c.line} {c.typed}")) for c in RUN[page]
        )


@pytest.mark.parametrize("line", [line for line in LINES if re.fullmatch(BENCHMARK, line)])
def test_a_benchmark_starts_and_takes_its_flags(line):
    _, *words = shlex.split(line, comments=True)
    usage = subprocess.check_output([sys.executable, *words, "--help"], cwd=TOP, text=True)
    assert usage.startswith("usage:")
    assert {word for word in words if word.startswith("--")} <= set(re.findall(r"--[\w-]+", usage))


def test_nothing_is_excused_that_the_manual_lacks():
    assert [excused for excused in NOT_RUN if not any(re.fullmatch(excused, line) for line in LINES)] == []


def test_no_kind_of_block_hides_a_command():
    page = (
        "```bash\n# a remark\none \\\n--flag\n```\n"
        "```console\n$ two # exit 4\n> typed\nits output\n```\n"
        "1. In a list:\n   ```\n   git three\n   ```\n"
        "```text\nR1: PASSED\ngoal-auditor four\n```\n"
        '```json\n{"git": 5}\n```\n'
    )
    found = commands(page)
    assert found == [
        Command("one --flag"),
        Command("two # exit 4", "typed\n", ["its output"]),
        Command("git three"),
        Command("goal-auditor four"),
    ]
    assert [command.exit_code for command in found] == [0, 4, 0, 0]
