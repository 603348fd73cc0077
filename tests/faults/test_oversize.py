"""Input far beyond each real limit, with too little memory to take it in: a refusal or a marked cut."""

import os
import subprocess

import pytest

from tests.support.cli import COMMAND, cli
from tests.support.model_server import ModelServer, call
from tests.support.projects import GIT_ENV, git, repository, write

GIB = 1024**3
CAPPED = ["prlimit", f"--data={GIB // 2}", *COMMAND]
AUDIT = ("audit", "g", "--no-model", "--json", "--check")


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "project", {"a.txt": "a\n"})


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def capped(*words, **options):
    return cli(*words, command=CAPPED, **options)


def test_the_cap_is_real():
    assert subprocess.run([*CAPPED[:3], "-c", f"bytearray({GIB})"], capture_output=True).returncode == 1


def test_a_goal_file(project, tmp_path):
    done = capped("audit", "--goal-file", sparse(tmp_path / "goal", 50 * GIB), cwd=project)
    assert done.code == 2 and "1 MiB" in done.stderr


def test_the_settings_file(project, user_dirs):
    sparse(user_dirs / "pi" / "goal-auditor.json", 50 * GIB)
    done = capped("config", "--untrusted", cwd=project)
    assert done.code == 2 and "1 MiB" in done.stderr


def test_a_line_of_the_jobs_file(tmp_path):
    (tmp_path / "jobs").write_text("{}\n")
    os.truncate(tmp_path / "jobs", 600 * 1024**2)
    done = capped("batch", tmp_path / "jobs", "--out", tmp_path / "out")
    assert done.code == 2 and "line 2: it is over the limit of 32 MiB" in done.stderr


def test_one_file_and_an_ignore_file(project):
    sparse(project / "huge.bin", 50 * GIB)
    sparse(project / ".gitignore", 50 * GIB)
    done = capped(*AUDIT, "true", cwd=project)
    assert done.code == 0 and {"file": "huge.bin", "status": "added"} in done.json["changes"]


def test_the_content_of_all_files(project):
    for number in range(200):
        sparse(project / f"part{number}", GIB // 10)
    done = capped(*AUDIT, "true", cwd=project)
    assert done.code == 3 and "16 GB" in done.json["message"]


@pytest.mark.parametrize("way", ["baseline", "url"])
def test_a_commit_of_a_billion_files(project, way):
    entry, kind = git(project, "rev-parse", "HEAD:a.txt"), "100644 blob"
    for _ in range(3):
        listing = "".join(f"{kind} {entry}\tn{number}\n" for number in range(1000))
        made = subprocess.check_output(
            ["git", "mktree"], cwd=project, input=listing, text=True, env=os.environ | GIT_ENV
        )
        entry, kind = made.strip(), "040000 tree"
    git(project, "branch", "bomb", git(project, "commit-tree", "-m", "bomb", entry))
    where = ("--base", "bomb") if way == "baseline" else ("--untrusted", "--root", f"file://{project}#bomb")
    done = capped(*AUDIT, "true", *where, cwd=project)
    assert done.code == 3 and "500,000" in done.json["message"]


def test_a_diff_and_the_output_of_a_check_and_of_a_tool(project):
    write(project, {f"new{number}.txt": f"line {number}\n" * 100_000 for number in range(20)})
    with ModelServer([call("bash", command="yes | head -c 20M"), "<disapproved/>"]) as server:
        done = capped("audit", "g", "--json", "--check", "yes | head -c 600M", cwd=project, env=server.env())
    first, second = server.requests
    assert done.json["reason"] == "rejected" and len(done.stdout) < 100_000
    assert len(second.text) < 150_000 and "cut" in first.last.text and "cut" in second.last.text
