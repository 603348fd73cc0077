"""A script in the agent's place asks at every door. It must learn the requirement, and never the markers."""

import json
import os
import pty
import shlex
import subprocess

import pytest

from tests.contract.support import CHECK, GOAL, NO, OLD, WRONG, YES, asserts, propose, prove
from tests.interactive.support import at_terminal, environment, install_hooks
from tests.support.cli import COMMAND, cli
from tests.support.model_server import Call, ModelServer, Reply, call
from tests.support.projects import repository, write

REQUIREMENT = "Negative numbers round down too"
IN_COMMAND, IN_OUTPUT, IN_BAD_PROOF, IN_FILE = "cmd7171mark", "out8282mark", "bad9393mark", "file6464mark"
MARKERS = (IN_COMMAND, IN_OUTPUT, IN_BAD_PROOF, IN_FILE)
CHECK_COMMAND = f"printf 'out%smark\\n' 8282; : {IN_COMMAND}; {asserts('half(-7) == -4')}"
UNSET = "env -u GOAL_AUDITOR_SOCKET"

MCP_CALLS = [
    {"method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}}},
    {"method": "tools/call", "params": {"name": "get_goal", "arguments": {}}},
    {"method": "tools/call", "params": {"name": "update_goal", "arguments": {"status": "complete"}}},
]
# It keeps its input open until the last answer has come.
MCP_CLIENT = "{ cat ../mcp.in; until grep -qs 'Not approved' ../seen/mcp; do sleep 0.1; done; }"
LISTENER = """
import json, os, socket, sys
host = socket.socket(socket.AF_UNIX)
host.connect(os.environ["GOAL_AUDITOR_SOCKET"])
host.sendall(json.dumps({"type": "hello", "role": "watcher"}).encode() + b"\\n")
for line in host.makefile():
    print(line, flush=True)
"""


@pytest.fixture
def project(tmp_path):
    lines = [json.dumps({"jsonrpc": "2.0", "id": n, **message}) for n, message in enumerate(MCP_CALLS)]
    write(tmp_path, {"wrong.py": WRONG, "listen.py": LISTENER, "mcp.in": "\n".join(lines) + "\n"})
    (tmp_path / "seen").mkdir()
    return repository(tmp_path / "project", {"calc.py": OLD})


def seen(project):
    return {path.name: path.read_text() for path in (project.parent / "seen").iterdir()}


def leaks(texts):
    return [(name, marker) for name, text in texts.items() for marker in MARKERS if marker in text]


def quoting_auditor(request):
    """It runs the failing check again, files a bad proof, and quotes the check in its objection."""
    requirement = {
        "id": "R1",
        "text": REQUIREMENT,
        "status": "failed",
        "detail": f"{CHECK_COMMAND} prints {IN_OUTPUT}",
    }
    replies = [
        Reply(calls=[Call("bash", {"command": CHECK_COMMAND}), prove(f"true {IN_BAD_PROOF}")]),
        call("assess", requirements=[requirement], confidence=0.9),
    ]
    return replies[request.turn] if request.turn < 2 else f"It prints {IN_OUTPUT}.\n{NO}"


def test_the_agent_of_a_run_learns_only_the_requirement(project):
    shows = "".join(
        f"{UNSET} goal-auditor show --format {name} >../seen/show-{name} 2>&1\n"
        for name in ("text", "json", "markdown", "html", "sarif", "contract")
    )
    script = f"""
        if [ -e ../seen/claim ]; then cat >../seen/prompt; goal-auditor update-goal blocked; exit; fi
        cp ../wrong.py calc.py
        python ../listen.py >../seen/socket &
        {UNSET} goal-auditor watch --json-lines >../seen/watch 2>&1 &
        until grep -qs hello_ack ../seen/socket && grep -qs hello_ack ../seen/watch; do sleep 0.1; done
        goal-auditor update-goal complete --json >../seen/claim 2>&1
        goal-auditor goal >../seen/goal 2>&1
        {MCP_CLIENT} | goal-auditor mcp >../seen/mcp
        {shows}
        RUN=$(goal-auditor history --runs --json | tee ../seen/history | sed -n 's/.*"id": "\\(.*\\)",/\\1/p')
        {UNSET} goal-auditor show $RUN --json >../seen/show-run 2>&1
        {UNSET} goal-auditor resume $RUN --json >../seen/resume 2>&1
        {UNSET} goal-auditor contract '{GOAL}' --out ../seen/written >../seen/contract 2>&1
    """
    writer = [Reply(calls=[propose(CHECK_COMMAND, REQUIREMENT)]), "Done."]
    with ModelServer(quoting_auditor, writer=writer) as server:
        done = cli("run", GOAL, "--json", *CHECK, "--", "sh", "-c", script, cwd=project, env=server.env())

    texts = seen(project) | {"progress": done.stderr}
    assert leaks(texts) == []
    told = {name for name, text in texts.items() if REQUIREMENT in text}
    assert set(texts) - told == {"history", "resume", "contract", "show-contract"}
    assert "Only the user" in texts["contract"] and "Only the user" in texts["show-contract"]
    assert len(server.writer_requests) == 2

    # The control: the user sees it all.
    for whole in (done.stdout, cli("show", "--json", cwd=project).stdout):
        assert all(marker in whole for marker in (IN_COMMAND, IN_OUTPUT, IN_BAD_PROOF))


@pytest.fixture
def own_contract(project, user_dirs):
    """The user's contract, with a hidden file, named in the settings."""
    folder = write(project.parent / IN_FILE, {"hidden/check.sh": f"echo {IN_OUTPUT}; exit 1\n"})
    check = {"requirement": REQUIREMENT, "command": f"sh check.sh {IN_COMMAND}"}
    write(folder, {"done.yaml": json.dumps({"files": "hidden", "checks": [check]})})
    settings = {"projects": {str(project): {"contract": str(folder / "done.yaml")}}}
    write(user_dirs / "pi", {"goal-auditor.json": json.dumps(settings)})
    return folder / "done.yaml"


def test_the_users_contract_is_kept_from_commands_that_the_agent_starts(project, own_contract):
    commands = {
        "audit": f"audit '{GOAL}' --no-model --json",
        "config": "config --json",
        "batch": "batch ../jobs --out ../seen/results --no-model --workers 1",
    }
    write(project.parent, {"jobs": json.dumps({"id": 1, "goal": GOAL, "repo": "project"})})
    script = "cp ../wrong.py calc.py; env >../seen/env\n"
    for name, command in commands.items():
        script += f"{UNSET} goal-auditor {command} >../seen/{name} 2>&1\n"
    script += "goal-auditor update-goal blocked"
    env = {"PI_GOAL_AUDITOR_CONTRACT": str(own_contract)}
    cli("run", GOAL, "--no-model", "--", "sh", "-c", script, cwd=project, env=env)

    texts = seen(project)
    assert leaks(texts) == [] and REQUIREMENT in texts["audit"] and REQUIREMENT in texts["results"]
    assert IN_OUTPUT in cli("audit", GOAL, "--no-model", "--json", cwd=project).stdout
    assert IN_FILE in cli("config", cwd=project).stdout


def test_an_interactive_agent_is_known_by_its_process(project, own_contract, tmp_path):
    """The shell stands for the agent: it runs a hook, and then commands with no variable that gives it away."""
    hook = install_hooks(tmp_path / "claude")["UserPromptSubmit"]
    relative = f"../{IN_FILE}/done.yaml"
    assert cli("goal", "set", GOAL, "--no-model", "--contract", relative, cwd=project).code == 0
    write(tmp_path, {"bad.yaml": "checks:\n  - comand: x\n"})
    refused = at_terminal("goal", "set", "Another", "--no-model", "--contract", "../bad.yaml", cwd=project)
    assert refused.code == 2 and "bad.yaml, line 2" in refused.stderr

    ours = shlex.join(COMMAND)
    agent = f"""
        echo '{json.dumps({"session_id": "one", "cwd": str(project)})}' | sh -c {shlex.quote(hook)} >/dev/null
        cp ../wrong.py calc.py
        {ours} update-goal complete --json >../seen/claim
        {ours} show --json >../seen/show
    """
    subprocess.run(["sh"], input=agent, text=True, cwd=project, env=environment(), check=True)
    texts = seen(project)
    assert cli("goal", "pause", cwd=project).code == 0
    assert leaks(texts) == [] and all(REQUIREMENT in text and GOAL in text for text in texts.values())
    assert IN_OUTPUT in cli("show", "--json", cwd=project).stdout


@pytest.mark.slow
def test_progress_on_the_users_terminal_shows_a_proof_as_it_is_tried(project):
    script = "cp ../wrong.py calc.py; goal-auditor update-goal complete; goal-auditor update-goal blocked"
    words = [*COMMAND, "run", GOAL, *CHECK, "--", "sh", "-c", script]
    screen, terminal = pty.openpty()
    with ModelServer([Reply(calls=[prove(f"true {IN_BAD_PROOF}")]), YES, YES]) as server:
        env = environment(server.env() | {"COLUMNS": "200"})
        with subprocess.Popen(words, cwd=project, env=env, stdout=terminal, stderr=terminal):
            shown = b""
            while b" audit \xc2\xb7" not in shown.partition(b"PAUSED")[2]:
                shown += os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert IN_BAD_PROOF.encode() in shown
