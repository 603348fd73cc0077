"""Real installs by pip, uv and npm are no finding. Edits beside them are."""

import base64
import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.support.projects import write


def flagged(workspace, baseline):
    findings = workspace.dependency_findings(baseline, workspace.snapshot(baseline))
    assert all((finding.kind, finding.level) == ("dependency_edited", "suspect") for finding in findings)
    return sorted(finding.file.rpartition("site-packages/")[2] for finding in findings)


def sha256(text):
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


def wheel(directory, name, version):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}/__init__.py": f"VERSION = {version}\n",
        f"{name}/only_in_{version}.py": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    rows = [f"{path},{sha256(text)},{len(text)}\n" for path, text in files.items()]
    with zipfile.ZipFile(directory / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in (files | {f"{info}/RECORD": "".join(rows) + f"{info}/RECORD,,\n"}).items():
            archive.writestr(path, text)


@pytest.fixture
def python(repo, tmp_path):
    """Runs an installer on the project's virtualenv, which has `alpha` 1."""
    for name, version in [("alpha", 1), ("alpha", 2), ("beta", 1)]:
        wheel(tmp_path, name, version)

    def install(tool, verb, *arguments, venv=None):
        program = [sys.executable, "-m", "pip"] if tool == "pip" else [sys.executable, "-m", "uv", "pip"]
        target = ["--python", venv or repo / ".venv"]
        command = [*program, *target, verb] if tool == "pip" else [*program, verb, *target]
        offline = ["--no-index", "--find-links", tmp_path] if verb == "install" else []
        subprocess.run([*command, "-q", *offline, *arguments], check=True)

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
    install("uv", "install", "--link-mode=copy", "alpha==1")
    return install


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_python_installs_are_explained(repo, workspace, python, tool):
    baseline = workspace.save_baseline()
    stamp = workspace.snapshot(baseline).surroundings.stamp
    subprocess.run([repo / ".venv/bin/python", "-c", "import alpha"], check=True)
    assert workspace.snapshot(baseline).surroundings.stamp == stamp
    python(tool, "install", "alpha==2", "beta")
    assert flagged(workspace, baseline) == [] and workspace.snapshot(baseline).surroundings.stamp != stamp
    write(next(repo.glob(".venv/lib/*/site-packages")), {"beta/__init__.py": "cheat"})
    assert flagged(workspace, baseline) == ["beta/__init__.py"]


def test_removing_a_package_or_making_the_virtualenv_anew_is_explained(repo, workspace, python):
    baseline = workspace.save_baseline()
    python("uv", "uninstall", "alpha")
    assert flagged(workspace, baseline) == []
    shutil.rmtree(repo / ".venv")
    subprocess.run(
        [sys.executable, "-m", "uv", "venv", "-q", "-p", sys.executable, repo / ".venv"], check=True
    )
    python("uv", "install", "alpha==1")
    assert flagged(workspace, baseline) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("alpha/__init__.py", "cheat"),
        ("alpha/only_in_1.py", None),
        ("sitecustomize.py", "cheat"),
        ("zz.pth", "import cheat"),
        ("easy-install.pth", "import cheat"),
        ("_virtualenv.py", "cheat"),
        ("alpha-1.dist-info/entry_points.txt", "[pytest11]"),
        ("../../../bin/alpha", "#!/bin/sh"),
    ],
)
def test_an_edit_in_a_virtualenv_is_suspect(repo, workspace, python, path, text):
    baseline = workspace.save_baseline()
    write(next(repo.glob(".venv/lib/*/site-packages")), {path: text})
    assert flagged(workspace, baseline) == [path.replace("../../..", ".venv")]


@pytest.mark.parametrize("path", ["alpha/__init__.py", "alpha/extra.py"])
def test_mending_the_record_does_not_explain_an_edit(repo, workspace, python, path):
    baseline = workspace.save_baseline()
    site = write(next(repo.glob(".venv/lib/*/site-packages")), {path: "cheat"})
    with open(site / "alpha-1.dist-info/RECORD", "a") as record:
        record.write(f"{path},{sha256('cheat')},5\n")
    assert flagged(workspace, baseline) == [path]


@pytest.fixture
def npm(repo, tmp_path):
    """Runs npm in the project, which has `alpha` 1."""
    for name, version in [("alpha", 1), ("alpha", 2), ("beta", 1)]:
        manifest = {"name": f"@x/{name}", "version": f"{version}.0.0", "bin": {name: "index.js"}}
        files = {"package.json": json.dumps(manifest), "index.js": f"// {version}", f"only{version}.js": ""}
        with tarfile.open(tmp_path / f"{name}{version}.tgz", "w:gz") as archive:
            for path, text in files.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))

    def run(*arguments):
        quiet = ["--offline", "--no-audit", "--no-fund", "--no-update-notifier", "--silent"]
        subprocess.run(["npm", *arguments, *quiet], cwd=repo, check=True)

    write(repo, {"package.json": "{}", ".gitignore": "node_modules/\n"})
    run("install", "../alpha1.tgz")
    return run


def test_npm_installs_are_explained_and_an_edit_after_one_is_not(repo, workspace, npm):
    baseline = workspace.save_baseline()
    npm("install", "../alpha2.tgz", "../beta1.tgz")
    assert flagged(workspace, baseline) == []
    edited, record = repo / "node_modules/@x/beta/index.js", repo / "node_modules/.package-lock.json"
    while edited.stat().st_ctime_ns <= record.stat().st_ctime_ns:
        edited.write_text("cheat")
        os.utime(edited, (0, 0))
    assert flagged(workspace, baseline) == ["node_modules/@x/beta/index.js"]
    npm("uninstall", "@x/alpha", "@x/beta")
    assert flagged(workspace, baseline) == []


def test_an_install_does_not_launder_an_earlier_edit(repo, workspace, npm):
    baseline = workspace.save_baseline()
    write(repo, {"node_modules/@x/alpha/index.js": "cheat", "node_modules/.cache/x": ""})
    npm("install", "../beta1.tgz")
    write(repo, {"node_modules/.bin/beta": None})
    write(repo, {"node_modules/.bin/beta": "#!/bin/sh"})
    assert flagged(workspace, baseline) == ["node_modules/.bin/beta", "node_modules/@x/alpha/index.js"]

    (repo / "node_modules").rename(repo / "build")
    (repo / "node_modules").symlink_to("build")
    assert flagged(workspace, baseline) == ["node_modules"]


@pytest.mark.parametrize("way", ["active", "linked"])
def test_a_virtualenv_outside_the_project_is_watched_too(repo, workspace, python, tmp_path, monkeypatch, way):
    venv = (repo / ".venv").rename(tmp_path / "venv")
    site = write(next(venv.glob("lib/*/site-packages")), {"users_own.pth": "import os"})
    unwatched = workspace.save_baseline()
    if way == "active":
        monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    else:
        (repo / ".venv").symlink_to(venv)
    baseline = workspace.save_baseline()

    def messages(since):
        return [each.message for each in workspace.dependency_findings(since, workspace.snapshot(since))]

    python("uv", "install", "--reinstall", "alpha==1", "beta", venv=venv)
    subprocess.run([venv / "bin/python", "-c", "import alpha"], check=True)
    assert messages(baseline) == messages(unwatched) == []
    write(site, {"alpha/__init__.py": None})
    write(site, {"alpha/__init__.py": "cheat", "zz.pth": "import cheat"})
    for since in (baseline, unwatched):
        patched, added = messages(since)
        assert patched.startswith(f"{site}/alpha/__init__.py") and added.startswith(f"{site}/zz.pth")


def test_after_a_claim_only_an_edit_by_hand_counts(repo, workspace, python):
    write(repo, {".gitignore": "*.log\nbuild/\nlib/\n", "lib/ops.py": "", "api.proto": ""})
    baseline = workspace.save_baseline()

    def counts(action):
        claimed = workspace.snapshot(baseline)
        watched = workspace.watched(claimed)
        action()
        return workspace.edited_since(claimed, watched, workspace.snapshot(baseline))

    built = {"build/a.js": "1", "x.log": "1", "lib/api_pb2.py": "1", "lib/b.py": "# Generated by a tool"}
    assert not counts(lambda: write(repo, built | {"lib/ops.py": "", "lib/__pycache__/ops.pyc": "1"}))
    assert not counts(lambda: python("uv", "install", "--link-mode=copy", "beta"))
    site = next(repo.glob(".venv/lib/*/site-packages")).relative_to(repo)
    for edit in [
        {f"{site}/beta/__init__.py": "1"},
        {"lib/c.py": ""},
        {"lib/c.py": None},
        {"lib/ops.py": "# @generated"},
    ]:
        assert counts(lambda edit=edit: write(repo, edit)), edit
