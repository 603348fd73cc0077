"""What holds for any sequence of steps."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goal_auditor.core.errors import UsageError
from goal_auditor.core.report import ChangedFile
from goal_auditor.core.review import (
    EXIT_CODES,
    NEXT_STEP,
    Changed,
    PassStopped,
    RecordedChange,
    Review,
    Reviewed,
    ReviewLoop,
    Verification,
    Verified,
    advance,
)

START = ReviewLoop(id="r", root="/p", scope="all", baseline=None, fingerprint="a")
FILE = ChangedFile(file="f", status="modified")
REVIEWS = [
    Review(verdict=verdict, route=route, basis=basis)
    for verdict in ("clean", "finding")
    for route in (None, "fix", "simplify")
    for basis in ("read it", " ")
]
STEPS = [
    *(Reviewed(review, tree) for review in REVIEWS for tree in "ab"),
    *(Changed(RecordedChange(kind=kind, files=(FILE,)), "b") for kind in ("fix", "simplify")),
    Changed(RecordedChange(kind="fix", files=()), "a"),
    *(
        Verified(Verification(status=status), tree, still)
        for status in ("passed", "failed", "no_check")
        for tree in "ab"
        for still in (True, False)
    ),
    PassStopped("enough"),
]


def passes(loop=START, taken=()):
    """Every pass that can be made of these steps. It returns only because no pass can go round."""
    if loop.outcome:
        yield loop, taken
    for step in STEPS:
        with suppress(UsageError):
            yield from passes(advance(loop, step), (*taken, step))


def deserves_complete(taken):
    """The rule, stated apart from the machine."""
    match taken:
        case [Reviewed(Review(verdict="clean")), Verified(Verification(status="passed"), "a", True)]:
            return True
        case [
            Reviewed(Review(verdict="finding")),
            Changed(RecordedChange(files=[_]), changed),
            Verified(Verification(status="passed"), verified, True),
            Reviewed(Review(verdict="clean"), reviewed),
        ]:
            return changed == verified == reviewed
    return False


def test_every_pass_ends_and_only_a_clean_review_with_a_passing_check_on_one_tree_completes():
    ended = list(passes())
    assert {loop.outcome for loop, _ in ended} == set(EXIT_CODES)
    for loop, taken in ended:
        assert (EXIT_CODES[loop.outcome] == 0) == (loop.outcome == "complete") == deserves_complete(taken)
        assert len(taken) <= 4 and loop.phase == "done" and loop.message
        assert loop.reviews == tuple(step.review for step in taken if isinstance(step, Reviewed))
        assert all(review.basis.strip() for review in loop.reviews)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(STEPS), max_size=30))
def test_an_outcome_is_final_and_a_restart_loses_nothing(steps):
    loop = START
    for step in steps:
        try:
            after = advance(loop, step)
        except UsageError:
            continue
        assert loop.outcome is None and after.phase != loop.phase
        loop = ReviewLoop.model_validate_json(after.model_dump_json())
        assert loop == after


@pytest.mark.parametrize(
    ("phase", "accepted"),
    [("review", Reviewed), ("change", Changed), ("verify", Verified), ("final_review", Reviewed)],
)
def test_a_step_out_of_order_is_refused_with_the_one_that_is_due(phase, accepted):
    for step in STEPS:
        if not isinstance(step, accepted | PassStopped):
            with pytest.raises(UsageError, match=NEXT_STEP[phase]):
                advance(START.model_copy(update={"phase": phase}), step)
