"""The tutorial is followed in one shell, on the real project, and prints what the page shows."""

import re
import shlex
import subprocess

from goal_auditor.store import Store
from tests.docs.pages import TOP, commands, files
from tests.docs.reader import answer
from tests.support.agents import AgentRig
from tests.support.model_server import call
from tests.support.projects import GIT_ENV

PAGE = (TOP / "docs/tutorial.md").read_text()
END_OF_STEP = "@@ exit "


def saving(file):
    return f"printf %s {shlex.quote(file.text)} {'>>' if file.appended else '>'}{file.path}"


def script():
    steps = [(file.position, saving(file)) for file in files(PAGE)]
    steps += [(command.position, f"{command.line}\necho {END_OF_STEP}$?") for command in commands(PAGE)]
    return "\n".join(step for _, step in sorted(steps))


def model(request):
    """The agent makes the reader's edits."""
    if "update_goal" not in request.tools:
        return answer(request)
    edits = "\n".join(saving(file) for file in files(PAGE) if file.appended)
    return [call("bash", command=edits), call("update_goal", status="complete"), "Done."][request.turn]


def write_contract(request):
    if request.turn:
        return "Nothing is unclear."
    command = """python -c 'from inflection import singularize; assert singularize("loaves") == "loaf"'"""
    return call("propose", requirement="Loaves", quote="loaf", command=command, expect="changed")


def test_the_tutorial_prints_what_it_shows(tmp_path):
    with AgentRig("pi", tmp_path) as rig:
        rig.script, rig.server.writer = model, write_contract
        index = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": TOP / ".tools/tutorial"}
        shell = rig.inside("sh", "-c", f"exec 2>&1\n{script()}", env=GIT_ENV | index)
        printed = subprocess.check_output(shell, cwd=tmp_path, stdin=subprocess.DEVNULL, text=True)
    results = re.findall(rf"(.*?){END_OF_STEP}(\d+)\n", printed, re.S)
    for command, (output, code) in zip(commands(PAGE), results, strict=True):
        assert int(code) == command.exit_code, f"{command.line}\n{output}"
        lines = [line.strip() for line in output.splitlines()]
        assert [line for line in command.shown if line not in lines] == [], output
    assert "singularize() turns them back" in (tmp_path / "report.html").read_text()
    (goal,) = Store(rig.home / ".local/state/goal-auditor").goals()
    assert goal.state.status == "complete" and "backing: contract" in results[-1][0], results[-1][0]
