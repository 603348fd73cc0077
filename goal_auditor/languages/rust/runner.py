"""cargo test. A shim on PATH logs libtest's report, for which stable Rust has no machine format."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from goal_auditor.core.text import one_line, printable
from goal_auditor.languages.paths import relative
from goal_auditor.languages.results import MESSAGE_CHARS, Case, Focus, Log, Outcome, Runner, cut_short
from goal_auditor.languages.syntax import words

_TARGET = re.compile(r"^ +(?:Running (?:unittests )?(\S+) \(.*?([^/]+)-\w+\)|Doc-tests (\S+))$", re.MULTILINE)
_TEST = re.compile(r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (.*)", re.MULTILINE)
_FAILURE = re.compile(r"^---- (.+) stdout ----\n((?:(?!---- |failures:).*\n)*)", re.MULTILINE)
_FAILED_LIST = re.compile(r"^failures:\n((?: {4}.*\n)+)", re.MULTILINE)
_PANIC = re.compile(
    r"panicked at (?:'.*', )?(\S+\.rs):(\d{1,9}):\d+:?\s*((?:(?!note:|stack backtrace).*\n)*)"
)
_DOCTEST_LINE = re.compile(r" ?\(line \d+\)")


def _narrow(focus: Focus, root: Path) -> Mapping[str, str]:
    names = [name for name in focus.names or () if re.fullmatch(r"[\w:]+", name)]
    return {"GOAL_AUDITOR_CARGO_FILTERS": " ".join(sorted(names))}


def _parse(log: Log) -> Iterator[Case]:
    folder, _, text = printable(log.text).partition("\n")
    # Splitting gives each target's three groups, and then its report.
    pieces = _TARGET.split(text)
    for start in range(1, len(pieces), 4):
        source, binary, documented, report = pieces[start : start + 4]
        suite = f"{binary} {source}"
        if documented:
            suite = f"{documented} doctests"
        yield from _cases(suite, report, log.root, folder)


def _cases(suite: str, report: str, root: Path, folder: str) -> Iterator[Case]:
    failures = dict(_FAILURE.findall(report))
    failed = {name.strip() for name in "".join(_FAILED_LIST.findall(report)).splitlines()}
    ended = "\ntest result: " in report
    if not ended and re.search(r"^running \d+ test", report, re.MULTILINE):
        yield cut_short("cargo", suite)
    for printed, word in _TEST.findall(report):
        outcome: Outcome
        if printed in failed or word == "FAILED":
            outcome = "failed"
        elif word.startswith("ignored"):
            outcome = "skipped"
        elif word == "ok" or ended:  # with --nocapture, the test's own output comes before the word
            outcome = "passed"
        else:
            continue
        name = _DOCTEST_LINE.sub("", printed)
        title, family = re.split(r"::| - ", name)[-1], name
        if name != printed:
            title, family = family, title  # a doctest's name changes when its function moves
        message, file, line = failures.get(printed, ""), None, None
        panic = _PANIC.search(message)
        if panic:
            message, file, line = panic[3], relative(panic[1], root, folder), int(panic[2])
        yield Case(
            runner="cargo",
            suite=suite,
            name=name,
            title=title,
            family=family,
            outcome=outcome,
            message=one_line(message, MESSAGE_CHARS),
            file=file,
            line=line,
        )


def _likeliest_files(case: Case, paths: list[str]) -> list[str]:
    """Those whose paths best fit the test's crate and modules."""
    wanted = words(f"{case.suite} {case.family}")
    fit = {}
    for path in paths:
        if path.endswith(".rs"):
            own = words(path.replace("-", "_")) - {"mod"}
            fit[path] = (-len(own - wanted), len(own & wanted))
    return [path for path in fit if fit[path] == max(fit.values())]


CARGO_TEST = Runner(
    "cargo",
    ("shim cargo rust/cargo.sh",),
    _parse,
    narrow=_narrow,
    tests_live_in_source=True,
    is_named=lambda case, declared: f"::{case.family}".endswith(f"::{declared}"),
    choose_files=_likeliest_files,
)
