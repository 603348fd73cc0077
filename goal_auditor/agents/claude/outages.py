"""How Claude Code's events report an outage. Only fields count that its model cannot write."""

import time

from goal_auditor.agents.base.events import tokens
from goal_auditor.core.outage import Outage
from goal_auditor.models.outages import outage_in
from goal_auditor.system.channel import Message


def reset_time(event: Message) -> int | None:
    """From a `rate_limit_event`, when a subscription's limit ends, if it has been reached."""
    match event:
        case {"rate_limit_info": {"status": "rejected"} as info} if not info.get("isUsingOverage"):
            return tokens(info, "resetsAt") or None
    return None


def outage_of_result(result: Message, message: str, resets_at: int | None) -> Outage | None:
    status = tokens(result, "api_error_status") or None
    if not result.get("is_error") or not (status or result.get("terminal_reason") == "api_error"):
        return None
    if status == 429 and resets_at and resets_at > time.time():
        return outage_in(message, status, resets_at - time.time())
    return outage_in(message, status)


def outage_of_retry(event: Message) -> Outage | None:
    """From an `api_retry` event. Claude Code also retries a wrong key."""
    status = tokens(event, "error_status")
    if not status:
        return Outage("claude: its provider did not answer.", "unreachable")
    return outage_in(f"claude: its provider answered HTTP {status} ({event.get('error')}).", status)
