"""Maven and Gradle. Both leave JUnit XML in the project, whatever starts them, so they need no hook.

The reports that a command wrote are collected after it. They name a test's class, but not its file.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Tree
from goal_auditor.languages.junit import Reported, read_report
from goal_auditor.languages.results import HOOKS, MESSAGE_CHARS, Case, Focus, Log, Runner, cut_short

BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")

_PRELUDE = f"""
: >"$GOAL_AUDITOR_LOGS.start"
if [ -n "${{GOAL_AUDITOR_JVM_CLASSES-}}" ]; then
    export MAVEN_OPTS="${{MAVEN_OPTS-}} -Dtest=$GOAL_AUDITOR_JVM_CLASSES"
    MAVEN_OPTS="$MAVEN_OPTS -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
    mkdir -p ~/.gradle/init.d && cp {HOOKS}/jvm/focus.gradle ~/.gradle/init.d/goal-auditor.gradle
fi
"""
# The folders that are passed over hold the data of tests, and the builds that tests run.
_COLLECT = r"""
mkdir "$GOAL_AUDITOR_LOGS/jvm.d"
find {root} \( -name .git -o -name node_modules -o -path '*/target/*classes' -o -path '*/target/it' \
    -o -path '*/build/resources' -o -path '*/build/tmp' \) -prune -o -name 'TEST-*.xml' \
    \( -path '*/*-reports/*' -o -path '*/test-results/*' \) -newer "$GOAL_AUDITOR_LOGS.start" -print |
    sort | {{
    number=100000
    while IFS= read -r report; do
        ln -s "$report" "$GOAL_AUDITOR_LOGS/jvm.d/$((number += 1))"
    done
}}
"""
_METHOD = re.compile(r"(.+?)(?:[({][\w.,\[\] ]*[)}])?(?:\[.*\])*", re.DOTALL)
_WHOLE_CLASS = ("", "initializationError", "classMethod")


def _collect(tree: Tree, root: Path) -> str:
    if not tree.named(*BUILD_FILES, "build.sbt"):
        return ""
    return _COLLECT.format(root=shlex.quote(f"{root}/"))


def _narrow(focus: Focus, root: Path) -> Mapping[str, str]:
    """By class. A test may be inherited by another class than its file's."""
    classes = set()
    for file in focus.files:
        if file.endswith((".java", ".kt")):
            classes.add(posixpath.basename(file).partition(".")[0])
    if not classes:
        return {}
    for name in focus.names or ():
        classes.add(re.split(r"[.$]", name)[0])
    return {
        "GOAL_AUDITOR_JVM_CLASSES": ",".join(f"{name}*" for name in sorted(classes) if name.isidentifier())
    }


def _parse(log: Log) -> Iterator[Case]:
    tests = read_report(log.text)
    if tests is None:
        yield cut_short("jvm")
    for test in tests or ():
        yield _case(test)


def _case(test: Reported) -> Case:
    owner = test.suite.rpartition(".")[2]
    # The name of a generated test may hold an object's address, which differs from run to run.
    name = re.sub(r"@[0-9a-f]{5,8}\b", "", test.name).removesuffix("()")
    message = one_line(test.said.strip().partition("\n")[0], MESSAGE_CHARS)
    if name in (*_WHOLE_CLASS, test.suite, owner) and test.outcome != "passed":
        return Case(runner="jvm", suite=test.suite, outcome=test.outcome, message=message)
    method = _METHOD.fullmatch(name)
    # Gradle names the rows of a table by their numbers alone.
    title = method[1] if method and not name.startswith("[") else ""
    frame = re.search(rf"{re.escape(test.suite)}\.[^(\n]*\([^:()]+:(\d{{1,9}})\)", test.said)
    return Case(
        runner="jvm",
        suite=test.suite,
        name=f"{owner}.{name}",
        title=title,
        family=f"{owner}.{title}",
        outcome=test.outcome,
        message=message,
        line=int(frame[1]) if frame else None,
        seconds=test.seconds,
    )


def _files_of_class(case: Case, paths: list[str]) -> list[str]:
    """The class's own file. Otherwise the test is inherited, or Kotlin's file has another name."""
    place = case.suite.partition("$")[0].replace(".", "/")
    for ending in (f"/{place}", f"/{posixpath.basename(place)}"):
        own = [path for path in paths if f"/{posixpath.splitext(path)[0]}".endswith(ending)]
        if own:
            return own
    candidates = [path for path in paths if path.endswith((".java", ".kt"))]
    return candidates if len(candidates) == 1 else []


JVM_TESTS = Runner(
    "jvm",
    (_PRELUDE,),
    _parse,
    narrow=_narrow,
    collect=_collect,
    runs_whole_files=True,
    build_s=120,
    must_start=True,
    is_named=lambda case, declared: True,
    choose_files=_files_of_class,
)
