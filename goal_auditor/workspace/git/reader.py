"""Read-only questions to a repository that is not trusted.

Git runs commands that a repository's config names, and believes its grafts, replacements and
commit graph. So git is given a stand-in directory with a config of ours, and links to nothing
but the refs and the objects. It does not check objects against their ids either; this does.
"""

import contextlib
import hashlib
import os
import select
import subprocess
import threading
import weakref
from pathlib import Path

from goal_auditor.core.errors import AuditFault, StoreError
from goal_auditor.system.files import read_small
from goal_auditor.system.paths import make_private
from goal_auditor.workspace.git import config as gitconfig
from goal_auditor.workspace.git.directory import GitDirs

# With this, git reads no config but that of the git directory that it is given.
NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


# A FIFO in place of a ref or an object would keep git waiting for ever.
TIMEOUT_S = 60.0

_LINKED = ("objects", "refs", "packed-refs", "reftable", "logs")


class MissingObject(AuditFault):
    def __init__(self, oid: str) -> None:
        super().__init__(
            f"Git object {oid[:12]} is missing or damaged, so the baseline cannot be read. In a partial "
            "clone, `git diff BASELINE` fetches what is needed; otherwise run `git fsck`."
        )


class Git:
    def __init__(self, program: Path, dirs: GitDirs, scratch: Path) -> None:
        self.program = program
        self.dirs = dirs
        self.scratch = scratch
        self.config = gitconfig.read(dirs.common / "config")
        self.algorithm = (
            "sha256" if self.config.get(("extensions", "", "objectformat")) == "sha256" else "sha1"
        )
        self._stand_in = scratch / hashlib.sha256(os.fsencode(dirs.common)).hexdigest()[:32]
        self._environment = NO_USER_CONFIG | {
            "GIT_DIR": str(dirs.own),
            "GIT_COMMON_DIR": str(self._stand_in),
            "GIT_INDEX_FILE": str(self._stand_in / "no-index"),
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_ALLOW_PROTOCOL": "",
            "LC_ALL": "C",
        }
        self._lock = threading.Lock()
        self._reader: subprocess.Popen[bytes] | None = None

    def ask(self, *arguments: str) -> str | None:
        """What a git command prints; None if it fails."""
        with self._start(*arguments) as process:
            try:
                output, _ = process.communicate(timeout=TIMEOUT_S)
            except subprocess.TimeoutExpired:
                process.kill()
                raise self._stuck() from None
        return os.fsdecode(output).removesuffix("\n") if process.returncode == 0 else None

    def commit_id(self, revision: str) -> str | None:
        if revision.startswith(("-", "^")) or "\0" in revision:
            return None
        oid = self.ask("rev-parse", "--verify", "--quiet", revision)
        return oid and self.ask("rev-parse", "--verify", "--quiet", f"{oid}^{{commit}}")

    def read(self, oid: str, limit: int) -> bytes | None:
        """An object's content, checked against its id; None if it is longer than `limit`."""
        with self._lock:
            try:
                return self._read(oid, limit)
            except BaseException:
                self._stop_reader()
                raise

    def _read(self, oid: str, limit: int) -> bytes | None:
        if self._reader is None:
            self._reader = self._start("cat-file", "--batch")
            self._finalize = weakref.finalize(self, _stop, self._reader)
        assert self._reader.stdin
        with contextlib.suppress(BrokenPipeError):
            self._reader.stdin.write(f"{oid}\n".encode())
        received = bytearray()
        while b"\n" not in received:
            received += self._receive(oid)
        header = bytes(received[: received.index(b"\n")])
        if len(header.split()) != 3:
            raise MissingObject(oid)
        _, kind, size = header.split()
        if int(size) > limit:
            self._stop_reader()
            return None
        while len(received) < len(header) + int(size) + 2:
            received += self._receive(oid)
        data = bytes(memoryview(received)[len(header) + 1 : -1])
        digest = hashlib.new(self.algorithm, b"%b %b\0" % (kind, size), usedforsecurity=False)
        digest.update(data)
        if digest.hexdigest() != oid:
            raise AuditFault(
                f"Git object {oid[:12]} does not match its id: the repository is damaged or was "
                "tampered with. Run `git fsck`, or audit a fresh clone."
            )
        return data

    def _receive(self, oid: str) -> bytes:
        assert self._reader and self._reader.stdout
        waiting = select.poll()
        waiting.register(self._reader.stdout, select.POLLIN)
        if not waiting.poll(TIMEOUT_S * 1000):
            raise self._stuck()
        chunk: bytes = self._reader.stdout.read(65536)
        if not chunk:
            raise MissingObject(oid)
        return chunk

    def _stop_reader(self) -> None:
        if self._reader is not None:
            self._finalize()
            self._reader = None

    def _stuck(self) -> AuditFault:
        return AuditFault(
            f"git did not answer about {self.dirs.common} within {TIMEOUT_S:.0f} s. "
            "Run `git fsck`, or audit a fresh clone."
        )

    def _start(self, *arguments: str) -> subprocess.Popen[bytes]:
        try:
            self._build_stand_in()
        except OSError as error:
            raise StoreError(
                f"Cannot write to {self.scratch}: {error.strerror}. Free some space or fix its permissions."
            ) from error
        return subprocess.Popen(
            [self.program, *arguments],
            cwd=self._stand_in,
            env=self._environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def _build_stand_in(self) -> None:
        config = "[core]\nrepositoryformatversion = 1\nbare = true\ncommitGraph = false\n[extensions]\n"
        if self.algorithm == "sha256":
            config += "objectformat = sha256\n"
        if self.config.get(("extensions", "", "refstorage")) == "reftable":
            config += "refstorage = reftable\n"
        if read_small(self._stand_in / "config") == config:
            os.utime(self._stand_in)
            return
        make_private(self._stand_in)
        for name in _LINKED:
            with contextlib.suppress(FileExistsError):
                (self._stand_in / name).symlink_to(self.dirs.common / name)
        draft = self._stand_in / f"config.{os.getpid()}.{threading.get_ident()}"
        draft.write_text(config)
        draft.replace(self._stand_in / "config")


def _stop(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()
