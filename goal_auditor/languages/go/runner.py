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

_PRELUDE = f'export GOFLAGS="${{GOFLAGS-}} -count=1 -exec={HOOKS}/go/go.sh"'
_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_STARTED = re.compile(r"=== (RUN|CONT|NAME) +(\S+)")
_ENDED = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \((\d+\.\d+)s\)$")
_PLACE = re.compile(r"(\w[\w.-]*_test\.go):(\d{1,9})")


def _narrow(focus: Focus, root: Path) -> Mapping[str, str]:
    folders = {str(root / folder_of(file)) for file in focus.files}
    titles = {name.partition("/")[0] for name in focus.names or ()}
    pattern = "|".join(sorted(filter(str.isidentifier, titles)))
    return {
        "GOAL_AUDITOR_GO_FOLDERS": ":".join(sorted(folders)),
        "GOAL_AUDITOR_GO_RUN": "" if focus.names is None else f"^({pattern})$",
    }


def _parse(log: Log) -> Iterator[Case]:
    folder, *lines, status = log.text.replace("\x16", "").strip().split("\n")
    package = relative(folder, log.root) or folder
    said: defaultdict[str, list[str]] = defaultdict(list)
    results: dict[str, tuple[Outcome, float] | None] = {}
    current = ""
    for line in lines:
        if match := _ENDED.search(line):
            results[match[2]] = _OUTCOMES[match[1]], float(match[3])
        elif match := _STARTED.match(line):
            current = match[2]
            results.setdefault(current)
        elif line not in ("PASS", "FAIL") and len(said[current]) < 40:
            said[current].append(line)
    crashed = status != "exit 0"
    if not crashed and "PASS" not in lines:
        yield cut_short("go", package)
    if crashed and not any(result is None or result[0] == "failed" for result in results.values()):
        results[""] = None
    for name, result in results.items():
        if result is None and not crashed:
            continue
        outcome, seconds = result or ("failed", 0.0)
        text = "" if outcome == "passed" else "\n".join(said[name or current])
        place = _PLACE.search(text)
        title = name.partition("/")[0]
        yield Case(
            runner="go",
            suite=package,
            name=name,
            title=title,
            family=title,
            outcome=outcome,
            message=one_line(text.strip().removeprefix(f"{place[0]}:" if place else ""), MESSAGE_CHARS),
            file=join(package, place[1]) if place else None,
            line=int(place[2]) if place else None,
            seconds=seconds if name == title else 0.0,
        )


GO_TEST = Runner("go", (_PRELUDE,), _parse, narrow=_narrow)
