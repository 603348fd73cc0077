"""node:test, jest, vitest and mocha. NODE_OPTIONS preloads `hooks/preload.cjs` into every Node process.

node:test gets a second reporter. jest and vitest are asked for the JSON report that they share, and
mocha's runner is listened to.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from goal_auditor.core.text import printable
from goal_auditor.languages.paths import relative
from goal_auditor.languages.results import (
    HOOKS,
    Case,
    Focus,
    Log,
    Runner,
    case_from,
    cut_short,
    logged_cases,
    records,
)

# Coverage tools count every file that is loaded, unless it lies in a folder of this name.
_HOME = f"{HOOKS}/node_modules"
_REPORTER = f"--test-reporter={_HOME}/reporter.cjs"
_STDOUT = " --test-reporter-destination=stdout"


def _prelude(options: str) -> str:
    """Commands often set NODE_OPTIONS themselves, so a shim on PATH brings ours back."""
    return f"""
[ -d {_HOME} ] || {{ mkdir {_HOME} && cp {HOOKS}/javascript/*.cjs {_HOME}; }}
export GOAL_AUDITOR_NODE_OPTIONS="--require={_HOME}/preload.cjs {options}"
export NODE_OPTIONS="${{NODE_OPTIONS-}} $GOAL_AUDITOR_NODE_OPTIONS" GOAL_AUDITOR_NODE=$bin/node
export TURBO_ENV_MODE=loose
shim node javascript/node.sh
"""


# Node wants one destination for each reporter, and a command may name a reporter without one.
# A Node from before reporters takes neither option.
_PRELUDES = (_prelude(_REPORTER + _STDOUT), _prelude(_REPORTER + _STDOUT * 2), _prelude(""))
_OBJECTION = (
    r"must match the number of specified '--test-reporter-destination'|--test-reporter\S* is not allowed"
)


def _parse_node_test(log: Log) -> Iterator[Case]:
    for record in records(log.text):
        if "outcome" in record:
            yield case_from("node-test", record, log.root)
        else:
            yield cut_short("node-test", relative(record["exited"], log.root) or "")


def _parse_jest(runner: str, log: Log) -> Iterator[Case]:
    if not log.text.strip():
        yield cut_short(runner)
    for report in records(log.text):
        for suite in report["testResults"]:
            tests = [_record(test, log.focus) for test in suite["assertionResults"]]
            if suite["status"] == "failed" and all(test["outcome"] != "failed" for test in tests):
                tests.append({"name": "", "title": "", "outcome": "failed", **_explained(suite["message"])})
            for test in tests:
                yield case_from(runner, {**test, "file": suite["name"]}, log.root)


def _record(test: Mapping[str, Any], focus: Focus | None) -> dict[str, Any]:
    title, outcome = test["title"], test["status"]
    name = " > ".join([*filter(None, test["ancestorTitles"]), title])
    if outcome not in ("passed", "failed"):
        outcome = "skipped"
        if focus and focus.names is not None and not {name, title} & focus.names:
            outcome = "listed"
    return {
        "name": name,
        "title": title,
        "outcome": outcome,
        "line": (test.get("location") or {}).get("line"),
        "seconds": (test.get("duration") or 0) / 1000,
        **_explained("\n".join(test.get("failureMessages") or ())),
    }


def _explained(failure: str) -> dict[str, str]:
    trace = printable(failure)
    return {"message": trace.split("\n    at ")[0].replace("● Test suite failed to run", ""), "trace": trace}


# A test's name holds the titles of the groups around it, which its declaration does not.
_runner = partial(Runner, reports_families=False, is_named=lambda case, declared: True)

NODE_TEST = _runner("node-test", _PRELUDES, _parse_node_test, objection=_OBJECTION, runs_whole_files=True)
# The prelude of node:test loads their hooks too.
JEST = _runner("jest", ("",), partial(_parse_jest, "jest"))
VITEST = _runner("vitest", ("",), partial(_parse_jest, "vitest"))
MOCHA = _runner("mocha", ("",), partial(logged_cases, "mocha"))
