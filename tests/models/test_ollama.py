"""Real Ollama, which drops the oldest messages of a long conversation without a word."""

import asyncio
import os
import socket
import subprocess
from contextlib import suppress

import httpx2
import pytest

from goal_auditor.core.errors import ModelError, ModelUnresolved
from goal_auditor.models.apis import openai_client
from goal_auditor.models.fencing import as_data
from tests.models.tiny_model import tiny_model
from tests.support import cli
from tests.support.projects import repository, write

pytestmark = pytest.mark.tools

GOAL = "Paint-the-shed-green"
MODELFILE = '''FROM ./tiny.gguf
TEMPLATE """{{ range .Messages }}{{ .Role }}:{{ .Content }}{{ end }}{{ if .Tools }}{{ end }}"""
PARAMETER num_predict 4
'''


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It has `usual`, with the window that a machine without a graphics card gets, and `roomy`."""
    home = tmp_path_factory.mktemp("ollama")
    (home / "tiny.gguf").write_bytes(tiny_model())
    write(home, {"usual": MODELFILE, "roomy": MODELFILE + "PARAMETER num_ctx 16384\n"})
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_CONTEXT_LENGTH"] = "4096"
    with subprocess.Popen(["ollama", "serve"], env=env, stdout=subprocess.DEVNULL) as process:
        try:
            while subprocess.run(["ollama", "list"], env=env, capture_output=True).returncode:
                assert process.poll() is None
            for name in ("usual", "roomy"):
                subprocess.run(["ollama", "create", name, "-f", name], env=env, cwd=home, check=True)
            yield address
        finally:
            process.terminate()


@pytest.fixture(autouse=True)
def chosen(server, no_real_servers, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server)


def test_an_audit_in_the_usual_window_is_refused_with_the_cure(tmp_path):
    root = write(repository(tmp_path / "project", {"a.txt": "a"}), {"a.txt": "b"})
    env = {"PI_GOAL_AUDITOR_MODEL": "ollama/usual"}
    done = cli.cli("audit", GOAL, "--json", "--sandbox", "bubblewrap", cwd=root, env=env)
    assert (done.code, done.json["reason"]) == (3, "model_unresolved")
    assert "4,096 tokens" in done.json["message"] and "OLLAMA_CONTEXT_LENGTH=32768" in done.json["message"]


async def test_a_declared_window_does_not_hide_the_real_one(server, resolve, agent_dir):
    declared = (
        '{"providers": {"ollama": {"models": [{"id": "usual", "contextWindow": 128000}, {"id": "roomy"}]}}}'
    )
    write(agent_dir, {"models.json": declared})
    with pytest.raises(ModelUnresolved, match="4,096 tokens"):
        await (await resolve("ollama", "usual")).check_access()
    await (await resolve("ollama", "roomy")).check_access()


async def test_the_goal_is_in_every_prompt_that_ollama_makes(server, resolve, monkeypatch):
    """Here a character is a whole token, so our estimate is three times too low and Ollama does drop messages."""
    sent, usual = [], openai_client.chat_body
    monkeypatch.setattr(openai_client, "chat_body", lambda request: sent.append(usual(request)) or sent[-1])
    async with (await resolve("ollama", "roomy")).converse("Judge.", []) as conversation:
        for message in (as_data("goal", GOAL) + "\nopening" + "a" * 3000, "b" * 14000):
            # With no weights, the model never ends its reply.
            with suppress(ModelError):
                await conversation.send(message, lambda: None)
            conversation._add("Go-on.")

    def prompt_for(messages):
        body = {"model": "roomy", "messages": messages, "stream": False, "_debug_render_only": True}
        answer = httpx2.post(f"http://{server}/api/chat", json=body, timeout=300, trust_env=False)
        return answer.json()["_debug_info"]["rendered_template"]

    prompts = [await asyncio.to_thread(prompt_for, body["messages"]) for body in sent]
    assert all(GOAL in prompt for prompt in prompts)
    assert any("opening" not in prompt for prompt in prompts), "the first message was dropped"
