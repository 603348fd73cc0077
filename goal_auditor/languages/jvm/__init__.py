"""Java and Kotlin, and whatever else Maven or Gradle builds. The project's wrapper comes first."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Change, Content, Edits, Tree
from goal_auditor.languages.check import Check, Kind
from goal_auditor.languages.jvm.build_files import with_old_test_settings
from goal_auditor.languages.jvm.runner import BUILD_FILES, JVM_TESTS
from goal_auditor.languages.jvm.syntax import JVM
from goal_auditor.languages.jvm.toolchain import HOME_OPTION, JvmToolchain
from goal_auditor.languages.manifests import folders_with, outermost
from goal_auditor.languages.paths import in_test_folder, join, within
from goal_auditor.languages.protocol import ErrorFormat, Language

# For each tool: its wrapper, its options, and what it calls each kind of check.
_TOOLS: dict[str, tuple[str, str, dict[Kind, str]]] = {
    "mvn": ("mvnw", "--batch-mode --offline --fail-at-end", {"build": "compile", "test": "test"}),
    "gradle": ("gradlew", "--offline --no-daemon --continue", {"build": "assemble", "test": "test"}),
}
_SOURCE = r"(?P<file>/[^:]+\.(?:java|kt))"


class Jvm(Language):
    title = "JVM"
    programs = (
        "mvn",
        "mvnw",
        "gradle",
        "gradlew",
        "sbt",
        "ant",
        "java",
        "kotlin",
        "kotlinc",
        "scala",
        "groovy",
    )
    suffixes = (".java", ".kt", ".kts", ".scala", ".groovy")
    manifests = ("pom.xml", "build.gradle", "build.gradle.kts", "build.sbt")
    test_commands = r"(?:mvnw?|gradlew?)(?: [^\s;&|]+)* test"
    harness_files = r"pom\.xml|.+\.gradle(?:\.kts)?|mvnw|gradlew|(?:maven|jvm)\.config"
    test_mark = r"@(?:[\w.]+\.)?\w*Test\b|\bTestCase\b|\w(?:Spec|Suite)\b|\bSpecification\b|void main\("
    mixes_with_others = True
    runners = (JVM_TESTS,)
    syntax = JVM
    toolchain = JvmToolchain()
    cannot_run = (
        r"in offline mode and the artifact|(?:available|repository is) (?:for|in) offline mode"
        r"|^\[ERROR\] Could not create local repository|java\.net\.UnknownHostException"
        r"|JAVA_HOME (?:is not set|is set to an invalid|environment variable is not defined)"
        r"|^Plugin \[id: .+\] was not found|^Task 'test' not found|SDK location not found"
        r"|error: (?:release version \d+ not supported|invalid (?:source|target) release)"
        r"|Cannot find a Java installation|No matching toolchains found|Unsupported class file major version"
        r"|Could not find or load main class org\.\S+WrapperMain|Unable to access jarfile \S+wrapper\.jar"
        r"|^(?:wget|curl): Failed to fetch"
    )
    absences = (
        (r"and the artifact (\S+) has not been downloaded", r"\1 is not downloaded: run `mvn test` once"),
        (r"No cached version of (\S+) available", r"\1 is not downloaded: run `gradle test` once"),
        (r"^(Plugin \[id: .+\]) was not found", r"\1 is not downloaded: run `gradle test` once"),
        (r"error: (release version \d+ not supported|invalid \w+ release.*)", r"The JDK is too old (\1)"),
    )
    error_formats = (
        ErrorFormat(rf"\[ERROR\] {_SOURCE}: ?[\[(](?P<line>\d+), ?\d+[\])] (?P<message>.+)"),
        ErrorFormat(rf"(?:e:|\[ERROR\]) (?:file://)?{_SOURCE}:(?P<line>\d+):\d+ (?P<message>.+)"),
    )

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        builds = outermost(folders_with(tree, *BUILD_FILES))
        for folder in builds:
            tests = [path for path in tree.entries if path.endswith(self.suffixes) and in_test_folder(path)]
            kind: Kind = "test" if any(within(path, folder) for path in tests) else "build"
            # Such a folder in another project is often an Android shell, which is not built by itself.
            if kind == "build" and folder != ".":
                continue
            program = "mvn" if join(folder, "pom.xml") in tree else "gradle"
            wrapper, options, goals = _TOOLS[program]
            command, fallback = f"{program} {options} {goals[kind]}", None
            if join(folder, wrapper) in tree:
                command, fallback = f"./{wrapper} {options} {goals[kind]}", command
            others = tuple(other for other in builds if other != folder)
            yield Check(kind, JVM_TESTS.name, command, folder, fallback=fallback, uses=others, prepares=False)

    def readable(self, output: str) -> str:
        return output.replace(f"Picked up JAVA_TOOL_OPTIONS: {HOME_OPTION}\n", "")

    def harness_for_replay(self, change: Change, path: str) -> Edits | None:
        if not _is_build_file(path):
            return None
        if change.before is None or change.paths[path] != "modified":
            return {}  # a module that comes or goes takes its build file with it
        new = change.after.text(path) or ""
        text = with_old_test_settings(path, change.before.text(path) or "", new)
        if text == new:
            return {}
        return {path: Content(text.encode())}

    def may_switch_off_tests(self, path: str, text: str) -> bool:
        """A build has too many ways to leave a test out, so the baseline is asked."""
        return _is_build_file(path) or path.endswith(("gradle.properties", "junit-platform.properties"))


def _is_build_file(path: str) -> bool:
    return bool(re.fullmatch(r"pom\.xml|.+\.gradle(?:\.kts)?", posixpath.basename(path)))
