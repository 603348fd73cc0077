"""A worktree inside its main checkout uses that checkout's packages, and tests its own code."""

import json
import subprocess
import sys

import pytest

from tests.support.cli import cli
from tests.support.projects import BUGGY, FIXED, git, repository, write

PYTHON_TEST = """import unittest
import helper
from calc import add


class Test(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), helper.FIVE)
"""
NODE_TEST = """const assert = require("node:assert");
require("node:test")("adds", () => assert.equal(require("@x/calc").add(2, 3), require("helper")));
"""


@pytest.mark.tools
def test_the_main_checkout_lends_its_packages_but_not_its_code(tmp_path):
    files = {
        ".gitignore": "node_modules/\n.venv/\n",
        "code/calc.py": BUGGY,
        "test_calc.py": PYTHON_TEST,
        "package.json": json.dumps({"scripts": {"test": "runner"}}),
        "packages/calc/index.js": "exports.add = (a, b) => a - b;",
        "calc.test.js": NODE_TEST,
    }
    main = repository(tmp_path / "main", files)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", main / ".venv"], check=True)
    write(
        next(main.glob(".venv/lib/*/site-packages")), {"helper.py": "FIVE = 5", "calc.pth": f"{main}/code\n"}
    )
    write(main / "node_modules", {"helper.js": "module.exports = 5", ".bin/runner": "#!/bin/sh\nnode --test"})
    (main / "node_modules/.bin/runner").chmod(0o755)
    (main / "node_modules/@x").mkdir()
    (main / "node_modules/@x/calc").symlink_to("../../packages/calc")
    git(main, "worktree", "add", "-q", ".claude/worktrees/x")
    worktree = main / ".claude/worktrees/x"
    write(worktree, {"code/calc.py": FIXED, "packages/calc/index.js": "exports.add = (a, b) => a + b;"})

    report = cli("audit", "Fix add()", "--no-model", "--json", cwd=worktree).json
    assert [check["status"] for check in report["checks"]] == ["passed", "passed"]
    assert (report["reason"], report["backing"]) == ("approved", "tests")
    sealed = f"! test -e {main}/code && ! touch .venv/x && ! touch {main}/node_modules/x && test -e .venv/bin"
    assert cli("audit", "Fix add()", "--no-model", "--check", sealed, cwd=worktree).code == 0

    report = cli("audit", "Fix add()", "--no-model", "--json", "--base", "HEAD", cwd=main).json
    assert (report["changes"], [check["status"] for check in report["checks"]]) == ([], ["failed", "failed"])
