import base64
import functools
import http.server
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from goal_auditor.core.errors import AuditFault, UsageError
from goal_auditor.workspace import check_out, clone, is_git_url, limits, without_credentials
from tests.support.projects import BUGGY, FIXED, commit, contents, git, repository, write


@pytest.fixture
def private_server(repo):
    """The repository over HTTP on loopback, for the user `me` with the password `hunter2`."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:hunter2').decode()}":
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            return self.end_headers()

    git(repo, "update-server-info")
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=repo)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}/.git"
        server.shutdown()


def test_what_counts_as_a_url():
    urls = ["https://h.invalid/r", "ssh://git@h.invalid/r", "git@h.invalid:o/r.git", "file:///r"]
    others = [
        ".",
        "a/b",
        "a:b",
        "ext::sh -c x",
        "--upload-pack=x",
        "-u@h:r",
        "ssh://-oProxyCommand=x/r",
        "u@-h:r",
    ]
    assert [text for text in urls + others if is_git_url(text)] == urls
    assert without_credentials("ssh://git@h.invalid/r") == "ssh://git@h.invalid/r"
    assert without_credentials("ssh://git:p@h.invalid/r") == "ssh://h.invalid/r"


def test_a_branch_a_commit_or_a_pull_request_is_checked_out(repo, tmp_path, compare):
    git(repo, "checkout", "-q", "-b", "side")
    side = commit(write(repo, {"calc.py": FIXED}))
    git(repo, "checkout", "-q", "--detach")
    git(repo, "update-ref", "refs/pull/7/head", commit(repo, "only in the pull request"))
    git(repo, "checkout", "-q", "main")
    clone(str(repo), tmp_path / "default")
    assert (tmp_path / "default/calc.py").read_text() == BUGGY
    for number, rev in enumerate(["side", side[:10], "pull/7/head"]):
        clone(f"file://{repo}", tmp_path / str(number), rev=rev)
        assert compare(tmp_path / str(number), None).paths == {"calc.py": "modified"}


def test_nothing_runs_and_no_submodule_is_fetched(repo, tmp_path):
    library = repository(tmp_path / "library", {"lib.py": ""})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    commit(write(repo, {".gitattributes": "*.py filter=x\n"}))
    hooks = write(tmp_path / "hooks", {"post-checkout": f"#!/bin/sh\ntouch {tmp_path}/hook.ran\n"})
    (hooks / "post-checkout").chmod(0o755)
    config = f'[core]\nhooksPath={hooks}\n[filter "x"]\nsmudge=tee {tmp_path}/filter.ran\n[submodule]\nrecurse=true\n'
    write(os.environ["HOME"], {".gitconfig": config})
    clone(f"file://{repo}", tmp_path / "ours")
    assert list(tmp_path.glob("*.ran")) == list((tmp_path / "ours/lib").iterdir()) == []
    subprocess.run(["git", "clone", "-q", repo, tmp_path / "plain"], check=True)
    assert len(list(tmp_path.glob("*.ran"))) == 2


@pytest.mark.parametrize("url", ["--upload-pack=true", "ext::true", "fd::1", "no/such/directory"])
def test_other_transports_and_options_are_refused(tmp_path, url):
    with pytest.raises(UsageError, match="neither a directory nor a git URL"):
        clone(url, tmp_path / "copy")


@pytest.mark.parametrize("rev", ["--upload-pack=true", "main:refs/heads/x", "nope"])
def test_a_bad_revision_leaves_nothing_behind(repo, tmp_path, rev):
    with pytest.raises(UsageError, match="revision"):
        clone(str(repo), tmp_path / "copy", rev=rev)
    assert not (tmp_path / "copy").exists()


def test_credentials_sign_in_but_stay_out_of_the_clone_and_of_errors(private_server, tmp_path):
    clone(f"http://me:hunter2@{private_server}", tmp_path / "copy")
    assert (tmp_path / "copy/calc.py").read_text() == BUGGY
    assert not [path for path, data in contents(tmp_path / "copy").items() if b"hunter2" in data]
    with pytest.raises(UsageError, match="Cannot clone") as failure:
        clone(f"http://hunter3@{private_server}", tmp_path / "denied")
    assert "hunter3" not in str(failure.value)


def test_a_full_directory_and_a_huge_repository_are_refused(repo, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="not empty"):
        clone(str(repo), repo)
    assert (repo / "calc.py").exists()
    monkeypatch.setattr(limits, "MAX_FILES", 2)
    with pytest.raises(AuditFault, match="too large"):
        clone(str(repo), tmp_path / "copy")


def test_working_copies_of_one_clone_are_private(repo, tmp_path, compare):
    git(repo, "checkout", "-q", "-b", "side")
    commit(write(repo, {"notes": "side\n"}))
    git(repo, "checkout", "-q", "main")
    clone(str(repo), tmp_path / "clone")
    patch = git(write(repo, {"calc.py": FIXED}), "diff").encode()
    before = contents(tmp_path / "clone")
    jobs = {"plain": (None, b""), "patched": (None, patch), "side": ("side", None), "both": ("side", patch)}
    with ThreadPoolExecutor(4) as pool:
        futures = [
            pool.submit(check_out, tmp_path / "clone", tmp_path / name, rev=rev, patch=patch)
            for name, (rev, patch) in jobs.items()
        ]
    assert [future.result() for future in futures] == [None] * 4
    changed = {name: list(compare(tmp_path / name, "main").paths) for name in jobs}
    assert changed == {"plain": [], "patched": ["calc.py"], "side": ["notes"], "both": ["calc.py", "notes"]}
    assert compare(tmp_path / "plain", "side").paths == {"notes": "deleted"}
    assert contents(tmp_path / "clone") == before


@pytest.mark.parametrize("path", ["calc.py", "../escaped", ".git/hooks/x", "link/escaped"])
def test_a_patch_that_does_not_fit_or_leaves_the_copy_is_refused(repo, tmp_path, path):
    (repo / "link").symlink_to(tmp_path)
    commit(repo)
    clone(str(repo), tmp_path / "clone")
    patch = "--- /dev/null\n+++ b/{}\n@@ -0,0 +1 @@\n+x\n"
    with pytest.raises(UsageError, match="does not apply"):
        check_out(tmp_path / "clone", tmp_path / "copy", patch=patch.format(path).encode())
    assert not (tmp_path / "escaped").exists() and not (tmp_path / "copy").exists()
    check_out(tmp_path / "clone", tmp_path / "copy", patch=patch.format("new").encode())
    assert (tmp_path / "copy/new").read_text() == "x\n"
