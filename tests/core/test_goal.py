"""A goal's state machine."""

from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goal_auditor.agents.base.tools import is_real_work
from goal_auditor.core.goal import (
    Audited,
    Caps,
    GoalState,
    Halted,
    Resumed,
    Spent,
    ToolUsed,
    TurnEnded,
    advance,
)
from goal_auditor.core.reason import Reason

TOOL = ToolUsed()
YES, NO = Audited(Reason.APPROVED, "a"), Audited(Reason.REJECTED, "a")
FAULT = Audited(Reason.MODEL_ERROR, "a")
IDLE, EDITED = TurnEnded("a", changed=False), TurnEnded("b", changed=True)
CRASHED = TurnEnded("a", changed=False, error="boom")


def outcome(happenings, **caps):
    state = reduce(lambda state, one: advance(state, one, Caps(**caps)), happenings, GoalState())
    return state.pause_reason or state.status


@pytest.mark.parametrize(
    ("happenings", "caps", "expected"),
    [
        ([YES], {}, "open"),
        ([YES, IDLE], {}, "complete"),
        ([YES, CRASHED], {}, "complete"),
        ([YES, EDITED], {}, "open"),
        ([YES, EDITED, IDLE], {}, "open"),
        ([YES, NO, IDLE], {}, "open"),
        ([YES, Halted("aborted"), IDLE], {}, "aborted"),
        ([YES, Halted("blocked"), IDLE], {}, "blocked"),
        ([NO, NO], {}, "open"),
        ([NO, NO, NO], {}, "rejections"),
        ([NO, IDLE, NO, IDLE, NO], {}, "rejections"),
        ([NO, NO, TOOL, NO, NO], {}, "open"),
        ([NO, NO, FAULT], {}, "audit_error"),
        ([FAULT, FAULT, NO], {}, "rejections"),
        ([NO, NO, NO, YES, IDLE], {}, "rejections"),
        ([IDLE] * 3, {}, "empty_continuations"),
        ([IDLE, IDLE, TOOL, IDLE, IDLE], {"stalled_turns": 9}, "open"),
        ([IDLE, IDLE, NO, IDLE], {}, "open"),
        ([TOOL, IDLE] * 5, {}, "stalled"),
        ([TOOL, IDLE] * 4 + [TOOL, EDITED, TOOL, IDLE], {}, "open"),
        ([CRASHED] * 2, {"empty_turns": 1}, "open"),
        ([CRASHED] * 3, {}, "agent_error"),
        ([CRASHED, CRASHED, TOOL, IDLE, CRASHED], {}, "open"),
        ([TOOL, EDITED] * 2, {"turns": 2}, "limit"),
        ([YES, IDLE], {"turns": 1, "audits": 1}, "complete"),
        ([YES, EDITED], {"audits": 1}, "limit"),
        ([NO, TOOL, NO], {"audits": 2}, "limit"),
        ([Spent(0.5), Spent(0.5)], {"cost_usd": 1}, "limit"),
        ([NO, NO, NO, Resumed(), NO, NO], {}, "open"),
    ],
)
def test_examples(happenings, caps, expected):
    assert outcome(happenings, **caps) == expected


trees = st.sampled_from(["a", "b", None])
work = st.one_of(
    st.just(TOOL),
    st.builds(Audited, st.just(Reason.APPROVED) | st.sampled_from(Reason), trees),
    st.builds(TurnEnded, trees, st.booleans(), st.sampled_from([None, "boom"]), st.booleans()),
    st.builds(Spent, st.floats(0, 2)),
)
anything = work | st.just(Resumed()) | st.builds(Halted, st.sampled_from(["blocked", "aborted", "escalated"]))
small = st.integers(1, 6)
all_caps = st.builds(Caps, small, small, small, small, small, st.none() | st.floats(0.1, 5))


@settings(max_examples=1000)
@given(st.lists(anything, max_size=25), all_caps)
def test_only_an_approval_of_the_final_tree_completes(happenings, caps):
    state, approved = GoalState(), set()
    for happening in happenings:
        state = advance(state, happening, caps)
        if state.status == "complete":
            assert isinstance(happening, TurnEnded) and happening.fingerprint in approved - {None}
            return
        if isinstance(happening, Audited) and happening.reason == "approved":
            approved.add(happening.fingerprint)
        elif isinstance(happening, Halted | Resumed | TurnEnded) and not getattr(
            happening, "corrected", False
        ):
            approved.clear()


@settings(max_examples=500)
@given(st.lists(work, max_size=40), all_caps)
def test_an_open_goal_is_within_every_cap(happenings, caps):
    state = GoalState()
    for happening in happenings:
        state = advance(state, happening, caps)
        counts = state.counts
        assert state.status != "open" or (
            counts.turns < caps.turns
            and counts.audits < caps.audits
            and counts.rejections < caps.rejections
            and counts.empty_turns < caps.empty_turns
            and counts.stalled_turns < caps.stalled_turns
        )


@pytest.mark.parametrize(
    "command",
    [
        "goal-auditor update-goal complete",
        'cd /src && /usr/bin/goal-auditor update-goal complete --summary "a; b && c" 2>&1 | tail -5',
        "goal-auditor goal; echo $?",
        "bash -lc 'goal-auditor update-goal complete'",
        "X=1 timeout 60 python3 -m goal_auditor update-goal blocked",
        'goal-auditor update-goal complete \\\n  --summary "two\nlines"',
    ],
)
def test_a_command_that_only_claims_is_not_work(command):
    assert not is_real_work("bash", command)


@pytest.mark.parametrize(
    "command",
    [
        "pytest && goal-auditor update-goal complete",
        "echo fix > a.py\ngoal-auditor update-goal complete",
        "echo goal-auditor update-goal",
        "goal-auditor checks",
        "echo 'unclosed",
    ],
)
def test_any_other_command_is_work(command):
    assert is_real_work("bash", command)


def test_goal_tools_are_not_work_under_any_client_prefix():
    names = [
        "get_goal",
        "update_goal",
        "mcp__goal__update_goal",
        "goal_update_goal",
        "mcp__goal-auditor__get_goal",
    ]
    assert not any(map(is_real_work, names))
    assert is_real_work("edit") and is_real_work("mcp__jira__update_goal")
