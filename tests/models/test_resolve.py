"""Which model is chosen. Hosted providers always point at a scripted server here."""

import json
from dataclasses import dataclass, field

import pytest

from goal_auditor.core.errors import ModelUnresolved
from goal_auditor.core.report import ModelRef
from goal_auditor.models import ModelChoice
from goal_auditor.models.providers import find_providers
from tests.support.model_server import http_error


@dataclass
class RecordingLogin:
    agent: str
    opened: list = field(default_factory=list)
    ref = ModelRef(provider="login", model="own")

    def available(self):
        return True

    async def open(self, choice, agent_dir, root):
        self.opened.append(choice)
        return self


def has_a_provider(agent_dir):
    return any(provider.available for provider in find_providers(agent_dir, print).values())


def set_pi_default(agent_dir, provider, model, **more):
    (agent_dir / "settings.json").write_text(
        json.dumps({"defaultProvider": provider, "defaultModel": model, **more})
    )


@pytest.mark.parametrize("named", [("ollama", "org/m"), (None, "ollama/org/m")])
async def test_an_id_may_hold_a_slash(serve, resolve, ask, events, named):
    server = serve("ollama", ["hi"], models=["other", "org/m"])
    await ask(await resolve(*named))
    assert server.requests[0].model == "org/m"
    assert [event.text for event in events] == ["Auditor model: ollama/org/m (from the settings)"]


async def test_a_bare_id_must_match_exactly_one_model(serve, resolve, agent_dir):
    serve("anthropic", models=[{"id": "claude-1", "aliases": ["claude"]}, "both"])
    serve(models=["mine", "both"]).add_to_pi(agent_dir)
    assert [str((await resolve(model=name)).ref) for name in ("mine", "claude-1", "claude")] == [
        "mock/mine",
        "anthropic/claude-1",
        "anthropic/claude",
    ]
    with pytest.raises(ModelUnresolved, match="any of anthropic/both, mock/both"):
        await resolve(model="both")
    with pytest.raises(
        ModelUnresolved, match=r"called `min`\. Available: mock/mine, .*PI_GOAL_AUDITOR_MODEL"
    ):
        await resolve(model="min")


async def test_a_provider_that_cannot_be_listed_is_warned_about(serve, resolve, agent_dir, events):
    serve("openai").key = "another"
    serve(models=["mine"]).add_to_pi(agent_dir)
    assert str((await resolve(model="mine")).ref) == "mock/mine"
    assert events[0].kind == "warning" and "401" in events[0].text


async def test_a_provider_alone_gives_its_first_model_that_can_audit(serve, resolve):
    serve("anthropic", models=[{"id": "old", "lifecycle": "retired"}, "first", "second"])
    serve("openai", models=["gpt-1", {"id": "gpt-image-9", "created": 9}, {"id": "gpt-2", "created": 2}])
    serve("lmstudio", models=["text-embedding-x", "qwen"])
    serve("ollama", models=[])
    assert [(await resolve(name)).ref.model for name in ("anthropic", "openai", "lmstudio")] == [
        "first",
        "gpt-2",
        "qwen",
    ]
    with pytest.raises(ModelUnresolved, match="lists no model"):
        await resolve("ollama")


async def test_a_missing_model_is_never_replaced_by_the_one_that_is_loaded(serve, resolve, ask, provider):
    server = serve(provider, ["hi"], models=["big-model"])
    model = await resolve(provider, "big-modle")
    for attempt in (model.check_access(), ask(model)):
        with pytest.raises(ModelUnresolved, match=r"no model `big-modle`\. It has: big-model"):
            await attempt
    assert server.requests == []


@pytest.mark.parametrize("listing", [None, "<html>Welcome</html>", "{}"])
async def test_a_server_that_lists_nothing_is_asked_anyway(serve, resolve, ask, provider, listing):
    serve(provider, ["hi", http_error(404, "The model `m` does not exist.")], models=listing)
    model = await resolve(provider, "m")
    assert (await ask(model))[0] == "hi"
    with pytest.raises(ModelUnresolved, match="does not exist"):
        await ask(model)


async def test_ollama_leaves_out_the_latest_tag(serve, resolve, ask):
    server = serve("ollama", ["hi"], models=["llama:latest"])
    await ask(await resolve("ollama", "llama"))
    assert server.requests[0].model == "llama"


async def test_settings_beat_the_agent_which_beats_pis_defaults(serve, resolve, agent_dir, events):
    serve("anthropic", models=["first"])
    agents = {"inherited": ModelChoice("anthropic", "agents", "low"), "agent": "pi"}
    await resolve()
    set_pi_default(agent_dir, "anthropic", "default", defaultThinkingLevel="high")
    await resolve()
    await resolve(**agents)
    await resolve(level="off", **agents)
    await resolve(model="anthropic/mine", **agents)
    assert [event.text.removeprefix("Auditor model: anthropic/") for event in events] == [
        "first (the first model of the only provider that is set up)",
        "default, thinking high (pi's default)",
        "agents, thinking low (the same as pi)",
        "agents, thinking off (the same as pi)",
        "mine, thinking low (from the settings)",
    ]


@pytest.mark.parametrize(
    ("named", "message"),
    [
        (("antropic", "m"), r"no provider `antropic`\. Providers: anthropic"),
        ((None, "nope/m"), "no provider `nope`"),
        ((None, "openai/"), "not a model's name"),
        (("anthropic", "m"), "Set ANTHROPIC_API_KEY"),
    ],
)
async def test_another_provider_with_a_key_never_stands_in(serve, resolve, named, message):
    serve("openai")
    with pytest.raises(ModelUnresolved, match=message):
        await resolve(*named)
    with pytest.raises(ModelUnresolved, match=message):
        await resolve(inherited=ModelChoice(*named), agent="pi")


async def test_with_nothing_chosen_there_must_be_exactly_one_provider(serve, resolve, agent_dir):
    assert not has_a_provider(agent_dir) and not has_a_provider(None)
    with pytest.raises(ModelUnresolved, match=r"ANTHROPIC_API_KEY.*--no-model"):
        await resolve()
    serve("anthropic"), serve("openai")
    assert has_a_provider(None)
    with pytest.raises(ModelUnresolved, match="several providers are set up: anthropic, openai"):
        await resolve()


async def test_a_login_reaches_the_same_model_when_no_key_does(serve, resolve, logins, agent_dir):
    serve("openai")
    pi = logins["pi"] = RecordingLogin("pi")
    codex = logins["codex"] = RecordingLogin("codex")
    assert str((await resolve(inherited=ModelChoice("openai", "m"), agent="codex")).ref) == "openai/m"
    await resolve(agent="codex", level="low")
    await resolve(inherited=ModelChoice("openai"), agent="codex")
    await resolve(model="codex/named")
    assert codex.opened == [ModelChoice(None, None, "low"), ModelChoice("openai"), ModelChoice(None, "named")]

    with pytest.raises(ModelUnresolved):
        await resolve("anthropic", "claude", agent="pi")
    await resolve(inherited=ModelChoice("google", "gemini", "high"), agent="pi")
    (agent_dir / "auth.json").write_text('{"anthropic": {"type": "oauth", "access": "token"}}')
    await resolve("anthropic", "claude")
    assert pi.opened == [ModelChoice("google", "gemini", "high"), ModelChoice("anthropic", "claude")]


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("127.0.0.2", "http://127.0.0.2:11434/v1"),
        (":9", "http://127.0.0.1:9/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("localhost:9/", "http://localhost:9/v1"),
        ("https://localhost/llm/v1/", "https://localhost/llm/v1"),
    ],
)
def test_a_local_servers_address_as_people_write_it(monkeypatch, events, written, url):
    assert not find_providers(None, events.append)["ollama"].available
    monkeypatch.setenv("OLLAMA_HOST", written)
    ollama = find_providers(None, events.append)["ollama"]
    assert ollama.available and ollama.defaults.base_url == url
