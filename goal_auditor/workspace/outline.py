"""Names the function that a line lies in, for the head of a diff's hunk.

It goes by indentation and not by a grammar, so that it serves every language, and files that do not parse.
The lines that enclose a line are the nearest ones above it with ever less indentation. Of those, it keeps
the ones that read as declarations. The result is a hint for a reader, and nothing is decided by it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_MAX_READ = 300
_MAX_NAME = 80
_MAX_NAMES = 3

# These may stand as far left as a declaration, or further, without ending it.
_ASIDE = re.compile(r"[)\]{}>#*]|//|/\*|--|(public|private|protected):?$|(where|throws|rescue|ensure)\b")
_STATEMENT = re.compile(
    r"(if|else|elif|elsif|unless|for|foreach|while|until|do|loop|switch|match|case|when|select|try|catch|except"
    r"|finally|with|using|return|yield|await|raise|throw|assert|new|not|and|or|in|go|defer|async (for|with))\b"
)
_KEYWORD = re.compile(
    r"([\w()]+ ){0,4}(def|defp|defmodule|class|function|func|fun|fn|sub|impl|trait|struct|enum|interface|module"
    r"|mod|namespace|object|type)[ (<*]"
)
_TYPED_SIGNATURE = re.compile(r"\w[\w<>\[\],.?:*& ]*[ *&][\w:~]+\(")


@dataclass
class _Block:
    indent: int
    head: str
    has_brace: bool

    @property
    def is_declaration(self) -> bool:
        if _STATEMENT.match(self.head):
            return False
        if _KEYWORD.match(self.head) or _TYPED_SIGNATURE.match(self.head):
            return True
        return (self.has_brace and "(" in self.head) or self.head.endswith(("=> {", "=> (", "=>"))


def enclosing_names(lines: Sequence[str], indexes: Iterable[int]) -> dict[int, str]:
    """For each index, such as `class Cart > def total(self)`. It is empty at the top level."""
    wanted = set(indexes)
    names = {}
    blocks: list[_Block] = []
    for index in range(max(wanted, default=-1) + 1):
        line = lines[index][:_MAX_READ].expandtabs()
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        is_aside = not text or _ASIDE.match(text)
        if not is_aside:
            while blocks and blocks[-1].indent >= indent:
                blocks.pop()
        if index in wanted:
            names[index] = _name(block for block in blocks if block.indent < indent)
        if not is_aside:
            blocks.append(_Block(indent, text, text.endswith("{")))
        elif text.endswith("{") and not text.startswith("}"):
            _open_brace(blocks, indent)
    return names


def _open_brace(blocks: list[_Block], indent: int) -> None:
    """A brace on a line of its own, or after a long list of parameters, belongs to the line that began it."""
    for block in blocks:
        if block.indent == indent:
            block.has_brace = True


def _name(blocks: Iterable[_Block]) -> str:
    heads = [block.head.rstrip(" {:(,")[:_MAX_NAME] for block in blocks if block.is_declaration]
    return " > ".join(heads[-_MAX_NAMES:])
