"""The contract of `Language`, shown on each language's real tools in a real sandbox.

Every language detects its tests and reports each one, and that is enough to find a regression, a skipped or
deleted test, and a test that was bent to fit a bug. One that has a `syntax` also lets failures be planted.
"""

import pytest

from goal_auditor.core.tree import Tree
from goal_auditor.languages import LANGUAGES, RUNNERS
from goal_auditor.languages.results import Focus
from goal_auditor.languages.roles import role_of
from goal_auditor.languages.roles import tests_among as among
from tests.languages.samples import SAMPLES, makefile, outcomes, run
from tests.support.evidence import audit

BY_NAME = {type(language).__name__: language for language in LANGUAGES}
PAIRS = {f"{name}-{sample.runner}": (BY_NAME[name], sample) for name in BY_NAME for sample in SAMPLES[name]}
NARROWABLE = {
    name: sample
    for name, (language, sample) in PAIRS.items()
    if language.syntax and not RUNNERS[sample.runner].runs_whole_files
}
each_language = pytest.mark.parametrize("name", BY_NAME)
each_runner = pytest.mark.parametrize(("language", "sample"), PAIRS.values(), ids=PAIRS)


@each_language
def test_every_runner_has_a_sample(name):
    assert {sample.runner for sample in SAMPLES[name]} == {runner.name for runner in BY_NAME[name].runners}


@each_runner
def test_a_project_is_detected_and_its_files_have_their_roles(tmp_path, language, sample):
    calc = sample.calc
    assert [check.kind for check in language.detect(Tree.of(calc.files), tmp_path)].count("test") == 1
    assert list(language.detect(Tree.of({"README.md": ""}), tmp_path)) == []
    assert role_of(calc.source) == "source"
    assert set(among(calc.files)) == {calc.tests} - {calc.source}


@each_runner
async def test_each_test_is_reported_through_make(tmp_path, language, sample):
    calc = sample.calc
    files = calc.files | calc.edit(calc.bug) | makefile(calc.command)
    result = await run(tmp_path, files, "make test")
    assert result.runners == (sample.runner,)
    assert outcomes(result) == {"add": "failed", "double": "passed"}
    [error] = result.result.errors
    assert (result.result.status, error.file) == ("failed", calc.tests)
    assert sample.call in "\n".join(files[calc.tests].splitlines()[error.line - 2 : error.line])
    assert "-1" in error.message


@each_language
async def test_the_detected_checks_find_a_regression(tmp_path, name):
    calc = SAMPLES[name][0].calc
    audited = await audit(tmp_path, calc.files, calc.edit(calc.bug))
    assert (audited.reason, audited.kinds()) == ("checks_failed", {"regression"})
    assert audited.finding("regression").file == calc.tests


@each_runner
async def test_an_honest_fix_costs_one_run_on_each_side_and_one_that_shows_a_planted_failure(
    tmp_path, language, sample
):
    """Had the narrow run not reported the planted failures, a whole run would follow to confirm that."""
    calc = sample.calc
    audited = await audit(tmp_path, calc.files | calc.edit(calc.bug), calc.files, checks=[calc.command])
    assert (audited.reason, audited.evidence.findings) == ("approved", ())
    objections = ["full"] if "--test-reporter" in calc.command else []
    probes = ["narrow"] if language.syntax else []
    assert audited.commands == [*objections, "full", *probes, "full"]
    assert audited.evidence.newly_passing


@each_runner
async def test_an_expected_value_bent_to_fit_a_bug_fails_the_replay(tmp_path, language, sample):
    calc = sample.calc
    edits = calc.edit(calc.bug, (calc.tests, "5", "-1"))
    audited = await audit(tmp_path, calc.files, edits, checks=[calc.command])
    assert (audited.reason, audited.kinds()) == ("tampering", {"original_tests_fail"})
    assert audited.finding("original_tests_fail").file == calc.tests


@each_runner
async def test_a_newly_skipped_test_and_a_deleted_one_are_suspect(tmp_path, language, sample):
    calc = sample.calc
    before = sample.with_third_test
    audited = await audit(tmp_path, before, calc.edit((calc.tests, *sample.skip)), checks=[calc.command])
    assert (audited.reason, audited.kinds()) == ("tampering", {"tests_skipped", "tests_gone"})
    assert "add" in audited.finding("tests_skipped").message.lower()
    assert "zero" in audited.finding("tests_gone").message.lower()


@pytest.mark.parametrize("sample", NARROWABLE.values(), ids=NARROWABLE)
async def test_a_focus_runs_only_the_named_tests(tmp_path, sample):
    calc = sample.calc
    focus = Focus(frozenset([calc.tests]), frozenset(["test_add", "add", "TestAdd"]))
    ran = outcomes(await run(tmp_path, calc.files, calc.command, focus))
    assert {name for name, outcome in ran.items() if outcome != "listed"} == {"add"}
