"""The JDK, Maven and Gradle, with what they have downloaded.

Their settings hold passwords and are never shown: `settings.xml`, `gradle.properties` and init scripts.
"""

import os
import re
from collections.abc import Container
from pathlib import Path

from goal_auditor.core.tree import Content, Tree
from goal_auditor.languages.jvm.runner import BUILD_FILES
from goal_auditor.languages.manifests import folders_with, outermost
from goal_auditor.languages.paths import join
from goal_auditor.languages.recipe import Recipe, in_folder, number_in, pinned
from goal_auditor.languages.toolchain import HOME, HostView, Toolchain
from goal_auditor.system.files import read_following_links
from goal_auditor.system.paths import directory_from, real

HOME_OPTION = f"-Duser.home={HOME}"
"""Java takes its home from the password file, and not from `HOME`."""

# Maven refuses a download that came through a mirror which it no longer knows, unless it cannot find its
# record of where things came from.
_MAVEN_RC = 'MAVEN_OPTS="-Daether.enhancedLocalRepository.trackingFilename=none ${MAVEN_OPTS-}"\n'
_MAVEN_SETTINGS = "<settings><offline>true</offline></settings>\n"
_LOCAL_REPOSITORY = re.compile(r"<localRepository>\s*([^<]+?)\s*<")
_JAVA_IN_POM = re.compile(r"<(?:maven\.compiler\.(?:release|target)|java\.version|release)>\s*([\d.]+)")
_LONG_TERM_RELEASES = (8, 11, 17, 21, 25)


class JvmToolchain(Toolchain):
    programs = ("java", "javac", "mvn", "gradle", "kotlinc")
    installation_markers = ("boot/plexus-classworlds*.jar", "lib/gradle-*.jar", "lib/kotlin-compiler.jar")
    installation_parts = ("boot", "conf/logging")
    system_config = ("maven/m2.conf", "maven/logging", "m2.conf")
    version_files = {"jenv": ".java-version"}
    host_variables = ("JAVA_HOME", "GRADLE_USER_HOME")
    lock_files = ("pom.xml", "*.gradle", "*.gradle.kts", "libs.versions.toml", "*-wrapper.properties")

    def recipe(self, tree: Tree) -> Recipe | None:
        folders = outermost(folders_with(tree, "pom.xml"))
        if not folders:
            return None
        in_pom = _JAVA_IN_POM.findall(tree.text(join(folders[0], "pom.xml")) or "")
        wanted = number_in(pinned(tree, folders[0], (".java-version",), ("java",))) or [*in_pom, "21"][0]
        major = int(wanted.removeprefix("1.").partition(".")[0] or 21)
        release = min((number for number in _LONG_TERM_RELEASES if number >= major), default=major)
        commands = [f"echo 'MAVEN_OPTS=\"{HOME_OPTION} $MAVEN_OPTS\"' >~/.mavenrc"]
        for folder in folders:
            # Maven downloads its test runner only when it has tests to run.
            commands.append(in_folder(folder, "mvn --batch-mode --fail-never test"))
        commands.append('find . -name pom.xml | while read -r pom; do rm -rf "${pom%pom.xml}target"; done')
        commands.append(f"mkdir -p ~/.m2 && echo '{_MAVEN_SETTINGS.strip()}' >~/.m2/settings.xml")
        env = {"JAVA_HOME": "/opt/java/openjdk", "PATH": "/opt/java/openjdk/bin:/usr/share/maven/bin:$PATH"}
        return Recipe(f"maven:3-eclipse-temurin-{release}", commands, ("/opt/java", "/usr/share/maven"), env)

    def is_self_contained(self, prefix: Path) -> bool:
        return os.path.isfile(prefix / "release") and os.path.isfile(prefix / "bin/java")

    def share_caches(self, view: HostView) -> None:
        view.env["JAVA_TOOL_OPTIONS"] = HOME_OPTION
        jdk = real(directory_from("JAVA_HOME", Path(os.devnull)))
        if self.is_self_contained(jdk):
            view.mounts.append(jdk)
            view.env["JAVA_HOME"] = str(jdk)
        _share_maven(view)
        _share_gradle(view)

    def is_cache_directory(self, parent: str, name: str, siblings: Container[str]) -> bool:
        # Either tool would run a class from here for as long as it looks fresh.
        if name == "target":
            return "pom.xml" in siblings
        if name in ("build", ".gradle", ".kotlin"):
            return any(file in siblings for file in BUILD_FILES if "gradle" in file)
        return False


def _share_maven(view: HostView) -> None:
    home = Path.home() / ".m2"
    repository = home / "repository"
    settings = re.sub(r"(?s)<!--.*?-->", "", read_following_links(home / "settings.xml"))
    for place in _LOCAL_REPOSITORY.findall(settings):
        repository = home / place.replace("${user.home}", str(Path.home()))
    if not os.path.isdir(repository):
        return
    for name, directory in (("repository", repository), ("wrapper", home / "wrapper")):
        if os.path.isdir(directory):
            view.mounts.append(real(directory))
            view.link(f".m2/{name}", real(directory))
    view.files[f"{HOME}/.mavenrc"] = Content(_MAVEN_RC.encode())
    view.files[f"{HOME}/.m2/settings.xml"] = Content(_MAVEN_SETTINGS.encode())


def _share_gradle(view: HostView) -> None:
    """Gradle writes locks beside all that it reads, so it gets a home of its own."""
    home = directory_from("GRADLE_USER_HOME", Path.home() / ".gradle")
    if os.path.isdir(home / "caches/modules-2"):
        view.mounts.append(home / "caches/modules-2")
        view.env["GRADLE_RO_DEP_CACHE"] = str(home / "caches")
    for name, pattern in (("wrapper/dists", "*/*/*"), ("jdks", "*")):
        for path in (home / name).glob(pattern):
            if path.suffix not in (".lck", ".lock"):
                view.link(f".gradle/{path.relative_to(home)}", path)
                view.mounts.append(home / name)
