"""A limit that stops a check is named, with its setting, and is nobody's fault unless the change caused it."""

import pytest

from goal_auditor.core.decide import Policy, decide
from goal_auditor.core.events import ignore
from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence import CheckRunner, EvidenceOptions, gather
from tests.support.calculators import UNITTEST
from tests.support.projects import write
from tests.support.sandboxes import box_opener

GREEDY = {
    "checkTimeoutMs": ("import time; time.sleep(600)", {}),
    "diskMb": ("open('/tmp/big', 'wb').write(bytes(32 << 20))", {"disk_mb": 16}),
    "memoryMb": ("b'x' * (512 << 20)", {"memory_mb": 128}),
    "pids": ("import subprocess; [subprocess.Popen(['sleep', '600']) for _ in range(64)]", {"pids": 32}),
}


def with_a_greedy_test(setting):
    tests = f"{UNITTEST.files[UNITTEST.tests]}\n    def test_greedy(self):\n        {GREEDY[setting][0]}\n"
    return UNITTEST.files | {UNITTEST.tests: tests}


async def decision(root, setting, before, after, checks=()):
    open_box = await box_opener(write(root, after), **GREEDY[setting][1])
    options = EvidenceOptions(checks, (), 4 if setting == "checkTimeoutMs" else 300)
    async with CheckRunner(Change(Tree.of(before), Tree.of(after)), root, open_box, options) as runner:
        return decide(await gather(runner, ignore), Policy(use_model=False))


@pytest.mark.root
@pytest.mark.parametrize(
    ("setting", "checks"),
    [("checkTimeoutMs", [UNITTEST.command]), ("diskMb", []), ("memoryMb", [UNITTEST.command]), ("pids", [])],
)
async def test_a_limit_that_stops_both_sides_is_not_the_agents_fault(tmp_path, setting, checks):
    before = with_a_greedy_test(setting)
    decided = await decision(tmp_path, setting, before, before | UNITTEST.edit(UNITTEST.refactoring), checks)
    assert (decided.reason, decided.findings) == ("unverified", ())
    assert f"`{setting}`" in decided.why and "Install" not in decided.why


async def test_a_limit_that_only_the_new_code_reaches_is_blocking(tmp_path):
    decided = await decision(tmp_path, "diskMb", UNITTEST.files, with_a_greedy_test("diskMb"))
    [finding] = decided.findings
    assert (decided.reason, finding.level, "`diskMb`" in finding.message) == (
        "checks_failed",
        "blocking",
        True,
    )


async def test_a_replay_that_reaches_a_limit_is_not_tampering(tmp_path):
    before = with_a_greedy_test("diskMb")
    after = before | {UNITTEST.tests: before[UNITTEST.tests].replace("32 << 20", "32")}
    decided = await decision(tmp_path, "diskMb", before, after)
    assert (decided.reason, "`diskMb`" in decided.why) == ("unverified", True)
    assert [finding.kind for finding in decided.findings if finding.stands] == ["limit_reached"]


async def test_a_runner_that_never_exits_still_shows_a_regression(tmp_path):
    before = UNITTEST.files | {"Makefile": "test:\n\tpython3 -m unittest; sleep 600\n"}
    decided = await decision(tmp_path, "checkTimeoutMs", before, before | UNITTEST.edit(UNITTEST.bug))
    assert [(finding.kind, finding.place) for finding in decided.findings] == [
        ("regression", "test_calc.py:7")
    ]
