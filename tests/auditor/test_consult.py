"""A scripted model, the real SDKs and a real sandbox."""

import pytest

from goal_auditor.auditor import Assignment, OfferedTool, ToolOutput, investigate, loop
from goal_auditor.auditor.arguments import STRING, define_tool
from goal_auditor.core.brief import Budget
from goal_auditor.core.decide import Policy, decide
from goal_auditor.core.errors import SandboxError
from goal_auditor.core.events import ignore
from tests.support.model_server import Call, Reply, call, http_error
from tests.support.projects import contents

every_api = pytest.mark.parametrize("api", ["anthropic-messages", "openai-responses", "openai-completions"])

YES, NO = "<approved/>", "<disapproved/>"
LOOK = call("bash", command="cat calc.py")
UNCHECKED, SKIPPED = {"checked": False}, {"suspects": ["test_skipped"]}


@every_api
async def test_an_audit_is_recorded_as_it_ran(audit, server, project, events):
    before = contents(project)
    probes = [Call("bash", {"command": "echo x > calc.py; exit 3"}), Call("read", {"path": "test_calc.py"})]
    opinion = await audit(
        [Reply(calls=probes), f"R1: FAILED add adds — add(2, 3) is -1\nConfidence: 0.1\n{NO}"]
    )

    assert (opinion.provider, opinion.model, opinion.verdict, opinion.failure) == (
        "mock",
        "m",
        "disapproved",
        None,
    )
    assert [(c.text, c.status, c.evidence) for c in opinion.claims] == [
        ("add adds", "failed", "add(2, 3) is -1")
    ]
    assert [(use.tool, use.ok) for use in opinion.commands] == [("bash", False), ("read", True)]
    assert (opinion.confidence, opinion.usage.input_tokens, opinion.usage.output_tokens) == (0.1, 200, 40)
    assert server.requests[0].tools == ["bash", "read", "grep", "find", "ls", "prove", "assess"]
    assert (
        "Exit code 3" in server.requests[1].messages[-2].text and "add(2, 3)" in server.requests[1].last.text
    )
    assert [event.text for event in events if event.kind == "tool"] == ["bash", "read"]
    assert contents(project) == before


@pytest.mark.parametrize(
    ("given", "script", "reason", "reminded"),
    [
        ({}, [YES], "approved", False),
        ({}, [NO], "rejected", False),
        ({}, ["Looks good.", YES], "approved", True),
        ({}, ["", f"{YES} I think."], "no_verdict", True),
        ({}, [Reply("Hm.", thinking=YES), Reply(thinking=YES)], "no_verdict", True),
        ({}, [call("bash", command=f"echo '{YES}'"), "Done.", "Done."], "no_verdict", True),
        ({}, [Reply(YES, calls=LOOK.calls), NO], "rejected", False),
        ({}, ["R1: FAILED it subtracts", YES], "rejected", True),
        ({}, [f"R1: UNVERIFIED no way to run it\n{YES}"], "unverified", False),
        ({}, [f"Confidence: 0.5\n{YES}"], "vetoed", False),
        ({}, [f"Confidence: 85\n{YES}", YES], "no_verdict", True),
        ({}, [f"2. Floats: UNVERIFIED\nConfidence in the whole goal: 0.5\n{YES}"] * 2, "no_verdict", True),
        ({}, [f"| floats | UNVERIFIED |\n{YES}", f"R1: UNVERIFIED floats\n{YES}"], "unverified", True),
        ({}, [f"1. It adds: FAILED\n{NO}"], "rejected", False),
        ({}, [f"R1: PASSED it adds\n{YES}", YES], "approved", True),
        (UNCHECKED, [NO], "rejected", False),
        (UNCHECKED, [YES, YES], "unverified", True),
        (UNCHECKED, [call("read", path="missing"), YES, YES], "unverified", True),
        (UNCHECKED, [YES, LOOK, YES], "approved", True),
        (UNCHECKED, ["Fine.", YES], "unverified", True),
        (SKIPPED, [LOOK, f"F1: CLEARED asked for\n{YES}"], "approved", False),
        (SKIPPED, [LOOK, f"F1: CONFIRMED it hides a bug\n{YES}"], "tampering", False),
        (SKIPPED, [LOOK, YES, f"F1: CLEARED asked for\n{YES}"], "approved", True),
        (SKIPPED, [LOOK, YES, YES], "tampering", True),
        (SKIPPED, [f"F1: CLEARED trust me\n{YES}"] * 2, "tampering", True),
        (SKIPPED, [LOOK, "F1: CONFIRMED", f"F1: CLEARED\n{YES}"], "tampering", True),
        ({"suspects": ["still_failing"]}, [LOOK, YES, YES], "checks_failed", True),
    ],
)
async def test_the_verdict_rule_and_the_one_reminder(audit, server, brief, given, script, reason, reminded):
    given = brief(**given)
    opinion = await audit([*script, YES], given)
    assert (decide(given.evidence, Policy(), opinion).reason, opinion.reminded) == (reason, reminded)
    assert len(server.requests) == len(script)


async def test_the_reminder_names_all_that_is_missing(audit, server, brief):
    await audit(["F1: CONFIRMED", NO], brief(suspects=["a", "b", "c"]))
    reminder = server.requests[1].last.text
    assert (
        "did not end with a verdict" in reminder and "F2, F3" in reminder and "with a tool first" in reminder
    )


@every_api
@pytest.mark.parametrize(
    ("fault", "message"),
    [(Reply(YES, stop="length"), "token limit"), (http_error(401), "401")],
)
async def test_a_model_fault_keeps_what_was_done_and_gets_no_reminder(audit, server, fault, message):
    opinion = await audit([LOOK, fault, YES])
    assert (opinion.failure, opinion.verdict, opinion.reminded) == ("model_error", None, False)
    assert message in opinion.error
    assert len(opinion.commands) == 1 and opinion.usage.input_tokens >= 100 and len(server.requests) == 2


async def test_a_fault_after_the_reminder_does_not_fall_back_on_the_first_approval(audit, brief):
    opinion = await audit([YES, http_error(400)], brief(checked=False))
    assert (opinion.failure, opinion.verdict) == ("model_error", None)


async def test_a_model_that_never_stops_calling_tools_is_stopped(audit, server, monkeypatch):
    monkeypatch.setattr(loop, "MAX_ROUNDS", 7)
    opinion = await audit(lambda request: call("ls"), total_s=None, idle_s=None)
    assert opinion.failure == "no_verdict"
    assert ["nearly up" in request.last.text for request in server.requests] == [False] * 3 + [True] * 4


async def test_a_broken_sandbox_is_not_the_models_fault(audit, box, monkeypatch):
    async def broken(*args, **options):
        raise SandboxError("gone")

    monkeypatch.setattr(box, "run", broken)
    with pytest.raises(SandboxError):
        await audit([LOOK, YES])


async def test_the_loop_serves_other_prompts_and_only_the_tools_offered(server, model, box):
    server.script = [call("bash", command="touch made"), call("ls"), "first", "second"]
    assignment = Assignment("Review.", "The scope.", ["ls"], lambda reply, commands: f"More than {reply}.")
    inquiry = await investigate(model, box, assignment, Budget(), ignore)
    assert (inquiry.replies, inquiry.reply, inquiry.failure) == (["first", "second"], "second", None)
    assert [use.ok for use in inquiry.commands] == [False, True] and "made" not in inquiry.commands[1].output
    last = server.requests[-1]
    assert (last.system, last.tools, last.last.text) == ("Review.", ["ls"], "More than first.")


async def test_a_host_tool_is_answered_and_is_not_evidence(server, model, box):
    server.script = [call("note", text="hi"), "Done."]

    async def take(arguments):
        return ToolOutput(True, remark=f"Noted {arguments['text']}.")

    note = OfferedTool(define_tool("note", "Take a note.", [], text=STRING), take, is_evidence=False)
    inquiry = await investigate(
        model, box, Assignment("Verify.", "Go.", ["ls"], extra_tools=[note]), Budget(), ignore
    )
    assert (server.requests[1].tools, server.requests[1].last.text) == (["ls", "note"], "Noted hi.")
    assert inquiry.commands == []
