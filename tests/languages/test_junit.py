"""JUnit XML in the shapes that runners write."""

from pathlib import Path

import pytest

from goal_auditor.languages.junit import JUNIT
from goal_auditor.languages.results import Log

REPORT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testcase name="outside any suite"/>
  <testsuite name="outer">
    <testsuite name="inner">
      <testcase name="passes" time="1.5"/>
      <testcase name="fails" classname="CalcTest" file="/project/tests/CalcTest.php">
        <failure message="-1 is not 5">\x1b[31m/project/tests/CalcTest.php:12\x1b[0m</failure>
      </testcase>
      <testcase name="crashes"><error/></testcase>
      <testcase name="is skipped"><skipped/></testcase>
      <testcase name="is disabled" status="notrun"/>
    </testsuite>
  </testsuite>
</testsuites>
"""


def read(text):
    return list(JUNIT.parse(Log(text, Path("/project"), None)))


@pytest.mark.parametrize(
    "text",
    [REPORT, "\ufeff" + REPORT.replace("\n", "\r\n"), "\n" + REPORT, REPORT.replace("\n", "\r")],
    ids=["plain", "windows", "blank", "cr"],
)
def test_every_test_is_read_with_its_outcome_and_place(text):
    cases = read(text)
    assert {case.id: case.outcome for case in cases} == {
        "junit::outside any suite": "passed",
        "inner::passes": "passed",
        "CalcTest::fails": "failed",
        "inner::crashes": "failed",
        "inner::is skipped": "skipped",
        "inner::is disabled": "skipped",
    }
    passes, fails = cases[1:3]
    assert (passes.seconds, fails.file, fails.line) == (1.5, "tests/CalcTest.php", 12)
    assert fails.message.startswith("-1 is not 5")


@pytest.mark.parametrize("text", ["", REPORT[:300], "ok 1 - add", REPORT.replace("1.5", "soon")])
def test_a_report_that_cannot_be_read_counts_as_a_run_cut_short(text):
    assert [case.outcome for case in read(text)] == ["cut"]


def test_a_report_cannot_bring_in_a_file_of_the_host(tmp_path):
    (tmp_path / "private").write_text("private words")
    start = '<!DOCTYPE testsuite [<!ENTITY said {}>]><testsuite><testcase name="a"><failure>&said;</failure>'
    report = start + "</testcase></testsuite>"
    assert [case.message for case in read(report.format('"own words"'))] == ["own words"]
    assert [case.outcome for case in read(report.format(f'SYSTEM "file://{tmp_path}/private"'))] == ["cut"]
