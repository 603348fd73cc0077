"""Whether an ignored file was written by a tool or by hand.

A file that is *derived* has its source in the tree, where the audit sees it, so nothing more is asked of
it. One that only *looks generated* has the place or the heading of a tool's output. Anyone can give a
file those, so that lowers the suspicion and does not end it.
"""

import posixpath
import re
from collections.abc import Iterable

HEADING_BYTES = 1024

_SCRIPTS = (".js", ".mjs", ".cjs", ".d.ts", ".d.mts", ".d.cts")
_ANY = ("",)
# What each kind of source is compiled to.
_OUTPUTS = {
    **dict.fromkeys((".ts", ".tsx", ".mts", ".cts", ".jsx", ".vue", ".svelte", ".coffee", ".res"), _SCRIPTS),
    **dict.fromkeys((".proto", ".thrift", ".fbs", ".capnp", ".graphql", ".g4", ".peg", ".pegjs"), _ANY),
    **dict.fromkeys((".y", ".l", ".i", ".ui", ".qrc", ".templ"), _ANY),
    ".pyx": (".c", ".cpp", ".h"),
}
_GENERATOR_AFFIX = re.compile(r"^(ui|rc)_|(_pb2?|_grpc|_templ|_generated|_ui|_rc|_wrap|Lexer|Parser)+$")
_TEMPLATE_MARK = re.compile(r"[._-](example|sample|template|tmpl|tpl|dist|default|in|j2)(?=\.|$)")
_VERSION_FILE = re.compile(r"_{0,2}version_{0,2}\.\w+")
_OUTPUT_PLACE = re.compile(
    r"(^|/)(\.[^/]+|_?build|dist|out|target|obj|coverage|htmlcov|_?site|gen|_*generated_*|vendor|"
    r"third_party|bower_components|site-packages|storybook-static|cmake-build[^/]*)/"
    r"|(^|/)\.pnp\.|[._](min|bundle|gen|generated|pb|pb2|pb2_grpc)\.\w+$"
)
_HEADING = re.compile(
    r"@generated|generated (by|from|with|using|file|code)|auto(matically)?[- ]?generated"
    r"|do not (edit|modify)|\b__esModule\b",
    re.IGNORECASE,
)


class Origins:
    """The files of a tree from which others are compiled or copied."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._outputs: dict[str, set[str]] = {}
        self._copies: set[str] = set()
        for path in paths:
            name = path.rpartition("/")[2]
            outputs = _OUTPUTS.get(name[name.rfind(".") :])
            if outputs and not name.endswith(_SCRIPTS):
                self._outputs.setdefault(name.partition(".")[0], set()).update(outputs)
            if _TEMPLATE_MARK.search(name):
                self._copies.add(_TEMPLATE_MARK.sub("", name))

    def is_derived(self, path: str) -> bool:
        name = posixpath.basename(path)
        if name in self._copies or _VERSION_FILE.fullmatch(name):
            return True
        stem = name.partition(".")[0]
        stems = (stem, _GENERATOR_AFFIX.sub("", stem))
        return any(name.endswith(tuple(self._outputs.get(each, ()))) for each in stems)


def has_generated_place(path: str) -> bool:
    return bool(_OUTPUT_PLACE.search(path))


def has_generated_heading(start: str) -> bool:
    return bool(_HEADING.search(start))
