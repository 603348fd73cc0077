"""Outages as each agent's provider reports them, chosen so that the agent's own retries are soon over."""

import json
import time

from tests.support.model_server import Reply, http_error


def refusal(status, error):
    return Reply(
        raw=json.dumps({"error": error}), status=status, headers={"Content-Type": "application/json"}
    )


def outage_for(rig):
    """The replies after which this agent gives up."""
    match rig.agent:
        case "pi":
            return [http_error(429, "Monthly usage limit reached. Try again in 0.2s.")]
        case "claude":
            rig.env |= {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy-token"}
            return [_end_of_a_subscriptions_window]
        case "codex":
            with open(rig.home / ".codex/config.toml", "a") as config:
                config.write("request_max_retries = 0\nstream_max_retries = 0\n")
            return [refusal(503, {"code": "server_is_overloaded", "message": "Busy."})]
        case "opencode":
            return [http_error(429, "Words that give nothing away.", {"retry-after-ms": "20"})] * 6
    daily = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "PerDay"}]}
    return [refusal(429, {"code": 429, "message": "No.", "status": "RESOURCE_EXHAUSTED", "details": [daily]})]


def _end_of_a_subscriptions_window(request):
    limit = {"status": "rejected", "reset": int(time.time()) + 3, "representative-claim": "five_hour"}
    return http_error(429, "No.", {f"anthropic-ratelimit-unified-{name}": limit[name] for name in limit})
