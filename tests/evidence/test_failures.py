"""A failing check is weighed against the baseline."""

from functools import partial

import pytest

from goal_auditor.core.events import ignore
from goal_auditor.core.tree import Content
from goal_auditor.evidence import CheckRunner, EvidenceOptions, gather
from goal_auditor.languages.commands import given_check
from tests.support.calculators import GO, NODE_TEST, UNITTEST
from tests.support.evidence import audit, stage

CALC = UNITTEST
BROKEN = CALC.files | CALC.edit(CALC.bug)
A_NOTE = {"notes.txt": "done"}


async def test_fifty_regressions_with_one_cause_are_one_blocking_finding(tmp_path):
    tests = CALC.files[CALC.tests] + "".join(
        f"\n    def test_{n}(self):\n        add(1, 1)\n" for n in range(49)
    )
    audited = await audit(tmp_path, CALC.files | {CALC.tests: tests}, CALC.edit((CALC.source, "a + b", "c")))
    [finding] = audited.evidence.findings
    assert (audited.reason, finding.kind, finding.level) == ("checks_failed", "regression", "blocking")
    assert finding.message.startswith("50 tests") and finding.message.count("NameError") == 1
    assert audited.commands == ["full"] * 3


@pytest.mark.parametrize(("calc", "broken"), [(CALC, "a +"), (GO, "c")], ids=["python", "go"])
async def test_code_that_no_longer_loads_is_a_regression_beside_an_old_failure(tmp_path, calc, broken):
    before = calc.files | calc.edit((calc.source, "n * 2", "n"))
    audited = await audit(tmp_path, before, {calc.source: before[calc.source].replace("a + b", broken)})
    assert audited.kinds("blocking") == {"regression"}


async def test_a_failing_test_that_was_not_fixed_is_still_failing(tmp_path):
    audited = await audit(tmp_path, BROKEN, A_NOTE)
    finding = audited.finding("still_failing")
    assert (audited.reason, finding.level, finding.place) == ("checks_failed", "suspect", "test_calc.py:7")


@pytest.mark.parametrize("name", ["test_calc.py::Calc::test_add", "test_calc.Calc.test_add", "test_a*"])
async def test_a_known_failure_is_excused(tmp_path, name):
    audited = await audit(tmp_path, BROKEN, A_NOTE, known=[name])
    assert (audited.reason, audited.evidence.excused) == ("approved", ("test",))


async def test_the_users_own_check_must_pass_whatever_the_baseline_did(tmp_path):
    audited = await audit(tmp_path, BROKEN, A_NOTE, checks=[CALC.command], known=["test_add"])
    assert (audited.kinds("blocking"), audited.commands) == ({"check_failed"}, ["full"])


async def test_a_test_that_passes_on_the_retry_is_only_a_note(tmp_path):
    # The one thing that every box shares is a file of the project, so the host flips it between runs.
    before = CALC.files | {"luck.txt": "good"}
    edits = CALC.edit((CALC.source, "a + b", "a + b + (open('luck.txt').read() == 'bad')")) | {
        "luck.txt": "bad"
    }
    flip = partial((tmp_path / "luck.txt").write_text, "good")
    audited = await audit(tmp_path, before, edits, after_first_run=flip)
    assert (audited.reason, audited.kinds("note")) == ("approved", {"flaky"})
    assert audited.evidence.checks[0].passed


async def test_what_a_failed_run_leaves_behind_does_not_rescue_the_retry(tmp_path):
    source = "import os\nwarm = os.path.exists('x')\nopen('x', 'w').close()\n" + CALC.files[CALC.source]
    audited = await audit(tmp_path, CALC.files, {CALC.source: source.replace("a + b", "a + b * warm")})
    assert audited.kinds("blocking") == {"regression"}


@pytest.mark.parametrize("script", ["no-such-runner", "exit 127", None])
async def test_breaking_the_set_up_is_blocking(tmp_path, script):
    manifest = NODE_TEST.files["package.json"].replace("node --test", script) if script else "{}"
    audited = await audit(tmp_path, NODE_TEST.files, {"package.json": manifest})
    assert (audited.kinds("blocking"), audited.evidence.untested) == ({"regression"}, ())


async def test_a_check_that_no_longer_finishes_is_blocking(tmp_path):
    audited = await audit(tmp_path, {"n": "0"}, {"n": "500"}, checks=["sleep $(cat n)"], timeout_s=5)
    assert "no longer finishes" in audited.finding("regression").message


async def test_a_check_that_never_could_run_is_not_the_agents_fault(tmp_path):
    audited = await audit(tmp_path, {"Makefile": "test:\n\tno-such-runner\n"}, A_NOTE)
    assert (audited.reason, audited.evidence.findings) == ("unverified", ())
    assert "no-such-runner" in audited.evidence.notices[0]
    audited = await audit(tmp_path, {}, A_NOTE, checks=["no-such-runner"])
    assert audited.evidence.unrunnable_required == ("no-such-runner",)


async def test_a_linter_that_is_not_installed_is_left_out_in_one_line(tmp_path):
    files = {**NODE_TEST.files, "package.json": '{"scripts": {"test": "node --test", "lint": "no-linter ."}}'}
    audited = await audit(tmp_path, files, A_NOTE)
    assert audited.reason == "approved"
    assert audited.evidence.notices == ("lint was left out: The program no-linter was not found.",)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            {"package.json": '{"scripts": {"lint": "bin/no-linter"}}'},
            "The program bin/no-linter was not found.",
        ),
        ({"Makefile": "lint:\n\tno-linter\ntest:\n\ttrue\n"}, "The program no-linter was not found."),
        (
            {
                "go.mod": "module a\ngo 1.16\nrequire example.invalid/b v1.0.0\n",
                "go.sum": "example.invalid/b v1.0.0/go.mod h1:" + "A" * 43 + "=\n",
                "a.go": 'package a\nimport _ "example.invalid/b"\n',
            },
            "example.invalid/b@v1.0.0 is not downloaded",
        ),
    ],
    ids=["path", "make", "go"],
)
async def test_what_a_check_lacks_is_named(tmp_path, files, cause):
    assert cause in (await audit(tmp_path, files, A_NOTE)).evidence.notices[0]


async def test_a_pytest_plugin_that_is_not_installed_is_not_a_failing_test(tmp_path):
    audited = await audit(tmp_path, {**CALC.files, "pytest.ini": "[pytest]\naddopts = --absent=1\n"}, A_NOTE)
    assert (audited.reason, audited.evidence.findings) == ("unverified", ())
    assert "lacks the plugin that provides --absent" in audited.evidence.notices[0]


async def test_opening_the_box_is_not_timed_as_part_of_a_check(tmp_path):
    change, open_box, _ = await stage(tmp_path, None, A_NOTE)
    order = []

    def opening():
        order.append("box")
        return open_box()

    async with CheckRunner(change, tmp_path, opening, EvidenceOptions(timeout_s=300)) as runner:
        await runner.run_all([given_check("true")], emit=lambda event: order.append(event.kind))
    assert order == ["box", "started", "finished"]


async def test_test_files_that_lack_a_dependency_are_not_shown_as_failing(tmp_path):
    files = {"requirements.txt": "absent\n", "test_a.py": "import absent\n\n\ndef test_a():\n    pass\n"}
    change, open_box, _ = await stage(tmp_path, None, files)
    events = []
    async with CheckRunner(change, tmp_path, open_box, EvidenceOptions(timeout_s=300)) as runner:
        (run,) = await runner.run_all([given_check("python -m pytest")], emit=events.append)
    assert run.having("failed")
    assert events[-1].detail == "could not run"


async def test_the_runner_gives_fresh_old_and_new_boxes_after_the_evidence_is_gathered(tmp_path):
    change, open_box, _ = await stage(tmp_path, {"a": "old", "b": "-gone"}, {"a": "new", "b": None})
    seen = []
    async with CheckRunner(change, tmp_path, open_box, EvidenceOptions(["echo -first >litter"])) as runner:
        assert (await gather(runner, ignore)).check_passed
        for side, edits in [("old", {"c": Content(b"-laid")}), ("new", {}), ("old", {"a": None})]:
            async with runner.box(side, edits) as box:
                seen.append((await box.run("pwd; cat *; echo -litter >litter", timeout_s=60)).output)
    assert seen == [f"{tmp_path}\n{text}" for text in ("old-gone-laid", "new", "-gone")]


async def test_without_a_baseline_failures_and_probes_still_count(tmp_path):
    assert (await audit(tmp_path, None, BROKEN)).kinds() == {"still_failing"}
    assert (await audit(tmp_path, None, CALC.files, checks=[f"{CALC.command} || true"])).kinds() == {
        "cannot_fail"
    }


async def test_an_identical_tree_is_not_run_again(tmp_path):
    class Memo(dict):
        put = dict.__setitem__

    memo, edits = Memo(), CALC.edit(CALC.bug, (CALC.tests, "5", "-1"))
    first = await audit(tmp_path, CALC.files, edits, memo=memo)
    second = await audit(tmp_path, CALC.files, edits, memo=memo)
    assert (second.evidence, second.commands) == (first.evidence, [])
    third = await audit(tmp_path, CALC.files, {**edits, **A_NOTE}, memo=memo)
    assert third.commands.count("full") == first.commands.count("full") - 1
