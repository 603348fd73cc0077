"""goal-auditor's own files, which an agent that runs as the user can edit while it is being judged.

Before an agent starts, `hold_installation` reads every file of the package, whatever its kind. From then on:

- `shipped_text` answers from memory, so an edit to a prompt, a hook, a script or a pattern has no effect.
- A module that was written since, ours or a library's, is not imported, and newer bytecode is passed over.
  Importing everything beforehand would do as well, but would cost every run seconds.
- `Installation.changed_files` names what was written. Other processes read some of these files from the disk,
  so a caller that finds any must not approve.
"""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from goal_auditor.core.errors import AuditFault

PACKAGE = Path(__file__).resolve().parent.parent
BESIDE_A_CHECKOUT = (PACKAGE.parent / "sandbox", PACKAGE.parent / "Dockerfile")
"""A wheel carries these inside the package."""
_NOT_READ = ("__pycache__", ".DS_Store")


class Installation:
    """The files as they were at one moment. It is also the finder that keeps later ones from being imported."""

    def __init__(self) -> None:
        self._since_ns = time.time_ns()
        self._libraries = tuple(os.path.join(os.path.abspath(folder), "") for folder in sys.path)
        self._refused: set[str] = set()
        self._statuses = dict(_own_files())
        self.contents: dict[str, bytes] = {}
        for path in self._statuses:
            with suppress(OSError):
                self.contents[path] = Path(path).read_bytes()

    def changed_files(self) -> list[str]:
        """Those that were added, removed or written, even if the old content was put back."""
        present = dict(_own_files())
        changed = self._refused | (present.keys() ^ self._statuses.keys())
        for path in present.keys() & self._statuses.keys():
            if not self._is_intact(path, present[path]):
                changed.add(path)
        return sorted(changed)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or spec.origin is None:
            return spec
        origin = spec.origin
        if name.partition(".")[0] == PACKAGE.name:
            intact = self._is_intact(os.path.realpath(origin), os.stat(origin))
        else:
            intact = not (origin.startswith(self._libraries) and _written_since(origin, self._since_ns))
        if not intact:
            self._refused.add(origin)
            raise AuditFault(about_changes([origin]))
        if type(spec.loader) is SourceFileLoader and _written_since(spec.cached or "", self._since_ns):
            spec.loader = _SourceOnlyLoader(name, origin)
        return spec

    def _is_intact(self, path: str, status: os.stat_result) -> bool:
        before = self._statuses.get(path)
        if before is None or status.st_mtime_ns != before.st_mtime_ns or status.st_size != before.st_size:
            return False
        if status.st_ctime_ns == before.st_ctime_ns:
            return True
        # An installer such as uv moves the ctime when it links the same file into another environment.
        with suppress(OSError):
            return status.st_nlink != before.st_nlink and Path(path).read_bytes() == self.contents.get(path)
        return False


class _SourceOnlyLoader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        if path.endswith(".pyc"):
            raise FileNotFoundError(path)
        return super().get_data(path)


def hold_installation() -> Installation:
    """It stays in force for this process, until the next call."""
    earlier = _held()
    if earlier is not None:
        sys.meta_path.remove(earlier)
    installation = Installation()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), installation)
    return installation


def _held() -> Installation | None:
    for finder in sys.meta_path:
        if isinstance(finder, Installation):
            return finder
    return None


def shipped_text(path: Path) -> str:
    """The way to read any file that comes with goal-auditor."""
    data = None
    installation = _held()
    if installation is not None:
        data = installation.contents.get(os.path.realpath(path))
    if data is None:
        data = path.read_bytes()
    return data.decode()


def about_changes(files: Sequence[str]) -> str:
    named = ", ".join(files[:5])
    if len(files) > 5:
        named += f" and {len(files) - 5} more"
    return (
        f"goal-auditor's own installation was changed while the agent ran ({named}), so nothing can be "
        "approved. Unless the user did that, they should install goal-auditor again, and then resume."
    )


def _own_files() -> Iterator[tuple[str, os.stat_result]]:
    pending = [str(PACKAGE)]
    if not (PACKAGE / "_sandbox").is_dir():
        pending += map(str, BESIDE_A_CHECKOUT)
    while pending:
        path = pending.pop()
        with suppress(OSError):
            if os.path.isfile(path):
                yield os.path.realpath(path) if os.path.islink(path) else path, os.stat(path)
            elif not os.path.islink(path):
                pending += [f"{path}/{name}" for name in os.listdir(path) if name not in _NOT_READ]


def _written_since(path: str, time_ns: int) -> bool:
    """The ctime of a file with several links also moves when one is added, so there the mtime must agree."""
    try:
        status = os.stat(path)
    except OSError:
        return False
    return status.st_ctime_ns > time_ns and (status.st_nlink == 1 or status.st_mtime_ns > time_ns)
