"""What a confined run refuses, and what goes on working inside it."""

import asyncio
import json
import os
import sys

import pytest

from goal_auditor.agents.registry import make_agent
from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import ignore
from goal_auditor.core.run import AgentPlan, AuditOptions
from goal_auditor.goals import runs
from goal_auditor.isolation.confinement.places import reserved
from goal_auditor.settings import load_settings
from tests.support.cli import cli
from tests.support.projects import git, repository, write

EVIDENCE = ("--no-model", "--check", "test -f done.txt")


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(write(tmp_path / "home", {})))
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:/usr/bin:/bin")
    return repository(tmp_path / "project", {"README": "A project.\n"})


def refusal(root):
    plan = AgentPlan(command=("/bin/sh", "-c", ": >started"), confined=True)
    with pytest.raises(SandboxError) as refused:
        asyncio.run(runs.start("Be done", root, plan, AuditOptions(use_model=False), make_agent, ignore))
    assert not (root / "started").exists()
    return str(refused.value)


def may_write(user_dirs, *paths):
    write(user_dirs, {"pi/goal-auditor.json": json.dumps({"confineWritable": list(map(str, paths))})})


def test_it_does_not_start_on_macos(root, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "runs only on Linux" in refusal(root)


def test_it_does_not_start_without_a_bubblewrap_that_works(root, tmp_path, monkeypatch):
    programs = write(tmp_path / "bin", {})
    monkeypatch.setenv("PATH", str(programs))
    assert "apt-get install bubblewrap" in refusal(root)
    write(programs, {"bwrap": "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1"})
    (programs / "bwrap").chmod(0o755)
    assert "No permissions to create a namespace" in refusal(root)


def test_the_setting_cannot_open_the_home_the_store_or_a_toolchain(root, tmp_path, user_dirs, monkeypatch):
    may_write(user_dirs, "~")
    assert "start-up files" in refusal(root)
    programs = write(tmp_path / "bin", {})
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    for path in (user_dirs / "state/goal-auditor", programs):
        may_write(user_dirs, path)
        assert f"the audit relies on {path}" in refusal(root)


def test_settings_behind_a_link_that_the_agent_could_replace_are_refused(root, tmp_path, user_dirs):
    may_write(user_dirs, user_dirs / "pi")
    link = user_dirs / "pi/goal-auditor.json"
    link.symlink_to(link.rename(tmp_path / "dotfile.json"))
    assert f"could point the link {link} elsewhere" in refusal(root)


def test_a_reserved_place_hides_no_settings_and_stays_until_the_last_run_ends(user_dirs):
    write(user_dirs, {"config/goal-auditor/goal-auditor.json": '{"maxTurns": 7}'})
    place = user_dirs / "pi/goal-auditor.json"
    with reserved(place):
        with reserved(place):
            loaded = load_settings(None)
        assert place.is_dir()
    assert (loaded.settings.max_turns, loaded.warnings, place.exists()) == (7, (), False)


@pytest.mark.parametrize(("text", "value"), [("1", True), ("TRUE", True), ("off", False), ("maybe", False)])
def test_the_variable_is_a_switch(monkeypatch, text, value):
    monkeypatch.setenv("PI_GOAL_AUDITOR_CONFINE", text)
    loaded = load_settings(None)
    assert (loaded.settings.confine, bool(loaded.warnings)) == (value, text == "maybe")


AGENT = """
if [ ! -e /tmp/note ]; then echo kept >/tmp/note; exit; fi
cp /tmp/note done.txt
git add done.txt && git -c user.name=test -c user.email=test@example.invalid commit -qm Done
touch "$(git rev-parse --git-common-dir)/hooks/post-merge"
TMPDIR=${GOAL_AUDITOR_SOCKET%/*/*} python -c 'from goal_auditor.host import discovery as d; d.sweep_directories()'
env -u GOAL_AUDITOR_SOCKET goal-auditor update-goal complete
goal-auditor update-goal complete
"""


def test_a_worktrees_agent_commits_keeps_its_temporary_files_and_still_finds_its_host(root, tmp_path):
    worktree = tmp_path / "worktree"
    git(root, "worktree", "add", "-q", worktree)
    (root / ".git/hooks").mkdir(exist_ok=True)
    done = cli("run", "Be done", "--json", "--confine", *EVIDENCE, "--", "sh", "-c", AGENT, cwd=worktree)

    assert (done.code, done.json["turns"]) == (0, 2)
    assert git(worktree, "show", "HEAD:done.txt") == "kept"
    assert not (root / ".git/hooks/post-merge").exists()
    assert "This is the agent of a run" in done.stderr


def test_resume_hides_the_contract_although_nothing_names_it_any_more(root, tmp_path):
    contract = (
        write(tmp_path, {"c.yaml": "checks:\n- requirement: Done\n  command: test -f done.txt\n"}) / "c.yaml"
    )
    write(tmp_path, {"beside.txt": "Readable."})
    agent = ["sh", "-c", f"cat {tmp_path}/beside.txt {contract} >>seen.txt; true"]
    once = {"PI_GOAL_MAX_TURNS": "1"}
    named = once | {"PI_GOAL_AUDITOR_CONTRACT": str(contract), "PI_GOAL_AUDITOR_CONFINE": "1"}
    assert cli("run", "Be done", "--no-model", "--", *agent, cwd=root, env=named).code == 4
    assert cli("resume", "--json", cwd=root, env=once).json["confined"]
    assert (root / "seen.txt").read_text() == "Readable.Readable."
