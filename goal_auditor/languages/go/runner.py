"""go test. GOFLAGS has each test binary started by a wrapper, which logs its verbose stream.

That stream is what `go test -json` converts; taking it here leaves the command's own output alone.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from goal_auditor.core.text import one_line
from goal_auditor.languages.paths import folder_of, join, relative
from goal_auditor.languages.results import HOOKS, MESSAGE_CHARS, Case, Focus, Log, Outcome, Runner, cut_short

_PRELUDE = f"""
export GOAL_AUDITOR_GOFLAGS="-count=1 -exec={HOOKS}/go/go.sh"
export GOFLAGS="${{GOFLAGS-}} $GOAL_AUDITOR_GOFLAGS"
shim go go/flags.sh
"""
_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_STARTED = re.compile(r"=== (RUN|CONT|NAME) +(\S+)")
_ENDED = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \((\d+\.\d+)s\)$")
_PLACE = re.compile(r"(\w[\w.-]*_test\.go):(\d{1,9})")


def _narrow(focus: Focus, root: Path) -> Mapping[str, str]:
    folders = {str(root / folder_of(file)) for file in focus.files}
    pattern = ""
    if focus.names is not None:
        titles = {name.partition("/")[0] for name in focus.names}
        pattern = "^(" + "|".join(sorted(filter(str.isidentifier, titles))) + ")$"
    return {"GOAL_AUDITOR_GO_FOLDERS": ":".join(sorted(folders)), "GOAL_AUDITOR_GO_RUN": pattern}


def _parse(log: Log) -> Iterator[Case]:
    folder, *lines, status = log.text.replace("\x16", "").strip().split("\n")
    package = relative(folder, log.root) or folder
    said: defaultdict[str, list[str]] = defaultdict(list)
    # None for a test that started and never ended.
    results: dict[str, tuple[Outcome, float] | None] = {}
    current = ""
    for line in lines:
        ended, started = _ENDED.search(line), _STARTED.match(line)
        if ended:
            results[ended[2]] = _OUTCOMES[ended[1]], float(ended[3])
        elif started:
            current = started[2]
            results.setdefault(current)
        elif line not in ("PASS", "FAIL") and len(said[current]) < 40:
            said[current].append(line)
    crashed = status != "exit 0"
    if not crashed and "PASS" not in lines:
        yield cut_short("go", package)
    if crashed and not any(result is None or result[0] == "failed" for result in results.values()):
        results[""] = None  # no test is to blame, so the package is
    for name, result in results.items():
        if result or crashed:
            outcome, seconds = result or ("failed", 0.0)
            yield _case(package, name, outcome, seconds, "\n".join(said[name or current]))


def _case(package: str, name: str, outcome: Outcome, seconds: float, said: str) -> Case:
    title = name.partition("/")[0]
    if name != title:
        seconds = 0.0  # a subtest's time is part of its parent's
    if outcome == "passed":
        said = ""
    file, line = None, None
    place = _PLACE.search(said)
    if place:
        file, line = join(package, place[1]), int(place[2])
        said = said.strip().removeprefix(f"{place[0]}:")
    return Case(
        runner="go",
        suite=package,
        name=name,
        title=title,
        family=title,
        outcome=outcome,
        message=one_line(said.strip(), MESSAGE_CHARS),
        file=file,
        line=line,
        seconds=seconds,
    )


def _files_in_package(case: Case, paths: list[str]) -> list[str]:
    return [path for path in paths if path.endswith("_test.go") and folder_of(path) == case.suite]


GO_TEST = Runner("go", (_PRELUDE,), _parse, narrow=_narrow, has_subtests=True, choose_files=_files_in_package)
