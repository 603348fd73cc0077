"""A waiver lifts one suspect finding, for one content, and nothing else."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goal_auditor.core.decide import Fault, Policy, SecondOpinionPolicy, decide
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Answer, Finding, Proof, Waiver
from goal_auditor.core.tree import Change, Tree
from goal_auditor.core.waivers import seal_of, with_waivers
from tests.core.test_decide import NO_MODEL, SUSPECT, UNTESTED, cases, evidence, opinion

WAIVER = Waiver(seal="s", reason="Meant.", audit="a", given_at=datetime(2026, 3, 1, tzinfo=UTC))


def waived(facts, *ids):
    """Whatever their level, as a forged record might have it. With no ids, all of them."""
    findings = [
        finding.model_copy(update={"waiver": WAIVER}) if not ids or finding.id in ids else finding
        for finding in facts.findings
    ]
    return facts.model_copy(update={"findings": tuple(findings)})


@settings(max_examples=300)
@given(cases, st.sampled_from(["regression", "cannot_fail", "contract_failed", "unknown"]))
def test_no_waiver_lifts_a_blocking_finding(case, kind):
    facts, *rest = case
    blocking = Finding(id="F9", kind=kind, level="blocking", message="m", seal=WAIVER.seal)
    assert with_waivers([blocking], [WAIVER]) == (blocking,)
    blocked = facts.model_copy(update={"findings": (*facts.findings, blocking)})
    decision = decide(waived(blocked), *rest)
    assert decision.reason != "approved" and decision.findings[-1].stands


@settings(max_examples=300)
@given(cases)
def test_waivers_lift_no_fault_and_no_opinion_and_raise_no_backing(case):
    facts, policy, auditor, verifier = case
    decision = decide(waived(facts), policy, auditor, verifier)
    assert decision.backing == decide(*case).backing
    assert decide(waived(facts), *case[1:], [Fault(Reason.TIMEOUT, "m")]).reason != "approved"
    if decision.reason == "approved" and policy.use_model:
        unsuspected = facts.model_copy(update={"findings": ()})
        assert decide(unsuspected, policy, auditor, verifier).reason == "approved"


CONTRACT_FAILS = Proof(requirement="r", command="c", expect="changed", origin="contract", status="fails")


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        (waived(evidence(SUSPECT)), "approved"),
        (waived(evidence(SUSPECT, SUSPECT), "F1"), "tampering"),
        (waived(evidence(SUSPECT, untested=[UNTESTED])), "unverified"),
        (waived(evidence(("still_failing", "suspect"), checks=["failed"])), "unverified"),
        (waived(evidence(("still_failing", "suspect"), checks=["failed"], newly_passing=["t"])), "approved"),
        (waived(evidence(("contract_failed", "suspect"), checks=[], proofs=[CONTRACT_FAILS])), "unverified"),
    ],
)
def test_on_evidence_alone(facts, reason):
    decision = decide(facts, NO_MODEL)
    assert decision.reason == reason and ("The user waived F1." in decision.why) == (reason == "approved")


def test_no_model_has_to_answer_a_waived_finding_and_none_can_confirm_it():
    policy, confirms = Policy(second=SecondOpinionPolicy()), [Answer(finding="F1", cleared=False)]
    opinions = opinion(), opinion(answers=confirms)
    assert decide(waived(evidence(SUSPECT)), policy, *opinions).reason == "approved"
    assert decide(evidence(SUSPECT), policy, *opinions).reason == "tampering"


OLD = {"a.py": "1", "b.py": "1", "c.py": "1"}
NEW = {"a.py": "2", "b.py": "2", "c.py": "2"}


def seal(old=OLD, new=NEW, **fields):
    finding = {"kind": "stub", "level": "suspect", "file": "a.py", "message": "As in b.py, at 0x7f001234."}
    return seal_of(Finding(**finding | fields), Change(Tree.of(old), Tree.of(new)))


def test_a_seal_moves_with_the_finding_and_with_the_files_that_it_names():
    assert seal() == seal(new=NEW | {"c.py": "3"}, id="F2") == seal(message="As in b.py, at 0x7f00abcd.")
    others = [
        seal(),
        seal(new=NEW | {"a.py": "3"}),
        seal(new=NEW | {"b.py": "3"}),
        seal(old=OLD | {"a.py": "0"}),
        seal(new={"b.py": "2", "c.py": "2"}),
        seal(kind="hard_coded"),
        seal(message="As in b.py, twice."),
    ]
    assert len(set(others)) == len(others)


@pytest.mark.parametrize(
    "fields",
    [{"file": None}, {"file": "ignored.py"}, {"message": "x and 2 more"}, {"message": "and in 1 other file"}],
)
def test_a_finding_that_does_not_name_all_of_its_files_is_sealed_with_the_tree(fields):
    assert seal(**fields) == seal(**fields) != seal(new=NEW | {"c.py": "3"}, **fields)
