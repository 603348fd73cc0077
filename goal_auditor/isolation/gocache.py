"""Go's standard library, compiled once for all boxes rather than once in each.

The user's own build cache would serve too, but it holds their other projects, and test results.
This one is filled from a module of ours, so nothing of any project runs or is kept.
"""

import asyncio
import fcntl
import hashlib
import os
import shlex
import signal
from asyncio.subprocess import DEVNULL
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import platformdirs

from goal_auditor.isolation.hostpaths import find_program, real, within
from goal_auditor.isolation.view import View

_MODULE = {
    "go.mod": "module warm\n",
    "warm_test.go": 'package warm\n\nimport (\n\t_ "encoding/json"\n\t_ "log"\n\t"testing"\n)\n\n'
    "func TestNothing(t *testing.T) {}\n",
}


async def with_go_cache(view: View, root: Path) -> View:
    """The view with a warm cache, for a Go project. Without one, Go is only slower."""
    if not any(next(root.glob(pattern), None) for pattern in ("go.mod", "go.work", "*/go.mod")):
        return view
    entries = map(Path, view.env["PATH"].split(":"))
    path = [
        entry for entry in entries if not within(entry, root) and not entry.is_relative_to(view.env["HOME"])
    ]
    home = platformdirs.user_cache_path("goal-auditor") / "go"
    go = find_program("go", path, root)
    if go is None or within(home, root):
        return view
    try:
        home /= hashlib.sha256(repr((real(go), go.stat().st_mtime_ns)).encode()).hexdigest()[:16]
        await _fill(home, go, view.env | {"PATH": ":".join(map(str, path))})
    except OSError:
        return view
    # Links cost nothing to make, and leave the directories writable for what the project compiles.
    link = f"mkdir -p ~/.cache/go-build && cp -Rs {shlex.quote(str(home / 'cache'))}/?? ~/.cache/go-build"
    return replace(view, mounts=[*view.mounts, home / "cache"], first_command=link)


async def _fill(home: Path, go: Path, env: dict[str, str]) -> None:
    (home / "cache").mkdir(parents=True, exist_ok=True)
    with open(home / "lock", "w") as lock:
        while not _try_lock(lock.fileno()):
            await asyncio.sleep(0.1)
        if (home / "ready").exists():
            return
        (module := home / "module").mkdir(exist_ok=True)
        for name, text in _MODULE.items():
            (module / name).write_text(text)
        env = env | {"HOME": str(home), "TMPDIR": str(home), "GOCACHE": str(home / "cache"), "GOWORK": "off"}
        for verb in ("test", "vet"):
            await _run([str(go), verb, "."], module, env)
        (home / "ready").touch()


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _run(command: list[str], cwd: Path, env: dict[str, str]) -> None:
    process = await asyncio.create_subprocess_exec(
        *command, cwd=cwd, env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    )
    try:
        if await process.wait():
            raise OSError(f"{shlex.join(command)} failed")
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
