"""Whether any process is working with the saved baselines and the caches, so that pruning must spare new ones."""

import fcntl
import os
import weakref
from contextlib import suppress
from pathlib import Path

from goal_auditor.system.paths import make_private


def mark_in_use(directory: Path, user: object) -> None:
    """For as long as `user` lives. If the directory cannot be made, whoever writes there will say so."""
    with suppress(OSError):
        make_private(directory)
        descriptor = os.open(directory, os.O_RDONLY)
        weakref.finalize(user, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)


def is_in_use(directory: Path) -> bool:
    try:
        descriptor = os.open(directory, os.O_RDONLY)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return True
    finally:
        os.close(descriptor)
    return False
