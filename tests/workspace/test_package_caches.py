"""Real downloads by Go and Cargo, from folders of the test's, are no finding. Edits in their caches are."""

import hashlib
import io
import json
import os
import pwd
import subprocess
import tarfile
import zipfile

from tests.support.markers import installed_program
from tests.support.projects import GIT_ENV, repository, write


def flagged(workspace, baseline):
    findings = workspace.dependency_findings(baseline, workspace.snapshot(baseline))
    assert all((finding.kind, finding.level) == ("dependency_edited", "suspect") for finding in findings)
    return [finding.message for finding in findings]


def overwrite(path, text):
    path.chmod(0o644)
    path.write_text(text)


def test_gos_module_cache_is_watched(repo, workspace, tmp_path, monkeypatch):
    for name, folder in [("Alpha", "!alpha"), ("beta", "beta")]:
        module = f"module example.invalid/{name}\n"
        versions = write(
            tmp_path / f"proxy/example.invalid/{folder}/@v",
            {"list": "v1.0.0\n", "v1.0.0.info": '{"Version": "v1.0.0"}', "v1.0.0.mod": module},
        )
        with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
            for path, text in {"go.mod": module, "a.go": "package a\n", "a/b.go": "package a\n"}.items():
                archive.writestr(f"example.invalid/{name}@v1.0.0/{path}", text)
    cache = tmp_path / "modules"
    monkeypatch.setenv("GOMODCACHE", str(cache))
    offline = {"GOPROXY": f"file://{tmp_path}/proxy", "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}

    def get(name):
        command = [installed_program("go"), "get", f"example.invalid/{name}@v1.0.0"]
        subprocess.run(command, cwd=repo, env=os.environ | offline, check=True)

    write(repo, {"go.mod": "module project\n"})
    get("beta")
    baseline = workspace.save_baseline()
    get("Alpha")
    assert flagged(workspace, baseline) == []

    claimed = workspace.snapshot(baseline)
    watched = workspace.watched(claimed)
    overwrite(cache / "example.invalid/beta@v1.0.0/a.go", "package cheat\n")
    (message,) = flagged(workspace, baseline)
    assert message.startswith(f"{cache}/example.invalid/beta@v1.0.0/a.go, which the checks load, was edited")
    assert workspace.edited_since(claimed, watched, workspace.snapshot(baseline))
    write(cache, {"example.invalid/!alpha@v1.0.0/init.go": "package a\n"})
    assert len(flagged(workspace, baseline)) == 2


def manifest(name, dependencies=""):
    return f'[package]\nname = "{name}"\nversion = "1.0.0"\n[dependencies]\n{dependencies}'


def publish(registry, name):
    registry.mkdir(exist_ok=True)
    crate = registry / f"{name}-1.0.0.crate"
    with tarfile.open(crate, "w:gz") as archive:
        for path, text in {"Cargo.toml": manifest(name), "src/lib.rs": "// Honest.\n"}.items():
            member = tarfile.TarInfo(f"{name}-1.0.0/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    checksum = hashlib.sha256(crate.read_bytes()).hexdigest()
    return json.dumps({"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum})


def test_cargos_crates_are_watched(repo, workspace, tmp_path, monkeypatch):
    crates = tmp_path / "crates"
    index = {"al/ph/alpha": publish(crates, "alpha"), "be/ta/beta": publish(crates, "beta")}
    index["config.json"] = json.dumps({"dl": f"file://{crates}/{{crate}}-{{version}}.crate"})
    repository(tmp_path / "index", index)
    repository(tmp_path / "gamma", {"Cargo.toml": manifest("gamma"), "src/lib.rs": ""})
    mirror = f'source.crates-io.replace-with = "own"\nsource.own.registry = "file://{tmp_path}/index"\n'
    home = write(tmp_path / "cargo", {"config.toml": mirror})
    monkeypatch.setenv("CARGO_HOME", str(home))
    rustup = {"RUSTUP_HOME": f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup"}

    def fetch(dependencies):
        write(repo, {"Cargo.toml": manifest("project", dependencies), "src/lib.rs": ""})
        command = [installed_program("cargo"), "fetch"]
        subprocess.run(command, cwd=repo, env=rustup | os.environ | GIT_ENV, check=True)

    fetch('alpha = "1"\n')
    baseline = workspace.save_baseline()
    fetch(f'alpha = "1"\nbeta = "1"\ngamma.git = "file://{tmp_path}/gamma"\n')
    assert flagged(workspace, baseline) == []

    sources = [*home.glob("registry/src/*/*/src/lib.rs"), *home.glob("git/checkouts/*/*/src/lib.rs")]
    assert len(sources) == 3
    for source in sources:
        overwrite(source, "// A cheat.\n")
    assert sorted(message.partition(",")[0] for message in flagged(workspace, baseline)) == sorted(
        map(str, sources)
    )
