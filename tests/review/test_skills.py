"""The two guides reach the agents, and pi can drive a pass."""

import json

import pytest

from goal_auditor.agents.base.config_files import apply
from goal_auditor.agents.base.install import skill_edits
from goal_auditor.skills import REVIEW, SKILLS
from tests.support.agents import AgentRig
from tests.support.cli import finish, start
from tests.support.model_server import call
from tests.support.projects import BUGGY, contents, write


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "project", {"calc.py": BUGGY})


def converse(rig, root, *command):
    assert rig.cli("install", rig.agent, cwd=root).code == 0
    assert finish(start(cwd=root, command=rig.inside(*command)), "Review calc.py").code == 0


@pytest.mark.parametrize("command", [("claude", "-p"), ("codex", "exec", "--skip-git-repo-check", "-")])
def test_an_installed_agent_offers_both_skills_to_its_model(root, tmp_path, command):
    with AgentRig(command[0], tmp_path) as rig:
        rig.script = ["Nothing to do."]
        converse(rig, root, *command)
    assert all(name in json.dumps(rig.requests[0].body) for name in SKILLS)


def test_pi_has_the_skills_and_drives_a_pass(root, tmp_path):
    with AgentRig("pi", tmp_path) as rig:
        rig.script = [
            call("audit_loop_start", scope="calc.py", test_command="grep -q + calc.py"),
            call("audit_review", verdict="finding", route="fix", basis="It subtracts."),
            rig.shell("sed -i 's/a - b/a + b/' calc.py"),
            call("audit_change", kind="fix"),
            call("audit_verify"),
            call("audit_review", verdict="clean", basis="It adds."),
            "Complete.",
        ]
        converse(rig, root, "pi", "-p")
    assert all(f"<name>{name}</name>" in rig.requests[0].system for name in SKILLS)
    assert json.loads(rig.requests[-1].last.text)["outcome"] == "complete"


def test_a_guide_that_the_user_made_their_own_is_left_alone(tmp_path):
    write(tmp_path, {f"{REVIEW}/SKILL.md": "Mine."})
    before = contents(tmp_path)
    assert len(apply(skill_edits(tmp_path, True))) == 1 and apply(skill_edits(tmp_path, True)) == []
    apply(skill_edits(tmp_path, False))
    assert contents(tmp_path) == before
