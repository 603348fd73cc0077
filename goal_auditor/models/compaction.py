"""Make a conversation fit its model's context again.

The history is rewritten as one message: the opening, then a record of the work so far with long
outputs cut. No model summarises it, so nothing is invented and no injected text is promoted to an
instruction; and no thinking is sent back after the text that it was signed for has changed.
"""

import json
from collections.abc import Iterator, Sequence

from goal_auditor.core.text import cut
from goal_auditor.models.apis import HistoryEntry, NativeReply
from goal_auditor.models.fencing import as_data, shorten_data

# An audit that has lost part of its goal or its findings is a different audit.
NEVER_CUT = ("goal", "findings")

_LIMITS = (16000, 8000, 4000, 2000, 1000, 500, 250, 120)
# Providers scale an image down, so it costs about as much as this much text, whatever its bytes.
_IMAGE_CHARS = 6000
_IMAGE_CUT = "The image itself was cut. Read it again if you still need it."
_PREFACE = (
    "The conversation had to be compacted. This is your work so far, with long "
    "outputs cut. Look again at anything that you still need, and carry on."
)


def size(history: Sequence[HistoryEntry]) -> int:
    total = 0
    for entry in history:
        if isinstance(entry, NativeReply):
            total += len(json.dumps(entry.native))
        elif isinstance(entry, str):
            total += len(entry)
        else:
            total += sum(len(result.text) + _IMAGE_CHARS * bool(result.image) for result in entry)
    return total


def compact(log: Sequence[HistoryEntry], target: int) -> str:
    """The whole conversation in at most `target` characters, or as near to that as it will go."""
    for limit in _LIMITS:
        text = _rewritten(log, limit)
        if len(text) <= target:
            break
    return text


def _rewritten(log: Sequence[HistoryEntry], limit: int) -> str:
    opening, *steps = log
    parts = [shorten_data(text, limit * 8, NEVER_CUT) for text in _texts(opening)]
    kept = steps[-(limit // 4) :]
    if steps:
        parts.append(_PREFACE)
    if len(kept) < len(steps):
        parts.append(f"[… {len(steps) - len(kept)} earlier steps cut …]")
    for number, entry in enumerate(kept, 1):
        # The model has yet to see the last entry.
        room = limit * 4 if number == len(kept) else limit
        if isinstance(entry, NativeReply):
            parts += _record(entry, room)
        else:
            parts += [shorten_data(text, room, NEVER_CUT) for text in _texts(entry)]
    return "\n\n".join(parts)


def _texts(entry: HistoryEntry) -> list[str]:
    if isinstance(entry, NativeReply):
        return [entry.reply.text]
    if isinstance(entry, str):
        return [entry]
    return [result.without_image(_IMAGE_CUT).text for result in entry]


def _record(turn: NativeReply, limit: int) -> Iterator[str]:
    if turn.reply.text.strip():
        yield as_data("you_wrote", cut(turn.reply.text, limit * 4))
    for call in turn.reply.tool_calls:
        yield as_data(
            "you_called", cut(f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}", limit)
        )
