"""JUnit XML, which nearly every test runner can write. A check leaves it in `$GOAL_AUDITOR_JUNIT`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from goal_auditor.core.text import one_line, printable
from goal_auditor.languages.paths import relative
from goal_auditor.languages.results import MESSAGE_CHARS, Case, Log, Outcome, Runner, cut_short, line_in

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_PRELUDE = 'export GOAL_AUDITOR_JUNIT="$GOAL_AUDITOR_LOGS/junit.d"; mkdir "$GOAL_AUDITOR_JUNIT"'


class Reported(NamedTuple):
    """One `testcase` element."""

    name: str
    suite: str
    """Its class, or else the name of the suite around it."""
    outcome: Outcome
    said: str
    """Why it failed or was skipped, with the trace."""
    seconds: float
    element: "Element"


def read_report(text: str) -> list[Reported] | None:
    """None if the report is cut short, or is no XML."""
    # The standard parser never opens what an entity names. lxml, which junitparser prefers, may.
    from xml.etree import ElementTree

    try:
        report = ElementTree.fromstring(printable(re.sub(r"\r\n?", "\n", text)).strip())
        tests = []
        # Suites may be nested, and some runners put a test outside any suite.
        for parent in report.iter():
            for element in parent.findall("testcase"):
                tests.append(_reported(element, parent.get("name", "junit")))
    except (ElementTree.ParseError, ValueError):
        return None
    return tests


def _reported(element: "Element", suite: str) -> Reported:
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
    return Reported(test.name or "", test.classname or suite, outcome, said, test.time or 0.0, element)


def _parse(log: Log) -> Iterator[Case]:
    tests = read_report(log.text)
    if tests is None:
        yield cut_short("junit")
    for test in tests or ():
        yield _case(test, log.root)


def _case(test: Reported, root: Path) -> Case:
    suite, said, file = test.suite, test.said, test.element.get("file")
    if file is None:
        # Many runners name a suite after its file, and give the file's whole path only in a trace.
        named = re.search(rf"(?<![\w./-])(?:[\w./-]*/)?{re.escape(suite)}(?=:\d|, line )", said)
        if named:
            file = named[0]
    return Case(
        runner="junit",
        suite=suite,
        name=test.name,
        title=test.name,
        family=test.name,
        outcome=test.outcome,
        message=one_line(said, MESSAGE_CHARS),
        file=file and relative(file, root),
        line=line_in(said, file or suite),
        seconds=test.seconds,
    )


JUNIT = Runner("junit", (_PRELUDE,), _parse)
