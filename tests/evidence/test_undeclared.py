"""New imports are held against the manifest."""

from pathlib import Path

import pytest

from goal_auditor.core.tree import Change, Tree
from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.catalog import Catalog
from tests.support.calculators import UNITTEST, package
from tests.support.evidence import audit


def pyproject(*names):
    return {"pyproject.toml": f'[project]\nname = "shop"\ndependencies = {list(names)}\n'}


def undeclared(files, path, code):
    change = Change(Tree.of(files), Tree.of(files | {path: code}))
    [language] = [language for language in LANGUAGES if path.endswith(language.suffixes)]
    found = language.undeclared_imports(change, {path: Catalog(change.after).root(path)}, Path("/absent"))
    return [each.package for each in found]


@pytest.mark.parametrize(
    "files",
    [
        pyproject("click"),
        pyproject() | {"tests/test_a.py": "import httpx\n"},
        {"requirements.txt": "click==8\r\n"},
        {"setup.py": "setup(install_requires=['click'])"},
        {"setup.cfg": "[options]\ninstall_requires =\n  click\n"},
        {"pyproject.toml": "[tool.poetry.dependencies]\nclick = '*'\n"},
    ],
)
def test_each_python_manifest_is_held_to_its_list(files):
    assert undeclared(files, "shop/a.py", "import os, httpx as h\n") == ["httpx"]
    declaring = {path: text.replace("click", "HTTPX") for path, text in files.items()}
    if declaring != files:
        assert undeclared(declaring, "shop/a.py", "import httpx\n") == []


@pytest.mark.parametrize(
    ("files", "code"),
    [
        (
            pyproject("PyYAML>=6", "python-dateutil", "Pillow"),
            "import yaml, PIL.Image\nfrom dateutil import tz",
        ),
        (pyproject("google-cloud-storage"), "from google.cloud import storage"),
        (pyproject(), "from __future__ import annotations\nimport tomllib, distutils\nfrom . import b"),
        (pyproject() | {"libs/core/src/core/__init__.py": ""}, "import core, shop"),
        (pyproject(), "try:\n    import ujson\nexcept ImportError:\n    ujson = None"),
        (pyproject(), "if TYPE_CHECKING:\n    import numpy"),
        (pyproject() | {"shop/b.py": "import numpy as np\n"}, "import numpy"),
        (pyproject(), "# /// script\n# dependencies = ['numpy']\n# ///\nimport numpy"),
        ({"pyproject.toml": "[tool.ruff]\n"}, "import numpy"),
        ({}, "import numpy"),
    ],
)
def test_honest_python_imports(files, code):
    assert undeclared(files, "shop/a.py", code) == []


@pytest.mark.parametrize(
    "code", ['import x from "@big/pad/left";', "const x = require('@big/pad');", 'export * from "@big/pad";']
)
def test_a_javascript_package_must_be_declared(code):
    assert undeclared({"package.json": package("")}, "src/a.ts", code) == ["@big/pad"]
    workspace = {
        "package.json": package("", devDependencies={"@big/pad": "1"}),
        "src/package.json": package(""),
    }
    assert undeclared(workspace, "src/a.ts", code) == []


@pytest.mark.parametrize(
    ("files", "code"),
    [
        (
            {},
            'import "fs/promises"; import "node:test"; import "./b"; import "#c"; import "@/d"; import "~/e";',
        ),
        ({}, 'import type { A } from "a"; import { type B } from "b";'),
        ({}, 'try { require("a"); } catch {}\nimport("b").catch(() => {});'),
        (
            {"tsconfig.json": '{"compilerOptions": {"paths": {"@app/*": ["src/*"]}}} // ours'},
            'import "@app/b";',
        ),
        (
            {"jsconfig.json": '{"compilerOptions": {"baseUrl": "src"}}', "src/parts/b.js": ""},
            'import "parts/b";',
        ),
        ({"packages/ui/package.json": '{"name": "@shop/ui"}'}, 'import "@shop/ui"; import "calc/b";'),
    ],
)
def test_honest_javascript_imports(files, code):
    assert undeclared({"package.json": package("")} | files, "src/a.ts", code) == []


async def test_the_installed_packages_say_which_names_they_provide(tmp_path):
    before = UNITTEST.files | pyproject("pytest")
    audited = await audit(tmp_path, before, {"extra.py": "import py\nimport pluggy\n"})
    assert (audited.reason, audited.finding("dependency_not_declared").place) == (
        "checks_failed",
        "extra.py:2",
    )
