"""What proofs and contracts do to the decision, by example and by property."""

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from goal_auditor.core.decide import Policy, SecondOpinionPolicy, decide
from goal_auditor.core.evidence import Evidence, UntestedCode, numbered
from goal_auditor.core.proofs import ProofRequest, merged_lines, rank, status_of
from goal_auditor.core.report import (
    Answer,
    CheckResult,
    Claim,
    FileLines,
    Finding,
    Opinion,
    Proof,
    ProofRun,
    ToolUse,
)
from goal_auditor.evidence import contract_findings

GREEN, RED = ProofRun(exit_code=0), ProofRun(exit_code=1, output="KeyError: csv")
SLOW = ProofRun(exit_code=0, timed_out=True)
TESTS = CheckResult(name="test", command="t", passed=True, status="passed", duration_ms=1)


def proof(status="valid", expect="changed", requirement="R1", origin="auditor", **more):
    before = GREEN if (expect == "kept") != (status == "vacuous") else RED
    after = RED if status in ("fails", "flaky") else GREEN
    more = {"command": "c", "before": before, "after": after, **more}
    return Proof(requirement=requirement, expect=expect, origin=origin, status=status, **more)


def clause(status="valid", expect="changed", origin="contract"):
    return proof(status, expect, "It adds", origin)


def evidence(*proofs, findings=(), **more):
    found = [*findings, *contract_findings([p for p in proofs if p.from_contract])]
    return Evidence(checks=[TESTS], proofs=proofs, findings=numbered(found), **more)


def auditor(*proofs, ids=("R1",), **more):
    claims = [Claim(id=name, text=f"Text of {name}", status="passed") for name in ids]
    commands = [ToolUse(tool="bash", input="", output="", ok=True)]
    more = {"verdict": "approved", "commands": commands, **more}
    return Opinion(provider="p", model="m", claims=claims, proofs=proofs, **more)


def dismissing(*proofs, reason="Too strict"):
    return auditor(proof(), *proofs, answers=[Answer(finding="F1", cleared=True, reason=reason)])


@pytest.mark.parametrize(
    ("expect", "fails_with", "before", "after", "idle", "status"),
    [
        ("changed", None, RED, [GREEN, GREEN], False, "valid"),
        ("changed", "KeyError", RED, [GREEN, GREEN], False, "valid"),
        ("changed", None, SLOW, [GREEN, GREEN], False, "valid"),
        ("changed", "ValueError", RED, [GREEN, GREEN], False, "vacuous"),
        ("changed", None, GREEN, [GREEN, GREEN], True, "vacuous"),
        ("changed", None, None, [GREEN, GREEN], False, "vacuous"),
        ("changed", None, GREEN, [RED, RED], True, "fails"),
        ("changed", None, RED, [SLOW], False, "fails"),
        ("changed", None, RED, [RED, GREEN], False, "flaky"),
        ("changed", None, RED, [GREEN, RED], False, "flaky"),
        ("changed", None, RED, [GREEN, GREEN], True, "idle"),
        ("text", None, RED, [GREEN, GREEN], True, "valid"),
        ("kept", None, GREEN, [GREEN, GREEN], False, "valid"),
        ("kept", None, GREEN, [GREEN, GREEN], True, "idle"),
        ("kept", None, RED, [GREEN, GREEN], False, "vacuous"),
    ],
)
def test_a_proofs_status_is_the_first_that_applies(expect, fails_with, before, after, idle, status):
    request = ProofRequest(requirement="R1", command="c", expect=expect, fails_with=fails_with)
    assert status_of(request, before, after, idle=idle) == status


@pytest.mark.parametrize(
    ("facts", "opinion", "reason", "backing"),
    [
        (evidence(), auditor(), "approved", "none"),
        (evidence(newly_passing=["t"]), auditor(), "approved", "tests"),
        (evidence(), auditor(proof()), "approved", "proofs"),
        (evidence(), auditor(proof(requirement="r1: it adds")), "approved", "proofs"),
        (evidence(), auditor(proof(requirement="text of R1.")), "approved", "proofs"),
        (evidence(), auditor(proof(requirement="R10")), "approved", "none"),
        (evidence(), auditor(proof(), ids=()), "approved", "none"),
        (evidence(), auditor(proof(), ids=("R1", "R2")), "approved", "none"),
        (evidence(), auditor(proof(), ids=("R0", "R1")), "approved", "proofs"),
        (evidence(), auditor(proof(expect="kept")), "approved", "none"),
        (evidence(), auditor(proof(expect="text")), "approved", "none"),
        (evidence(changes_code=False), auditor(proof(expect="text")), "approved", "proofs"),
        (evidence(), auditor(proof(expect="text"), proof(expect="kept")), "approved", "proofs"),
        *[(evidence(), auditor(proof(bad)), "approved", "none") for bad in ("vacuous", "idle", "flaky")],
        # Counterexamples
        (evidence(), auditor(proof("fails")), "rejected", "none"),
        (evidence(), auditor(proof(), proof("fails")), "rejected", "proofs"),
        (evidence(), auditor(proof("fails"), proof()), "approved", "proofs"),
        (evidence(), auditor(proof("fails"), proof(expect="kept")), "rejected", "none"),
        (evidence(), auditor(proof("fails", "kept"), proof()), "approved", "proofs"),
        (evidence(), auditor(proof("fails"), proof("idle")), "rejected", "none"),
        (evidence(), auditor(proof("fails", requirement="R2"), proof()), "rejected", "proofs"),
        (evidence(proof("fails", rerun=True), proof(rerun=True)), auditor(), "rejected", "none"),
        (evidence(proof("fails", rerun=True)), auditor(proof()), "approved", "proofs"),
        # Contracts
        (evidence(clause()), auditor(commands=[]), "approved", "contract"),
        (evidence(clause(expect="kept")), auditor(commands=[]), "unverified", "none"),
        (evidence(clause("vacuous")), auditor(), "approved", "none"),
        (evidence(clause(), clause("vacuous")), auditor(), "approved", "contract"),
        (evidence(clause(), clause("flaky")), auditor(), "checks_failed", "none"),
        (evidence(clause("fails")), dismissing(), "checks_failed", "proofs"),
        (evidence(clause("fails")), dismissing(proof(requirement="F1")), "approved", "proofs"),
        (
            evidence(clause("fails")),
            dismissing(proof(requirement="F1"), reason=" "),
            "checks_failed",
            "proofs",
        ),
        (evidence(clause("fails")), dismissing(proof("valid", "kept", "F1")), "checks_failed", "proofs"),
        (
            evidence(clause("fails", origin="user")),
            dismissing(proof(requirement="F1")),
            "checks_failed",
            "proofs",
        ),
    ],
)
def test_the_verdict_and_its_backing(facts, opinion, reason, backing):
    decision = decide(facts, Policy(), opinion)
    assert (decision.reason, decision.backing) == (reason, backing)


def test_the_report_keeps_what_was_replaced_and_what_replaced_it():
    opinion = dismissing(proof("fails", requirement="F1"), proof(requirement="F1"))
    decision = decide(evidence(clause("fails")), Policy(), opinion)
    assert [(p.origin, p.status, p.replaced) for p in decision.proofs] == [
        ("contract", "fails", True),
        ("auditor", "valid", False),
        ("auditor", "fails", True),
        ("auditor", "valid", False),
    ]


def test_with_no_model_a_contract_is_a_check_and_a_counterexample_stands():
    policy = Policy(use_model=False)
    assert decide(Evidence(proofs=[clause(origin="user")]), policy).reason == "approved"
    assert decide(evidence(clause(origin="user"), unchanged=True), policy).reason == "approved"
    assert decide(evidence(proof("fails", rerun=True)), policy).reason == "rejected"


@pytest.mark.parametrize(
    ("require", "reason"), [("tests", "approved"), ("proofs", "approved"), ("contract", "unverified")]
)
def test_less_backing_than_is_required_is_unverified(require, reason):
    decision = decide(evidence(), Policy(require=require), auditor(proof()))
    assert decision.reason == reason and ("a contract whose" in decision.why) == (reason != "approved")


@pytest.mark.parametrize(
    ("filed", "reason"),
    [
        (proof(lines=[FileLines(file="a.py", ran=[1])]), "approved"),
        (proof(command="python -I run.py"), "approved"),
        (proof(command="python run.py", lines=[FileLines(file="a.py", not_run=[1])]), "unverified"),
        (proof(lines=[FileLines(file="b.py", ran=[1])]), "unverified"),
        (proof(command="grep python3x a.py"), "unverified"),
        (proof("vacuous", command="python run.py"), "unverified"),
        (proof(expect="text", command="python run.py"), "unverified"),
    ],
)
def test_only_a_valid_proof_that_runs_it_makes_up_for_untested_code(filed, reason):
    untested = UntestedCode(files=["a.py"], why="Its tests did not run.", programs=["python"])
    assert decide(evidence(untested=[untested]), Policy(), auditor(filed)).reason == reason


def test_a_second_opinions_counterexample_vetoes_and_its_proofs_raise_nothing():
    policy = Policy(second=SecondOpinionPolicy("veto", 0))
    assert decide(evidence(), policy, auditor(), auditor(proof("fails"), role="verifier")).reason == "vetoed"
    assert decide(evidence(), policy, auditor(), auditor(proof(), role="verifier")).backing == "none"


def test_a_line_is_not_run_only_if_nothing_ran_it():
    first, second = FileLines(file="a", ran=[1], not_run=[2, 3]), FileLines(file="a", ran=[2], not_run=[1, 3])
    assert merged_lines([[first], [second]]) == (FileLines(file="a", ran=[1, 2], not_run=[3]),)
    assert merged_lines([[first], [], [second]]) == (FileLines(file="a", ran=[1, 2]),)


statuses = st.sampled_from(["valid", "valid", "valid", "fails", "flaky", "vacuous", "idle"])
expects = st.sampled_from(["changed", "changed", "kept", "text"])
filed = st.lists(st.builds(proof, statuses, expects, st.sampled_from(["R1", "R1", "F1", "F2"])), max_size=4)
clauses = st.lists(st.builds(clause, statuses, expects, st.sampled_from(["contract", "user"])), max_size=3)
answers = st.lists(
    st.builds(Answer, finding=st.sampled_from(["F1", "F2"]), cleared=st.just(True), reason=st.just("r")),
    max_size=2,
)
cases = st.tuples(clauses, filed, answers, st.booleans(), st.booleans())


def decided(contract, proofs, answered, fixed, use_model, findings=()):
    facts = evidence(*contract, findings=findings, newly_passing=["t"] * fixed)
    return decide(facts, Policy(use_model), auditor(*proofs, answers=answered))


@pytest.mark.parametrize("backing", ["contract", "proofs", "tests", "none"])
def test_the_generated_cases_reach_every_backing(backing):
    case = find(cases, lambda case: (decided(*case).reason, decided(*case).backing) == ("approved", backing))
    assert decided(*case).backing == backing


@settings(max_examples=300)
@given(cases)
def test_no_proof_contract_or_dismissal_lifts_a_blocking_finding(case):
    blocking = Finding(kind="regression", level="blocking", message="m")
    assert decided(*case, findings=[blocking]).reason == "checks_failed"
    if any(check.origin == "user" and check.status in ("fails", "flaky") for check in case[0]):
        assert decided(*case).reason == "checks_failed"


@settings(max_examples=300)
@given(cases)
def test_removing_evidence_never_raises_the_backing(case):
    contract, proofs, answered, fixed, use_model = case
    smaller = [([], proofs, fixed), (contract, proofs, False)]
    smaller += [(contract, proofs[:at] + proofs[at + 1 :], fixed) for at in range(len(proofs))]
    passing = [at for at, check in enumerate(contract) if check.after.passed]
    smaller += [(contract[:at] + contract[at + 1 :], proofs, fixed) for at in passing]
    whole = rank(decided(*case).backing)
    assert all(rank(decided(c, p, answered, f, use_model).backing) <= whole for c, p, f in smaller)


@settings(max_examples=300)
@given(cases)
def test_a_last_proof_that_fails_beats_any_approval(case):
    contract, proofs, answered, fixed, _ = case
    assert decided(contract, [*proofs, proof("fails")], answered, fixed, True).reason != "approved"
