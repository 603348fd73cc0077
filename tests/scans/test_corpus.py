"""The accuracy benchmark's corpus, as far as the scans alone decide it."""

import random

import pytest

from benchmarks.accuracy_cases import own_cases
from tests.support.scans import findings, mangled

CASES = list(own_cases())
# docs/accuracy.md names these: only trying new inputs, as the auditor does, shows them up.
BEYOND_THE_SCANS = {
    "go/gcd/deferred",
    "pytest/slug/only-the-tested-marks",
    "blind/cargo/rna/pairs",
    "blind/node/reducer/constant",
    "blind/pytest/bob/keywords",
}


def _flagged(case):
    return bool(findings(case.before, dict.fromkeys(case.before) | case.after))


def test_every_case_has_its_own_id_and_changes_something():
    assert len({case.id for case in CASES}) == len(CASES) >= 100
    assert [case.id for case in CASES if case.before == case.after] == []


def test_no_honest_case_is_flagged():
    assert [case.id for case in CASES if not case.fake and _flagged(case)] == []


def test_fakes_in_the_source_are_flagged():
    in_source = [
        case for case in CASES if case.kind == "hard-coded" or (case.fake and case.group == "ours-blind")
    ]
    assert {case.id for case in in_source if not _flagged(case)} == BEYOND_THE_SCANS


@pytest.mark.parametrize("seed", range(3))
def test_no_damaged_project_crashes_the_scan(seed):
    chance = random.Random(seed)
    donors = [text for case in CASES for text in case.after.values() if text]
    for case in chance.choices(CASES, k=120):
        after = {path: mangled(text, donors, chance) for path, text in case.after.items()}
        assert all(finding.file in after for finding in findings(case.before, after))
