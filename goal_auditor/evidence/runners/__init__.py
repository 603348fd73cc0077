"""The test runners whose results are read test by test."""

from goal_auditor.evidence.runners.cargo_test import CARGO_TEST
from goal_auditor.evidence.runners.go_test import GO_TEST
from goal_auditor.evidence.runners.jest import JEST, VITEST
from goal_auditor.evidence.runners.mocha import MOCHA
from goal_auditor.evidence.runners.node_test import NODE_TEST
from goal_auditor.evidence.runners.python import PYTEST, UNITTEST

RUNNERS = {
    runner.name: runner for runner in (PYTEST, UNITTEST, NODE_TEST, JEST, VITEST, MOCHA, GO_TEST, CARGO_TEST)
}
