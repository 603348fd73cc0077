"""Servers that behave as particular providers do."""

import json

import pytest

from goal_auditor.core.errors import ModelError, ModelUnresolved
from goal_auditor.models import ModelChoice
from goal_auditor.models.protocol import ToolResult
from goal_auditor.models.providers import BUILT_IN
from goal_auditor.models.ranking import fit_to_audit
from tests.support.model_server import Reply, call, http_error


def stream(*events):
    """A whole reply, as these events."""
    text = "".join(
        f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in events
    )
    return Reply(raw=text, headers={"Content-Type": "text/event-stream"})


def chat(*deltas, finish="stop"):
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": finish}]
    return stream(*({"choices": [choice]} for choice in choices))


def messages(*blocks, **ending):
    started = [{"type": "content_block_start", "index": n, "content_block": b} for n, b in enumerate(blocks)]
    last = {"type": "message_delta", "delta": {"stop_reason": "end_turn", **ending}}
    return stream(*started, last, {"type": "message_stop"})


async def two_turns(model):
    async with model.converse("system", []) as conversation:
        first = await conversation.send("Go.", lambda: None)
        results = [ToolResult(made.id, "what the tool said") for made in first.tool_calls]
        return await conversation.send(results or "Go on.", lambda: None)


@pytest.mark.parametrize(
    ("listed", "best"),
    [
        (
            "gpt-live-2 ft:gpt-5-nano:acme::x gpt-6-luna gpt-6.3-astra gpt-6-sol gpt-6.2-sol gpt-5.5",
            "gpt-6.2-sol",
        ),
        ("gpt-5.4-nano gpt-5.5-pro gpt-5-2025-08-07 gpt-5.4-2026-03-05 gpt-4.1", "gpt-5.4-2026-03-05"),
        ("claude-haiku-5-5 claude-sonnet-5-6 claude-opus-4-20250514 claude-opus-4-8", "claude-opus-4-8"),
        ("claude-haiku-5-5 claude-sonnet-4-6 claude-sonnet-5", "claude-sonnet-5"),
        (
            "gemini-4-live gemini-2.5-pro gemini-3-pro-image-preview gemini-3.1-pro-preview",
            "gemini-3.1-pro-preview",
        ),
        ("gpt-5-mini our-own-name another", "our-own-name"),
    ],
)
def test_a_capable_family_is_preferred(listed, best):
    assert fit_to_audit(listed.split(), hosted=True)[0] == best


async def test_a_small_model_is_never_taken_unasked(serve, resolve):
    serve("openai", models=["gpt-5-nano", "gpt-realtime"])
    with pytest.raises(ModelUnresolved, match="None is taken unasked"):
        await resolve()
    assert (await resolve(model="gpt-5-nano")).ref.model == "gpt-5-nano"
    serve("lmstudio", models=["phi-4-mini"])
    assert (await resolve("lmstudio")).ref.model == "phi-4-mini"


@pytest.fixture
def gemini(serve):
    return serve("gemini", ["hi"], key="g-key", models=["models/gemini-3.8-live", "models/gemini-2.5-pro"])


@pytest.mark.parametrize("inherited", [None, ModelChoice("google", "gemini-2.5-pro")])
async def test_a_gemini_key_is_enough(gemini, resolve, ask, inherited):
    text, usage = await ask(await resolve(inherited=inherited, agent="gemini"))
    assert (text, gemini.requests[0].model) == ("hi", "gemini-2.5-pro") and usage.cost_usd > 0
    assert gemini.requests[0].path == "/v1beta/openai/chat/completions"


async def test_a_gemini_key_makes_no_other_choice_ambiguous(gemini, serve, resolve):
    serve("openai", models=["gemini-2.5-pro"])
    assert (await resolve()).ref.provider == (await resolve(model="gemini-2.5-pro")).ref.provider == "openai"


async def test_an_azure_deployment_is_not_looked_for_in_the_catalogue(serve, resolve, ask):
    missing = {"error": {"code": "DeploymentNotFound", "message": "The API deployment does not exist."}}
    script = ["hi", Reply(status=404, raw=json.dumps(missing), headers={"Content-Type": "application/json"})]
    serve("openai", script, models=[{"id": "gpt-5-2025-08-07", "lifecycle_status": "generally-available"}])
    assert (await ask(await resolve("openai", "our-auditor")))[0] == "hi"
    with pytest.raises(ModelUnresolved, match="deployment does not exist"):
        await ask(await resolve("openai", "our-audtor"))


async def test_openrouters_fragments_go_back_as_whole_thoughts(serve, resolve):
    text, encrypted = {"type": "reasoning.text", "format": "anthropic-claude-v1"}, "reasoning.encrypted"
    pieces = [
        text | {"index": 0, "text": "Let me ", "signature": ""},
        text | {"index": 0, "text": "look."},
        text | {"index": 0, "signature": "first"},
        text | {"index": 1, "text": "Again.", "signature": "second"},
        {"type": encrypted, "index": 1, "data": "a"},
        {"type": encrypted, "index": 1, "data": "b"},
    ]
    server = serve("lmstudio", [chat(*({"reasoning_details": [piece]} for piece in pieces)), "Done."])
    await two_turns(await resolve("lmstudio", "m"))
    whole = text | {"index": 0, "text": "Let me look.", "signature": "first"}
    assert server.requests[1].body["messages"][2]["reasoning_details"] == [whole, *pieces[3:]]


async def test_an_empty_text_between_two_thoughts_keeps_its_place(serve, resolve):
    thought, empty = {"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": ""}
    answer = {"type": "text", "text": "Yes."}
    server = serve("anthropic", [messages(empty, thought, empty, thought, empty, answer), "Done."])
    await two_turns(await resolve("anthropic", "m"))
    space = {"type": "text", "text": " "}
    assert server.requests[1].body["messages"][1]["content"] == [thought, space, thought, answer]


@pytest.mark.parametrize(
    "complaint",
    [
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.",
    ],
)
async def test_a_conversation_whose_thinking_is_refused_goes_on_as_text(serve, resolve, provider, complaint):
    first = Reply(thinking="Hm.", calls=call("bash", command="make it").calls)
    refusal = http_error(400, complaint)
    server = serve(provider, [first, refusal, "Done.", first, refusal, refusal])
    assert (await two_turns(await resolve(provider, "m"))).text == "Done."
    (only,) = server.requests[2].messages
    assert all(part in only.text for part in ("Go.", "make it", "what the tool said"))
    with pytest.raises(ModelError, match="HTTP 400"):
        await two_turns(await resolve(provider, "m"))


async def test_a_refusal_keeps_its_explanation(serve, resolve, ask, provider):
    why = "This looks like malware."
    refused = {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": why}]}]}
    replies = {
        "anthropic": messages(stop_reason="refusal", stop_details={"type": "refusal", "explanation": why}),
        "openai": stream({"type": "response.completed", "response": refused}),
        "lmstudio": chat({"refusal": why[:9]}, {"refusal": why[9:]}),
    }
    serve(provider, [replies[provider]])
    with pytest.raises(ModelError, match=why):
        await ask(await resolve(provider, "m"))


@pytest.mark.parametrize("named", [None, "m", "anthropic/m"])
async def test_an_agents_gateway_gets_the_token_and_the_public_api_nothing(
    serve, resolve, ask, monkeypatch, named
):
    public, gateway = serve(script=["public"]), serve(script=["gateway"], key="gateway-token")
    monkeypatch.setitem(BUILT_IN, "anthropic", BUILT_IN["anthropic"]._replace(url=public.url))
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "gateway-token")
    agents = ModelChoice("anthropic", "m", address=f"{gateway.url}/v1/")
    assert (await ask(await resolve(model=named, inherited=agents)))[0] == "gateway"
    assert gateway.requests[0].path == "/v1/messages" and public.requests == public.others == []
    assert (await ask(await resolve(model=named, inherited=ModelChoice("anthropic", "m"))))[0] == "public"


async def test_a_model_and_an_address_of_the_users_own_beat_the_agents(serve, resolve, ask):
    serve("anthropic", ["the user's"])
    agents = ModelChoice("anthropic", "m", address=serve().url)
    assert (await ask(await resolve("anthropic", "m", inherited=agents)))[0] == "the user's"
