"""What went from failing to passing, and how few runs it takes to find out."""

import pytest

from goal_auditor.evidence.experiments import newly_passing
from tests.support.calculators import FAR_TEST, UNITTEST
from tests.support.evidence import audit

CALC = UNITTEST
BROKEN = CALC.files | CALC.edit(CALC.bug)
NEGATIVE = "\n    def test_negative(self):\n        self.assertEqual(add(-1, -1), -2)\n"
SCRIPT = {"check_sum.py": "import calc\nassert calc.add(2, 3) == 5\n"}


async def test_a_new_test_that_tells_spares_the_baseline(tmp_path):
    before = CALC.files | CALC.edit((CALC.source, "a + b", "abs(a + b)"))
    audited = await audit(tmp_path, before, CALC.files | {CALC.tests: CALC.files[CALC.tests] + NEGATIVE})
    assert audited.evidence.newly_passing == ("test_calc.py::Calc::test_negative",)
    assert audited.commands.count("full") == 2  # the first run and the replay


async def test_a_test_that_fails_on_any_second_run_does_not_tell(tmp_path):
    once = "\n    def test_once(self):\n        open('made', 'x').close()\n        add(1, 1)\n"
    edits = CALC.edit(CALC.refactoring) | {CALC.tests: CALC.files[CALC.tests] + once}
    assert (await audit(tmp_path, CALC.files, edits)).evidence.newly_passing == ()


async def test_deleting_the_failing_test_fixes_nothing(tmp_path):
    audited = await audit(tmp_path, BROKEN, CALC.edit((CALC.tests, "def test_add", "def unused")))
    assert audited.evidence.newly_passing == ()


async def test_the_nearest_files_are_tried_before_the_whole_suite(tmp_path, monkeypatch):
    monkeypatch.setattr(newly_passing, "MIN_MS_TO_NARROW", 0)
    before = BROKEN | {f"test_far_{n}.py": FAR_TEST for n in range(10)}
    audited = await audit(tmp_path, before, CALC.files)
    assert audited.evidence.newly_passing == ("test_calc.py::Calc::test_add",)
    assert audited.commands.count("full") == 1


@pytest.mark.parametrize(("old_code", "tells"), [("a - b", True), ("b + a", False)])
async def test_a_new_script_tells_only_if_it_fails_on_the_old_code(tmp_path, old_code, tells):
    before = {CALC.source: CALC.files[CALC.source].replace("a + b", old_code)}
    edits = SCRIPT | {CALC.source: CALC.files[CALC.source]}
    audited = await audit(tmp_path, before, edits, checks=["python3 check_sum.py"])
    assert audited.evidence.newly_passing == ("python3 check_sum.py",) * tells
