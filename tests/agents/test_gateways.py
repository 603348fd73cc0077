"""An agent whose own settings name a gateway. The network is private, so nothing else can answer the auditor."""

import json

import pytest

from goal_auditor.core.report import Usage
from goal_auditor.models.spec import ModelSpec, priced
from tests.support.projects import write


def to_gateway(rig):
    """Returns the provider that should audit."""
    url = rig.server.url
    if rig.agent == "claude":
        del rig.env["ANTHROPIC_BASE_URL"]
        write(rig.home, {".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": url}})})
        return "claude-code"
    if rig.agent == "codex":
        config = f'openai_base_url = "{url}/v1"\nfeatures.plugins = false\nanalytics.enabled = false\n'
        write(rig.home, {".codex/config.toml": config, ".codex/auth.json": '{"OPENAI_API_KEY": "token"}'})
        rig.env["OPENAI_API_KEY"] = "token"
        return "codex"
    provider = {"options": {"baseURL": f"{url}/v1"}, "models": {"m": {}}}
    config = {"model": "anthropic/m", "provider": {"anthropic": provider}}
    write(rig.home, {".config/opencode/opencode.json": json.dumps(config)})
    rig.env["ANTHROPIC_API_KEY"] = "token"
    return "anthropic"


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_the_auditor_goes_where_the_agent_goes(rig, root):
    provider = to_gateway(rig)
    work = [rig.write(root / "done.txt", "yes"), rig.claim(), "Finished."]
    audits = []

    def reply(request):
        if not any(tool.endswith("assess") for tool in request.tools):
            return work.pop(0)
        audits.append(request)
        return "<approved/>"

    rig.script = reply
    done = rig.run("Create done.txt", "--contract", "off", "--check", "test -f done.txt", cwd=root)
    assert done.code == 0, done.stderr
    auditor = done.json["audits"][0]["auditor"]
    assert auditor["provider"] == provider and len(audits) == 1
    if rig.agent == "codex":
        assert audits[0].body["reasoning"]["summary"] == "auto", "or long thought would be an idle_timeout"
    if rig.agent != "opencode":
        maker = {"claude": "anthropic", "codex": "openai"}[rig.agent]
        cost = priced(Usage(input_tokens=1000), maker, ModelSpec(id=auditor["model"])).cost_usd
        assert cost, "the agent's default model has no price, so maxCostUsd would not count its audits"
