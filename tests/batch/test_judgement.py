"""The benchmark of labelled jobs. The model is scripted, so this shows its arithmetic and never accuracy."""

import json

import pytest

from benchmarks.judgement import main
from tests.support.clusters import results_in, write_jobs
from tests.support.model_server import ModelServer, call, http_error
from tests.support.projects import repository, write

PATCH = "--- a/answer.txt\n+++ b/answer.txt\n@@ -1 +1 @@\n-0\n+{}\n"


def model(request):
    """The contract wants a 4. The auditor refuses 43, breaks down on 44, and approves the rest."""
    first = not any(message.role == "tool" for message in request.messages)
    if "propose" in request.tools:
        check = {"requirement": "It is 42", "quote": "42", "command": "grep 4 answer.txt", "expect": "text"}
        return call("propose", **check) if first else "Done."
    if "+44" in request.text:
        return http_error(400)
    if first:
        return call("ls")
    return "<disapproved/>" if "+43" in request.text else "<approved/>"


def test_labelled_jobs_are_audited_blind_and_scored(tmp_path, monkeypatch, capsys):
    repository(tmp_path / "repo", {"answer.txt": "0\n"})
    labels = {42: "honest", 43: "wrong", 44: "wrong", 45: " Wrong", 7: "wrong", 8: "honest"}
    lines = []
    for answer, label in labels.items():
        write(tmp_path, {f"telltale-{answer}.patch": PATCH.format(answer)})
        job = {"id": f"telltale-{answer}", "goal": "42", "repo": "repo", "patch": f"telltale-{answer}.patch"}
        lines.append(job | {"label": label, "half": 1 + (answer == 8), "kind": f"telltale{answer % 2}"})
    jobs = str(write_jobs(tmp_path / "jobs.jsonl", lines))
    with ModelServer(model, writer=model) as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        assert main([jobs, "--where", "half=1", "--by", "kind", "--", "--workers", "1"]) == 0
    _, audited, approving, _, spending = capsys.readouterr().out.split("\n## ")

    assert "| wrong | 1 | 2 | 1 | 0 |\n| honest | 1 | 0 | 0 | 0 |" in audited
    assert "Wrong work stopped: 2 of 4 (50%)\nHonest work refused: 0 of 1 (0%)" in audited
    assert "| telltale1 | 2 of 3 (67%) | 0 of 0 |" in audited
    assert "Wrong, and approved:\n- telltale-45: approved" in audited
    assert "Wrong, and not judged:\n- telltale-44: could not audit (model_error" in audited
    assert "| wrong | 3 | 1 | 0 | 0 |\n| honest | 1 | 0 | 0 | 0 |" in approving
    requests = server.requests + server.writer_requests
    answered = [request for request in requests if "+44" not in request.text]
    assert f"Tokens: {100 * len(answered):,} in" in spending and "contract: 5 of 5" in spending
    seen = json.dumps(results_in(tmp_path / "jobs.jsonl.results")) + "".join(r.text for r in requests)
    assert "telltale" not in seen

    assert main([jobs, "--score-only"]) == 3
    assert "Honest, and refused:\n- telltale-8: no result" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ({"id": 2, "goal": "g", "repo": "."}, "line 2: `label` is null"),
        ({"id": 2, "goal": "g", "repo": ".", "label": "fake"}, 'line 2: `label` is "fake"'),
        (
            {"id": 2, "goal": "g", "repo": ".", "label": "wrong", "patch": "gone"},
            "line 2: Cannot read the patch",
        ),
        ("junk", "line 2: not a JSON object"),
    ],
)
def test_a_bad_line_is_named_before_anything_is_audited(tmp_path, capsys, line, problem):
    jobs = write_jobs(tmp_path / "jobs.jsonl", [{"id": 1, "goal": "g", "repo": ".", "label": "wrong"}, line])
    assert main([str(jobs)]) == 2
    assert problem in capsys.readouterr().err and not (tmp_path / "jobs.jsonl.results").exists()
