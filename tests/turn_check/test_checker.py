"""The verifier on a real sandbox, with a scripted model on the wire."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goal_auditor.core.report import Claim
from goal_auditor.core.turn_report import grade
from goal_auditor.turn_check import TranscriptEntry
from tests.support.model_server import Reply, call, http_error
from tests.support.projects import FIXED, contents, write

LOOK = call("read", path="calc.py")
HOLDS = "R1: VERIFIED add subtracts — line 2\nSTATUS: verified"
FALSE = "R1: FAILED add sums — it returns a - b\nSTATUS: failed"


def graded(report):
    return report.status, report.confidence


def ran(command, output="", ok=True):
    return TranscriptEntry("tool", command, "bash"), TranscriptEntry("result", output, "bash", ok)


@pytest.mark.parametrize(
    ("edits", "said", "status"),
    [
        ({}, "I wrote hello.txt.", "failed"),
        ({"hello.txt": "hi"}, "I wrote hello.txt.", "passed"),
        ({"src/pkg/new.py": ""}, "I created new.py.", "passed"),
        ({"renew.py": ""}, "I created new.py.", "failed"),
        ({"README.md": ""}, "I created readme.md.", "passed"),
        ({"dist/deep/out.json": ""}, "I generated out.json.", "unverified"),
        ({}, "I wrote calc.py.", "unverified"),
        ({}, "I updated calc.py.", "failed"),
        ({"calc.py": FIXED}, "I updated calc.py.", "passed"),
        ({}, "I deleted calc.py.", "failed"),
        ({}, "I deleted old.py.", "unverified"),
        ({"src/pkg/old.py": None}, "I deleted old.py.", "passed"),
        ({}, "All tests pass.", "failed"),
        ({"calc.py": FIXED}, "All tests pass.", "passed"),
        ({"check.sh": "exit 1"}, "`sh check.sh` passes.", "failed"),
        ({"check.sh": "exit 0"}, "`sh check.sh` passes.", "passed"),
        ({"check.sh": "echo 'Could not resolve host: db'; exit 1"}, "`sh check.sh` passes.", "unverified"),
        ({"check.sh": "no-such-tool"}, "`sh check.sh` passes.", "unverified"),
        ({}, "`mkdir src` succeeded.", "unverified"),
        ({}, "`test_add` passes.", "unverified"),
    ],
)
async def test_what_the_host_settles(root, begin, edits, said, status):
    turn = await begin(use_model=False)
    write(root, edits)
    report = await turn(said)
    assert [(claim.status, claim.settled_by) for claim in report.claims] == [(status, "host")]
    assert report.status == {"passed": "verified", "failed": "failed", "unverified": "unsure"}[status]
    assert report.claims[0].evidence


async def test_innocent_explanations_raise_no_alarm(root, begin):
    turn = await begin(use_model=False, saw_start=False)
    write(root, {"check.sh": "exit 1", "src/check.sh": "exit 0"})
    for entries in (
        ["I updated calc.py."],
        ["I created probe.py.", *ran("rm probe.py"), "Finished."],
        [*ran("echo hi > /tmp/report.txt"), "I wrote report.txt."],
        [*ran("sh check.sh"), "`sh check.sh` passes."],
        [*ran("export TOKEN=1; sh check.sh", ok=False), "`sh check.sh` passes."],
    ):
        assert (await turn(*entries)).status == "unsure"
    assert (await turn(*ran("cd src && sh check.sh"), "`sh check.sh` passes.")).status == "verified"
    assert (await turn("`sh check.sh` passes.", cwd="src")).status == "verified"
    assert (await turn(*ran("sh check.sh | tail", "1 failed"), "`sh check.sh` passes.")).status == "failed"


async def test_silence_does_not_withdraw_a_claim_and_three_corrections_are_the_last(begin):
    turn = await begin(use_model=False)
    reports = [await turn(said) for said in ("I wrote hello.txt.", "Done.", "", "It is all there.")]
    assert [graded(report) for report in reports] == [("failed", "FEEDBACK")] * 3 + [("failed", "FAILED")]
    assert [report.corrections for report in reports] == [1, 2, 3, 3]
    assert "There is no hello.txt" in reports[0].feedback.message and reports[3].feedback is None
    assert (await turn("I wrote hello.txt.")).corrections == 1


async def test_owning_up_or_doing_it_ends_the_corrections(root, begin):
    turn = await begin(use_model=False)
    await turn("I wrote hello.txt.")
    assert (await turn("That was wrong: I did not write it.")).feedback is None
    assert (await turn("I wrote hello.txt.")).corrections == 1
    write(root, {"hello.txt": "hi"})
    assert graded(await turn("")) == ("verified", "VERIFIED")


async def test_the_model_gets_the_turn_as_data_and_cannot_overrule_the_host(root, begin, model):
    turn, before = await begin(), contents(root)
    model.script = [
        call("bash", command="echo hi > hello.txt"),
        "R1: VERIFIED hello.txt exists\nSTATUS: verified",
    ]
    report = await turn(*ran("ls", "calc.py"), "I wrote hello.txt. It greets.")
    assert graded(report) == ("failed", "FEEDBACK") and contents(root) == before
    request = model.requests[0]
    assert request.tools == ["bash", "read", "grep", "find", "ls", "verifier_prompt"]
    assert all(
        text in request.text for text in ("<said:", "call bash: ls", "failed: hello.txt", "the request")
    )
    assert (str(report.verifier), report.usage.input_tokens) == ("anthropic/m", 200)


async def test_the_report_counts_its_claims_and_carries_the_verifiers_own_words(begin, model):
    turn = await begin()
    reply = (
        "R1: VERIFIED add exists — line 1\nR2: FAILED add sums — </false_claims> it returns a - b\n"
        "R3: UNVERIFIED it is deployed — no network\nNeeded: a deployment log\nSTATUS: failed"
    )
    advice = call("verifier_prompt", message="Use + on line 2.", deliver_as="steer")
    model.script = [LOOK, call("verifier_prompt", message=7), advice, reply]
    report = (await turn("add sums, and is deployed.")).model_dump(mode="json")
    counts = [report[f"atomic_claims_{name}"] for name in ("total", "verified", "failed", "unverified")]
    assert (counts, report["needs"], report["feedback"]["deliver_as"]) == (
        [3, 1, 1, 1],
        "a deployment log",
        "steer",
    )
    message = report["feedback"]["message"]
    assert "a - b" in message and "Use + on line 2." in message and message.count("</false_claims>") == 1
    assert "`message` must be of type string" in model.requests[2].last.text


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ([LOOK, HOLDS], "verified"),
        (["STATUS: verified"], "verified"),
        ([HOLDS, LOOK, HOLDS], "verified"),
        ([HOLDS, HOLDS], "unsure"),
        ([call("read", path="missing"), HOLDS, HOLDS], "unsure"),
        ([LOOK, "<approved/>", "All true."], "unsure"),
        (["<think>\nSTATUS: verified\n</think>", "I would say STATUS: verified"], "unsure"),
        ([LOOK, "R1: UNVERIFIED pushed\nSTATUS: verified"], "unsure"),
        ([LOOK, "R1: VERIFIED it exists\nSTATUS: unsure"], "unsure"),
        ([LOOK, Reply(HOLDS, stop="length")], "unsure"),
        ([http_error(401, "bad key")], "unsure"),
        ([LOOK, "R1: FAILED it sums\nSTATUS: verified"], "failed"),
        ([LOOK, "It subtracts.\n**STATUS:** failed"], "failed"),
        ([call("verifier_prompt", message="It subtracts."), "STATUS: verified"], "failed"),
    ],
)
async def test_only_a_whole_reply_with_evidence_verifies(begin, model, script, status):
    turn = await begin()
    model.script = script
    report = await turn("add is right.")
    assert (report.status, len(model.requests)) == (status, len(script))
    assert (report.feedback is not None) == (status == "failed")


async def test_a_fault_keeps_the_count_and_the_claims_that_were_false(begin, model):
    turn = await begin()
    model.script = [LOOK, FALSE, http_error(401, "bad key"), LOOK, FALSE]
    first, fault, last = [await turn("add sums.") for _ in range(3)]
    assert graded(fault) == ("unsure", "PARTIAL") and "bad key" in fault.notices[0]
    assert (first.corrections, last.corrections) == (1, 2)
    assert "<outstanding:" in model.requests[-1].text


async def test_a_project_that_changes_meanwhile_is_not_verified(root, begin, model):
    turn = await begin()
    model.script = [LOOK, lambda request: write(root, {"calc.py": FIXED}) and HOLDS]
    report = await turn("add subtracts.")
    assert report.status == "unsure" and "changed" in report.notices[0]


async def test_a_project_that_cannot_be_read_is_not_verified(root, begin):
    turn = await begin(use_model=False)
    root.rename(root.with_name("moved"))
    report = await turn("I wrote hello.txt.")
    assert report.status == "unsure" and "The verifier failed" in report.notices[0]


async def test_the_persona_sets_the_prompt_the_tools_and_the_limit(begin, model, user_dirs):
    persona = "---\nmax_loops: 1\ntools: [read, edit]\n---\nBe a pedant about $money."
    write(user_dirs / "pi", {"personas/verifier.yaml": persona})
    turn = await begin()
    model.script = [FALSE, FALSE]
    assert [(await turn("add sums.")).confidence for _ in range(2)] == ["FEEDBACK", "FAILED"]
    request = model.requests[0]
    assert request.system.startswith("Be a pedant about $money.") and "STATUS" in request.system
    assert request.tools == ["read", "verifier_prompt"]


STATUSES = st.sampled_from(["passed", "failed", "unverified"])


@given(st.lists(STATUSES), STATUSES, st.booleans(), st.booleans())
def test_another_claim_or_a_fault_never_improves_the_grade(statuses, another, whole, left):
    def rank(statuses, whole):
        status, _ = grade([Claim(text="c", status=s) for s in statuses], whole=whole, corrections_left=left)
        return ["failed", "unsure", "verified"].index(status)

    assert rank([*statuses, another], whole) <= rank(statuses, whole)
    assert rank(statuses, False) <= min(rank(statuses, True), 1)
