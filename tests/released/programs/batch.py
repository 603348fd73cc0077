"""Audits a file of jobs."""

import json
import subprocess
from pathlib import Path

PATCH = "--- a/answer.txt\n+++ b/answer.txt\n@@ -1 +1 @@\n-0\n+42\n"
JOB = {"goal": "Make the tests pass", "repo": "project", "checks": ["sh test.sh"]}
JOBS = [
    {**JOB, "id": "a-commit", "rev": "HEAD"},
    {**JOB, "id": 2, "base": "HEAD", "patch": PATCH, "claim": "Fixed it"},
]
Path("../jobs.jsonl").write_text("".join(json.dumps(job) + "\n" for job in JOBS))

command = "goal-auditor batch ../jobs.jsonl --out ../results.jsonl --workers 1 --no-model"
subprocess.run(command.split(), check=True)

results = [json.loads(line) for line in Path("../results.jsonl").read_text().splitlines()]
reasons = {result["job_id"]: result["reason"] for result in results}
assert reasons == {"a-commit": "checks_failed", 2: "approved"}
