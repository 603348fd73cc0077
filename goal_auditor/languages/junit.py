"""JUnit XML, which nearly every test runner can write. A check leaves it in `$GOAL_AUDITOR_JUNIT`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from goal_auditor.core.text import one_line, printable
from goal_auditor.languages.paths import relative
from goal_auditor.languages.results import MESSAGE_CHARS, Case, Log, Outcome, Runner, cut_short, line_in

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_PRELUDE = 'export GOAL_AUDITOR_JUNIT="$GOAL_AUDITOR_LOGS/junit.d"; mkdir "$GOAL_AUDITOR_JUNIT"'


def _parse(log: Log) -> Iterator[Case]:
    # The standard parser never opens what an entity names. lxml, which junitparser prefers, may.
    from xml.etree import ElementTree

    try:
        report = ElementTree.fromstring(printable(log.text).strip())
        cases = []
        # Suites may be nested, and some runners put a test outside any suite.
        for parent in report.iter():
            for element in parent.findall("testcase"):
                cases.append(_case(element, parent.get("name", "junit"), log.root))
    except (ElementTree.ParseError, ValueError):
        cases = [cut_short("junit")]
    yield from cases


def _case(element: "Element", suite: str, root: Path) -> Case:
    from junitparser import TestCase

    test = TestCase.fromelem(element)
    outcome: Outcome = "passed"
    if test.is_failure or test.is_error:
        outcome = "failed"
    elif test.is_skipped or element.get("status") in ("notrun", "disabled"):
        outcome = "skipped"
    said = ""
    for result in test.result:
        said += f"{result.message or ''}\n{result.text or ''}\n"
    suite = test.classname or suite
    file = element.get("file")
    if file is None:
        # Many runners name a suite after its file, and give the file's whole path only in a trace.
        named = re.search(rf"(?<![\w./-])(?:[\w./-]*/)?{re.escape(suite)}(?=:\d|, line )", said)
        if named:
            file = named[0]
    return Case(
        runner="junit",
        suite=suite,
        name=test.name or "",
        title=test.name or "",
        family=test.name or "",
        outcome=outcome,
        message=one_line(said, MESSAGE_CHARS),
        file=file and relative(file, root),
        line=line_in(said, file or suite),
        seconds=test.time or 0.0,
    )


JUNIT = Runner("junit", (_PRELUDE,), _parse)
