"""Text from a project or an agent is shown to a model in blocks that the text cannot close."""

import hashlib
import re
from collections.abc import Collection

from goal_auditor.core.text import cut, well_formed

_BLOCK = re.compile(r"^<([a-z_]+):([0-9a-f]{8})>\n(.*?)\n</\1:\2>$", re.DOTALL | re.MULTILINE)


def as_data(label: str, text: str) -> str:
    """The tag holds a code that the text does not. It is derived, not random, so that prompts cache."""
    text = well_formed(text).replace("\0", "\\x00")
    digest = hashlib.sha256(text.encode())
    while (code := digest.hexdigest()[:8]) in text:
        digest.update(b".")
    return f"<{label}:{code}>\n{text}\n</{label}:{code}>"


def data_labelled(text: str, label: str) -> list[str]:
    """These blocks, with their tags."""
    return [match[0] for match in _BLOCK.finditer(text) if match[1] == label]


def shorten_data(text: str, limit: int, keep: Collection[str] = ()) -> str:
    """Cut each block to `limit` characters, but for those labelled as in `keep`."""
    return _BLOCK.sub(lambda m: m[0] if m[1] in keep else as_data(m[1], cut(m[3], limit)), text)
