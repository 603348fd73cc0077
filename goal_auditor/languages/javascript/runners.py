"""node:test, through a second reporter named in NODE_OPTIONS."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from goal_auditor.core.text import printable
from goal_auditor.languages.paths import relative
from goal_auditor.languages.results import (
    HOOKS,
    Case,
    Log,
    Runner,
    case_from,
    cut_short,
    logged_cases,
    records,
)

PRELOAD = f'export NODE_OPTIONS="${{NODE_OPTIONS-}} --require={HOOKS}/javascript/preload.cjs"'

_REPORT = f'export NODE_OPTIONS="$NODE_OPTIONS --test-reporter={HOOKS}/javascript/reporter.cjs'
_STDOUT = " --test-reporter-destination=stdout"

# Node wants one destination for each reporter, and a command may name a reporter without one.
# A Node from before reporters takes neither option.
_PRELUDES = (
    f'{PRELOAD}\n{_REPORT}{_STDOUT}"',
    f'{PRELOAD}\n{_REPORT}{_STDOUT * 2}"',
    PRELOAD,
)
_OBJECTION = (
    r"must match the number of specified '--test-reporter-destination'|--test-reporter\S* is not allowed"
)


def _parse_node_test(log: Log) -> Iterator[Case]:
    for record in records(log.text):
        if "outcome" in record:
            yield case_from("node-test", record, log.root)
        else:
            yield cut_short("node-test", relative(record["exited"], log.root) or "")


NODE_TEST = Runner("node-test", _PRELUDES, _parse_node_test, objection=_OBJECTION)


def _parse_jest(runner: str, log: Log) -> Iterator[Case]:
    if not log.text.strip():
        yield cut_short(runner)
    for report in records(log.text):
        for suite in report["testResults"]:
            tests = [_record(test, log) for test in suite["assertionResults"]]
            if suite["status"] == "failed" and all(test["outcome"] != "failed" for test in tests):
                tests.append({"name": "", "title": "", "outcome": "failed", **_explained(suite["message"])})
            yield from (case_from(runner, {**test, "file": suite["name"]}, log.root) for test in tests)


def _record(test: Mapping[str, Any], log: Log) -> dict[str, Any]:
    title, status = test["title"], test["status"]
    name = " > ".join([*filter(None, test["ancestorTitles"]), title])
    names = log.focus.names if log.focus else None
    left_out = names is not None and not {name, title} & names
    return {
        "name": name,
        "title": title,
        "outcome": status if status in ("passed", "failed") else "listed" if left_out else "skipped",
        "line": (test.get("location") or {}).get("line"),
        "seconds": (test.get("duration") or 0) / 1000,
        **_explained("\n".join(test.get("failureMessages") or ())),
    }


def _explained(failure: str) -> dict[str, str]:
    trace = printable(failure)
    return {"message": trace.split("\n    at ")[0].replace("● Test suite failed to run", ""), "trace": trace}


JEST = Runner("jest", (PRELOAD,), partial(_parse_jest, "jest"))
VITEST = Runner("vitest", (PRELOAD,), partial(_parse_jest, "vitest"))
MOCHA = Runner("mocha", (PRELOAD,), partial(logged_cases, "mocha"))
