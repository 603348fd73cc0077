"""Which of a provider's models audits when the user names none.

A listing does not say what a model is for or how able it is, and its newest entry is often a speech model or
the cheapest tier. So a few families are named here, and what cannot audit is known by its name.
"""

import re
from collections.abc import Sequence

_VERSION = r"(\d{1,2})(?:[.-](\d{1,2}))?"
_DATED = r"(?:-\d{8}|-\d{4}-\d\d-\d\d|-preview)?"

# The first family that the provider offers is taken, in its highest version.
FAMILIES = (
    f"claude-opus-{_VERSION}",
    f"claude-sonnet-{_VERSION}",
    f"gpt-{_VERSION}-sol",
    f"gpt-{_VERSION}-astra",
    f"gpt-{_VERSION}",
    f"gemini-{_VERSION}-argon",
    f"gemini-{_VERSION}-pro",
)

_NOT_FOR_TEXT = re.compile(
    r"embed|rerank|whisper|\btts\b|transcribe|audio|realtime|\blive\b|dall-e|\bimage(n)?\b|sora|\bveo\b|lyria"
    r"|moderation|babbage|davinci|search|computer-use|turbo-instruct|robotics|\baqa\b"
)
_SMALL_OR_TUNED = re.compile(r"^ft:|\b(nano|mini|luna|haiku|lite|gemma)\b|gpt-3\.?5")


def fit_to_audit(listed: Sequence[str], *, hosted: bool) -> list[str]:
    """The best first. On a server of the user's own, any text model is there by their choice, in their order."""
    fit = [name for name in listed if not _NOT_FOR_TEXT.search(name)]
    if not hosted:
        return fit
    fit = [name for name in fit if not _SMALL_OR_TUNED.search(name)]
    return sorted(fit, key=_rank)


def _rank(name: str) -> tuple[int, int, int]:
    for place, family in enumerate(FAMILIES):
        match = re.fullmatch(family + _DATED, name)
        if match:
            return place, -int(match[1]), -int(match[2] or 0)
    return len(FAMILIES), 0, 0
