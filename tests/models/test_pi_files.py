"""pi's files as people save them."""

import json
import os

import pytest

from goal_auditor.core.errors import ModelUnresolved
from goal_auditor.models import ModelChoice, credentials
from goal_auditor.models.pi_files import pi_defaults, pi_providers
from tests.support.projects import write

COMMENTED = """// my servers
{"providers": { /* one, for now */
  "mock": {"baseUrl": "URL/v1", "api": "openai-completions", "apiKey": "a,}//b", "unknownField": 1,
           "models": [{"id": "m", "input": ["text"]},],},
},}
"""


def declare(agent_dir, server, name="mock", **fields):
    entry = {"baseUrl": f"{server.url}/v1", "api": "openai-completions", "models": [{"id": "m"}], **fields}
    (agent_dir / "models.json").write_text(json.dumps({"providers": {name: entry}}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
async def test_comments_trailing_commas_and_encodings(serve, resolve, ask, agent_dir, encoding):
    server = serve(script=["hi"], key="a,}//b")
    (agent_dir / "models.json").write_bytes(
        COMMENTED.replace("URL", server.url).replace("\n", "\r\n").encode(encoding)
    )
    assert (await ask(await resolve()))[0] == "hi"


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (b'/* two\nlines */ {"providers": secret}', "line 2, column 24"),
        (b"[]", "not a JSON object"),
        (b"\xc3\x28", "neither UTF-8 nor UTF-16"),
        (b"[" * 100_000, "Ignoring"),
        (b'{"providers": []}', "`providers` must be an object"),
        (b'{"providers": {"x": {"apiKey": ["secret"]}}}', "x.apiKey: Input should be a valid string"),
    ],
    ids=range(6),
)
def test_a_broken_file_gets_one_warning_that_quotes_no_value(agent_dir, events, content, warning):
    (agent_dir / "models.json").write_bytes(content)
    assert pi_providers(agent_dir, events.append) == {}
    assert (
        len(events) == 1
        and warning in events[0].text
        and "secret" not in events[0].text.replace(str(agent_dir), "")
    )


def test_a_pipe_in_place_of_a_file_does_not_hang(agent_dir, events):
    os.mkfifo(agent_dir / "models.json")
    assert pi_providers(agent_dir, events.append) == {} and "not a regular file" in events[0].text


def test_one_bad_provider_costs_only_itself(agent_dir, events):
    (agent_dir / "models.json").write_text('{"providers": {"bad": 3, "good": {}}}')
    assert list(pi_providers(agent_dir, events.append)) == ["good"]


@pytest.mark.parametrize(
    ("settings", "choice"),
    [
        ({}, ModelChoice()),
        ({"defaultProvider": 3, "defaultModel": " ", "defaultThinkingLevel": ["high"]}, ModelChoice()),
        ({"defaultModel": "m", "defaultThinkingLevel": "low"}, ModelChoice(None, "m", "low")),
        (
            {"defaultProvider": "p", "defaultModel": "m", "defaultThinkingLevel": "low"}
            | {"modelThinkingLevels": {"p/m": "max"}},
            ModelChoice("p", "m", "max"),
        ),
    ],
)
def test_pis_defaults(agent_dir, settings, choice):
    (agent_dir / "settings.json").write_text(json.dumps(settings))
    assert pi_defaults(agent_dir) == choice
    assert pi_defaults(None) == ModelChoice()


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("MY_KEY", "MY_KEY"),
        ("$MY_KEY", "value"),
        ("a${MY_KEY}$$b", "avalue$b"),
        ("!echo $MY_KEY-2", "value-2"),
    ],
)
async def test_the_ways_to_write_a_key(serve, resolve, ask, agent_dir, monkeypatch, written, sent):
    monkeypatch.setenv("MY_KEY", "value")
    server = serve(script=["hi"])
    declare(agent_dir, server, apiKey=written, headers={"X-Also": written})
    await ask(await resolve())
    headers = server.requests[0].headers
    assert (headers["authorization"], headers["x-also"]) == (f"Bearer {sent}", sent)


async def test_auth_json_beats_models_json_which_beats_the_environment(serve, resolve, ask, agent_dir):
    server = serve("anthropic", ["hi"] * 3)
    await ask(await resolve())
    (agent_dir / "models.json").write_text('{"providers": {"anthropic": {"apiKey": "declared"}}}')
    await ask(await resolve())
    (agent_dir / "auth.json").write_text(
        '{"anthropic": {"type": "api_key", "key": "$K", "env": {"K": "stored"}}}'
    )
    await ask(await resolve())
    assert [request.headers["x-api-key"] for request in server.requests] == [
        "dummy-key",
        "declared",
        "stored",
    ]


async def test_a_key_command_runs_once_and_runs_nothing_of_the_projects(
    serve, resolve, ask, agent_dir, tmp_path, monkeypatch
):
    write(tmp_path, {".venv/bin/cat": "#!/bin/sh\necho planted\n"})
    (tmp_path / ".venv/bin/cat").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}/.venv/bin:.venv/bin:{os.environ['PATH']}")
    declare(agent_dir, serve(script=["hi"], key="key"), apiKey="!echo ran >> runs; echo key | cat")
    model = await resolve(root=tmp_path)
    await model.check_access()
    await ask(model)
    assert (agent_dir / "runs").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"apiKey": "$NOT_SET_ANYWHERE"}, r"\$NOT_SET_ANYWHERE, which is not set"),
        ({"headers": {"X": "${NOT_SET_ANYWHERE}"}}, "header X .* not set"),
        ({"apiKey": "!echo secret; exit 3"}, "exited with 3"),
        ({"apiKey": "!true secret"}, "printed nothing"),
        ({"apiKey": "secret\nsecret"}, "line break"),
        ({"apiKey": "“secret”"}, "not ASCII"),
        ({"api": "google-generative-ai"}, "only pi speaks"),
        ({"baseUrl": None}, "needs a `baseUrl`"),
        ({"oauth": "radius"}, "Only pi can use its login"),
    ],
)
async def test_a_provider_that_cannot_be_used_says_why(
    serve, resolve, agent_dir, monkeypatch, fields, message
):
    declare(agent_dir, serve(), **fields)
    with pytest.raises(ModelUnresolved, match=message) as caught:
        await (await resolve("mock", "m")).check_access()
    assert "secret" not in str(caught.value)


async def test_a_key_command_that_hangs_is_stopped(serve, resolve, agent_dir, monkeypatch):
    monkeypatch.setattr(credentials, "COMMAND_SECONDS", 0.1)
    declare(agent_dir, serve(), apiKey="!sleep 3600 | cat")
    with pytest.raises(ModelUnresolved, match="did not finish"):
        await (await resolve()).check_access()


async def test_a_models_own_fields_beat_its_providers(serve, resolve, ask, agent_dir):
    unused, server = serve(), serve(script=["hi"], models=["listed-under-another-name"])
    own = {"id": "m", "baseUrl": f"{server.url}/v1", "maxTokens": 99, "samplingParams": {"top_k": 5}}
    own |= {"compat": {"maxTokensField": "max_tokens"}}
    declare(agent_dir, unused, models=[own], compat={"supportsUsageInStreaming": False})
    await ask(await resolve())
    body = server.requests[0].body
    assert (body["max_tokens"], body["top_k"], "stream_options" in body) == (99, 5, False)
