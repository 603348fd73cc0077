"""node:test, through a second reporter named in NODE_OPTIONS."""

from collections.abc import Iterator

from goal_auditor.evidence.paths import relative
from goal_auditor.evidence.results import Case
from goal_auditor.evidence.runners.protocol import HOOKS, Log, Runner, case_from, cut_short, records

PRELOAD = f'export NODE_OPTIONS="${{NODE_OPTIONS-}} --require={HOOKS}/node/preload.cjs"'

_REPORT = f'export NODE_OPTIONS="$NODE_OPTIONS --test-reporter={HOOKS}/node/reporter.cjs'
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


def _parse(log: Log) -> Iterator[Case]:
    for record in records(log.text):
        if "outcome" in record:
            yield case_from("node-test", record, log.root)
        else:
            yield cut_short("node-test", relative(record["exited"], log.root) or "")


NODE_TEST = Runner("node-test", _PRELUDES, _parse, objection=_OBJECTION)
