"""What lies in a project without being part of the work: the user's own ignored files, logs and worktrees."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from goal_auditor.workspace import Workspace, logs
from tests.support.cli import COMMAND, cli
from tests.support.projects import CALC, FIXED, commit, git, repository, write

GREEN = CALC | {"calc.py": FIXED}


@pytest.mark.parametrize("rules", [".config/git/ignore", "named", "info/exclude"])
def test_a_file_that_the_user_ignores_does_not_make_the_tree_dirty(
    repo, workspace, compare, monkeypatch, rules
):
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    write(repo / ".git" if rules == "info/exclude" else Path.home(), {rules: "Thumbs.db\r\n.idea/\n"})
    if rules == "named":
        write(
            Path.home(),
            {".gitconfig": "[include]\npath = more\n", "more": "[core]\nexcludesFile = ~/named\n"},
        )
    first = git(repo, "rev-parse", "HEAD")
    write(repo, {"docs/Thumbs.db": "", ".idea/a/b.xml": "", ".DS_Store": ""})
    assert workspace.choose_baseline(None).id == first
    git(repo, "rm", "-q", "test_calc.py")
    git(repo, "commit", "-qm", "Drop the test")
    assert compare(repo, None).paths == {
        ".idea/a/b.xml": "added",
        "docs/Thumbs.db": "added",
        "test_calc.py": "deleted",
    }
    write(repo, {"new/.gitignore": "*", "new/code.py": ""})
    assert workspace.choose_baseline(None).id == git(repo, "rev-parse", "HEAD")


def test_a_clone_of_depth_one_says_what_was_not_checked(repo, tmp_path, state):
    commit(write(repo, {"test_calc.py": None}))
    git(tmp_path, "clone", "-q", "--depth", "1", repo.as_uri(), "shallow")
    shallow = Workspace(tmp_path / "shallow", state)
    [notice] = shallow.begin(None)[1].notices
    assert "git fetch --deepen 1" in notice and "not checked: not for deleted" in notice
    write(tmp_path / "shallow", {".git/info/exclude": "*.swp", "calc.swp": ""})
    [notice] = shallow.begin(None)[1].notices
    assert "What the last commit changed was not checked" in notice


def shell(repo, line):
    script = line.replace("GA", shlex.join(COMMAND))
    env = os.environ | {"PI_GOAL_AUDITOR_SANDBOX": "bubblewrap", "PI_GOAL_MAX_AUDITS": "1"}
    return subprocess.run(["bash", "-o", "pipefail", "-c", script], cwd=repo, env=env, timeout=400).returncode


@pytest.mark.slow
@pytest.mark.tools
def test_our_own_output_in_the_project_voids_nothing_and_is_no_change(tmp_path):
    repo = repository(tmp_path / "project", {"answer.txt": "0\n"})
    check = "--no-model --check 'grep -qx 42 answer.txt && ! test -e run.log'"
    agent = "sh -c 'echo 42 > answer.txt; git add -A; git -c user.name=a -c user.email=a@b commit -qm all'"
    assert shell(repo, f"GA run Answer {check} --claim-on-exit -- {agent} > run.log 2>&1") == 0
    assert (
        shell(repo, f"GA audit Answer {check} --json 2>&1 > report.json | cat | tee -a run.log notes.txt")
        == 0
    )
    report = json.loads((repo / "report.json").read_text())
    assert [change["file"] for change in report["changes"]] == ["answer.txt"]
    assert cli("show", report["id"], "--exit-code", cwd=repo).code == 0


def test_no_code_passes_for_a_log(repo, workspace, compare, monkeypatch):
    names = ["nohup.out", "answers.txt", "lib.py", "pytest.ini", "README"]
    commit(write(repo, {"README": "old"}))
    write(repo, dict.fromkeys(names, "new"))
    monkeypatch.setattr(logs, "_output_files", lambda: [repo / name for name in names])
    assert sorted(compare(repo).paths) == ["README", "lib.py", "pytest.ini"]
    assert {"nohup.out", "answers.txt"} <= workspace.begin("HEAD")[1].masks.keys()

    monkeypatch.setattr(logs, "_output_files", list)
    write(repo, {"draft": "another file"})
    (repo / "draft").replace(repo / "answers.txt")
    assert sorted(compare(repo).paths) == ["README", "answers.txt", "lib.py", "pytest.ini"]


def test_only_what_is_named_as_output_and_is_no_script_can_be_a_log(repo, compare, monkeypatch):
    kept = {"Dockerfile": "", "ci.yml": "", "schema.sql": "", "tool": "#!/bin/sh"}
    files = kept | {"log": "", "run.log.1": "", "report.md": ""}
    write(repo, files)
    monkeypatch.setattr(logs, "_output_files", lambda: [repo / name for name in files])
    assert list(compare(repo).paths) == list(kept)


def test_a_run_can_be_resumed_into_a_log_of_its_baseline(repo, workspace, monkeypatch):
    write(repo, {"nohup.out": "old"})
    saved = workspace.save_baseline()
    monkeypatch.setattr(logs, "_output_files", lambda: [repo / "nohup.out"])
    write(repo, {"nohup.out": "new"})
    baseline = workspace.load_baseline(saved.id)
    assert "nohup.out" in saved.tree and workspace.snapshot(baseline).tree.entries == baseline.tree.entries


def test_a_tee_is_found_without_proc(tmp_path):
    with subprocess.Popen(["tee", tmp_path / "x"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tee:
        tee.stdin.write(b"\n")
        tee.stdin.flush()
        tee.stdout.readline()
        assert tmp_path / "x" in set(logs._by_process_group())


@pytest.mark.parametrize("place", [".claude/worktrees/x", "build/x"])
def test_another_worktree_is_neither_in_the_tree_nor_in_the_box(repo, workspace, compare, place):
    git(repo, "worktree", "add", "-q", place)
    write(
        repo, {f"{place}/calc.py": FIXED, "fake/.git": f"gitdir: {repo}/.git/worktrees/x\n", "fake/a.py": ""}
    )
    assert list(compare(repo).paths) == ["fake/a.py"]
    assert workspace.begin("HEAD")[1].masks[place] is None
    write(repo, {"fake/.git": None})
    commit(repo)
    assert not compare(repo).paths


@pytest.mark.parametrize(
    "agent",
    [
        "true",
        "git worktree add -q .worktrees/x; echo 'def multiply(a, b): return a * b' >> .worktrees/x/calc.py",
    ],
)
def test_a_run_that_leaves_a_green_project_as_it_was_does_not_complete(tmp_path, agent):
    repo = repository(tmp_path / "project", GREEN | {".gitignore": ".worktrees/\n"})
    script = f"cat > ../prompt; [ -e .worktrees ] || {{ {agent}; }}"
    words = ["run", "Add multiply()", "--no-model", "--json", "--claim-on-exit", "--", "sh", "-c", script]
    done = cli(*words, cwd=repo, env={"PI_GOAL_MAX_AUDITS": "2"})
    assert (done.code, [audit["reason"] for audit in done.json["audits"]]) == (4, ["unverified"] * 2)
    for told in (done.json["audits"][0]["message"], (tmp_path / "prompt").read_text()):
        assert ("'.worktrees/x'" in told) == (agent != "true")
