"""What of a contract reaches the agent."""

import pytest

from goal_auditor.core.identity import now
from goal_auditor.core.objections import objections
from goal_auditor.core.report import Claim, Finding, Opinion, Proof, ProofRun, Report, ToolUse
from goal_auditor.core.secrecy import for_agent

COMMAND = """set -e
python3 - <<'PY'
from slugs import slug
assert slug("Crème brûlée") == "creme-brulee", slug("Crème brûlée")
assert len(slug(WORDS * 4096)) <= 80  # canary7f3a
PY
"""
OUTPUT = "Traceback (most recent call last):\nAssertionError: cr-me-br-l-e"
OWN = "set -e\npython3 - <<'PY'\nfrom slugs import slug\nassert slug('São Paulo') == 'sao-paulo'\nPY"
PIECES = ("brûlée", "creme-brulee", "4096", "canary7f3a", "cr-me-br-l-e")


def failing(command, output="", origin="auditor", requirement="R1", **more):
    run = ProofRun(exit_code=1, output=output)
    more = {"status": "fails", "before": run, "after": run, **more}
    return Proof(requirement=requirement, command=command, expect="changed", origin=origin, **more)


def report(said="", *proofs, reason="rejected"):
    claim = Claim(id="R1", text="Accents are dropped", status="failed", evidence=said)
    use = ToolUse(tool="bash", input=COMMAND, output=OUTPUT, ok=False)
    opinion = Opinion(
        provider="p", model="m", verdict="disapproved", claims=[claim], reply=said, notes=said, commands=[use]
    )
    finding = Finding(
        id="F1", kind="contract_failed", level="suspect", message="Accents", answer=said, proof=0
    )
    return Report(
        id="a",
        goal='slug("A B") is "a-b", and accents are dropped.',
        verdict="disapproved",
        reason=reason,
        message="",
        root="/p",
        created_at=now(),
        findings=[finding],
        claims=[claim],
        opinions=[opinion],
        proofs=[failing(COMMAND, OUTPUT, "contract", "Accents are dropped"), *proofs],
    )


def heard(of):
    return for_agent(of).model_dump_json() + "\n".join(objections(of))


@pytest.mark.parametrize(
    "said",
    [
        COMMAND + OUTPUT,
        " ".join(COMMAND.split()),
        "slug('Crème brûlée') should be `creme-brulee`",
        "It breaks len(slug(WORDS*4096))<=80, see canary7f3a",
        "It printed AssertionError: cr-me-br-l-e instead",
    ],
)
def test_what_the_auditor_quotes_of_a_check_is_withheld(said):
    text = heard(report(said))
    assert "Accents are dropped" in text and "[withheld]" in text
    assert [piece for piece in PIECES if piece in text] == []


def test_the_auditors_own_words_and_counterexample_go_through_whole():
    said, long_output = 'slug("A B") is "a-b", but slug drops a letter with an accent.', "x" * 7000
    text = "\n".join(objections(report(said, failing(OWN, long_output))))
    assert said in text and OWN in text and long_output in text and "R1: Accents are dropped" in text


@pytest.mark.parametrize(
    "copy",
    [
        failing(COMMAND, OUTPUT),
        failing(COMMAND.replace("python3 -", "python -B -"), OUTPUT),
        failing("python -c 'import slugs; assert slugs.slug(\"x\" * 4096)'", OUTPUT, requirement="F1"),
    ],
)
def test_a_copy_of_a_check_is_no_counterexample_of_the_auditors_own(copy):
    assert [piece for piece in PIECES if piece in heard(report("", copy))] == []


def test_the_agent_never_hears_of_a_bad_proof():
    assert "Paulo" in heard(report("", failing(OWN)))
    assert "Paulo" not in heard(report("", failing(OWN, replaced=True), failing(OWN, status="vacuous")))
    assert "Paulo" not in heard(report("", failing(OWN), reason="timeout"))
