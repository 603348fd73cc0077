"""mocha, whose runner is listened to by a preloaded module."""

from functools import partial

from goal_auditor.evidence.runners.node_test import PRELOAD
from goal_auditor.evidence.runners.protocol import Runner, logged_cases

MOCHA = Runner("mocha", (PRELOAD,), partial(logged_cases, "mocha"))
