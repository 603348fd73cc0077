"""PHPUnit. A setting makes every PHP run a hook first, which adds `--log-junit` to PHPUnit's arguments.

So it does not matter whether PHPUnit is the system's, a phar, or in `vendor/bin`, or what starts it.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from goal_auditor.core.text import one_line
from goal_auditor.languages.junit import Reported, read_report
from goal_auditor.languages.paths import relative
from goal_auditor.languages.results import HOOKS, MESSAGE_CHARS, Case, Focus, Log, Runner, cut_short, line_in

# An empty entry in the list stands for the folder that PHP reads anyway.
_PRELUDE = f'export PHP_INI_SCAN_DIR="${{PHP_INI_SCAN_DIR-}}:{HOOKS}/php"'


def _narrow(focus: Focus, root: Path) -> Mapping[str, str]:
    """By class. A test may be inherited by another class than its file's."""
    classes = {posixpath.basename(file).partition(".")[0] for file in focus.files}
    for name in focus.names or ():
        classes.add(name.partition("::")[0])
    names = "|".join(sorted(filter(str.isidentifier, classes)))
    return {"GOAL_AUDITOR_PHP_FILTER": rf"/\b(?:{names})::/"}


def _parse(log: Log) -> Iterator[Case]:
    tests = read_report(log.text)
    if tests is None:
        yield cut_short("phpunit")
    for test in tests or ():
        yield _case(test, log.root)


def _case(test: Reported, root: Path) -> Case:
    file = test.element.get("file")
    file = file and relative(file, root)
    title = test.name.partition(" with data set ")[0]
    owner = re.split(r"[.\\]", test.suite.partition("::")[0])[-1]
    outcome = test.outcome
    # Up to version 9, a test that asserts nothing is logged as an error, although the run passes.
    if any("Risky" in error.get("type", "") for error in test.element.findall("error")):
        outcome = "passed"
    # The first line repeats the test's name.
    said = re.sub(rf"\A\s*\S*::{re.escape(title)}.*\n", "", test.said)
    return Case(
        runner="phpunit",
        suite=file or test.suite,
        name=f"{owner}::{test.name}",
        title=title,
        family=f"{owner}::{title}",
        outcome=outcome,
        message=one_line(said.replace(f"{root}/", ""), MESSAGE_CHARS),
        file=file,
        line=line_in(said, file or owner),
        seconds=test.seconds,
    )


PHPUNIT = Runner(
    "phpunit",
    (_PRELUDE,),
    _parse,
    narrow=_narrow,
    runs_whole_files=True,
    must_start=True,
    is_named=lambda case, declared: True,
)
