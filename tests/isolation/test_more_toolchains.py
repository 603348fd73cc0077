"""What Java, Ruby, PHP and Go keep on the user's machine is found, and their passwords are not."""

import pytest

from goal_auditor.isolation.toolchains import system_mounts
from goal_auditor.languages.go.toolchain import GoToolchain
from goal_auditor.languages.toolchain import InstalledChange
from tests.isolation.test_toolchains import output, program
from tests.support.projects import write


@pytest.mark.tools
async def test_debian_s_maven_php_and_chromium_start(backend, root):
    said = await output(root, "mvn -v; php -m; chromium --version; cat /etc/maven/settings.xml", backend)
    assert "Apache Maven" in said and "\ndom\n" in said and "\nChromium " in said
    assert "settings.xml: No such file" in said


def test_php_s_settings_are_left_out_where_they_hold_a_secret(tmp_path):
    files = {
        "php/8.2/cli/php.ini": ';mysqli.default_pw = old\nmysqli.default_pw =\nsession.save_path = "/tmp"\n',
        "php/8.2/cli/conf.d/dom.ini": "extension=dom.so\n",
        "php/8.2/cli/conf.d/agent.ini": 'agent.license = "0123"\n',
        "php/8.2/mods-available/dom.ini": "extension=dom.so\n",
        "php/8.3/cli/php.ini": "; a remark\n" * 9000 + 'session.save_path = "tcp://cache?auth=word"\n',
        "php/8.2/fpm/pool.d/www.conf": "",
    }
    mounts = [path for path in system_mounts(write(tmp_path, files)) if path.is_relative_to(tmp_path)]
    expected = {"cli/php.ini", "cli/conf.d/dom.ini", "mods-available"}
    assert set(mounts) == {tmp_path / "php/8.2" / name for name in expected}


async def test_downloads_are_shared_and_the_settings_beside_them_are_not(root, tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    shared = ["elsewhere/a.jar", ".m2/wrapper/dists/a", ".gradle/caches/modules-2/a.jar", ".gem/ruby/3.1.0/a"]
    private = [".gradle/gradle.properties", ".gradle/init.d/a.gradle", ".gem/credentials", ".bundle/config"]
    write(home, dict.fromkeys(shared, "shared\n") | dict.fromkeys(private, "password\n"))
    write(home, {".m2/settings.xml": "<localRepository>${user.home}/elsewhere</localRepository>password"})
    write(home, {f".gradle/wrapper/dists/g/1/{name}": "shared\n" for name in ("g.zip.ok", "g.zip.lck")})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("GRADLE_USER_HOME", raising=False)
    seen = "~/.m2/repository/a.jar ~/.m2/wrapper/dists/a $GRADLE_RO_DEP_CACHE/*/a.jar ~/.gem/ruby/*/a"
    command = f"cat {seen} ~/.gradle/wrapper/dists/g/1/* && touch ~/.gradle/wrapper/dists/g/1/g.zip.lck"
    assert (
        await output(root, f"{command}; grep -RIl password {home} ~/.m2 ~/.gem ~/.gradle") == "shared\n" * 5
    )


@pytest.mark.tools
async def test_java_s_home_is_the_box_s(root):
    said = await output(root, 'java -XshowSettings:properties -version 2>&1 | grep -c "user.home = $HOME$"')
    assert said == "1\n"


async def test_a_conda_environment_with_only_gradle_is_not_replaced_by_the_system_s(
    root, tmp_path_factory, monkeypatch
):
    prefix = write(tmp_path_factory.mktemp("env"), {"conda-meta/history": "", "etc/token": "secret"})
    for name, place in (("gradle", "share/gradle/bin"), ("java", "lib/jvm/bin")):
        target = program(prefix / place / name, f"echo own {name}")
        (prefix / "bin").mkdir(exist_ok=True)
        (prefix / "bin" / name).symlink_to(target)
    monkeypatch.setenv("PATH", f"{prefix}/bin:/usr/bin:/bin")
    assert (
        await output(root, f"gradle; java; test ! -e {prefix}/etc || echo seen") == "own gradle\nown java\n"
    )


async def test_go_uses_a_newer_toolchain_only_if_it_is_wanted_and_downloaded(
    root, tmp_path_factory, monkeypatch
):
    place = tmp_path_factory.mktemp("go")
    for version in ("1.9.1", "1.24.0", "1.30.2"):
        prefix = place / (
            "own" if version == "1.9.1" else f"golang.org/toolchain@v0.0.1-go{version}.linux-amd64"
        )
        write(prefix, {"VERSION": f"go{version}\n", "pkg/tool/a": "", "src/runtime/a": ""})
        program(prefix / "bin/go", f"echo {version}; touch {place}/ran 2>/dev/null")
    monkeypatch.setenv("PATH", f"{place}/own/bin:/usr/bin:/bin")
    monkeypatch.setenv("GOMODCACHE", str(place))
    for wish in ("go 1.9", "go 1.31"):
        assert GoToolchain().managed_environment(write(root, {"go.mod": wish})) is None
    assert await output(write(root, {"go.mod": "go 1.9\r\n\r\ntoolchain go1.23.4\r\n"}), "go") == "1.24.0\n"
    assert not (place / "ran").exists()
    # It is watched as other installed packages are.
    [[watched]] = GoToolchain().installed_outside(root, None).values()
    edited = f"../cache/{watched}/bin/go"
    change = InstalledChange(root, "../cache", [edited], {}, {edited: "new"}, {})
    assert "1.24.0" in watched and [path for _, path in GoToolchain().unexplained(change)] == [edited]
