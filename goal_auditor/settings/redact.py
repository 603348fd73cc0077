"""A set-up command or a check may carry a password or a token. It is never shown."""

import re
from typing import Any

_NAME = r"(?:key|token|secret|pass(?:word|wd)?|auth)"
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s"']+)"""
_SECRET = re.compile(
    rf"(://)[^/\s]+(?=@)|({_NAME}=|--[\w-]{{0,40}}{_NAME} +|authorization: *(?:\w+ +)?|{_NAME}: +){_VALUE}",
    re.IGNORECASE,
)


def redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redacted(item) for item in value]
    return _SECRET.sub(r"\1\2***", value) if isinstance(value, str) else value
