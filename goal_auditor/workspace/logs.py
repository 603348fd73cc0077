"""The files in the project that receive goal-auditor's own output, as with `> run.log` or `| tee run.log`.

Such a file is written all through an audit, so it is treated as a cache is: it is no part of the tree,
and it is removed from the sandbox, where nothing can then load it. Only a file that is named as output
is, and that is no script, can be a log. Logs are remembered by path and inode, so that a later command
sees the same tree as the one that wrote them.
"""

import contextlib
import json
import os
import re
import stat
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from goal_auditor.system.files import read_small
from goal_auditor.system.paths import make_private

_LOG_SUFFIXES = (".log", ".out")
_OUTPUT_NAME = re.compile(r".*\.(txt|text|err|stdout|stderr|json|jsonl|md|html|sarif|log\..*)|[^.A-Z]+")


def own_logs(root: Path, record: Path) -> frozenset[str]:
    """Those of this process, and those in `record` that are still the same files."""
    known = {}
    with contextlib.suppress(ValueError, TypeError):
        known = dict(json.loads(read_small(record)))
    logs = {path: inode for path, inode in known.items() if _inode(f"{root}/{path}") == inode}
    for file in _output_files():
        if file.is_relative_to(root) and (inode := _inode(str(file))):
            logs[str(file.relative_to(root))] = inode
    logs = {path: logs[path] for path in logs if _may_be_a_log(root, path)}
    if logs != known:
        with contextlib.suppress(OSError):
            make_private(record.parent)
            draft = record.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps(logs))
            draft.replace(record)
    return frozenset(logs)


def is_plain_log(path: str) -> bool:
    """Whether even a committed file can be taken for a log. A test's expected output cannot."""
    return path.endswith(_LOG_SUFFIXES) and _plays_no_part(path)


def _may_be_a_log(root: Path, path: str) -> bool:
    if read_small(root / path, 2) == "#!":
        return False
    name = path.rpartition("/")[2]
    return name.endswith(_LOG_SUFFIXES) or bool(_OUTPUT_NAME.fullmatch(name) and _plays_no_part(path))


def _plays_no_part(path: str) -> bool:
    # Imported late: it is slow to load, and hooks need this package only to find the root.
    from goal_auditor.languages.roles import role_of

    return role_of(path) == "other"


def _inode(location: str) -> int | None:
    try:
        status = os.lstat(location)
    except (OSError, ValueError):
        return None
    return status.st_ino if stat.S_ISREG(status.st_mode) else None


@cache
def _output_files() -> frozenset[Path]:
    with contextlib.suppress(OSError):
        return frozenset(_by_following_pipes() if sys.platform == "linux" else _by_process_group())
    return frozenset()


def _by_following_pipes() -> Iterator[Path]:
    """Where standard output and error lead, through each program that has them as its input."""
    pending = [_target("self", "1"), _target("self", "2")]
    seen = set()
    while pending:
        target = pending.pop()
        if target in seen:
            continue
        seen.add(target)
        if target.startswith("/"):
            yield Path(target)
        elif target.startswith("pipe:"):
            for process in filter(str.isdigit, os.listdir("/proc")):
                if _target(process, "0") == target:
                    pending += _outputs_of(process)


def _outputs_of(process: str) -> list[str]:
    descriptors = ["1"]
    if read_small(f"/proc/{process}/comm").strip() == "tee":
        with contextlib.suppress(OSError):
            descriptors = os.listdir(f"/proc/{process}/fd")
    return [_target(process, descriptor) for descriptor in descriptors]


def _target(process: str, descriptor: str) -> str:
    try:
        return os.readlink(f"/proc/{process}/fd/{descriptor}")
    except OSError:
        return ""


def _by_process_group() -> Iterator[Path]:
    """Without /proc a pipe cannot be followed, but a shell puts a whole pipeline in one process group."""
    import psutil

    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(psutil.Error, OSError):
            if process.pid == os.getpid():
                yield from (Path(file.path) for file in process.open_files() if file.fd in (1, 2))
            elif process.info["name"] == "tee" and os.getpgid(process.pid) == os.getpgrp():
                yield from (Path(file.path) for file in process.open_files())
