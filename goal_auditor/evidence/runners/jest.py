"""jest and vitest, which write the same JSON report when a preloaded module asks for it."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from goal_auditor.core.text import printable
from goal_auditor.evidence.results import Case
from goal_auditor.evidence.runners.node_test import PRELOAD
from goal_auditor.evidence.runners.protocol import Log, Runner, case_from, cut_short, records


def _parse(runner: str, log: Log) -> Iterator[Case]:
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


JEST = Runner("jest", (PRELOAD,), partial(_parse, "jest"))
VITEST = Runner("vitest", (PRELOAD,), partial(_parse, "vitest"))
