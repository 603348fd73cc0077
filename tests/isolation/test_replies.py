"""The framing of the runner's replies, however the stream is split."""

from hypothesis import given
from hypothesis import strategies as st

from goal_auditor.isolation.runner import ShellReply

outputs = st.lists(st.binary(max_size=80) | st.just(b"0" * 32 + b" 0\n")).map(b"".join)


def feed(reply, stream, size):
    for start in range(0, len(stream), size):
        reply.feed(stream[start : start + size])


@given(outputs, st.integers(0, 255), st.integers(0, 200), st.integers(1, 100))
def test_the_status_and_both_ends_come_through(output, status, limit, size):
    reply = ShellReply(limit)
    token = reply.token.encode()
    feed(reply, b"%b%b %d\n%b 137\n" % (output, token, status, token), size)
    assert (reply.status, reply.dropped) == (status, max(0, len(output) - limit))
    assert reply.take() == output[: limit // 2] + output[limit // 2 + reply.dropped :]


@given(outputs, st.integers(1, 100))
def test_nothing_but_the_whole_token_and_status_ends_a_reply(output, size):
    reply = ShellReply(1 << 20)
    token = reply.token.encode()
    feed(reply, output + token[:-1] + b" 0\n" + token + b" 0", size)
    assert reply.status is None
    assert reply.token not in reply.text()
