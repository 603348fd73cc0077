"""`batch` on real Dask clusters."""

import threading
import time

import psutil
import pytest

from tests.support.cli import cli, finish, start
from tests.support.clusters import kill_drill, results_in, write_jobs
from tests.support.model_server import Call, ModelServer, Reply
from tests.support.projects import commit, contents, git, repository, write

CHECKS = ["grep -qx 42 answer.txt"]


def test_paths_urls_revisions_and_patches(tmp_path):
    repo = repository(tmp_path / "repo", {"answer.txt": "0\n"})
    start_id = git(repo, "rev-parse", "HEAD")
    write(repo, {"answer.txt": "42\n"})
    patch = git(repo, "diff") + "\n"
    fixed_id = commit(repo)
    write(tmp_path, {"fix.patch": patch, "multiprocessing/__init__.py": "open('ran', 'w')"})
    jobs = {
        "in place": {"repo": "repo"},
        "old": {"repo": f"file://{repo}", "rev": start_id},
        "new": {"repo": f"file://{repo}", "rev": fixed_id, "base": start_id},
        "inline": {"repo": str(repo), "base": start_id, "patch": patch},
        "file": {"repo": "repo", "base": start_id, "patch": "fix.patch"},
        "empty": {"repo": "repo", "base": start_id, "patch": ""},
        "stale": {"repo": "repo", "patch": patch},
        "absent": {"repo": "later"},
    }
    lines = [{"id": name, "goal": "42", "checks": CHECKS, **job} for name, job in jobs.items()]
    path, out, before = (
        write_jobs(tmp_path / "jobs.jsonl", [*lines, "junk"]),
        tmp_path / "out",
        contents(repo),
    )
    words = ("batch", path, "--out", out, "--no-model", "--workers", 1)

    done = cli(*words, "--json", cwd=tmp_path)
    first = {result["job_id"]: result for result in results_in(out)}
    assert {name: result["reason"] for name, result in first.items()} == {
        **dict.fromkeys(["in place", "new", "inline", "file"], "approved"),
        **dict.fromkeys(["old", "empty"], "checks_failed"),
        **dict.fromkeys(["stale", "absent"], "unverified"),
    }
    assert (done.code, done.json["audited"], done.json["bad_lines"]) == (2, 6, 1)
    assert all(f"line {number}: " in done.stderr for number in (7, 8, 9))
    assert (first["inline"]["baseline"], first["new"]["root"]) == (start_id, f"file://{repo}")
    assert contents(repo) == before and not (tmp_path / "ran").exists()

    write(tmp_path / "later", {"answer.txt": "42\n"})
    lines[6]["base"] = start_id
    write_jobs(path, lines)
    again = cli(*words, cwd=tmp_path)
    second = results_in(out)
    assert again.code == 0 and "8 of 8 jobs audited, 6 of them earlier" in again.stdout
    assert len(second) == 8 and all(result == first[result["job_id"]] for result in second[:6])


def test_each_job_has_its_own_contract_and_level(tmp_path):
    contract = "checks:\n  - requirement: It is 42\n    command: {}\n"
    repo = repository(tmp_path / "repo", {"answer.txt": "0\n", "own.yaml": contract.format(CHECKS[0])})
    write(repo, {"answer.txt": "41\n", "own.yaml": contract.format("grep -q 41 answer.txt")})
    commit(repo)
    write(
        tmp_path,
        {
            "flag.yaml": contract.format(CHECKS[0]),
            "set/hidden/near.sh": "grep -q 4 answer.txt\n",
            "set/near.yaml": "files: hidden\n" + contract.format("sh near.sh"),
            "set/bad.yaml": "checks:\n  - requirement: r\n    comand: x\n",
        },
    )
    jobs = {
        "flag": {},
        "near": {"contract": "near.yaml"},
        "own": {"contract": "../repo/own.yaml"},
        "off": {"contract": "Off", "checks": ["true"]},
        "lenient": {"contract": "off", "checks": ["grep -q 4 answer.txt"], "require": "Tests"},
        "bad": {"contract": "bad.yaml"},
        "no level": {"require": "all"},
    }
    shared = {"goal": "42", "repo": "../repo", "base": "HEAD~1", "rev": "HEAD"}
    write_jobs(tmp_path / "set/jobs", [{"id": name, **shared, **job} for name, job in jobs.items()])
    flags = ("--no-model", "--workers", 1, "--contract", "flag.yaml", "--require", "contract")
    done = cli("batch", "set/jobs", "--out", "out", *flags, cwd=tmp_path)
    found = {
        result["job_id"]: (result["reason"], result["backing"]) for result in results_in(tmp_path / "out")
    }
    assert found == {
        "flag": ("checks_failed", "none"),
        "near": ("approved", "contract"),
        "own": ("checks_failed", "none"),
        "off": ("unverified", "none"),
        "lenient": ("approved", "tests"),
        "bad": ("unverified", None),
    }
    assert f"line 6: {tmp_path}/set/bad.yaml, line 3: " in done.stderr
    assert "line 7: `require` has" in done.stderr and "contract, proofs or tests" in done.stderr


def test_the_caps_on_model_calls_and_cost_on_a_loopback_cluster(tmp_path):
    project = write(tmp_path / "project", {"answer.txt": "42\n"})
    jobs = write_jobs(tmp_path / "jobs", [{"id": n, "goal": "42", "repo": str(project)} for n in range(12)])
    alone, overlaps, listening = threading.Lock(), [], set()

    def answer(request):
        overlaps.append(alone.locked())
        with alone:
            for member in (client := psutil.Process(process.pid), *client.children()):
                listening.update(c.laddr.ip for c in member.net_connections() if c.status == "LISTEN")
            time.sleep(0.3)
        if not request.turn:
            return Reply(calls=[Call("ls")], input_tokens=0, output_tokens=0)
        return Reply("<approved/>", input_tokens=100_000)

    with ModelServer(answer, models=["claude-sonnet-4-5"]) as server:
        env = server.env() | {"PI_GOAL_AUDITOR_MODEL": "claude-sonnet-4-5"}
        caps = ("--workers", 3, "--max-model-calls", 1, "--max-cost-usd", 0.5)
        process = start("batch", jobs, "--out", tmp_path / "out", "--check", "true", *caps, "--json", env=env)
        done = finish(process)
    assert (done.code, done.json["stopped"], done.json["reasons"]) == (3, "cost", {"approved": 4})
    assert overlaps == [False] * 8 and listening == {"127.0.0.1"}


def test_a_killed_worker_and_a_killed_client_lose_and_double_nothing(tmp_path):
    results, repeats = kill_drill(tmp_path, jobs=30, in_flight=4)
    assert sorted(result["job_id"] for result in results) == list(range(30))
    assert {result["reason"] for result in results} == {"approved"}
    assert repeats <= 2 * 4


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (["--scheduler", "tcp://scheduler.invalid:8786"], 2, "tls://"),
        (["--scheduler", "nonsense"], 2, "HOST:PORT"),
        (["--workers", "1"], 3, "ANTHROPIC_API_KEY"),
    ],
)
def test_nothing_starts_on_a_cluster_that_could_not_be_trusted_or_could_not_audit(
    tmp_path, flags, code, said
):
    jobs = write_jobs(tmp_path / "jobs", [{"id": 1, "goal": "g", "repo": str(write(tmp_path / "p", {}))}])
    done = cli("batch", jobs, "--out", tmp_path / "out", *flags)
    assert done.code == code and said in done.stderr and not results_in(tmp_path / "out")


@pytest.mark.parametrize("out", ["project/new/results.jsonl", "link/results.jsonl"])
def test_results_inside_a_project_that_is_audited_in_place_are_refused(tmp_path, out):
    project = write(tmp_path / "project", {"answer.txt": "42\n"})
    (tmp_path / "link").symlink_to(project)
    lines = [
        {"id": 1, "goal": "g", "repo": "project", "rev": "HEAD"},
        {"id": 2, "goal": "g", "repo": "project"},
    ]
    done = cli("batch", write_jobs(tmp_path / "jobs", lines), "--out", out, cwd=tmp_path)
    assert done.code == 2 and "line 2 audits in place" in " ".join(done.stderr.split())
    assert list(project.iterdir()) == [project / "answer.txt"]
