from contextlib import ExitStack

import pytest

from goal_auditor.models import ModelChoice, resolve_model, waiting
from goal_auditor.models.providers import BUILT_IN
from tests.support.model_server import ModelServer


@pytest.fixture(autouse=True)
def no_real_servers(monkeypatch):
    monkeypatch.setattr(waiting, "FIRST_WAIT_S", 0.01)
    for built_in in BUILT_IN.values():
        for name in (built_in.url_variable, *built_in.key_variables):
            monkeypatch.delenv(name, raising=False)


@pytest.fixture
def agent_dir(user_dirs):
    return user_dirs / "pi"


@pytest.fixture
def events():
    return []


@pytest.fixture
def serve(monkeypatch):
    """Start a server, and make it a built-in provider if one is named."""
    with ExitStack() as servers:

        def start(provider=None, script=(), **options):
            server = servers.enter_context(ModelServer(script, **options))
            if provider in ("anthropic", "openai"):
                for name, value in server.env(provider).items():
                    monkeypatch.setenv(name, value)
            elif provider:
                monkeypatch.setenv(BUILT_IN[provider].url_variable, server.url)
                monkeypatch.setenv(BUILT_IN[provider].key_variables[0], server.key or "")
            return server

        yield start


@pytest.fixture
def logins():
    return {}


@pytest.fixture
def resolve(agent_dir, events, logins):
    def choose(provider=None, model=None, level=None, *, inherited=None, agent=None, root=None):
        wanted = ModelChoice(provider, model, level)
        return resolve_model(
            wanted, inherited, agent_dir=agent_dir, emit=events.append, logins=logins, agent=agent, root=root
        )

    return choose


@pytest.fixture(params=["anthropic", "openai", "lmstudio"])
def provider(request):
    """One provider for each wire format."""
    return request.param


@pytest.fixture
def ask():
    async def once(model, message="hello"):
        async with model.converse("system", []) as conversation:
            reply = await conversation.send(message, lambda: None)
            return reply.text, conversation.usage

    return once
