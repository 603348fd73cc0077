import pytest

from goal_auditor.core.errors import ModelError
from goal_auditor.models.spec import LEVELS
from tests.support.model_server import Reply, http_error

YES = {"supported": True}
ADAPTIVE = {
    "id": "m",
    "max_tokens": 128000,
    "capabilities": {"thinking": YES | {"types": {"adaptive": YES}}, "effort": {"low": YES, "max": YES}},
}
BUDGETED = {"id": "m", "max_tokens": 32000, "capabilities": {"thinking": YES | {"types": {"enabled": YES}}}}


@pytest.fixture
def at_every_level(serve, resolve, ask):
    async def sweep(provider, record="m"):
        server, ran = serve(provider, lambda request: "hi", models=[record]), []
        for level in LEVELS:
            await ask(model := await resolve(provider, "m", level))
            ran.append(model.ref.thinking_level)
        return [request.body for request in server.requests], ran

    return sweep


async def test_adaptive_thinking_takes_the_nearest_effort_that_the_model_has(at_every_level, events):
    bodies, ran = await at_every_level("anthropic", ADAPTIVE)
    assert [body["output_config"]["effort"] for body in bodies] == ran
    assert ran == ["low", "low", "low", "medium", "high", "max", "max"]
    assert all(body["thinking"] == {"type": "adaptive", "display": "summarized"} for body in bodies)
    assert sum(event.kind == "warning" for event in events) == 3


async def test_a_thinking_budget_leaves_room_for_the_reply(at_every_level):
    bodies, _ = await at_every_level("anthropic", BUDGETED)
    assert bodies[0]["thinking"] == {"type": "disabled"}
    assert [body["thinking"]["budget_tokens"] for body in bodies[1:]] == [
        1024,
        2048,
        8192,
        16384,
        27904,
        27904,
    ]
    assert {body["max_tokens"] for body in bodies} == {32000}


async def test_openai_gets_each_level_as_an_effort(at_every_level):
    bodies, ran = await at_every_level("openai")
    assert [body["reasoning"]["effort"] for body in bodies] == ["none", *LEVELS[1:]] and tuple(ran) == LEVELS


async def test_llamacpp_gets_its_templates_switch(at_every_level):
    bodies, _ = await at_every_level("llamacpp")
    assert [body["chat_template_kwargs"]["enable_thinking"] for body in bodies] == [False] + [True] * 6
    assert [body.get("reasoning_effort") for body in bodies] == [None, *LEVELS[1:]]


@pytest.mark.parametrize(
    ("model", "kind"),
    [("claude-opus-4-6", "adaptive"), ("claude-sonnet-5", "adaptive"), ("claude-opus-4-20250514", "enabled")],
)
async def test_without_a_listing_claudes_name_says_how_it_thinks(serve, resolve, ask, model, kind):
    server = serve("anthropic", ["hi"], models=None)
    await ask(await resolve("anthropic", model, "low"))
    assert server.requests[0].body["thinking"]["type"] == kind


@pytest.mark.parametrize(
    ("declared", "sent", "ran"),
    [
        ({}, {}, "off"),
        ({"reasoning": True}, {"reasoning_effort": "high"}, "high"),
        ({"reasoning": True, "thinkingLevelMap": {"max": "ultra"}}, {"reasoning_effort": "ultra"}, "max"),
        (
            {"reasoning": True, "compat": {"thinkingFormat": "openrouter"}},
            {"reasoning": {"effort": "high"}},
            "high",
        ),
        (
            {"reasoning": True, "compat": {"thinkingFormat": "qwen", "supportsReasoningEffort": False}},
            {"enable_thinking": True},
            "high",
        ),
    ],
)
async def test_a_declared_model_thinks_as_pi_would_have_it(
    serve, resolve, ask, agent_dir, declared, sent, ran
):
    server = serve(script=["hi"])
    server.add_to_pi(agent_dir, **declared)
    await ask(model := await resolve(level="max"))
    usual = ("model", "messages", "stream", "stream_options")
    assert {key: value for key, value in server.requests[0].body.items() if key not in usual} == sent
    assert model.ref.thinking_level == ran


async def test_a_refused_level_or_summary_is_dropped_and_the_record_says_what_ran(
    serve, resolve, ask, events
):
    def reply(request):
        reasoning = request.body["reasoning"]
        if "summary" in reasoning:
            return http_error(400, "Your organization must be verified to generate reasoning summaries.")
        if reasoning["effort"] in ("xhigh", "max"):
            return http_error(400, f"Unsupported value for reasoning.effort: '{reasoning['effort']}'.")
        return "hi"

    server = serve("openai", reply)
    model = await resolve("openai", "m", "max")
    await ask(model), await ask(model)
    assert [r.body["reasoning"]["effort"] for r in server.requests] == ["max", "max", "xhigh", "high", "high"]
    assert model.ref.thinking_level == "high"
    assert [e.text for e in events if e.kind == "warning"] == [
        "openai/m has no thinking level `max`; using `high`."
    ]


async def test_a_model_that_cannot_think_is_asked_without(serve, resolve, ask, provider):
    server = serve(provider, [http_error(400, '"m" does not support thinking'), "hi"])
    await ask(model := await resolve(provider, "m", "high"))
    assert not {"thinking", "reasoning", "reasoning_effort"} & set(server.requests[1].body)
    assert model.ref.thinking_level is None


async def test_a_server_that_refuses_everything_is_not_asked_for_ever(serve, resolve, ask, provider):
    everything = "supported values: effort cache_control display summary encrypted stream_options"
    server = serve(provider, lambda request: http_error(400, everything))
    with pytest.raises(ModelError, match="HTTP 400"):
        await ask(await resolve(provider, "m", "high"))
    assert len(server.requests) < 15


BILL = Reply("hi", input_tokens=10_000, cached_tokens=4000, output_tokens=1000)


@pytest.mark.parametrize(
    ("provider", "model", "cost"),
    [
        ("anthropic", "claude-haiku-4-5", (6000 * 1 + 4000 * 0.1 + 1000 * 5) / 1e6),
        ("openai", "gpt-4o", (6000 * 2.5 + 4000 * 1.25 + 1000 * 10) / 1e6),
        ("anthropic", "unheard-of", None),
        ("ollama", "gpt-4o", None),
    ],
)
async def test_published_prices_and_an_unknown_cost_is_not_zero(serve, resolve, ask, provider, model, cost):
    serve(provider, [BILL], models=[model])
    _, usage = await ask(await resolve(provider, model))
    assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens) == (10_000, 4000, 1000)
    assert usage.cost_usd == pytest.approx(cost)


async def test_writing_to_the_cache_has_its_published_price(serve, resolve, ask):
    bill = Reply("hi", input_tokens=10_000, cache_write_tokens=8000, output_tokens=10)
    serve("anthropic", [bill], models=["claude-haiku-4-5"])
    _, usage = await ask(await resolve("anthropic", "claude-haiku-4-5"))
    assert usage.cost_usd == pytest.approx((2000 * 1 + 8000 * 1.25 + 10 * 5) / 1e6)


@pytest.mark.parametrize(("above", "cost"), [(50_000, 0.018), (5000, 0.011)])
async def test_prices_declared_in_pi(serve, resolve, ask, agent_dir, above, cost):
    tier = {"inputTokensAbove": above, "input": 1, "output": 1, "cacheRead": 1, "cacheWrite": 1}
    rates = {"input": 2, "output": 4, "cacheRead": 0.5, "cacheWrite": 3, "tiers": [tier]}
    serve(script=[BILL]).add_to_pi(agent_dir, cost=rates)
    assert (await ask(await resolve()))[1].cost_usd == pytest.approx(cost)
