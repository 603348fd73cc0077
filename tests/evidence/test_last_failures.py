"""A claim that fails as the last one did is refused after a few tests. Any other gets the whole audit."""

import pytest

from goal_auditor.core.events import ignore
from goal_auditor.evidence import CheckRunner, EvidenceOptions, LastFailures, gather
from goal_auditor.evidence.checks import last_failures
from goal_auditor.evidence.gather import ONLY_LAST_FAILURES
from tests.support.calculators import FAR_TEST
from tests.support.calculators import UNITTEST as CALC
from tests.support.evidence import Audited, stage

PROJECT = CALC.files | {"test_far.py": FAR_TEST}
BUG = CALC.edit(CALC.bug)
SAME_BUG = {CALC.source: BUG[CALC.source] + "# Tidied.\n"}


@pytest.fixture
def claims(tmp_path, monkeypatch):
    monkeypatch.setattr(last_failures, "MIN_CHECK_S", 0)
    monkeypatch.setattr(last_failures, "MAX_SHARE_OF_CHECK", 1)

    async def claim_in_turn(*changes, before=PROJECT, checks=()):
        last, audits = LastFailures(), []
        for edits in changes:
            change, open_box, commands = await stage(tmp_path, before, edits)
            async with CheckRunner(change, tmp_path.resolve(), open_box, EvidenceOptions(checks)) as runner:
                audits.append(Audited(await gather(runner, ignore, last), commands))
        return audits

    return claim_in_turn


@pytest.mark.parametrize(
    ("checks", "kind", "runs"), [((), "regression", 3), ([CALC.command], "check_failed", 1)]
)
async def test_the_same_failure_is_refused_early_but_never_twice_in_a_row(claims, checks, kind, runs):
    first, second, third = await claims(BUG, SAME_BUG, BUG, checks=checks)
    assert first.kinds("blocking") == second.kinds("blocking") == third.kinds("blocking") == {kind}
    assert second.commands == ["narrow"] * runs and ONLY_LAST_FAILURES in second.evidence.notices
    assert third.commands == first.commands and ONLY_LAST_FAILURES not in third.evidence.notices


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        (CALC.edit(CALC.refactoring), "approved"),
        (CALC.edit((CALC.source, "a + b", "a * b")), "checks_failed"),
        (CALC.edit(CALC.bug, (CALC.tests, "3), 5", "3), -1")), "tampering"),
        (CALC.edit(CALC.refactoring) | {"test_far.py": FAR_TEST.replace("pass", "1 / 0")}, "checks_failed"),
    ],
)
async def test_any_other_claim_is_audited_whole(claims, edits, reason):
    _, second = await claims(BUG, edits)
    assert second.commands[:2] == ["narrow", "full"] and second.reason == reason


async def test_a_test_that_needs_an_earlier_file_is_not_held_against_the_fix(claims):
    prepares = FAR_TEST.replace("pass", "import calc; calc.prepare()")
    needs = FAR_TEST.replace("pass", "import calc; self.assertTrue(calc.READY)")
    source = "READY = []\ndef prepare():\n    READY.append(1)\n"
    before = {"calc.py": source, "test_a.py": prepares, "test_b.py": needs}
    broken, mended = (
        {"calc.py": source.replace("READY.append(1)", "return")},
        {"calc.py": source + "# Fine.\n"},
    )
    first, second = await claims(broken, mended, before=before)
    assert (first.reason, second.commands[:3], second.reason) == (
        "checks_failed",
        ["narrow", "narrow", "full"],
        "approved",
    )
