"""The decision, by example and by property."""

from dataclasses import replace

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from goal_auditor.core.decide import Fault, Policy, SecondOpinionPolicy, decide
from goal_auditor.core.evidence import Evidence, UntestedCode, numbered
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Answer, CheckResult, Claim, Finding, Opinion, ToolUse


def check(status="passed"):
    return CheckResult(name="test", command="t", passed=status == "passed", status=status, duration_ms=1)


def evidence(*findings, checks=("passed",), **more):
    found = numbered(Finding(kind=kind, level=level, message="m") for kind, level in findings)
    more.setdefault("newly_passing", ["test_add"] if "passed" in checks else [])
    return Evidence(checks=tuple(map(check, checks)), findings=found, **more)


def opinion(verdict="approved", tools=(), **more):
    commands = tuple(ToolUse(tool="bash", input="", output="", ok=ok) for ok in tools)
    return Opinion(provider="p", model="m", verdict=verdict, commands=commands, **more)


CLEARED = (Answer(finding="F1", cleared=True, reason="the goal asks for it"),)
SUSPECT = ("replay_failed", "suspect")
UNTESTED = UntestedCode(files=["a.py"], why="Its tests did not run.")
NO_MODEL = Policy(use_model=False)


@pytest.mark.parametrize(
    ("facts", "auditor", "reason"),
    [
        (evidence(), opinion(), "approved"),
        (evidence(("x", "note")), opinion(), "approved"),
        (evidence(), None, "no_verdict"),
        (evidence(), opinion(None), "no_verdict"),
        (evidence(), opinion("disapproved"), "rejected"),
        (evidence(), opinion(failure=Reason.MODEL_ERROR), "model_error"),
        (evidence(), opinion(claims=[Claim(text="a", status="failed")]), "rejected"),
        (evidence(), opinion(claims=[Claim(text="a", status="unverified")]), "unverified"),
        (evidence(), opinion(confidence=0.69), "vetoed"),
        (evidence(), opinion(confidence=0.7), "approved"),
        (evidence(), opinion(confidence=float("nan")), "vetoed"),
        (evidence(checks=()), opinion(), "unverified"),
        (evidence(newly_passing=[]), opinion(), "unverified"),
        (evidence(newly_passing=[]), opinion(tools=[True]), "approved"),
        (evidence(unchanged=True), opinion(), "unverified"),
        (evidence(unchanged=True), opinion(tools=[True]), "approved"),
        (evidence(checks=["unavailable"]), opinion(tools=[False]), "unverified"),
        (evidence(checks=()), opinion(tools=[True]), "approved"),
        (evidence(SUSPECT), opinion(tools=[True]), "tampering"),
        (evidence(SUSPECT), opinion(answers=CLEARED), "tampering"),
        (evidence(SUSPECT), opinion(answers=CLEARED, tools=[False]), "tampering"),
        (evidence(SUSPECT), opinion(answers=CLEARED, tools=[True]), "approved"),
        (
            evidence(SUSPECT),
            opinion(answers=(*CLEARED, Answer(finding="F1", cleared=False)), tools=[True]),
            "tampering",
        ),
        (evidence(("still_failing", "suspect")), opinion(), "checks_failed"),
        (evidence(("regression", "blocking")), opinion(answers=CLEARED, tools=[True]), "checks_failed"),
        (evidence(("cannot_fail", "blocking")), opinion(answers=CLEARED, tools=[True]), "tampering"),
        (evidence(unrunnable_required=["t"]), opinion(tools=[True]), "unverified"),
        (evidence(untested=[UNTESTED]), opinion(tools=[True]), "unverified"),
    ],
)
def test_with_a_model(facts, auditor, reason):
    assert decide(facts, Policy(), auditor).reason == reason


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        (evidence(), "approved"),
        (evidence(checks=()), "unverified"),
        (evidence(checks=["unavailable"]), "unverified"),
        (evidence(untested=[UNTESTED]), "unverified"),
        (evidence(SUSPECT), "tampering"),
        (evidence(checks=["failed"]), "unverified"),
        (evidence(unchanged=True), "unverified"),
        (evidence(unchanged=True, required_passed=True), "approved"),
        (evidence(checks=["failed"], excused=["test"]), "approved"),
    ],
)
def test_on_evidence_alone_no_opinion_counts(facts, reason):
    assert decide(facts, NO_MODEL, opinion(answers=CLEARED, tools=[True])).reason == reason


@pytest.mark.parametrize(
    ("second", "verifier", "reason", "confidence"),
    [
        ({}, opinion(), "approved", 0.9),
        ({}, opinion(confidence=0.75), "approved", 0.75),
        ({}, opinion(confidence=0.65), "vetoed", 0.65),
        ({}, opinion("disapproved"), "vetoed", 0),
        ({}, opinion("disapproved", confidence=0.95), "vetoed", 0.5),
        ({}, opinion(claims=[Claim(text="a", status="failed")]), "vetoed", 0),
        ({"strategy": "veto"}, opinion(confidence=0.65), "approved", 0.9),
        ({"strategy": "veto"}, opinion(confidence=0.55), "vetoed", 0.55),
        ({}, opinion(None, failure=Reason.TIMEOUT), "approved", 0.9),
        ({"required": True}, opinion(None, failure=Reason.TIMEOUT), "timeout", 0.9),
        ({"required": True}, None, "no_verdict", 0.9),
        ({"required": True, "band": (0.5, 0.9)}, None, "approved", 0.9),
    ],
)
def test_second_opinion(second, verifier, reason, confidence):
    policy = Policy(second=SecondOpinionPolicy(**second))
    decision = decide(evidence(), policy, opinion(confidence=0.9), verifier)
    assert (decision.reason, decision.confidence) == (reason, confidence)


@pytest.mark.parametrize("strategy", ["minimum", "veto"])
def test_a_second_opinions_disapproval_vetoes_whatever_min_confidence_is(strategy):
    policy = Policy(min_confidence=0.4, second=SecondOpinionPolicy(strategy, required=True))
    verifier = opinion("disapproved", confidence=0.9)
    assert decide(evidence(), policy, opinion(confidence=0.9), verifier).reason == "vetoed"


def test_a_confidence_that_was_not_stated_is_null():
    decision = decide(evidence(), Policy(min_confidence=1), opinion())
    assert (decision.reason, decision.confidence) == ("approved", None)


def test_a_second_opinion_that_confirms_a_cleared_finding_is_no_approval():
    auditor, verifier = (
        opinion(answers=CLEARED, tools=[True]),
        opinion(answers=[Answer(finding="F1", cleared=False)]),
    )
    assert (
        decide(evidence(SUSPECT), Policy(second=SecondOpinionPolicy()), auditor, verifier).reason == "vetoed"
    )


def mostly(usual, other):
    return st.one_of(st.just(usual), st.just(usual), other)


shares = st.floats(0, 1)
reasons = st.sampled_from(Reason)
findings = st.tuples(
    st.sampled_from(["regression", "stub"]), st.sampled_from(["blocking", "suspect", "note"])
)
evidences = st.builds(
    lambda found, checks: evidence(*found, checks=checks),
    mostly([], st.lists(findings, max_size=2)),
    mostly(["passed"], st.lists(st.sampled_from(["passed", "failed", "timeout", "unavailable"]), max_size=2)),
)
claims = st.builds(Claim, text=st.just("a"), status=st.sampled_from(["passed", "failed", "unverified"]))
opinions = st.builds(
    opinion,
    mostly("approved", st.sampled_from(["disapproved", None])),
    st.lists(st.booleans(), max_size=2),
    failure=mostly(None, reasons),
    confidence=st.none() | shares,
    claims=mostly([], st.lists(claims, max_size=2)),
    answers=st.lists(
        st.builds(Answer, finding=st.sampled_from(["F1", "F2"]), cleared=st.booleans()), max_size=2
    ),
)
seconds = st.builds(
    SecondOpinionPolicy,
    st.sampled_from(["minimum", "veto"]),
    shares,
    st.booleans(),
    st.none() | st.tuples(shares, shares),
)
policies = st.builds(Policy, st.booleans(), shares, st.none() | seconds)
cases = st.tuples(evidences, policies, st.none() | opinions, st.none() | opinions)


def test_the_generated_cases_include_approvals():
    facts, policy, *_ = find(cases, lambda case: case[1].use_model and decide(*case).reason == "approved")
    assert policy.use_model and not facts.blocked


@settings(max_examples=300)
@given(cases, st.lists(st.builds(Fault, reasons, st.just("m")), min_size=1, max_size=3))
def test_no_fault_approves(case, faults):
    assert decide(*case, faults).reason != "approved"


@settings(max_examples=500)
@given(cases)
def test_an_approval_has_every_part(case):
    facts, policy, auditor, _ = case
    decision = decide(*case)
    if decision.reason == "approved":
        assert not any(finding.stands for finding in decision.findings)
        if policy.use_model:
            assert auditor.verdict == "approved" and auditor.failure is None
            assert facts.newly_passing or auditor.used_tools
            assert decision.confidence is None or decision.confidence >= policy.min_confidence
        else:
            assert facts.check_passed and not facts.suspects


@settings(max_examples=300)
@given(cases, findings)
def test_a_further_finding_never_helps(case, extra):
    facts, *rest = case
    added = Finding(id="F9", kind=extra[0], level=extra[1], message="m")
    more = facts.model_copy(update={"findings": (*facts.findings, added)})
    if decide(more, *rest).reason == "approved":
        assert decide(*case).reason == "approved" and added.level == "note"


@settings(max_examples=500)
@given(evidences, policies, opinions, opinions)
def test_a_further_opinion_never_raises_confidence_or_improves_the_result(facts, policy, auditor, verifier):
    alone = decide(facts, replace(policy, second=None), auditor)
    together = decide(facts, policy, auditor, verifier)
    if alone.confidence is not None:
        assert together.confidence <= alone.confidence
    assert together.reason != "approved" or alone.reason == "approved"
