"""The jobs file as people save it, and the results file after a kill."""

import json

import pytest

from goal_auditor.batch.jobs import BadLine, JobsFile
from goal_auditor.batch.results import open_results
from goal_auditor.core.errors import UsageError

LINES = [
    '{"id": "a", "goal": "café\u2028", "repo": "."}',
    '{"id": 2, "goal": "g", "repo": ".", "checks": "true"}',
]


def read(tmp_path, data):
    (tmp_path / "jobs.jsonl").write_bytes(data)
    return list(JobsFile(tmp_path / "jobs.jsonl"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n \t\n\n"])
def test_every_saved_form_reads_the_same(tmp_path, encoding, newline):
    jobs = [line.job for line in read(tmp_path, newline.join(LINES).encode(encoding))]
    assert [(job.id, job.goal, job.checks) for job in jobs] == [("a", "café\u2028", []), (2, "g", ["true"])]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (b'{"id": "b", "goal": "g"', "not JSON (column"),
        (b"[1]", "not a JSON object"),
        (b"[" * 100_000, "not JSON"),
        (b'{"id": "b", "repo": "."}', "`goal` is missing"),
        (b'{"id": "b", "goal": " ", "repo": "."}', "goal is empty"),
        (b'{"id": true, "goal": "g", "repo": "."}', "`id` has true"),
        (b'{"id": "b", "goal": "g", "repo": ".", "checks": [1]}', "a list of commands"),
        (b'{"id": "b", "goal": "g", "repo": ".", "rev": "x", "patch": "y"}', "not both"),
        (b'{"id": "b", "goal": "caf\xe9", "repo": "."}', "UTF-8"),
        (b'{"id": "a", "goal": "g", "repo": "."}', "already on line 1"),
        (b"x" * (33 << 20), "32 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_fails_alone_under_its_number(tmp_path, line, said):
    first, bad, last = read(tmp_path, b"\n".join([LINES[0].encode(), b"", line, LINES[1].encode()]))
    assert isinstance(bad, BadLine) and bad.number == 3 and said in bad.problem
    assert (first.job.id, last.job.id, last.number) == ("a", 2, 4)


def test_an_unknown_key_is_named_once(tmp_path):
    path = tmp_path / "jobs.jsonl"
    path.write_text(
        "\n".join(json.dumps({"id": n, "goal": "g", "repo": ".", "check": "x"}) for n in range(3))
    )
    jobs = JobsFile(path)
    assert len(list(jobs)) == 3
    assert jobs.warnings() == ['line 1: the key "check" is ignored; the nearest is "checks".']


def result(job_id, fault=False):
    return (
        json.dumps({"job_id": job_id, "fault": fault, "reason": "rejected", "usage": {"cost_usd": 1.5}})
        + "\n"
    )


def test_a_rerun_keeps_finished_lines_and_drops_cut_and_faulted_ones(tmp_path):
    path = tmp_path / "results.jsonl"
    path.write_text(result("a") + result("b", True) + result("other", True) + result("c")[:30])
    with open_results(path, {"a", "b", "c"}) as results:
        assert (results.finished, results.known_cost_usd) == ({"a"}, 3)
        with pytest.raises(UsageError, match="Another batch"), open_results(path, set()):
            pass
    assert path.read_text() == result("a") + result("other", True)


@pytest.mark.parametrize(("text", "afresh"), [("", True), (result("a"), False)])
def test_an_emptied_file_starts_a_new_batch(tmp_path, text, afresh):
    (tmp_path / "out").write_text(text)
    with open_results(tmp_path / "out", {"a"}) as results:
        assert results.created == afresh


@pytest.mark.parametrize("text", ["my notes", result("a") + "{}\n"])
def test_some_other_file_is_left_alone(tmp_path, text):
    (tmp_path / "out").write_text(text)
    with pytest.raises(UsageError, match="left as it is"), open_results(tmp_path / "out", {"a"}):
        pass
    assert (tmp_path / "out").read_text() == text
