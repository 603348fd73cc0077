"""What lets a provider's prompt cache work, as it is seen on the wire."""

import json
import re
from itertools import pairwise

import pytest

from goal_auditor.auditor import consult
from goal_auditor.core.brief import Budget
from goal_auditor.core.events import ignore
from goal_auditor.models import ModelChoice, resolve_model
from goal_auditor.models.apis import Request
from goal_auditor.models.apis.chat import chat_body
from goal_auditor.models.spec import APIS, CHAT, MESSAGES, RESPONSES, ModelSpec
from tests.support.cli import cli
from tests.support.model_server import Call, Reply, call, http_error
from tests.support.projects import write

MARK = re.compile(rb', ?"cache_control": ?\{"type": ?"ephemeral"\}')
CLAUDE_BY_CHAT = {"cacheControlFormat": "anthropic"}
FORMATS = [*((api, {}) for api in APIS), (CHAT, CLAUDE_BY_CHAT)]
# Two rounds of tools, a reply with no verdict, and the answer to the reminder.
CONVERSATION = [
    Reply(thinking="Let me look.", calls=[Call("bash", {"command": "date +%N"}), Call("ls")]),
    call("read", path="calc.py"),
    "It looks fine.",
    "<approved/>",
]


@pytest.fixture
def talk(server, user_dirs, box, prover, brief):
    async def once(script, api, **fields):
        server.script = script
        server.add_to_pi(user_dirs / "pi", api=api, **fields)
        model = await resolve_model(ModelChoice("mock", "m"), None, agent_dir=user_dirs / "pi", emit=ignore)
        opinion = await consult(model, box, prover, brief(), Budget(), ignore)
        assert opinion.verdict == "approved", opinion.error
        return opinion

    return once


def parts(request):
    """Each message, and all the rest, in the order in which they were sent. A mark is not part of a prefix."""
    body = json.loads(MARK.sub(b"", request.raw))
    messages = body.pop("input" if request.api == "responses" else "messages")
    return [json.dumps(part) for part in (body, *messages)]


def marked(request):
    sent = [{"content": request.body.get("system", "")}, *request.body["messages"]]
    ends = [message["content"][-1] if message["content"] else "" for message in sent]
    places = [at - 1 for at, end in enumerate(ends) if "cache_control" in end]
    assert len(places) == len(MARK.findall(request.raw))
    return places


@pytest.mark.parametrize("api", APIS)
def test_audits_of_other_goals_and_projects_start_with_the_same_bytes(api, server, user_dirs, tmp_path):
    server.add_to_pi(user_dirs / "pi", api=api)
    server.script = lambda request: "<disapproved/>"
    for name, flags in [("one", ["--check", "true"]), ("other", ["--claim", "Done."])]:
        root = write(tmp_path / name, {f"{name}.txt": name})
        assert cli("audit", f"Goal {name}", *flags, cwd=root).code == 1
    first, second = map(parts, server.requests)
    assert first[:-1] == second[:-1] and first[-1] != second[-1]
    assert "You are the auditor" in "".join(first[:-1]) and '"grep"' in first[0]
    assert ("prompt_cache_key" in first[0]) == (api == RESPONSES)


@pytest.mark.parametrize(("api", "compat"), FORMATS)
async def test_each_request_extends_the_one_before(talk, server, api, compat):
    await talk(CONVERSATION, api, compat=compat)
    sent = [parts(request) for request in server.requests]
    assert len(sent) == len(CONVERSATION)
    for before, after in pairwise(sent):
        assert after[: len(before)] == before and len(after) > len(before)


@pytest.mark.parametrize(
    ("api", "compat", "places"),
    [
        (MESSAGES, {}, [[-1, 0], [-1, 0, 2], [-1, 2, 4], [-1, 4, 6]]),
        (CHAT, CLAUDE_BY_CHAT, [[0, 1], [0, 1, 4], [0, 4, 6], [0, 6, 8]]),
        (CHAT, {}, [[]] * 4),
    ],
)
async def test_claude_is_marked_after_the_system_prompt_the_last_request_and_this_one(
    talk, server, api, compat, places
):
    """A place is a message's index; -1 is the `system` field."""
    await talk(CONVERSATION, api, compat=compat)
    assert [marked(request) for request in server.requests] == places


@pytest.mark.parametrize(
    ("url", "model", "compat", "sent"),
    [
        ("https://api.openai.com/v1", "gpt-5", {}, ["prompt_cache_key"]),
        ("https://api.openai.com/v1", "gpt-5", {"promptCacheKeyMode": "disabled"}, []),
        ("https://proxy.invalid/v1", "gpt-5", {"promptCacheKeyMode": "enabled"}, ["prompt_cache_key"]),
        ("https://openrouter.ai/api/v1", "anthropic/claude-sonnet-4.5", {}, ["cache_control"]),
        ("https://openrouter.ai/api/v1", "qwen/qwen3", {}, []),
        ("http://127.0.0.1:11434/v1", "anthropic/claude-like", {}, []),
    ],
)
def test_chat_completions_name_a_cache_only_to_a_server_that_is_known_to_take_it(url, model, compat, sent):
    spec = ModelSpec(id=model, base_url=url, compat=compat)
    body = json.dumps(chat_body(Request(spec, None, "system", [], ["hello"], frozenset())))
    assert [field for field in ("prompt_cache_key", "cache_control") if field in body] == sent


@pytest.mark.parametrize(
    ("api", "compat", "field"),
    [
        (MESSAGES, {}, "cache_control"),
        (RESPONSES, {}, "prompt_cache_key"),
        (CHAT, CLAUDE_BY_CHAT, "cache_control"),
        (CHAT, {"promptCacheKeyMode": "enabled"}, "prompt_cache_key"),
    ],
)
async def test_a_server_that_refuses_the_field_is_asked_without_it(talk, server, api, compat, field):
    await talk([http_error(400, f"Unknown field: {field}"), call("ls"), "<approved/>"], api, compat=compat)
    assert [field.encode() in request.raw for request in server.requests] == [True, False, False]


@pytest.mark.parametrize("api", APIS)
async def test_cached_tokens_are_counted_and_priced(talk, api):
    script = [
        Reply(calls=[Call("ls")], input_tokens=5000, cache_write_tokens=4000, output_tokens=10),
        Reply(
            "<approved/>", input_tokens=6000, cached_tokens=4000, cache_write_tokens=1500, output_tokens=10
        ),
    ]
    rates = {"input": 10, "output": 50, "cacheRead": 1, "cacheWrite": 12}
    usage = (await talk(script, api, cost=rates)).usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens) == (11_000, 4000, 5500)
    assert usage.cost_usd == pytest.approx((1500 * 10 + 4000 * 1 + 5500 * 12 + 20 * 50) / 1e6)
