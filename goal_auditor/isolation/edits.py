"""Turns edits into shell scripts for the runner.

The scripts use shell builtins for each file and one process for hundreds of paths, so thousands
of edits take a fraction of a second, and the image needs no archiver.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.tree import Content, Edits
from goal_auditor.languages import bytecode_directories

_PATHS_PER_PROCESS = 200
_BYTES_PER_WRITE = 256 * 1024
_BYTES_PER_SCRIPT = 2 * 1024 * 1024
# What printf or the quoting would interpret, and the bytes that shells use internally.
_ESCAPES = [(b"\\", b"\\\\"), (b"%", b"%%")] + [(bytes([code]), b"\\%03o" % code) for code in b"'\0\x01\x7f"]


def quote(text: str) -> bytes:
    """One shell word on one line. The runner keeps a newline in `$NL`."""
    return b"'%b'" % os.fsencode(text).replace(b"'", b"'\\''").replace(b"\n", b"'\"$NL\"'")


def scripts(edits: Edits, base: str = ".") -> Iterator[bytes]:
    """Scripts that, run in order, make the edits below `base`. None follows a symlink."""
    lines: list[bytes] = []
    size = 0
    for line in _lines({_place(path, base): content for path, content in edits.items()}):
        lines.append(line)
        size += len(line)
        if size > _BYTES_PER_SCRIPT:
            yield b"\n".join(lines)
            lines, size = [], 0
    if lines:
        yield b"\n".join(lines)


_Place = tuple[str, ...]
"""A directory that is trusted, and the names that lead down from it."""


def _place(path: str, base: str) -> _Place:
    start, rest = ("/tmp", path.removeprefix("/tmp/")) if path.startswith("/tmp/") else (base, path)
    names = [name for name in rest.split("/") if name not in ("", ".")]
    if rest.startswith("/") or not names or ".." in names or "\0" in path:
        raise SandboxError(f"Cannot write {path!r} in the sandbox: name a path in the project or under /tmp.")
    return (start, *names)


def _word(place: _Place) -> bytes:
    return quote(posixpath.join(*place))


def _parents(place: _Place) -> list[_Place]:
    return [place[:depth] for depth in range(2, len(place))]


def _lines(edits: dict[_Place, Content | None]) -> Iterator[bytes]:
    written = {place: content for place, content in edits.items() if content is not None}
    directories = sorted({parent for place in written for parent in _parents(place)})
    if clash := next((place for place in directories if place in written), None):
        raise SandboxError(f"Cannot write {posixpath.join(*clash)!r} as both a file and a directory.")
    bytecode: set[_Place] = set()
    for suffix, name in bytecode_directories().items():
        bytecode.update((*place[:-1], name) for place in edits if place[-1].endswith(suffix))

    for place in directories:
        yield b"way %b; unlock %b" % (_word(place), _word(place))
    for batch in _batches(sorted({*edits, *bytecode})):
        yield b"\n".join([b"set --", *map(_select, batch), b'[ $# = 0 ] || remove "$@"'])
    yield from _each(b"mkdir -p", directories)
    for place, content in written.items():
        yield from _write(_word(place), content)
    yield from _each(b"chmod 755", [place for place in written if written[place].mode == "executable"])


def _select(place: _Place) -> bytes:
    """Add a path to the arguments, unless it lies behind a link and so is some other file."""
    behind_link = b"".join(b"[ -L %b ] || " % _word(parent) for parent in _parents(place))
    return b'%b{ unlock %b; set -- "$@" %b; }' % (behind_link, _word(place[:-1]), _word(place))


def _write(word: bytes, content: Content) -> Iterator[bytes]:
    if content.mode == "symlink":
        yield b"ln -s -- %b %b" % (quote(os.fsdecode(content.data)), word)
        return
    for start in range(0, len(content.data) or 1, _BYTES_PER_WRITE):
        piece = content.data[start : start + _BYTES_PER_WRITE]
        for plain, escaped in _ESCAPES:
            piece = piece.replace(plain, escaped)
        # The empty %s keeps content that starts with a dash from being read as an option.
        yield b"printf '%%s%b' '' >>%b" % (piece, word)


def _each(command: bytes, places: Sequence[_Place]) -> Iterator[bytes]:
    for batch in _batches(places):
        yield b" ".join([command, *map(_word, batch)])


def _batches(places: Sequence[_Place]) -> Iterable[Sequence[_Place]]:
    return (places[start : start + _PATHS_PER_PROCESS] for start in range(0, len(places), _PATHS_PER_PROCESS))
