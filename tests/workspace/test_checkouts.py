"""What git converts on checkout is not a change, and a real change beside it still is."""

import hashlib
import os

import pytest

from goal_auditor.workspace import render_diff
from tests.support.projects import BUGGY, CALC, FIXED, commit, git, write


def crlf(text):
    return text.replace("\n", "\r\n")


@pytest.mark.parametrize("how", ["autocrlf", "user's autocrlf", "attribute"])
def test_a_crlf_checkout(repo, workspace, compare, how):
    if how == "attribute":
        commit(write(repo, {".gitattributes": "*.py text eol=crlf\n"}))
    else:
        file = ".git/config" if how == "autocrlf" else os.path.expanduser("~/.gitconfig")
        git(repo, "config", "--file", file, "core.autocrlf", "true")
    write(repo, dict.fromkeys(CALC))
    git(repo, "-c", f"core.autocrlf={how != 'attribute'}", "checkout", "--", *CALC)
    assert (repo / "calc.py").read_bytes() == crlf(BUGGY).encode()
    assert compare(repo).paths == {}
    assert "CRLF" in workspace.choose_baseline("HEAD").notices[0]

    change = compare(write(repo, {"calc.py": crlf(FIXED)}))
    assert change.revert() == {"calc.py": (crlf(BUGGY).encode(), "file")}
    assert render_diff(change, 1000).endswith(" def add(a, b):\n-    return a - b\n+    return a + b\n")


@pytest.mark.parametrize("rules", ["", "* text=auto eol=lf\n", "* text=auto\n*.py binary\n"])
def test_line_endings_that_git_would_not_write_are_a_change(repo, compare, rules):
    commit(write(repo, {".gitattributes": rules}))
    write(repo, {"calc.py": crlf(BUGGY), ".git/info/attributes": "* text\n"})
    assert compare(repo).paths == {"calc.py": "modified"}


def test_git_lfs_content_is_compared_with_its_pointer(repo, compare):
    data = b"\0weights" * 100
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(data).hexdigest()}\nsize 800\n"
    commit(
        write(repo, {".gitattributes": "*.bin filter=lfs -text\n", "m/a.bin": pointer, "m/b.bin": pointer})
    )
    change = compare(write(repo, {"m/a.bin": data, "m/b.bin": data.upper()}))
    assert change.paths == {"m/b.bin": "modified"} and change.before.content("m/a.bin").data == data


def test_executable_bits_count_unless_the_file_system_has_none(repo, workspace, compare):
    (repo / "calc.py").chmod(0o755)
    assert "old mode 100644\nnew mode 100755\n" in render_diff(compare(repo), 1000)
    git(repo, "config", "core.fileMode", "false")
    assert compare(repo).paths == {} and "executable bits" in workspace.choose_baseline("HEAD").notices[0]
