"""The throwaway layer, `apply` and `read`, on both backends."""

import os
import random

import pytest

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.tree import Content
from goal_auditor.isolation import Project
from tests.support.projects import contents, git, repository, write

ODD_NAMES = [
    "a b",
    "-rf",
    "new\nline",
    "it's",
    '"$(x)"`y`',
    "*",
    "%s\\n",
    "é😀",
    os.fsdecode(b"\xff\x81"),
    "\x01",
]


async def test_writes_stay_in_the_layer_and_end_with_the_box(sandbox, root):
    before = contents(root)
    async with sandbox.open(Project(root)) as box:
        script = "echo changed >hello.txt; rm -r src; mkdir src; touch new ~/a /tmp/b /dev/shm/c /var/tmp/d"
        assert (await box.run(f"set -e; {script}", timeout_s=60)).ok
        assert await box.read("hello.txt", max_bytes=99) == b"changed\n"
        assert contents(root) == before
    write(root, {"later.txt": "later"})
    async with sandbox.open(Project(root)) as box:
        seen = await box.run("cat hello.txt later.txt; ls new /tmp/b 2>/dev/null", timeout_s=60)
        assert seen.output == "hello\nlater"


async def test_any_name_and_any_bytes_survive(box):
    noise = random.Random(0).randbytes(3_000_000)
    edits = {
        f"{name}/{name}": Content(os.fsencode(name) + bytes(range(256)) + b"7\n\n") for name in ODD_NAMES
    }
    edits |= {"noise": Content(noise), "empty": Content(b""), "/tmp/deep/file": Content(b"-n")}
    await box.apply(edits)
    for path, content in edits.items():
        assert await box.read(path, max_bytes=1 << 30) == content.data
    assert await box.read("noise", max_bytes=11) == noise[:11]
    await box.apply(dict.fromkeys(ODD_NAMES))
    assert (await box.run("ls -A", timeout_s=60)).output.split() == ["empty", "hello.txt", "noise", "src"]


async def test_thousands_of_edits(box):
    await box.apply(
        {f"d{n % 70}/f{n}": Content(b"#!/bin/sh\necho %d" % n, "executable") for n in range(3000)}
    )
    assert (await box.run("find d* -type f -perm -100 | wc -l; d1/f71", timeout_s=60)).output == "3000\n71\n"


async def test_files_directories_and_links_replace_each_other(box):
    await box.apply({"src/app.py": None, "src": Content(b"file"), "hello.txt/inner": Content(b"inner")})
    assert (await box.run("cat src hello.txt/inner", timeout_s=60)).output == "fileinner"
    await box.apply({"hello.txt": Content(b"src", "symlink"), "never/was": None})
    assert (await box.run("readlink hello.txt; ls", timeout_s=60)).output == "src\nhello.txt\nsrc\n"


async def test_an_edit_never_goes_through_a_link(box):
    links = "ln -s hello.txt file; ln -s src into; ln -s src away; ln -s /tmp out; ln hello.txt hard"
    assert (await box.run(f"{links}; cat file into/app.py", timeout_s=60)).output == "hello\nx = 1\n"
    new = Content(b"new")
    await box.apply({"file": new, "hard": new, "into/app.py": new, "away/app.py": None, "out/planted": new})
    result = await box.run("cat hello.txt src/app.py file into/app.py; test ! -e /tmp/planted", timeout_s=60)
    assert (result.ok, result.output) == (True, "hello\nx = 1\nnewnew")


async def test_a_path_outside_the_project_is_refused(box):
    for path in ["../x", "/etc/x", "/tmp/../etc/x", "", ".", "a\0"]:
        with pytest.raises(SandboxError, match="Cannot write"):
            await box.apply({path: Content(b"")})
    assert (await box.run("true", timeout_s=60)).ok


async def test_stale_bytecode_does_not_hide_an_edit(box):
    show = "touch -d 2020-01-01 app.py; python3 -c 'import app; print(app.x)'; ls __pycache__ | wc -l"
    assert (await box.run(show, timeout_s=60, cwd="src")).output == "1\n1\n"
    await box.apply({"src/app.py": Content(b"x = 2\n")})
    assert (await box.run(show, timeout_s=60, cwd="src")).output == "2\n1\n"


async def test_only_regular_files_are_read(box):
    assert (await box.run("mkfifo pipe; ln -s /dev/zero zero; ln -s /proc/1/fd/0 input", timeout_s=60)).ok
    for path in ["missing", "src", "pipe", "zero", "input", "a\0"]:
        assert await box.read(path, max_bytes=10) is None


async def test_masks_hide_and_replace_even_in_read_only_directories(sandbox, root):
    write(
        root, {".env": "KEY=secret", "locked/key.pem": "secret", "cache/sub/a": "secret", "config": "secret"}
    )
    for directory in ("locked", "cache/sub"):
        (root / directory).chmod(0o555)
    masks = {".env": None, "locked/key.pem": None, "cache": None, "config": Content(b"clean")}
    for hidden, matches in [({}, 4), (masks, 0)]:
        async with sandbox.open(Project(root, hidden)) as box:
            assert int((await box.run("grep -rl secret . | wc -l", timeout_s=60)).output) == matches
            assert await box.read("config", max_bytes=9) == (b"clean" if hidden else b"secret")


async def test_a_project_may_have_an_odd_path(sandbox, tmp_path):
    root = write(tmp_path / "a,b:c 'd' é\\", {"f": "here"})
    async with sandbox.open(Project(root)) as box:
        assert (await box.run("cat f && touch g", timeout_s=60)).output == "here"


async def test_a_worktree_brings_its_git_directory(sandbox, tmp_path):
    main = repository(tmp_path / "main", {"a": "a"})
    git(main, "worktree", "add", "-q", str(tmp_path / "side"))
    write(main, {".git/token": "secret"})
    before = contents(main)
    project = Project(tmp_path / "side", git_dir=main / ".git", git_masks={"token": None})
    async with sandbox.open(project) as box:
        result = await box.run(f"git tag made && git log --format=%s; ls -A {main}", timeout_s=60)
        assert result.output == "start\n.git\n"
        assert await box.read(f"{main}/.git/token", max_bytes=9) is None
    assert contents(main) == before
