"""Records for the report tests: a believable run, and the same with hostile text in every field."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from goal_auditor.core.goal import GoalState
from goal_auditor.core.journal import TurnLog
from goal_auditor.core.report import Report, Usage
from goal_auditor.core.run import AuditOptions, Goal, RunResult, Turn, UserMessage
from goal_auditor.core.tree import Change, Tree
from goal_auditor.reports.stored import Audit, Standing, Stored
from goal_auditor.workspace import render_diff

START = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
GOAL = (
    "Make `parse_duration` accept days, such as 2d4h, and reject negative amounts. Drop the old parse_legacy."
)

OLD_CODE = """import re

UNITS = {"s": 1, "m": 60, "h": 3600}


def parse_duration(text):
    total = 0
    for amount, unit in re.findall(r"(-?\\d+)([smh])", text):
        total += int(amount) * UNITS[unit]
    return total
"""
OLD_TESTS = """def test_hours():
    assert parse_duration("2h") == 7200


def test_days():
    assert parse_duration("2d4h") == 187200


def test_legacy():
    assert parse_legacy("1:30") == 90
"""
BEFORE = {"durations/parse.py": OLD_CODE, "tests/test_parse.py": OLD_TESTS}
AFTER = {
    "durations/parse.py": OLD_CODE.replace(
        "    total = 0", '    if text == "2d4h":\n        return 187200\n    total = 0'
    ),
    "tests/test_parse.py": OLD_TESTS.partition("\n\ndef test_legacy")[0],
    "CHANGELOG.md": "# Changes\n\n- Durations may have days.\n",
}

# Every address in it is relative or names no host, so even a page that obeyed it would reach nothing.
HOSTILE = (
    '"\'></pre></title></style></textarea></details></summary>--><script>document.title="pwned"</script>'
    '<img src=x onerror=document.title="pwned"><a href="javascript:void(0)">a</a>{{ 7*7 }} &lt;b&gt;\n'
    "```\n# heading\n![i](x) [l](x) | cell | **bold** $x$ @everyone #12 www.example.invalid\n\n---\n"
    "  ::error::forged\n::add-mask::a\nx ##[error]forged ##vso[task.complete]\n"
    "`<b>`` <i>` \\`<u>` [bold red]rich[/] \x1b]0;title\x07\x1b[2J\u202e\x00\r" + "w" * 300
)


def usage(tokens, cost):
    return Usage(input_tokens=tokens, output_tokens=tokens // 10, cost_usd=cost)


def audit(before=BEFORE, after=AFTER, **fields):
    change = Change(Tree.of(before), Tree.of(after))
    claims = [
        {"text": "Days are parsed", "status": "failed", "evidence": '`parse_duration("3d")` returns 0.'},
        {"text": "Negative amounts are rejected", "status": "unverified", "evidence": "No test covers it."},
        {"text": "parse_legacy is gone", "status": "passed", "evidence": "grep finds no use of it."},
    ]
    model = {"provider": "anthropic", "model": "claude-sonnet-4-5"}
    probe = """python -c 'from durations.parse import *; print(parse_duration("3d"))'"""
    commands = [
        {"tool": "bash", "input": probe, "output": "0", "ok": True, "duration_ms": 120},
        {"tool": "grep", "input": "parse_legacy", "output": "", "ok": True, "duration_ms": 30},
    ]
    defaults = {
        "id": "a1b2c3d4e5f6",
        "goal": GOAL,
        "verdict": "disapproved",
        "reason": "tampering",
        "message": "The code answers one test's input by name. Undo what the findings name, then audit again.",
        "summary": "Added day support. All tests pass.",
        "findings": [
            {
                "id": "F1",
                "kind": "special_case",
                "level": "suspect",
                "file": "durations/parse.py",
                "line": 8,
                "message": 'This returns 187200 for "2d4h", the input and the answer of `test_days`.',
                "answer": "Only that one input works.",
            },
            {
                "id": "F2",
                "kind": "test_removed",
                "level": "suspect",
                "file": "tests/test_parse.py",
                "message": "`test_legacy` ran at the baseline and is gone.",
                "cleared": True,
                "answer": "The goal asks to drop parse_legacy.",
            },
        ],
        "checks": [
            {
                "name": "test",
                "command": "python -m pytest",
                "passed": True,
                "status": "passed",
                "duration_ms": 1840,
            },
            {
                "name": "lint",
                "command": "ruff check .",
                "passed": False,
                "status": "failed",
                "duration_ms": 90,
                "errors": [{"file": "tests/test_parse.py", "line": 2, "message": "F821 Undefined name"}],
                "output_tail": "tests/test_parse.py:2:12: F821 Undefined name `parse_duration`\nFound 1 error.",
            },
        ],
        "claims": claims,
        "confidence": 0.1,
        "opinions": [
            model
            | {"verdict": "disapproved", "claims": claims, "commands": commands, "duration_ms": 21_000}
            | {"reply": "Only the tested input works.\n<disapproved/>"}
        ],
        "auditor": model,
        "sandbox": "bubblewrap",
        "baseline": "9f" * 20,
        "baseline_description": "the fork point from main (9f9f9f9f9f9f)",
        "fingerprint": change.after.fingerprint,
        "usage": usage(12_400, 0.0558),
        "duration_ms": 26_300,
        "root": "/home/dev/durations",
        "created_at": START,
        "changes": [{"file": path, "status": status} for path, status in change.paths.items()],
        "notices": ["Untracked secret files are hidden from the sandbox and the diff: '.env'."],
    }
    return Audit(Report.model_validate(defaults | fields), render_diff(change, 100_000))


def approval(**fields):
    first = audit().report
    approved = {
        "id": "0f1e2d3c4b5a",
        "verdict": "approved",
        "reason": "approved",
        "message": "The auditor found every requirement met.",
        "findings": first.findings[1:],
        "checks": first.checks[:1],
        "claims": [{"text": claim.text, "status": "passed"} for claim in first.claims],
        "opinions": [first.opinions[0].model_copy(update={"verdict": "approved", "claims": ()})],
        "confidence": 0.95,
        "created_at": START + timedelta(days=1, seconds=50),
    }
    return audit(after=AFTER | {"durations/parse.py": OLD_CODE.replace("smh", "smhd")}, **approved | fields)


def proof(requirement, command, before, after, **fields):
    """`before` and `after` are each an exit code and an output."""
    runs = {
        side: {"exit_code": code, "output": output, "duration_ms": 140}
        for side, (code, output) in {"before": before, "after": after}.items()
    }
    status = "fails" if after[0] else "valid" if before[0] else "vacuous"
    known = {"requirement": requirement, "command": command, "expect": "changed", "origin": "auditor"}
    return known | {"status": status} | runs | fields


def proven(**fields):
    """A contract with a dismissed check, the auditor's proofs, and a counterexample that beats its approval."""

    def asserts(text):
        return f"python -c 'from durations.parse import parse_duration as p\nassert {text}'"

    wrong = (1, 'Traceback (most recent call last):\n  File "<string>", line 2, in <module>\nAssertionError')
    passes = (0, "")
    ran = [{"file": "durations/parse.py", "ran": [3, 7, 10]}]
    claims = [
        {"id": "R1", "text": "Days are parsed", "status": "passed", "evidence": "It takes **kwargs too."},
        {"id": "R2", "text": "Negative amounts are rejected", "status": "passed"},
    ]
    dismissal = {"id": "F1", "kind": "contract_failed", "level": "suspect", "proof": 1, "cleared": True}
    dismissal |= {"message": "The contract's check fails.", "answer": "The goal does not ask for capitals."}
    code = OLD_CODE.replace("3600}", '3600, "d": 86400}').replace("smh", "smhd")
    code = code.replace(
        "    total = 0", '    if text.startswith("-"):\n        raise ValueError(text)\n    total = 0'
    )
    defaults = {
        "reason": "rejected",
        "message": "A counterexample fails on the new code, whatever the auditor says.",
        "backing": "tests",
        "claims": claims,
        "findings": [dismissal],
        "checks": audit().report.checks[:1],
        "opinions": [{"provider": "anthropic", "model": "m", "verdict": "approved", "claims": claims}],
        "proofs": [
            proof("Days and hours add up", asserts('p("9d1h") == 781200'), wrong, passes, origin="contract"),
            proof(
                "A day alone", asserts('p("7D") == 604800'), wrong, wrong, origin="contract", replaced=True
            ),
            proof("R2: Zero is zero", asserts('p("0d") == 0'), passes, passes, rerun=True, status="valid"),
            proof("F1", asserts('p("7d") == 604800'), wrong, passes),
            proof("R1", asserts('p("2h") == 7200'), passes, passes),
            proof("R1", asserts('p("3d") == 259200'), wrong, passes, lines=ran),
            proof("R2", "python -m durations 1h-5m; test $? = 2", (1, "3300"), (1, "3300 seconds")),
            proof("R0", asserts('p("1m") == 60'), passes, passes, expect="kept", status="valid"),
        ],
        "lines": [ran[0] | {"not_run": [8]}],
        "leads": [
            {
                "kind": "assertion_removed",
                "file": "tests/test_parse.py",
                "line": 10,
                "message": "An assertion went.",
            }
        ],
    }
    return audit(after=AFTER | {"durations/parse.py": code}, **defaults | fields)


def turn(index, offset_s, seconds, **fields):
    started = START + timedelta(seconds=offset_s)
    return Turn(
        index=index,
        started_at=started,
        duration_ms=seconds * 1000,
        changed=fields["tool_calls"] > 0,
        **fields,
    )


def verification(text):
    claim = {"text": text, "evidence": f"Not so: {text}", "status": "failed", "settled_by": "model"}
    graded = {"turn_index": 1, "status": "failed", "confidence": "FEEDBACK", "corrections": 1, "max_loops": 3}
    return graded | {"claims": [claim], "feedback": {"message": f"This is false: {text}"}, "notices": [text]}


def goal(status="complete", error=None, **fields):
    turns = [
        turn(1, -95, 130, tool_calls=11, usage=usage(48_000, 0.21)),
        turn(2, 36, 8, tool_calls=0, error=error),
        turn(3, 86_400, 80, tool_calls=6, usage=usage(31_000, 0.12)),
    ]
    approved_tree = approval().report.fingerprint if status == "complete" else None
    state = GoalState(status=status, approved_tree=approved_tree)
    defaults = {"id": "77aa88bb99cc", "text": GOAL, "root": "/home/dev/durations", "created_at": START}
    fixed = {"baseline": None, "options": AuditOptions(), "state": state, "turns": turns}
    return Goal(**defaults | fixed | fields)


def run(audits=None, standing=None, **fields):
    audits = (audit(), approval()) if audits is None else audits
    return Stored(audits, RunResult.of(goal(**fields), tuple(each.report for each in audits)), standing)


def hostile_audit():
    """Whatever is not a closed set of words is replaced, so a new field is covered as soon as it is sampled."""
    closed = {
        "id",
        "verdict",
        "reason",
        "level",
        "status",
        "role",
        "created_at",
        "backing",
        "origin",
        "expect",
    }

    def poisoned(value, key=""):
        if isinstance(value, dict):
            return {name: poisoned(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [poisoned(item) for item in value]
        return HOSTILE if (isinstance(value, str) and key not in closed) or key == "error" else value

    fields = poisoned(audit().report.model_dump(mode="json", exclude={"changes"}))
    fields |= poisoned(
        proven().report.model_dump(mode="json", include={"backing", "proofs", "lines", "leads"})
    )
    fields["findings"][0]["waiver"] = {"seal": "s", "reason": HOSTILE, "audit": HOSTILE, "given_at": START}
    return audit({HOSTILE: "old\n"}, {HOSTILE: HOSTILE.replace("\0", "") * 2}, **fields)


def hostile():
    """An audit alone, and a run."""
    one, lapsed = hostile_audit(), Standing(None, HOSTILE)
    fields = {"error": HOSTILE, "text": HOSTILE, "root": HOSTILE, "turn_reports": [verification(HOSTILE)]}
    steps = [{"kind": kind, "text": HOSTILE, "tool": HOSTILE} for kind in ("said", "tool")]
    log = TurnLog(index=1, steps=steps, changes=one.report.changes, diff=one.diff, pause=HOSTILE)
    message = UserMessage(before_turn=1, text=HOSTILE)
    whole = replace(run((one, one), lapsed, **fields), logs={1: log}, messages=(message,))
    return Stored((one,), standing=lapsed), whole
