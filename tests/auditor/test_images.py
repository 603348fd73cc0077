"""The auditor looks at a PNG, in each wire format."""

from base64 import b64encode

import pytest

from goal_auditor.auditor import tools
from goal_auditor.auditor.loop import Assignment, investigate
from goal_auditor.core.brief import Budget
from goal_auditor.core.events import ignore
from goal_auditor.core.tree import Content
from goal_auditor.models import ModelChoice, resolve_model
from goal_auditor.models.protocol import NO_IMAGES, ToolCall
from goal_auditor.models.spec import APIS, CHAT, MESSAGES, RESPONSES
from tests.support.images import ENCODED_START, png
from tests.support.model_server import call, http_error

ENCODED = b64encode(png()).decode()
URL = f"data:image/png;base64,{ENCODED}"
DRAW = f'python3 -c \'open("/tmp/shot", "wb").write(bytes.fromhex("{png().hex()}"))\''
LOOK = [call("bash", command=DRAW), call("read", path="/tmp/shot")]


async def look(server, model, box, *replies):
    server.script = [*LOOK, *replies]
    result = await investigate(model, box, Assignment("system", "Look."), Budget(), ignore)
    assert (result.error, result.reply) == (None, "Red.")
    return result


@pytest.mark.parametrize("api", APIS)
async def test_the_model_gets_the_image_and_the_record_does_not(server, model, box, api):
    result = await look(server, model, box, "Red.")
    body = server.requests[2].body
    if api == MESSAGES:
        source = {"type": "base64", "media_type": "image/png", "data": ENCODED}
        assert body["messages"][-1]["content"][0]["content"][1] == {"type": "image", "source": source}
    elif api == RESPONSES:
        assert body["input"][-1]["output"][1] == {"type": "input_image", "image_url": URL, "detail": "auto"}
    else:
        assert [message["role"] for message in body["messages"][-2:]] == ["tool", "user"]
        assert body["messages"][-1]["content"][1] == {"type": "image_url", "image_url": {"url": URL}}
    assert result.commands[1].output.startswith("It is a PNG image of 16 by 8 pixels.")
    assert ENCODED_START not in repr(result)


@pytest.mark.parametrize(
    ("api", "refusal", "sentence"),
    [
        (MESSAGES, http_error(400, "Could not process image"), NO_IMAGES),
        (RESPONSES, http_error(422, "Input should be a valid string"), NO_IMAGES),
        (CHAT, http_error(500, "image input is not supported"), NO_IMAGES),
        (MESSAGES, http_error(413, "request_too_large"), "The image itself was cut."),
    ],
)
async def test_a_refused_image_becomes_a_sentence(server, model, box, refusal, sentence):
    await look(server, model, box, refusal, "Red.")
    assert [ENCODED in request.raw.decode() for request in server.requests[2:]] == [True, False]
    assert sentence in server.requests[3].last.text


async def test_a_model_declared_to_take_only_text_is_sent_no_image(server, box, user_dirs):
    server.add_to_pi(user_dirs / "pi", input=["text"])
    model = await resolve_model(ModelChoice("mock", "m"), None, agent_dir=user_dirs / "pi", emit=ignore)
    await look(server, model, box, "Red.")
    assert ENCODED not in server.requests[2].raw.decode()
    assert NO_IMAGES in server.requests[2].last.text


async def test_limits(box, monkeypatch):
    monkeypatch.setattr(tools, "MAX_IMAGES", 1)
    offered = tools.SandboxTools(box, 60).offer(["read"])
    cases = [
        (png() + bytes(tools.MAX_IMAGE_BYTES), "larger than 3 MiB", False),
        (png(8001, 1), "at most 8000 on each side", False),
        (png()[:20], "incomplete", False),
        (png(8000, 1), "8000 by 1", True),
        (png(), "no more than 1 images", False),
    ]
    for data, remark, shown in cases:
        await box.apply({"shot.png": Content(data)})
        answer = await tools.use_tool(offered, ToolCall("1", "read", {"path": "shot.png"}))
        assert remark in answer.remark
        assert (answer.ok, answer.image is not None) == (shown, shown)
