"""node:test, through a second reporter named in NODE_OPTIONS."""

from collections.abc import Iterator

from goal_auditor.evidence.results import Case
from goal_auditor.evidence.runners.protocol import HOOKS, Log, Runner, case_from, records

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
    return (case_from("node-test", record, log.root) for record in records(log.text))


NODE_TEST = Runner("node-test", _PRELUDES, _parse, objection=_OBJECTION)
