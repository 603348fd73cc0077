"""The boxes of a contract's writer show the baseline and its dependencies, and nothing of the work."""

import asyncio
import os
import time

import pytest

from goal_auditor.core.events import ignore
from goal_auditor.core.run import AuditOptions
from goal_auditor.pipeline import AuditContext
from goal_auditor.pipeline.blind import blind_boxes
from goal_auditor.settings import state_dir
from tests.support.projects import commit, git, repository, write

WORK = "the-work-9f2c"
OLD = {
    ".gitignore": "dist/\nnode_modules/\n.trees/\n.env\n",
    "calc.js": "old code\n",
    "gone.txt": "old file\n",
}
INSTALLED = {"node_modules/dep/index.js": "installed\n", "node_modules/dep/linked.js": "linked\n"}
# Through git as well, whose objects are compressed.
SEARCH = f"""
grep -rs {WORK} . ../main/.git /usr/local/built; find . | grep {WORK}
git log --all -p 2>&1 | grep {WORK}; git diff --cached 2>&1 | grep {WORK}
"""


@pytest.fixture
def root(tmp_path):
    """A linked worktree, so that its git directory lies outside it."""
    git(repository(tmp_path / "main", OLD), "worktree", "add", "-q", tmp_path / "project")
    return write(tmp_path / "project", INSTALLED)


def do_the_work(root, name):
    files = ["calc.js", f"{WORK}-{name}.js", f"dist/{name}.js", f"node_modules/{name}/index.js"]
    write(root, dict.fromkeys(files, f"{WORK} {name}\n"))
    commit(root, WORK)
    git(root, "worktree", "add", "-q", "--detach", f".trees/{name}")
    git(write(root, {"staged.txt": f"{WORK} {name}\n"}), "add", "staged.txt")


async def output(open_box, command):
    async with open_box() as box:
        return (await box.run(command, timeout_s=60)).output


@pytest.mark.parametrize(
    ("backend", "setup"),
    [
        ("bubblewrap", None),
        ("docker", None),
        ("docker", "mkdir node_modules; echo set up >node_modules/fresh; cp calc.js /usr/local/built"),
    ],
)
async def test_nothing_that_the_agent_does_before_or_meanwhile_is_seen(root, backend, setup):
    write(root, {"dist/version.js": "generated\n", "dist/main.js": "", ".env": WORK, "draft.txt": "draft\n"})
    (root / "link").symlink_to("calc.js")
    time.sleep(0.05)
    context = AuditContext.configured(root, AuditOptions(sandbox=backend, setup=setup), ignore)
    context.baseline = context.workspace.save_baseline()

    write(root, {"gone.txt": None, "dist/main.js": WORK})
    os.utime(root / "dist/main.js", (0, 0))
    os.link(root / "node_modules/dep/linked.js", root.parent / "as another install would")
    do_the_work(root, "before")
    live = await context.boxes(await context.snapshot())
    control = await output(live, SEARCH)
    assert "dist/main.js" in control and f"+{WORK}" in control
    assert setup or "node_modules/before" in control, "a setup command makes its own"

    async with blind_boxes(context) as blind:
        async with blind() as open_already:
            do_the_work(root, "meanwhile")
            assert (await open_already.run(SEARCH, timeout_s=60)).output == ""
        assert await output(blind, SEARCH) == ""
        packages = "/usr/local/built node_modules/fresh" if setup else " ".join(INSTALLED)
        shown = await output(blind, f"pwd; cat link gone.txt draft.txt dist/version.js {packages}")
    installed = "old code\nset up\n" if setup else "installed\nlinked\n"
    assert shown == f"{root}\nold code\nold file\ndraft\ngenerated\n{installed}"
    assert not list(state_dir().rglob("frozen-*"))


async def test_a_commit_gets_no_build_output_and_no_installed_copy_of_the_work(root):
    write(root, {"calc.js": WORK, "new.js": WORK, "dist/calc.js": WORK})
    write(root, {"node_modules/own/calc.js": WORK, "node_modules/own/new.js": WORK})
    git(root, "clone", "-q", ".", ".trees/one")
    write(root, {".trees/one/node_modules/own/other.js": WORK})
    left_by_a_killed_host = write(state_dir() / "workspace/cache/frozen-old", {"project/file": ""})
    context = AuditContext.configured(root, AuditOptions(sandbox="bubblewrap"), ignore)
    context.baseline = context.workspace.choose_baseline("HEAD")

    async with blind_boxes(context) as blind, blind_boxes(context):
        shown = await output(blind, f"{SEARCH}cat node_modules/own/* node_modules/dep/index.js")
    assert shown == "old code\ninstalled\n" and not left_by_a_killed_host.exists()


async def test_a_worktree_inside_its_checkout_still_borrows_that_ones_packages(root):
    main = write(root.parent / "main", INSTALLED | {"calc.js": WORK})
    git(main, "worktree", "add", "-q", "--detach", ".trees/inner")
    context = AuditContext.configured(main / ".trees/inner", AuditOptions(sandbox="bubblewrap"), ignore)
    context.baseline = context.workspace.save_baseline()
    async with blind_boxes(context) as blind:
        shown = await output(blind, f"cat node_modules/dep/index.js; grep -rs {WORK} ../..; ls -A ../..")
    assert shown == "installed\n.trees\nnode_modules\n"


async def test_a_copy_that_is_cancelled_half_made_is_removed(root):
    write(root, {f"many/{number}": "" for number in range(2000)})
    context = AuditContext.configured(root, AuditOptions(sandbox="bubblewrap"), ignore)
    context.baseline = context.workspace.save_baseline()
    opening = asyncio.create_task(blind_boxes(context).__aenter__())
    while not list(state_dir().glob("workspace/cache/frozen-*/project/many")):
        await asyncio.sleep(0.001)
    opening.cancel()
    await asyncio.wait([opening])
    assert opening.cancelled() and not list(state_dir().rglob("frozen-*"))
