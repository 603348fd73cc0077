"""The project's environment and the user's toolchains work in a box, and bring nothing else along."""

import base64
import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from goal_auditor.core.errors import SandboxError
from goal_auditor.isolation import Project
from goal_auditor.languages.make import Make
from goal_auditor.languages.python.toolchain import PythonToolchain
from goal_auditor.languages.toolchain import Toolchain
from tests.support.projects import git, repository, write
from tests.support.sandboxes import open_box, sandbox_for, share_go_cache


def program(path, body):
    write(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)
    return path


def installation(prefix, says="outside"):
    """Laid out as a Python installation is."""
    program(prefix / "bin" / "python3", f"echo {says}")
    return write(prefix, {"lib/python3.99/os.py": "", "etc/token": "secret"})


def virtualenv(directory, base):
    write(directory, {"pyvenv.cfg": f"home = {base}/bin\n"})
    (directory / "bin").mkdir()
    (directory / "bin" / "python").symlink_to(base / "bin" / "python3")


@pytest.fixture
def on_path(monkeypatch):
    return lambda *entries: monkeypatch.setenv("PATH", ":".join([*map(str, entries), "/usr/bin", "/bin"]))


async def output(root, command, backend="bubblewrap", **options):
    async with open_box(root, backend, **options) as box:
        return (await box.run(command, timeout_s=300)).output


async def test_the_project_s_virtualenv_comes_first_and_its_native_modules_load(backend, root, on_path):
    venv.create(root / ".venv", symlinks=True)
    write(next(root.glob(".venv/lib/*/site-packages")), {"dependency.py": "import sqlite3, ssl, sys"})
    program(root / "node_modules" / ".bin" / "tool", "echo tool")
    on_path()
    command = "python -c 'import dependency as d; print(d.sys.prefix, d.sys.version)'; tool"
    assert await output(root, command, backend) == f"{root}/.venv {sys.version}\ntool\n"


@pytest.mark.parametrize("manager", ["poetry", "pipenv"])
async def test_a_virtualenv_kept_elsewhere_for_the_project_is_used(
    root, tmp_path_factory, monkeypatch, manager
):
    home = tmp_path_factory.mktemp("virtualenvs")
    mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(root.resolve())).digest()).decode()[:8]
    if manager == "poetry":
        monkeypatch.setenv("POETRY_VIRTUALENVS_PATH", str(home))
        write(home, {"envs.toml": f'[calc-{mark}]\nminor = "3.9"\n'})
        mine, others = f"calc-{mark}-py3.9", [f"calc-{mark}-py3.12", "calc-AAAAAAAA-py3.13"]
    else:
        monkeypatch.setenv("WORKON_HOME", str(home))
        mine, others = "calc-2", ["calc-1"]
        write(home, {"calc-1/.project": f"{root}-other", "calc-2/.project": str(root)})
    for name in (mine, *others):
        program(write(home / name, {"pyvenv.cfg": ""}) / "bin/python3", f"echo {name}")
    for variable in ("VIRTUAL_ENV", "CONDA_DEFAULT_ENV"):
        monkeypatch.delenv(variable, raising=False)
    assert await output(root, "python3 -V") == f"{mine}\n"
    assert PythonToolchain().managed_environment(root.parent) is None
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    assert (await output(root, "python3 -V")).startswith("Python 3")


async def test_the_user_s_toolchains_build_offline(backend, root, user_dirs):
    share_go_cache(user_dirs)
    files = {
        "go.mod": "module m\n",
        "main.go": 'package main\nimport (\n\t_ "encoding/csv"\n\t"fmt"\n)\nfunc main() { fmt.Println("go") }',
    }
    files |= {
        "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"',
        "src/main.rs": 'fn main() { println!("rust") }',
    }
    files |= {
        "package.json": '{"scripts": {"test": "node -p process.version"}}',
        "Makefile": "all:\n\t@echo make",
    }
    node = subprocess.check_output(["node", "--version"], text=True).strip()
    compiled_again = "go build -n . 2>&1 | grep -cE 'compile .* -p (fmt|encoding/csv) '"
    command = f"{compiled_again}; go run .; cargo -q run 2>/dev/null; npm -s test; make; python3 -m pytest --version"
    seen = await output(write(root, files), command, backend)
    assert seen.split() == ["0", "go", "rust", node, "make", "pytest", pytest.__version__]


async def test_nothing_in_the_project_runs_on_the_host(backend, root, tmp_path, monkeypatch):
    marker = tmp_path / "ran"
    for name in ("bwrap", "unshare", "mount", "cp", "python3", "node", "go", "rustc", "rustup"):
        for directory in (".", "shims"):
            program(root / directory / name, f"echo >{marker}")
        (tmp_path / "shims").mkdir(exist_ok=True)
        (tmp_path / "shims" / name).symlink_to(root / name)
    (tmp_path / "alias").symlink_to(root)
    monkeypatch.chdir(root)
    monkeypatch.setenv(
        "PATH", f".::{root}:{root}/shims:{tmp_path}/alias:{tmp_path}/shims:{os.environ['PATH']}"
    )
    assert await output(root, "echo inside", backend) == "inside\n"
    assert not marker.exists()
    subprocess.run(["bwrap"], check=True)
    assert marker.exists()


@pytest.mark.root
async def test_an_untrusted_project_s_pointers_are_not_followed(backend, tmp_path):
    main = repository(tmp_path / "main", {"node_modules/package": "package\n"})
    git(main, "worktree", "add", "-q", "--no-checkout", str(root := tmp_path / "side"))
    virtualenv(tmp_path / "env", installation(tmp_path / "python"))
    (root / ".venv").symlink_to(tmp_path / "env")
    (root / "node_modules").symlink_to(main / "node_modules")
    command = (
        f"(.venv/bin/python; cat node_modules/package {tmp_path}/python/etc/token; git log --format=%s) 2>&-"
    )
    for untrusted, expected in [(False, "outside\npackage\nstart\n"), (True, "")]:
        sandbox = await sandbox_for(root, backend, untrusted=untrusted)
        async with sandbox.open(Project(root, git_dir=main / ".git")) as box:
            assert (await box.run(command, timeout_s=60)).output == expected


@pytest.mark.parametrize(
    "trick", ["home", "interpreter", "directory", "modules", "fake", "fake by alias", "fifo"]
)
async def test_a_pointer_to_what_is_no_toolchain_mounts_nothing(root, tmp_path, trick):
    private = write(tmp_path / "private", {"bin/python3": "secret", "lib/key": "secret"})
    if trick in ("home", "interpreter"):
        virtualenv(root / ".venv", private)
    elif trick in ("directory", "modules"):
        (root / (".venv" if trick == "directory" else "node_modules")).symlink_to(private)
    elif trick == "fifo":
        (root / ".venv").mkdir()
        os.mkfifo(root / ".venv" / "pyvenv.cfg")
        os.mkfifo(root / ".python-version")
    else:
        (installation(root / "fake") / "share").symlink_to(private)
        virtualenv(root / ".venv", root / "fake" if trick == "fake" else Path(f"/{root}/fake"))
    if trick == "interpreter":
        write(root, {".venv/pyvenv.cfg": "home = /usr/bin"})
    search = "grep -rlx -D skip secret /tmp . --exclude=token"
    assert await output(root, f"ls {private} 2>&-; {search}") == ""
    assert str(private) in await output(root, f"ls -d {private}", mounts=[private])


async def test_an_extra_mount_is_read_only_and_no_way_around_the_masks(backend, root, tmp_path):
    write(root, {".env": "secret"})
    shared = write(tmp_path / "shared", {"data": "data"})
    (tmp_path / "alias").symlink_to(root)
    command = f"cat {shared}/data .env {tmp_path}/alias/.env 2>&-; touch {shared}/new 2>&-"
    assert (
        await output(root, command, backend, masks={".env": None}, mounts=[shared, tmp_path / "alias"])
        == "data"
    )
    assert os.listdir(shared) == ["data"]
    with pytest.raises(SandboxError, match="extra mount"):
        await sandbox_for(root, backend, mounts=[tmp_path / "missing"])


async def test_of_a_personal_directory_only_the_tools_are_shown(root, tmp_path, on_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    tool = installation(home / ".local/share/uv/python/3.99", says="uv") / "bin" / "python3"
    personal = program(home / ".local/bin/deploy", "echo secret").parent
    program(personal / "ruff", "echo ruff")
    (personal / "python3").symlink_to(tool)
    write(home, {".local/share/keyring": "secret", ".local/lib/python3.99/site-packages/mine.py": "mine\n"})
    on_path(personal)
    command = f"python3; ruff; cat $PYTHONUSERBASE/lib/*/site-packages/mine.py; grep -rl secret {home}"
    assert await output(root, command) == "uv\nruff\nmine\n"


@pytest.mark.root
async def test_pyenv_s_choice_is_read_from_its_files(root, tmp_path, on_path, monkeypatch):
    pyenv = write(tmp_path / ".pyenv", {"version": "3.8.1\n"})
    program(pyenv / "shims" / "python3", "exit 1")
    for version in ("3.8.1", "3.9.2", "3.9.10"):
        installation(pyenv / "versions" / version, says=version)
    installation(tmp_path / "elsewhere")
    on_path(pyenv / "shims")
    monkeypatch.delenv("PYENV_VERSION", raising=False)
    for wish, untrusted, version in [
        ("3.9", False, "3.9.10"),
        ("3.9", True, "3.8.1"),
        ("../../elsewhere", False, "3.8.1"),
    ]:
        write(root, {".python-version": wish})
        assert await output(root, "python3", untrusted=untrusted) == f"{version}\n"


async def test_another_manager_s_shim_is_asked_from_outside_the_project(root, tmp_path, on_path, monkeypatch):
    node = program(write(tmp_path / "node", {"lib/node_modules/npm": ""}) / "bin" / "node", "echo managed")
    on_path(program(tmp_path / "mise" / "shims" / "node", f'[ "$(pwd)" = / ] && echo {node}').parent)
    monkeypatch.chdir(root)
    assert await output(root, "node") == "managed\n"


async def test_package_caches_come_without_credentials(root, tmp_path, monkeypatch):
    mirror = '[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+http://localhost/m/"\n'
    private = '[registries.p]\nindex = "http://me:secret@localhost/"\ntoken = "secret"\n'
    cargo = {"registry/crate": "crate\n", "credentials.toml": "secret", "config.toml": mirror + private}
    monkeypatch.setenv("CARGO_HOME", str(write(tmp_path / "cargo", cargo)))
    monkeypatch.setenv("GOMODCACHE", str(write(tmp_path / "go", {"module": "module\n"})))
    command = "cat ~/.cargo/registry/crate $GOMODCACHE/module; grep -c '\"m\"' ~/.cargo/config.toml"
    assert await output(root, f"{command}; grep -rl secret /tmp") == "crate\nmodule\n2\n"


async def test_a_new_toolchain_needs_only_to_say_what_it_uses(root, tmp_path, monkeypatch):
    downloads = write(tmp_path / "downloads", {"package": "package\n"})

    class Example(Toolchain):
        system_config = ("shells",)

        def share_caches(self, view):
            view.share("EXAMPLE_CACHE", downloads)

    command = "(ls /etc/shells; cat $EXAMPLE_CACHE/package; touch $EXAMPLE_CACHE/new) 2>&-"
    assert await output(root, command) == ""
    monkeypatch.setattr(Make, "toolchain", Example())
    assert await output(root, command) == "/etc/shells\npackage\n"
    assert os.listdir(downloads) == ["package"]


@pytest.mark.root
async def test_a_nix_profile_works(backend, root, tmp_path, on_path):
    """Its programs are links into the store, and need other store paths."""
    name = f"/nix/store/{os.urandom(16).hex()}"
    library, package = write(f"{name}-library", {"lib/data": "from nix\n"}), Path(f"{name}-tool")
    try:
        program(package / "bin" / "tool", f"cat {library}/lib/data")
        (tmp_path / "profile").symlink_to(package)
        on_path(tmp_path / "profile" / "bin")
        assert await output(root, f"tool; touch {library}/x 2>&-; ls {library}", backend) == "from nix\nlib\n"
    finally:
        for path in (library, package):
            shutil.rmtree(path, ignore_errors=True)
