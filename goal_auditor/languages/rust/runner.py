"""cargo test. A shim on PATH logs libtest's report, for which stable Rust has no machine format."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from goal_auditor.core.text import one_line, printable
from goal_auditor.languages.paths import relative
from goal_auditor.languages.results import MESSAGE_CHARS, Case, Focus, Log, Outcome, Runner, cut_short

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
    targets = list(_TARGET.finditer(text))
    for target, end in zip(targets, [*(later.start() for later in targets[1:]), len(text)], strict=False):
        suite = f"{target[3]} doctests" if target[3] else f"{target[2]} {target[1]}"
        yield from _cases(suite, text[target.end() : end], log.root, folder)


def _cases(suite: str, report: str, root: Path, folder: str) -> Iterator[Case]:
    failures = dict(_FAILURE.findall(report))
    failed = {name.strip() for names in _FAILED_LIST.findall(report) for name in names.splitlines()}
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
        doctest, last = name != printed, re.split(r"::| - ", name)[-1]
        said = failures.get(printed, "")
        panic = _PANIC.search(said)
        yield Case(
            runner="cargo",
            suite=suite,
            name=name,
            title=name if doctest else last,
            family=last if doctest else name,  # a doctest's name changes when its function moves
            outcome=outcome,
            message=one_line(panic[3] if panic else said, MESSAGE_CHARS),
            file=relative(panic[1], root, folder) if panic else None,
            line=int(panic[2]) if panic else None,
        )


CARGO_TEST = Runner("cargo", ("shim cargo rust/cargo.sh",), _parse, narrow=_narrow)
