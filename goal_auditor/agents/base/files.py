"""Change a user's files without ever leaving one half written."""

import os
import stat
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from goal_auditor.core.errors import UsageError

MAX_FILE_BYTES = 256 * 1024 * 1024
BYTE_ORDER_MARK = "\ufeff"


def refusal(path: Path, problem: str) -> UsageError:
    return UsageError(f"Cannot edit {path}: {problem}. Nothing was changed. Correct that, and try again.")


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    text: str
    """Empty if there is no file."""
    mark: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
                raise refusal(path, "it is not a regular file of under 256 MiB")
            text = path.read_bytes().decode()
        except FileNotFoundError:
            return cls(path, "")
        except OSError as error:
            raise refusal(path, error.strerror or str(error)) from error
        except UnicodeDecodeError as error:
            line = error.object[: error.start].count(b"\n") + 1
            raise refusal(path, f"line {line} is not UTF-8 text") from error
        if "\0" in text:
            raise refusal(path, "it is not UTF-8 text")
        return cls(
            path, text.removeprefix(BYTE_ORDER_MARK), BYTE_ORDER_MARK * text.startswith(BYTE_ORDER_MARK)
        )


Edit = tuple[ConfigFile, str]
"""A file and its new text. Empty text removes the file."""


def apply(edits: Sequence[Edit]) -> list[Path]:
    """Every new file is written in full, beside its place, before the first takes that place."""
    changes = [(file, text) for file, text in edits if text != file.text]
    try:
        with ExitStack() as drafts:
            ready = [(file, _draft(file, text, drafts)) for file, text in changes]
            for file, _ in ready:
                if ConfigFile.read(file.path) != file:
                    raise refusal(file.path, "another program is writing to it")
            for file, draft in ready:
                if draft:
                    draft.replace(os.path.realpath(file.path))
                else:
                    file.path.unlink()
    except OSError as error:
        raise UsageError(
            f"Cannot write {error.filename}: {error.strerror}. Correct that, and try again."
        ) from error
    return [file.path for file, _ in changes]


def _draft(file: ConfigFile, text: str, drafts: ExitStack) -> Path | None:
    """A link stays a link: the file behind it is what changes."""
    if not text and not file.path.is_symlink():
        return None
    target = Path(os.path.realpath(file.path))
    before = target.stat() if target.exists() else None
    if before and not before.st_mode & stat.S_IWUSR:
        raise refusal(file.path, "it is read-only")
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
    drafts.callback(Path(name).unlink, missing_ok=True)
    with open(descriptor, "wb") as stream:
        stream.write((file.mark + text).encode("utf-8", "backslashreplace"))
        stream.flush()
        if before:
            os.fchmod(descriptor, stat.S_IMODE(before.st_mode))
            if os.geteuid() == 0:
                os.fchown(descriptor, before.st_uid, before.st_gid)
        os.fsync(descriptor)
    return Path(name)
